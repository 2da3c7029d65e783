"""The mixture with no source, and the one rule for how many groups some rows show."""

from dataclasses import replace

import numpy as np

from centroshare_core.mixture.em import Mixture, Prior, Shift, fit_further
from centroshare_core.mixture.readings import Fit, start
from centroshare_core.mixture.sample import Sample
from centroshare_core.moments import group_means
from centroshare_core.priors import COUNTS_TRIED, LEAST_GROUP_ROWS, MOST_GROUPS, ROUNDS, VAGUE_ROWS
from centroshare_core.utils.typing import Floats, Integers


def fit_own_groups(sample: Sample, most: int = MOST_GROUPS, least: int = 1) -> Fit:
    """With the count that has the best evidence, among those at which Ward's hierarchy breaks."""
    breaks = sample.hierarchy.breaks(min(most, len(sample.points) // LEAST_GROUP_ROWS))
    counts = [least, *breaks[breaks > least][:COUNTS_TRIED].tolist()]
    fits = [fit_alone(sample, sample.hierarchy.cut(count)) for count in counts]
    evidence = np.concatenate([fit.readings.evidence for fit in fits])
    if least == 1 < min(len(fits), sample.n_axes):
        evidence[0] = max(evidence[0], _evidence_of_a_long_cloud(sample))
    return fits[evidence.round(6).argmax()]


def fit_alone(sample: Sample, labels: Integers) -> Fit:
    """From these groups of the rows."""
    means = group_means(sample.points, labels)  # Not winsorised, or a few far rows would be lost.
    residuals = sample.core - group_means(sample.core, labels)[labels]
    return _fit(sample, means, residuals, 0 * means[:1])


def _evidence_of_a_long_cloud(sample: Sample) -> float:
    """One group whose columns share a factor, such as size. Else a row of groups would fit it."""
    centred = sample.core - sample.mean
    scores = np.linalg.svd(centred @ sample.axes, full_matrices=False)[0][:, :1]
    loadings = scores.T @ centred
    fit = _fit(
        sample, sample.mean[None], centred - scores @ loadings, loadings / len(scores) ** 0.5
    )
    # The factor was read from the rows, so it pays as a group's mean does.
    strength = np.square(fit.prior.scatter).sum() / fit.prior.variances.mean()
    cost = sample.n_axes / 2 * np.log1p(sample.n_effective * strength)
    return float(fit.readings.evidence[0] - cost)


def _fit(sample: Sample, means: Floats, residuals: Floats, factors: Floats) -> Fit:
    # Partly the total variance, or each finer cut would be rewarded with a guess that suits it.
    variances = residuals.var(axis=0) / 2 + sample.std**2 / 3
    groups, unanchored = np.arange(len(means)), np.zeros(len(variances), dtype=bool)
    prior = Prior(0 * means, groups, groups >= 0, variances, factors, unanchored)
    first = start(sample, prior, Shift.OFFSET, from_moments=True)
    first = first._replace(drifts=means @ sample.axes - first.offset)
    both = Mixture.of(sample, prior, [first, first._replace(prior_rows=VAGUE_ROWS)])
    # From the guess at Σ alone, the first round would blur tight groups together.
    weight, seen = both.prior_rows[:, None, None], residuals @ sample.axes
    covariance = (weight * both.guess + seen.T @ seen) / (weight + len(seen))
    both = fit_further(sample, prior, replace(both, covariance=covariance), ROUNDS)
    return Fit(sample, prior, both[np.array([both.evidence.round(6).argmax()])], np.ones(1))
