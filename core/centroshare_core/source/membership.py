"""How well the membership test would do against a mean of a group's rows.

The tester holds a row and knows the population. A mean of n rows leans towards each of them, so
the row's whitened product with (mean - population mean) is about N(q / n, q / n) if the row was
used, and N(0, q / n) if it was not, where q is the row's squared whitened length. Noise whose
variance is ν times the mean's own adds ν to the diagonal of the correlations that whiten the row.
"""

from bisect import bisect_left
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from centroshare_core.preprocessing.scaling import or_one
from centroshare_core.source.rounding import SAMPLING_SHARE
from centroshare_core.utils.typing import Flags, Floats

QUANTILES = np.linspace(0.02, 0.98, 25)
# With more rows and more columns than this, whitening is slow, and columns count as independent.
LARGEST_WHITENED = 1000
# A cluster or a part is fitted to the rows, so it leans further towards them than a plain mean
# does: as far as a mean of this share of its rows. benchmarks/membership.py checks the share.
FITTED_WORTH = 0.85
# Rounding is noise too, spread evenly over a step. It hides where the group hardly varies.
BLUR = SAMPLING_SHARE**2 / 12
# The values of ν. There are few, so that the size of the noise tells little about a count.
NOISE_LEVELS = [0.0, *(2 ** (half / 2) for half in range(-8, 64))]


class MembershipTest:
    """Against one group, given a sample of its centred rows, with 0 for a missing value."""

    def __init__(self, residuals: Floats) -> None:
        variances = np.einsum("ij,ij->j", residuals, residuals) / len(residuals)
        self.rows = residuals / np.sqrt(or_one(variances))
        self._lengths: dict[float, Floats] = {}
        self._axes: tuple[Floats, Floats] | None = None

    def of_columns(self, chosen: Flags) -> "MembershipTest":
        return MembershipTest(self.rows[:, chosen]) if self.rows[:, ~chosen].any() else self

    def auc(self, n_rows: float, noise: float = 0.0, choice: float = 0.0) -> float:
        """The chance that a row behind a mean of `n_rows` scores above one that is not.

        `choice` is what the choice of columns adds to a row's squared length.
        """
        if noise not in self._lengths:
            self._lengths[noise] = np.quantile(self._whitened(BLUR + noise), QUANTILES).clip(1e-12)
        lengths = self._lengths[noise] + choice
        member = lengths[:, None]
        return float(ndtr(member / np.sqrt(n_rows * (member + lengths))).mean())

    def least_noise(self, n_rows: float, limit: float, choice: float = 0.0) -> float:
        def is_enough(noise: float) -> bool:
            return self.auc(n_rows, noise, choice) <= limit

        return 0.0 if is_enough(0) else NOISE_LEVELS[bisect_left(NOISE_LEVELS, True, key=is_enough)]

    def least_part(self, limit: float, most: int) -> int:
        """The fewest rows that keep a part within `limit`; over `most` if those are too few."""
        sizes = range(1, most + 1)
        return 1 + bisect_left(sizes, True, key=lambda n: self.auc(FITTED_WORTH * n) <= limit)

    def _whitened(self, ridge: float) -> Floats:
        """Each row's squared length."""
        apart = self._squares / (1 + ridge)
        if min(self.rows.shape) > LARGEST_WHITENED or not apart.any():
            return apart
        # Not a cached property, which before Python 3.12 keeps the other groups' threads waiting.
        variances, along = self._axes = self._axes or self._find_axes()
        own = along @ (1 / (variances + ridge))
        # Rows look short in their own covariance. They are no longer than when each is left out
        # of it, nor than with independent columns.
        return np.asarray(own * min(1 / (1 - own.mean() / len(own)), apart.mean() / own.mean()))

    @cached_property
    def _squares(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.rows, self.rows))

    def _find_axes(self) -> tuple[Floats, Floats]:
        """The variance along each principal axis, and each row's squared coordinate on it."""
        rows, is_wide = self.rows, len(self.rows) < self.rows.shape[1]
        sums, axes = np.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
        sums = sums.clip(0)
        return sums / len(rows), np.square(axes) * sums if is_wide else np.square(rows @ axes)


def columns_per_row(auc: float) -> float:
    """How many independent columns bring the test to this AUC, for each row behind the mean."""
    return float(2 * ndtri(auc) ** 2)
