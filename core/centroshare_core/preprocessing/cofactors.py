"""Choose the skewed columns that get an arcsinh transform, and its cofactor."""

import numpy as np

from centroshare_core.preprocessing.outliers import core_range
from centroshare_core.preprocessing.scaling import column_std, standardise
from centroshare_core.utils.typing import Floats

STRONG_SKEW = 1.5


def choose_cofactors(rows: Floats, few: int, least_graded: int = 1) -> Floats:
    """k of asinh(x / k) for each skewed non-negative column, and 0 for the others.

    A column needs `least_graded` values between its ends: a log does nothing to two values.
    """
    low, high = core_range(rows, few)  # So that outliers neither cause a transform nor show in it.
    core = rows.clip(low, high)
    mean, points = np.nanmean(core, axis=0), standardise(core)
    skewed = np.nanmean(points * points * points, axis=0) > STRONG_SKEW
    graded = ((core > low) & (core < high)).sum(axis=0) >= least_graded
    # Nor does it change a column that varies little for its size.
    wanted = skewed & graded & (low >= 0) & (column_std(core) > mean / 2)
    return two_digits(np.where(wanted, mean, 0.0))


def two_digits(values: Floats) -> Floats:
    # By way of twelve digits, so that a value on a boundary rounds alike in grams and kilograms.
    return np.array([float(f"{float(f'{value:.12g}') * (1 + 1e-13):.2g}") for value in values])
