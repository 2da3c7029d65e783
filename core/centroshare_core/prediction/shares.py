"""Each group's share of the population that some rows came from, with a 95% interval.

Counting labels is biased where groups overlap: a large group loses more rows to a small one than
it gains. So the shares are those under which the rows are likeliest, found by EM with the groups'
densities held fixed (Saerens, Latinne and Decaestecker, 2002). The interval adds three variances:

- that of sampling, from the Fisher information, which falls as the groups overlap;
- that of the model, which no number of rows removes. If the site's shift or a group's shape is
  wrong, the rows that change group are those whose membership u is in doubt, so this error is in
  proportion to the mean of u (1 - u);
- for `auto`, that between the shares under its rival readings of the site.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from centroshare_core.assignment import NO_CLUSTER, Assignment
from centroshare_core.kernels.runtime import one_blas_thread
from centroshare_core.mixture.checked import CheckedMixture
from centroshare_core.mixture.fitted import FittedMixture
from centroshare_core.moments import group_means
from centroshare_core.prediction.predictors import NearestPredictor, Predictor
from centroshare_core.preprocessing.missing import impute
from centroshare_core.priors import DEGREES_OF_FREEDOM
from centroshare_core.utils.sampling import canonical_sample
from centroshare_core.utils.typing import Floats, Integers

# Every row's label is counted. This many rows, or fewer wide ones, show how to correct the counts.
MOST_ROWS, LEAST_ROWS, MOST_CELLS = 5000, 500, 200_000
# Jeffreys' prior: each group counts as this many rows to begin with.
PRIOR_ROWS = 0.5
MOST_ROUNDS, TOLERANCE = 50, 1e-4
# The model's standard error, as a multiple of the mean of u (1 - u).
MODEL_ERROR = 1.0
Z_95 = 1.96


class Share(NamedTuple):
    """A group's estimated share of the population, and the ends of its 95% interval."""

    share: float
    share_low: float
    share_high: float


@one_blas_thread()
def estimate_shares(
    rows: Assignment, points: Floats, centres: Floats, predictor: Predictor
) -> list[Share]:
    """The shares add up to 1. Rows that are in none of the groups only widen the intervals."""
    n_clusters, is_far = len(centres), rows.outliers & (rows.labels == NO_CLUSTER)
    counted = np.flatnonzero((rows.values_used > 0) & ~is_far)
    if not len(counted):
        return [Share(1 / n_clusters, 0.0, 1.0)] * n_clusters
    most = int(np.clip(MOST_CELLS // max(centres.shape), LEAST_ROWS, MOST_ROWS))
    memberships = rows.memberships if len(counted) == len(points) else rows.memberships[counted]
    sample = counted[canonical_sample(memberships, most)]
    disagreement = np.zeros(n_clusters)
    if isinstance(predictor, FittedMixture):
        densities, _ = predictor.densities(points[sample], centres)
        densities *= predictor.shares[:, :, None] > 0
        each = (
            np.array([maximise_likelihood(own.T + 1e-300) for own in densities])
            @ predictor.confusion
        )
        posteriors = np.tensordot(predictor.weights, each, 1)
        disagreement = predictor.weights @ np.square(each.mean(axis=1) - posteriors.mean(axis=0))
        # Without the shares that calibration spreads evenly, which no error of the model moves.
        doubtful = replace(predictor, strays=0.0).memberships(points[sample], centres)[0].T
        is_withheld = rows.labels[sample, None] == NO_CLUSTER
        doubtful = np.where(is_withheld, rows.memberships[sample], doubtful)
    elif isinstance(predictor, CheckedMixture | NearestPredictor):
        doubtful = posteriors = rows.memberships[sample]
    else:  # Fuzzy and rough memberships are not probabilities.
        densities = _densities(impute(points[sample], centres), rows.labels[sample], centres)
        doubtful = posteriors = maximise_likelihood(densities)

    def counts(labels: Integers) -> Integers:
        return np.bincount(labels - NO_CLUSTER, minlength=n_clusters + 1)[1:]

    correction = posteriors.mean(axis=0) - counts(rows.labels[sample]) / len(sample)
    shares = (counts(rows.labels) / len(counted) + correction).clip(0)
    shares /= shares.sum()
    n_rows = effective_rows(posteriors) * len(counted) / len(sample)
    low, high = wilson_interval(shares, n_rows) if n_clusters > 1 else (shares, shares)
    error = MODEL_ERROR * (doubtful * (1 - doubtful)).mean(axis=0)
    error = Z_95 * np.sqrt(error**2 + disagreement)
    low, high = shares - np.hypot(shares - low, error), shares + np.hypot(high - shares, error)
    far = is_far.sum() / (is_far.sum() + len(counted))
    low, high = (low * (1 - far)).clip(0, shares), (high + far * (1 - high)).clip(shares, 1)
    return list(map(Share, shares.tolist(), low.tolist(), high.tolist()))


def maximise_likelihood(densities: Floats) -> Floats:
    """Each row's posterior (N×K) under the likeliest shares, from its density in each group."""
    n_rows, n_groups = densities.shape
    shares = np.full(n_groups, 1 / n_groups)
    for _ in range(MOST_ROUNDS):
        sizes = shares * ((1 / (densities @ shares)) @ densities)
        before, shares = shares, (sizes + PRIOR_ROWS) / (n_rows + n_groups * PRIOR_ROWS)
        if np.abs(shares - before).max() < TOLERANCE:
            break
    return np.asarray(densities * shares / (densities @ shares)[:, None])


def effective_rows(posteriors: Floats) -> Floats:
    """For each group, how many rows with certain labels would tell as much about its share."""
    n_rows, n_groups = posteriors.shape
    total = n_rows + n_groups * PRIOR_ROWS
    shares = (posteriors.sum(axis=0) + PRIOR_ROWS) / total
    scores = posteriors / shares
    information = scores.T @ scores + np.diag(PRIOR_ROWS / shares**2)
    # The second term holds the shares' sum at 1.
    variances = np.linalg.inv(information).diagonal() - shares**2 / total
    return np.asarray((shares * (1 - shares) / variances.clip(1e-300)).clip(1e-9, n_rows))


def wilson_interval(shares: Floats, n_rows: Floats) -> tuple[Floats, Floats]:
    weight = Z_95**2 / n_rows
    middle = (shares + weight / 2) / (1 + weight)
    half = np.sqrt(weight * shares * (1 - shares) + weight**2 / 4) / (1 + weight)
    return middle - half, middle + half


def _densities(points: Floats, labels: Integers, centres: Floats) -> Floats:
    """N×K, up to a factor for each row: Student's t about the mean of each cluster's rows."""
    means = group_means(points, labels, len(centres))
    means = np.where(np.isnan(means), centres, means)
    distances = cdist(points, means, "sqeuclidean")
    own = distances[np.arange(len(labels)), labels]
    variance = max(own.mean() / points.shape[1], 1e-12 * distances.max()) or 1.0
    exponent = (DEGREES_OF_FREEDOM + points.shape[1]) / 2
    log_densities = -exponent * np.log1p(distances / variance / DEGREES_OF_FREEDOM)
    return np.asarray(softmax(log_densities, axis=1))
