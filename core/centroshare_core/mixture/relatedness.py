"""Whether a source is about these rows, or is an unrelated table with the same means and spreads.

Enough freedom makes any centroids fit, so the source must predict something before it is fitted.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from centroshare_core.mixture.em import Mixture, Prior, Shift, Start, common_log_gain, fit_further
from centroshare_core.mixture.priors import LEAST_GROUP_ROWS
from centroshare_core.mixture.readings import ROUNDS, VAGUE, Fit, guided_rows, start
from centroshare_core.mixture.sample import AXES, Sample
from centroshare_core.utils.typing import Flags, Floats

FIXED = 1e4
"""The rows that the guess at Σ counts as, where it may not adapt at all."""
EXCUSE = 0.6
"""In nats a row. A faulty column or a new group would also excuse an unrelated table."""
BY_CHANCE = 6.0
"""The resemblance that the groups of a fit reach by following the centroids that they began on."""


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
    starts = [each._replace(in_use=~prior.free) for each in _shifts(sample, prior, FIXED)]
    drifts = lead.drifts[0] * prior.free[:, None]
    rigid = _rigid(
        sample, prior, [*starts, lead.start(0)._replace(drifts=drifts, prior_rows=FIXED)]
    )
    margins = (rigid.evidence - cloud) / sample.n_effective
    if (shortfall := max(-margins.max(), 0)) > 0:  # Rows may merely be noisier than the source's.
        noisy = replace(prior, variances=prior.variances + (sample.std**2 - 1).clip(0))
        allowing = (cloud - _rigid(sample, noisy, starts[:2]).evidence.max()) / sample.n_effective
        shortfall = np.clip(allowing, 0, shortfall)
    margins[-1] -= EXCUSE * (lead.faulty.any() + (lead.in_use & prior.free).sum())
    if _seen(fit).sum() > 1:  # A small common gain draws any groups together into one cloud.
        margins += EXCUSE * common_log_gain(rigid.gains).clip(max=0)
    elif lead.shift[0] != Shift.NONE:  # A shift can place any one group.
        margins = margins[:-1]
    # Neither is a Bayes factor, so they are added on a scale on which neither can drown the other.
    predicts = np.arcsinh(4 * margins.max()) + _likeness(sample, prior) * np.sqrt(sample.n_axes)
    resembles = min(fit.readings.evidence.max() - cloud, _resemblance(fit)) - BY_CHANCE
    return Relatedness(float(max(predicts, np.arcsinh(resembles))), float(shortfall))


def _evidence_of_a_cloud(sample: Sample, prior: Prior) -> float:
    one = Prior.of_centroids(0 * prior.means[:1], prior.groups[:1], prior.unanchored)
    weights = FIXED, guided_rows(sample), VAGUE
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

    It regresses their means on the source's, in units of Σ, against no relation at all. The fit was
    free to choose the pairing and a gain for each axis, and pays for both.
    """
    sample, prior, lead = fit.sample, fit.prior, fit.lead
    sizes = lead.memberships[0].sum(axis=1)
    seen = _seen(fit)
    if (n_seen := int(seen.sum())) < 2:
        return -np.inf
    ours = lead.memberships[0][seen] @ sample.rows / sizes[seen, None]
    theirs = prior.centres[seen] * lead.gains[0] @ sample.axes
    cosine = _cosine(*((it - it.mean(axis=0)) @ lead.whitening[0] for it in (ours, theirs)))
    explained = -(n_seen - 1) * sample.n_axes / 2 * math.log(1 - max(cosine, 0) ** 2)
    return explained - math.log(math.perm(int((~prior.free).sum()), n_seen)) - sample.n_axes / 2


def _seen(fit: Fit) -> Flags:
    """The source's groups that have enough rows to show where they lie."""
    return np.asarray(~fit.prior.free & (fit.lead.memberships[0].sum(axis=1) >= LEAST_GROUP_ROWS))


def _cosine(one: Floats, other: Floats) -> float:
    return float(np.vdot(one, other) / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-9))
