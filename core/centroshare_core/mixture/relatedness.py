"""Whether a source is about these rows, or is an unrelated table with the same means and spreads.

Enough freedom makes any centroids fit, so the source must predict something before it is fitted.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from centroshare_core.mixture.em import Mixture, Prior, Shift, Start, common_log_gain, fit_further
from centroshare_core.mixture.readings import Fit, guided_rows, start
from centroshare_core.mixture.sample import Sample
from centroshare_core.priors import (
    AXES,
    BOUNDLESS,
    EXCUSE,
    FAULT_NATS,
    LEAST_GROUP_ROWS,
    ROUNDS,
    TRUST,
    VAGUE_ROWS,
)
from centroshare_core.utils.typing import Flags, Floats


class Relatedness(NamedTuple):
    score: float
    """Positive if the source is related."""
    shortfall: float
    """The nats a row by which one shapeless cloud predicts the rows better than the source does."""


def relatedness(fit: Fit) -> Relatedness:
    """The source as published predicts the rows, or their groups lie as the source's do."""
    sample, prior, lead = fit.sample, fit.prior, fit.lead
    if (~prior.free).sum() == 1:  # It is one cloud itself, so it fits if it keeps any row.
        return Relatedness(float((fit.memberships[0] > 0.5).sum()), 0)
    cloud = _evidence_of_a_cloud(sample, prior)
    published = [each._replace(in_use=~prior.free) for each in _shifts(sample, prior, BOUNDLESS)]
    # Without a scale the guess at Σ may be all that is wrong, which still is a shortfall.
    reshaped = published[0]._replace(prior_rows=BOUNDLESS if prior.has_scale else VAGUE_ROWS)
    drifts = lead.drifts[0] * prior.free[:, None]
    as_read = lead.start(0)._replace(drifts=drifts, prior_rows=BOUNDLESS)
    rigid = _rigid(sample, prior, [reshaped, *published, as_read])
    margins = (rigid.evidence - cloud) / sample.n_effective
    if shortfall := max(-margins[1:].max(), 0):  # Rows may merely be noisier than the source's.
        noisy = replace(prior, variances=prior.variances + (sample.std**2 - 1).clip(0))
        allowing = cloud - _rigid(sample, noisy, published[:2]).evidence.max()
        shortfall = np.clip(allowing / sample.n_effective, 0, shortfall)
    margins[-1] -= EXCUSE * (lead.faulty.any() + (lead.in_use & prior.free).sum())
    if _seen(fit).sum() > 1:  # A small common gain draws any groups together into one cloud.
        margins += EXCUSE * common_log_gain(rigid.gains).clip(max=0)
    elif lead.shift[0] != Shift.NONE:  # A shift can place any one group.
        margins = margins[:-1]
    predicts = margins.max() + _likeness(sample, prior) ** 2 * sample.n_axes / 4
    # Groups resemble the centroids that they began on, so they must do so by a fault's evidence.
    resembles = min(fit.readings.evidence.max() - cloud, _resemblance(fit)) - FAULT_NATS / TRUST
    return Relatedness(float(max(predicts, resembles / sample.n_effective)), float(shortfall))


def _evidence_of_a_cloud(sample: Sample, prior: Prior) -> float:
    one = Prior.of_centroids(0 * prior.means[:1], prior.groups[:1], prior.unanchored)
    weights = BOUNDLESS, guided_rows(sample), VAGUE_ROWS
    starts = [each for rows in weights for each in _shifts(sample, one, rows)]
    return float(_rigid(sample, one, starts).evidence.max())


def _shifts(sample: Sample, prior: Prior, prior_rows: float) -> list[Start]:
    each = (start(sample, prior, shift, from_moments=shift == Shift.GAIN) for shift in Shift)
    return [first._replace(prior_rows=prior_rows) for first in each]


def _rigid(sample: Sample, prior: Prior, starts: list[Start]) -> Mixture:
    """The fit if the groups may move only as one."""
    unfitted = Mixture.of(sample, prior, starts)
    return fit_further(sample, prior, unfitted, ROUNDS, may_drift=False)


def _likeness(sample: Sample, prior: Prior) -> float:
    """Mantel's statistic: the cosine between the rows' correlations and the centroids'."""
    means = prior.means[~prior.free[prior.groups]]
    telling = np.argsort(-means.var(axis=0).round(6), kind="stable")[: 5 * AXES]
    ours = (sample.core[:, telling] - sample.mean[telling]) / sample.std[telling]
    theirs = (means - means.mean(axis=0))[:, telling]
    found, implied = (np.triu(it.T @ it, 1) for it in (ours, theirs))
    return max(_cosine(found, implied), 0)


def _resemblance(fit: Fit) -> float:
    """The log Bayes factor that the fitted groups lie about each other as the source's do.

    They are compared in units of Σ. The fit was free to choose the pairing, and pays for that.
    """
    sample, prior, lead = fit.sample, fit.prior, fit.lead
    sizes = lead.memberships[0].sum(axis=1)
    seen = _seen(fit)
    if (n_seen := int(seen.sum())) < 2:
        return -np.inf
    ours = lead.memberships[0][seen] @ sample.rows / sizes[seen, None]
    theirs = prior.centres[seen] * lead.gains[0] @ sample.axes
    explained = explained_nats(ours @ lead.whitening[0], theirs @ lead.whitening[0])
    return explained - math.log(math.perm(int((~prior.free).sum()), n_seen))


def explained_nats(ours: Floats, theirs: Floats) -> float:
    """The log likelihood ratio of a regression of one layout on another, against no relation."""
    cosine = _cosine(ours - ours.mean(axis=0), theirs - theirs.mean(axis=0))
    return -(ours.size - len(ours.T)) / 2 * math.log(1 - max(cosine, 0) ** 2)


def _seen(fit: Fit) -> Flags:
    """The source's groups that have enough rows to show where they lie."""
    return np.asarray(~fit.prior.free & (fit.lead.memberships[0].sum(axis=1) >= LEAST_GROUP_ROWS))


def _cosine(one: Floats, other: Floats) -> float:
    return float(np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-9))
