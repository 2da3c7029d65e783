"""Missing values: finding codes for them, and filling them so that kernels never see NaN."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from centroshare_core.kernels.runtime import map_blocks, one_blas_thread
from centroshare_core.knowledge import Knowledge
from centroshare_core.preprocessing.scaling import DECIMALS, arcsinh_transform
from centroshare_core.solvers.kmeans import kmeans
from centroshare_core.tables.features import Features
from centroshare_core.utils.sampling import even_sample
from centroshare_core.utils.typing import Floats, Integers

SAMPLE_ROWS = 20_000
FILL_ROUNDS = 3
# In units of the source's scale. Real values have long tails upwards, seldom downwards.
FAR_BELOW, FAR_ABOVE = 4, 8
# Times the largest centroid, in a column with a log transform.
FAR_LOGGED = 50
# A code stands apart from the real values by more than this many of their usual steps
# if it is below them, and of their whole range if it is above.
APART = 3
COMMON = 0.01


def has_missing(values: Floats) -> bool:
    return bool(np.isnan(values.min()))


def count_observed(points: Floats) -> Integers:
    """Each row's number of values."""
    counts = np.full(len(points), points.shape[1])
    return counts - np.isnan(points).sum(axis=1) if has_missing(points) else counts


@one_blas_thread()
def nearest_observed(points: Floats, centres: Floats) -> Integers:
    """Each row's nearest centre, on the features that it has."""
    labels = np.empty(len(points), dtype=np.int64)

    def label_block(block: slice) -> None:
        observed = ~np.isnan(points[block])
        products = np.where(observed, points[block], 0.0) @ centres.T
        # Rounded, so that a row's place in the block cannot break a tie another way.
        costs = (observed @ np.square(centres).T - 2 * products).round(DECIMALS)
        labels[block] = costs.argmin(axis=1)

    map_blocks(label_block, len(points), centres.size)
    return labels


def impute(points: Floats, centres: Floats) -> Floats:
    """Take each missing value from the row's nearest centre. `points` is not changed."""
    if not has_missing(points):
        return points
    return np.where(np.isnan(points), centres[nearest_observed(points, centres)], points)


def impute_for_fitting(
    points: Floats, start: Floats | None, n_clusters: int, rng: np.random.Generator
) -> Floats:
    """Impute before there is a fit: from `start` or else k-means, moved to the observed values."""
    if not has_missing(points):
        return points
    present = ~np.isnan(points)
    known, centres = np.where(present, points, 0.0), start
    if centres is None:
        by_means = np.where(present, points, np.nanmean(points, axis=0))
        centres = kmeans(by_means, min(n_clusters, len(points)), rng).centres
    for _ in range(FILL_ROUNDS):
        labels = nearest_observed(points, centres)
        sums, counts = np.zeros_like(centres), np.zeros_like(centres)
        np.add.at(sums, labels, known)
        np.add.at(counts, labels, present)
        # The old centre counts as one row, which also serves where a cluster has no value.
        centres = (sums + centres) / (counts + 1)
    return impute(points, centres)


def blanked(values: Floats, codes: Sequence[tuple[int, float]]) -> Floats:
    values = values.copy() if codes else values
    for column, code in codes:
        values[values[:, column] == code, column] = np.nan
    return values


def without_codes(rows: Features, sources: Sequence[Knowledge]) -> Features:
    """Blank each repeated value that lies far outside what every source has."""
    sample = even_sample(rows.values, SAMPLE_ROWS)
    found = [_find_codes(sample, source) for source in sources if source.scale is not None]
    codes = sorted(set.intersection(*found)) if found else []
    notes = [
        f"Treated {code:g} in {rows.spec.describe(column)} as missing: it is repeated, and far "
        "outside the source's values."
        for column, code in codes
    ]
    spec = replace(rows.spec, missing_codes=[*rows.spec.missing_codes, *codes])
    return replace(rows, values=blanked(rows.values, codes), spec=spec).noting(*notes)


def _find_codes(sample: Floats, source: Knowledge) -> set[tuple[int, float]]:
    assert source.scale is not None
    centres, values = (
        arcsinh_transform(each, source.log_knees) for each in (source.centroids, sample)
    )
    far = values < centres.min(axis=0) - FAR_BELOW * source.scale
    far |= values > centres.max(axis=0) + FAR_ABOVE * source.scale
    if source.log_knees is not None:  # The log would bring even 999999 near, and has no negatives.
        largest = FAR_LOGGED * np.maximum(source.centroids.max(axis=0), source.log_knees)
        far |= (source.log_knees > 0) & ((sample < 0) | (sample > largest))
    suspects: Integers = np.flatnonzero((far.sum(axis=0) > 1) & (source.scale > 0))
    return {
        (int(column), code)
        for column in suspects
        for code in _codes_among(sample[:, column], far[:, column])
    }


def _codes_among(values: Floats, far: np.ndarray) -> list[float]:
    candidates, counts = np.unique(values[far], return_counts=True)
    usual = np.unique(values[~far & ~np.isnan(values)])
    if len(usual) == 0:  # One value for everyone was never measured. Several are a site's offset.
        return [float(candidates[0])] if len(candidates) == 1 else []
    if len(usual) == 1 or len(candidates) > len(usual):  # A rare "yes", or a real far group.
        return []
    step, everything = np.median(np.diff(usual)), np.union1d(usual, candidates)
    gaps = np.diff(everything, prepend=-np.inf, append=np.inf)
    alone = np.minimum(gaps[:-1], gaps[1:])[np.searchsorted(everything, candidates)]
    above = candidates > usual[-1]
    # A long tail also has lone values that happen to come twice.
    high_code = (alone > APART * np.ptp(usual)) & (counts >= COMMON * len(values))
    # Nobody writes "missing" as a small positive number. A whole negative one needs no distance.
    is_negative = (candidates < 0) & (usual[0] >= 0) & (candidates == candidates.round())
    apart = np.where(above, high_code, is_negative | (candidates <= 0) & (alone > APART * step))
    return [float(code) for code in candidates[apart & (counts > 1)]]
