"""How well the membership test would do against a mean of a group's rows.

The tester holds a row and knows the population. A mean of n rows leans towards each of them, so
the row's whitened product with (mean - population mean) is about N(q / n, q / n) if the row was
used, and N(0, q / n) if it was not, where q is the row's squared whitened length.
"""

from bisect import bisect_left

import numpy as np
from scipy.special import expit, ndtr

from centroshare_core.utils.typing import Floats

QUANTILES = np.linspace(0.02, 0.98, 25)
# With more rows and more columns than this, whitening is slow, and columns count as independent.
LARGEST_WHITENED = 1000
# A cut is fitted to the rows, so a part leans further towards them than a plain mean does: as far
# as a mean of this share of its rows. benchmarks/membership.py checks that the share is low enough.
PART_WORTH = 0.85


class MembershipTest:
    """Against one group, given its centred rows, with 0 for a missing value.

    `blur` is the variance that rounding adds to a mean of n rows, times n. It hides the directions
    in which the group hardly varies.
    """

    def __init__(self, residuals: Floats, blur: float) -> None:
        n_rows, squares = len(residuals), np.square(residuals)
        lengths = squares @ (1 / (squares.mean(axis=0) + blur))
        if min(residuals.shape) <= LARGEST_WHITENED and lengths.any():
            own = n_rows * _leverages(residuals, n_rows * blur)
            # Rows look short in their own covariance. They are no longer than when each is left
            # out of it, nor than with independent columns.
            lengths = own * min(1 / (1 - own.mean() / n_rows), lengths.mean() / own.mean())
        self.lengths = np.quantile(lengths, QUANTILES).clip(1e-12)

    def auc(self, n_rows: float) -> float:
        """The chance that a row behind a mean of `n_rows` scores above one that is not."""
        member = self.lengths[:, None]
        return float(ndtr(member / np.sqrt(n_rows * (member + self.lengths))).mean())

    def part_auc(self, n_rows: int) -> float:
        return self.auc(PART_WORTH * n_rows)

    def least_part(self, limit: float, most: int) -> int:
        """The fewest rows that keep a part within `limit`; over `most` if those are too few."""
        return 1 + bisect_left(range(1, most + 1), True, key=lambda n: self.part_auc(n) <= limit)


def _leverages(rows: Floats, ridge: float) -> Floats:
    """The diagonal of X (XᵀX + ridge I)⁻¹ Xᵀ, by way of the smaller of XᵀX and XXᵀ."""
    n_rows, n_columns = rows.shape
    if n_rows < n_columns:
        return 1 - ridge * np.linalg.inv(rows @ rows.T + ridge * np.eye(n_rows)).diagonal()
    inverse = np.linalg.inv(rows.T @ rows + ridge * np.eye(n_columns))
    return np.asarray(np.einsum("ij,ij->i", rows @ inverse, rows))


def private_auc(epsilon: float, delta: float) -> float:
    """The most that any test can reach against an (ε, δ)-private release."""
    return float(1 - (1 - delta) ** 2 * expit(-epsilon))
