"""Counts, means and variances by group."""

from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from centroshare_core.kernels.runtime import Result, map_blocks, map_items
from centroshare_core.utils.ranges import column_range
from centroshare_core.utils.typing import Flags, Floats, Integers

LEAST_WITHIN = 0.1
BLOCK_CELLS, LEAST_BLOCK_ROWS = 1 << 18, 64
# In multiplications for each value.
SORT_COST = 4


def within_variance(total: Floats | float, between: Floats) -> Floats:
    """The total variance less that between the centroids: a guess, so never under a tenth."""
    return np.maximum(total - between, LEAST_WITHIN * total)


def group_sums(values: Floats, groups: Integers, n_groups: int) -> Floats:
    """K×d, added in the rows' order. A row whose group is negative is in none."""
    from scipy.sparse import csc_array  # Reading a table needs this module, but not SciPy.

    is_member = groups >= 0
    members = np.ones(is_member.sum()), groups[is_member], np.append(0, is_member.cumsum())
    return np.asarray(csc_array(members, shape=(n_groups, len(groups))) @ values)


def group_means(values: Floats, groups: Integers, n_groups: int | None = None) -> Floats:
    """K×d, of rows with no missing value. An empty group has NaN."""
    sizes = np.bincount(groups[groups >= 0], minlength=n_groups or 0)[:, None]
    return group_sums(values, groups, len(sizes)) / np.where(sizes > 0, sizes, np.nan)


def members(groups: Integers) -> Iterator[tuple[int, Integers]]:
    """Each group that has rows, and their positions. A row whose group is negative is in none."""
    numbers = groups.clip(-1) + 1
    sizes = np.bincount(numbers, minlength=1)
    # NumPy sorts small integers by radix.
    order = numbers.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")
    _, *each = np.split(order, sizes.cumsum()[:-1])
    return ((group, rows) for group, rows in enumerate(each) if len(rows))


def by_group(values: Floats, groups: Integers) -> Iterator[tuple[int, Floats]]:
    return ((group, take_rows(values, rows)) for group, rows in members(groups))


def take_rows(values: Floats, rows: Integers | slice) -> Floats:
    """With the longer side contiguous in memory, since NumPy's loops are fast only along that."""
    if values.flags.f_contiguous and not isinstance(rows, slice):
        return values.T.take(rows, axis=1).T
    taken = values[rows] if isinstance(rows, slice) else values.take(rows, axis=0)
    return np.asfortranarray(taken) if len(taken) > taken.shape[1] else taken


def blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Of rows, small enough to stay in the processor's cache from one step to the next."""
    size = max(BLOCK_CELLS // width, LEAST_BLOCK_ROWS)
    return (slice(start, start + size) for start in range(0, n_rows, size))


def map_rows(work: Callable[[slice], Result], values: Floats) -> list[Result]:
    """`work` on each of the `blocks` of a table's rows, in threads."""
    return map_items(work, [*blocks(len(values), max(values.shape[1], 1))], BLOCK_CELLS)


def sort_columns(rows: Floats) -> Floats:
    """NaN comes last."""
    ordered = np.empty_like(rows, order="F")
    map_rows(lambda at: np.copyto(ordered[at], rows[at]), rows)
    map_blocks(lambda at: ordered[:, at].sort(axis=0), rows.shape[1], SORT_COST * len(rows) + 1)
    return ordered


def weighted_means(values: Floats, memberships: Floats) -> Floats:
    """K×d, of the values that are not NaN. `memberships` is N×K."""
    present = ~np.isnan(values)
    return np.asarray(memberships.T @ np.where(present, values, 0) / (memberships.T @ present))


class Moments:
    """Of each group's values that are not NaN (K×d). They add up over batches and machines.

    Sums are about `origin`, so an offset costs no precision. It is the mean of no values.
    """

    def __init__(self, n_groups: int, origin: Floats) -> None:
        self.origin = np.nan_to_num(origin)
        self.sizes = np.zeros(n_groups, dtype=np.int64)
        self.observed, self._sums, self._squares = np.zeros((3, n_groups, len(origin)))
        self.lowest, self.highest = self.observed + np.inf, self.observed - np.inf

    @classmethod
    def of(
        cls, values: Floats, groups: Integers, n_groups: int, origin: Floats | None = None
    ) -> Self:
        moments = cls(n_groups, np.zeros(values.shape[1]) if origin is None else origin)
        moments.add(values, groups)
        return moments

    @classmethod
    def of_rows(cls, values: Floats, origin: Floats | None = None) -> Self:
        """Of one group. By default about its highest values, so that a constant's mean is exact."""
        lowest, highest = column_range(values)
        moments = cls(1, highest if origin is None else origin)
        np.fmax(highest, moments.highest, out=moments.highest)
        np.fmin(lowest, moments.lowest, out=moments.lowest)
        offsets = values - moments.origin
        moments.sizes[0] = moments.observed[0] = len(values)
        moments._sums[0] = np.einsum("ij->j", offsets)
        if np.isnan(moments._sums).any():
            missing = np.isnan(offsets)
            np.copyto(offsets, 0.0, where=missing)
            moments.observed[0] -= missing.sum(axis=0)
            moments._sums[0] = np.einsum("ij->j", offsets)
        moments._squares[0] = np.einsum("ij,ij->j", offsets, offsets)
        return moments

    @classmethod
    def of_table(cls, values: Floats, limits: tuple[Floats, Floats] | None = None) -> Self:
        """As `of_rows`, but with no copy of them all. The values are clipped to any `limits`."""
        origin = (values[0] if limits is None else limits[1]).copy()
        origin[np.isnan(origin)] = column_range(values[:, np.isnan(origin)])[1]
        whole = cls(1, origin)

        def measure(at: slice) -> "Moments":
            return cls.of_rows(values[at].clip(*limits) if limits else values[at], whole.origin)

        for part in map_rows(measure, values):
            whole.merge(part)
        return whole

    def merge(self, other: "Moments", groups: slice = slice(None)) -> None:
        """Take in the moments of other rows of these groups, about the same origin."""
        self.sizes[groups] += other.sizes
        self.observed[groups] += other.observed
        self._sums[groups] += other._sums
        self._squares[groups] += other._squares
        np.minimum(self.lowest[groups], other.lowest, out=self.lowest[groups])
        np.maximum(self.highest[groups], other.highest, out=self.highest[groups])

    def add(self, values: Floats, groups: Integers) -> None:
        """A row whose group is negative is in none."""
        for group, own in by_group(values, groups):
            self.merge(Moments.of_rows(own, self.origin), slice(group, group + 1))

    def means(self) -> Floats:
        return np.asarray(self.origin + self._sums / np.maximum(self.observed, 1))

    def variances(self) -> Floats:
        """Unbiased; 0 with fewer than two values."""
        scatter = (self._squares - self._sums**2 / np.maximum(self.observed, 1)).clip(0)
        return np.asarray(scatter / np.maximum(self.observed - 1, 1))

    def column_std(self) -> Floats:
        """Each column's standard deviation over all groups; exactly 0 if it does not vary."""
        observed = np.maximum(self.observed.sum(axis=0), 1)
        variance = self._squares.sum(axis=0) / observed - (self._sums.sum(axis=0) / observed) ** 2
        return np.where(self.varies(), np.sqrt(variance.clip(0)), 0.0)

    def varies(self) -> Flags:
        return np.asarray(self.highest.max(axis=0) > self.lowest.min(axis=0))

    def influence(self) -> Floats:
        """How far each mean would move without its most extreme value."""
        means = self.means()
        furthest = np.maximum(self.highest - means, means - self.lowest).clip(0)
        return np.asarray(furthest / np.maximum(self.observed - 1, 1))

    def shared(self) -> Floats:
        """The value that all of a group has in a column, or else NaN."""
        return np.where((self.lowest == self.highest) & (self.observed > 1), self.lowest, np.nan)
