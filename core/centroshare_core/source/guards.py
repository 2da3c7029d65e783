"""The guards on a default release: which groups are large enough, and how values are winsorised.

They are fitted to the sample, and then total the rows of any batch, here or on another machine.
They hold no row, and know nothing of where the batches come from.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.kernels.runtime import map_items
from centroshare_core.moments import Moments, blocks, members, take_rows
from centroshare_core.preprocessing.outliers import Winsoriser
from centroshare_core.preprocessing.scaling import column_weights
from centroshare_core.source.cap import aim_of
from centroshare_core.source.grouping import OUTLIER, Grouping, category_columns
from centroshare_core.source.membership import MembershipTest
from centroshare_core.source.options import ExtractOptions
from centroshare_core.source.secret import Digests, column_keys, row_digests
from centroshare_core.source.subcentroids import (
    LEAST_ROWS,
    MOST_AUC,
    MOST_PARTS,
    TABLE_PARTS,
    Parts,
    PartTotals,
    add_stages,
    centred,
)
from centroshare_core.tables.features import Features
from centroshare_core.utils.arcsinh import arcsinh_transform
from centroshare_core.utils.typing import Flags, Floats, Integers
from centroshare_core.utils.validation import Seed
from centroshare_schemas.limits import Limits


@dataclass
class Totals:
    """Of the published groups' rows. They add up over batches and machines."""

    raw: Moments
    """After the transform."""
    overall: Moments
    """After winsorising by the columns' limits."""
    guarded: Moments
    """After winsorising by the group's own limits too."""
    parts: dict[int, PartTotals]
    secrets: Digests
    n_outliers: int = 0

    def plus(self, other: Self) -> Self:
        for own, theirs in zip(self._moments(), other._moments(), strict=True):
            own.merge(theirs)
        self.secrets += other.secrets
        self.n_outliers += other.n_outliers
        return self

    def _moments(self) -> list[Moments]:
        return [self.raw, self.overall, self.guarded, *(m for p in self.parts.values() for m in p)]


class GroupGuards(NamedTuple):
    by_column: Winsoriser
    by_group: Winsoriser
    parts: Parts | None = None


@dataclass(frozen=True)
class Guards:
    """The sample decides which groups are published. A withheld group has no say in anything."""

    grouping: Grouping
    published: Integers
    minimum: int
    rare: Flags
    """The columns of categories that have too few rows."""
    origin: Floats
    keys: Digests
    groups: list[GroupGuards]

    @property
    def cofactors(self) -> Floats:
        return self.grouping.cofactors

    @classmethod
    def fit(
        cls, sample: Features, options: ExtractOptions, seed: Seed = None
    ) -> tuple[Self, list[MembershipTest]]:
        """Also each published group's membership test, which holds rows and so stays behind."""
        grouping, minimum = Grouping(sample, options, seed), options.min_group_size
        present = ~np.isnan(sample.values)
        each = {
            group: rows
            for group, rows in members(grouping.predict(sample))
            if present[rows].sum(axis=0).max() >= minimum
        }
        if not each:
            raise InputError(
                "labels" if sample.labels else "n_clusters",
                f"no group has {minimum} values in any column. Use fewer groups, or add rows.",
            )
        published, is_category = np.array(list(each)), category_columns(sample)
        ends = np.cumsum([len(own) for own in each.values()])[:-1]
        values = take_rows(sample.values, np.concatenate(list(each.values())))
        rare = is_category.copy()
        rare[is_category] = (values[:, is_category] == 1).sum(axis=0) < minimum
        values = arcsinh_transform(values, grouping.cofactors)
        whole = Winsoriser.of_columns(values, minimum)
        fitted = map_items(partial(_fit_group, whole, minimum), np.split(values, ends), values.size)
        groups, tests = map(list, zip(*fitted, strict=True))
        if options.subcentroids:
            groups = _with_parts(
                groups, tests, values, ends, is_category, options, bool(sample.labels)
            )
        keys = column_keys(sample.names, sample.spec.n_features)
        return cls(grouping, published, minimum, rare, whole.low, keys, groups), tests

    def total(self, batches: Iterable[Features]) -> Totals:
        n_groups = len(self.groups)
        raw, overall, guarded = (Moments(n_groups, self.origin) for _ in range(3))
        parts = {at: own.parts.no_totals() for at, own in enumerate(self.groups) if own.parts}
        totals = Totals(raw, overall, guarded, parts, np.zeros(n_groups, dtype=np.uint64))
        places = {group: at for at, group in enumerate(self.published.tolist())}
        for batch in batches:
            groups = self.grouping.predict(batch)
            totals.n_outliers += int(np.count_nonzero(groups == OUTLIER))
            each = [(places[group], rows) for group, rows in members(groups) if group in places]
            map_items(partial(self._add_rows, totals, batch.values), each, batch.values.size)
        return totals

    def _add_rows(self, totals: Totals, values: Floats, group_rows: tuple[int, Integers]) -> None:
        """It changes only that group's totals, so each group may have a thread of its own."""
        group, rows = group_rows
        for at in blocks(len(rows), len(self.origin)):
            self._add(totals, group, take_rows(values, rows[at]))

    def _add(self, totals: Totals, group: int, values: Floats) -> None:
        by_column, by_group, parts = self.groups[group]
        totals.secrets[[group]] += row_digests(values, self.keys).sum()
        raw = arcsinh_transform(values, self.cofactors)
        overall = by_column.transform(raw)
        guarded = by_group.transform(overall)
        add_stages([totals.raw, totals.overall, totals.guarded], group, [raw, overall, guarded])
        if parts:
            parts.add(totals.parts[group], raw, guarded)


