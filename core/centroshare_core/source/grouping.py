"""Decide which rows each centroid rests on, and how their values are measured."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.preprocessing.cofactors import choose_cofactors, two_digits
from centroshare_core.preprocessing.outliers import a_few, outlier_mask
from centroshare_core.preprocessing.scaling import arcsinh_transform
from centroshare_core.solvers.alternating import Progress
from centroshare_core.source.clustering import Partition, find_partition
from centroshare_core.source.fences import Fences
from centroshare_core.source.records import Records
from centroshare_core.source.release import Notes
from centroshare_core.source.request import Request
from centroshare_core.tables.labels import UNLABELLED
from centroshare_core.utils.typing import Flags, Floats, Integers


@dataclass(frozen=True)
class Grouping:
    records: Records
    columns: Integers
    """The columns that have enough values to be used."""
    cofactors: Floats
    fences: Fences
    partition: Partition | None
    """None if the groups were given."""
    sample: Floats
    """The sample's rows that have a group, in `columns` and in their own units."""
    groups: Integers

    @property
    def count(self) -> int:
        return len(self.partition.centres if self.partition else self.records.group_names)

    def batches(self, progress: Progress) -> Iterator[tuple[Floats, Integers]]:
        """Like `sample` and `groups`, but for every row."""
        if self.records.stream is None:
            yield self.sample, self.groups
            return
        for batch in self.records.stream(progress):
            values, groups = batch.values.take(self.columns, axis=1), batch.groups
            if groups is None:
                assert self.partition is not None
                groups = self.partition.assign(
                    self.fences.pull_in(arcsinh_transform(values, self.cofactors))
                )
            used = _has_values(values) & (groups != UNLABELLED)
            yield values[used], groups[used]


def group_rows(
    records: Records, request: Request, rng: np.random.Generator, notes: Notes
) -> Grouping:
    rows, columns = _usable(records, request, notes)
    sample = records.sample.values[np.ix_(rows, columns)]
    few = min(a_few(len(sample)), request.few)
    cofactors = _knees(sample, few, request.minimum) if request.log else np.zeros(len(columns))
    values = arcsinh_transform(sample, cofactors)

    fences = Fences.of_columns(values, request.minimum)
    # A column that counts as constant is published as one, so it makes no row an outlier.
    wild = outlier_mask(np.where(fences.high > fences.low, values, 0.0), few)
    if records.groups is not None:
        # A small group's own rows may be what lies far out. They are pulled in, but not lost.
        groups = records.groups[rows]
        wild &= np.bincount(groups, weights=~wild)[groups] >= request.minimum
    if wild.any():
        if records.stream is None:
            notes.add(f"Left out the rows that lie far from all the others ({wild.sum()}).")
        rows, sample, values = rows[~wild], sample[~wild], values[~wild]
        fences = Fences.of_columns(values, request.minimum)

    if records.groups is not None:
        return Grouping(records, columns, cofactors, fences, None, sample, records.groups[rows])
    values = fences.pull_in(values)
    partition = find_partition(values, request, rng)
    if request.count is None:
        notes.add(f"Chose the number of clusters: {partition.asked}.")
    if partition.set_aside:
        notes.add(
            f"Refitted, because some rows ({partition.set_aside}) were in clusters of fewer than "
            f"{request.minimum}. They count towards the nearest other cluster."
        )
    return Grouping(
        records, columns, cofactors, fences, partition, sample, partition.assign(values)
    )


def _knees(sample: Floats, few: int, minimum: int) -> Floats:
    """Not the winsorised mean, in which one value stands in for all those beyond it."""
    cofactors = choose_cofactors(sample, few, minimum)
    skewed = sample[:, cofactors > 0]
    pulled = Fences.of_columns(skewed, minimum).pull_in(skewed)
    cofactors[cofactors > 0] = two_digits(np.nanmean(pulled, axis=0))
    return cofactors


def _usable(records: Records, request: Request, notes: Notes) -> tuple[Integers, Integers]:
    """The rows and the columns that may have a say in anything published."""
    values, groups, minimum = records.sample.values, records.groups, request.minimum
    used = _has_values(values)
    if groups is not None:
        if (groups == UNLABELLED).any():
            notes.add("Skipped the rows that have no label.")
        used &= groups != UNLABELLED
        used[used] = np.bincount(groups[used])[groups[used]] >= minimum
        if not used.any():
            raise InputError("labels", f"no group has {minimum} rows. Merge some groups.")
    columns = np.flatnonzero(np.count_nonzero(~np.isnan(values[used]), axis=0) >= minimum)
    if not len(columns):
        raise InputError("data", f"no column has {minimum} values, too few to publish. Add rows.")
    rows = np.flatnonzero(used & _has_values(values[:, columns]))
    if (request.count or 1) * minimum > len(rows):
        raise InputError(
            "n_clusters",
            f"each centroid needs {minimum} rows, and there are {len(rows)}. "
            "Ask for fewer clusters, or add rows.",
        )
    return rows, columns


def _has_values(values: Floats) -> Flags:
    return np.asarray(~np.isnan(values).all(axis=1))
