"""Tell a table's few extreme values and rows from the rest. Missing cells are passed over."""

import numpy as np

from centroshare_core.preprocessing.scaling import column_std, or_one
from centroshare_core.utils.sampling import even_sample
from centroshare_core.utils.typing import Flags, Floats, Integers

# An outlier is this many times further out than all but a few rows.
OUTLIER_RATIO = 3.0
FENCE_SAMPLE_ROWS = 20_000


def a_few(total: int) -> int:
    """How many of `total` rows may be outliers."""
    return int(_a_few(np.array(total)))


def _a_few(totals: Integers) -> Integers:
    few: Integers = np.minimum((0.7 * np.sqrt(totals)).astype(np.int64), (totals - 1) // 3)
    return np.maximum(few, 0)


def core_range(rows: Floats, few: int) -> tuple[Floats, Floats]:
    """Each column's ends, once at most `few` values at each are set aside. NaN if it is empty."""
    ordered, columns = np.sort(rows, axis=0), np.arange(rows.shape[1])
    observed = np.count_nonzero(~np.isnan(rows), axis=0)
    skipped = np.minimum(few, _a_few(observed))
    return ordered[skipped, columns], ordered[observed - 1 - skipped, columns]


def winsorise(rows: Floats, few: int) -> Floats:
    return rows.clip(*core_range(rows, few))


def outlier_mask(rows: Floats, few: int, scale: Floats | float = 0.0) -> Flags:
    """At most `few` rows that lie far beyond the rest, and beyond `scale`."""
    core = winsorise(rows, few)
    unit = np.maximum(column_std(core), scale)
    unit = np.where(unit > 0, unit, or_one(column_std(rows)))
    with np.errstate(over="ignore"):
        distances = np.nansum(((rows - np.nanmean(core, axis=0)) / unit) ** 2, axis=1)
    outliers: Flags = distances > OUTLIER_RATIO**2 * max(
        np.sort(distances)[-1 - few], rows.shape[1]
    )
    return outliers


def outlier_distance(squared_distances: Floats) -> float:
    """Tukey's far fence on the distances, squared, and never under twice the upper quartile."""
    distances = np.sqrt(even_sample(squared_distances, FENCE_SAMPLE_ROWS))
    low, high = np.quantile(distances, [0.25, 0.75])
    # With rows that are mostly duplicates the quartiles are 0, which would flag all the others.
    return float(max(high + 3 * (high - low), 2 * high, 3 * distances.mean(), 1e-9) ** 2)