def _fit_group(
    whole: Winsoriser, minimum: int, values: Floats
) -> tuple[GroupGuards, MembershipTest]:
    """Leaves `values` winsorised, with NaN in a column where the group has too few."""
    by_group = Winsoriser.of_group(values, minimum)
    by_column = whole.sparing(values, by_group, minimum)
    if (winsorised := by_column.transform(values)) is not values:
        by_group = Winsoriser.of_group(winsorised, minimum)
    winsorised[:, np.isnan(by_group.low)] = np.nan
    # Before the group's own limits: whether they hid a value also tells something of the rows.
    test = MembershipTest(centred(winsorised, _mean(winsorised)))
    if (guarded := by_group.transform(winsorised)) is not values:
        values[:] = guarded
    return GroupGuards(by_column, by_group), test


def _with_parts(
    groups: list[GroupGuards],
    tests: list[MembershipTest],
    values: Floats,
    ends: Integers,
    is_category: Flags,
    options: ExtractOptions,
    are_labelled: bool,
) -> list[GroupGuards]:
    """As many parts for each group as its membership test allows."""
    # A deployment counts subcentroids as clusters, and must accept a default release.
    most = min(MOST_PARTS if are_labelled else TABLE_PARTS, Limits().clusters // len(groups))
    limit, minimum = min(MOST_AUC, aim_of(options.max_auc)), options.min_group_size
    fewest = max(LEAST_ROWS, minimum, 0 if are_labelled else len(values) // TABLE_PARTS)
    least = map_items(
        lambda test: max(fewest, test.least_part(limit, len(test.rows))), tests, values.size
    )
    if all(len(test.rows) < 2 * size for test, size in zip(tests, least, strict=True)):
        return groups
    std = Moments.of_table(values).column_std()
    factors = column_weights(values, is_category) / np.where(std > 0, std, np.inf)
    rows = np.split(values, ends)

    def with_parts(at: int) -> GroupGuards:
        parts = Parts.fit(rows[at], _mean(rows[at]), factors, most, least[at], minimum)
        return groups[at]._replace(parts=parts)

    return map_items(with_parts, range(len(groups)), values.size)


def _mean(values: Floats) -> Floats:
    return np.asarray(Moments.of_table(values).means()[0])
