"""Decide which rows each centroid rests on, and how their values are measured."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from centroshare_core.preprocessing.cofactors import choose_cofactors, two_digits
from centroshare_core.preprocessing.outliers import Winsoriser, a_few, outlier_mask
from centroshare_core.preprocessing.scaling import arcsinh_transform, inverse_arcsinh, or_one
from centroshare_core.solvers.alternating import Progress
from centroshare_core.source.clustering import Partition, find_partition
from centroshare_core.source.options import MIN_GROUP_SIZE, Request
from centroshare_core.source.records import Records
from centroshare_core.source.release import Notes, Release, Totals
from centroshare_core.tables.features import Features
from centroshare_core.tables.labels import UNLABELLED, categories_among, feature_name
from centroshare_core.utils.typing import Flags, Floats, Integers
from centroshare_core.utils.wording import list_names

# Of scale / √n, which bounds a mean's sampling error: rounding adds little to that error.
SAMPLING_SHARE = 0.5
# In a small group, a step is no less than the move from adding a row this many scales away.
HIDDEN_SCALES = 3.0
TIDY_STEPS = np.array([1.0, 2.0, 5.0, 10.0])


@dataclass(frozen=True)
class Grouping:
    records: Records
    columns: Integers
    """The columns that have enough values to be used."""
    cofactors: Floats
    fences: Winsoriser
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
                    self.fences.transform(arcsinh_transform(values, self.cofactors))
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

    fences = Winsoriser.of_columns(values, request.minimum)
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
        fences = Winsoriser.of_columns(values, request.minimum)

    if records.groups is not None:
        return Grouping(records, columns, cofactors, fences, None, sample, records.groups[rows])
    values = fences.transform(values)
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
    pulled = Winsoriser.of_columns(skewed, minimum).transform(skewed)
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


@dataclass(frozen=True)
class Averages:
    """Of the groups that may be published."""

    groups: Integers
    centroids: Floats
    scale: Floats
    measured: Flags
    """K×d: whether a coordinate has enough values. If not, it is the mean of those that have."""
    flattened: Flags
    """The columns that vary for so few rows that they count as constant."""
    raw: Totals
    guarded: Totals


def average(grouping: Grouping, minimum: int, progress: Progress) -> Averages:
    values, cofactors = arcsinh_transform(grouping.sample, grouping.cofactors), grouping.cofactors
    counted = Totals(grouping.count, grouping.fences.low)
    counted.add(values, grouping.groups)
    is_published = counted.observed.max(axis=1) >= minimum
    if not is_published.any():
        raise InputError(
            "n_clusters" if grouping.partition else "labels",
            f"no group has {minimum} values in any column. Use fewer groups, or add rows.",
        )
    count, numbers = int(is_published.sum()), np.cumsum(is_published) - 1

    # From here on, a withheld group's rows have no say in anything.
    kept = is_published[grouping.groups]
    values, groups = values[kept], numbers[grouping.groups[kept]]
    whole = Winsoriser.of_columns(values, minimum)
    by_column = whole.sparing(values, groups, count, minimum)
    by_group = Winsoriser.of_groups(
        by_column.for_rows(groups).transform(values), groups, count, minimum
    )
    raw, overall, guarded = (Totals(count, whole.low) for _ in range(3))
    for values, groups in grouping.batches(progress):
        kept = is_published[groups]
        values, groups = values[kept], numbers[groups[kept]]
        raw.add(values, groups)
        values = by_column.for_rows(groups).transform(arcsinh_transform(values, cofactors))
        overall.add(values, groups)
        guarded.add(by_group.for_rows(groups).transform(values), groups)

    measured = ~np.isnan(by_group.low) & (guarded.observed >= minimum)
    scale = np.where(measured.any(axis=0), two_digits(overall.column_std()), 0.0)
    centroids = _rounded(guarded, measured, scale, cofactors)
    flattened = (scale == 0) & (raw.highest.max(axis=0) > raw.lowest.min(axis=0))
    published = np.flatnonzero(is_published)
    return Averages(published, centroids, scale, measured, flattened, raw, guarded)


def _rounded(totals: Totals, measured: Flags, scale: Floats, cofactors: Floats) -> Floats:
    steps = rounding_steps(scale, np.where(measured, totals.observed, 0))
    centres = np.where(measured, on_grid(totals.means(), steps), 0.0)
    # Unweighted, and after rounding, so that it adds nothing to what is published anyway.
    usual = centres.sum(axis=0) / np.maximum(measured.sum(axis=0), 1)
    centroids = in_own_units(np.where(measured, centres, usual), steps, cofactors)
    # A spread can also underflow to 0, and then the origin would be somebody's own value.
    is_constant = measured.any(axis=0) & (totals.highest.max(axis=0) == totals.lowest.min(axis=0))
    constants = inverse_arcsinh(np.where(is_constant, totals.origin, 0.0)[None], cofactors)
    return np.where(scale > 0, centroids, constants)


def guarded_release(
    records: Records, request: Request, rng: np.random.Generator, notes: Notes, progress: Progress
) -> Release:
    rows, minimum = records.sample, request.minimum
    grouping = group_rows(records, request, rng, notes)
    averages = average(grouping, minimum, progress)
    _note_groups(grouping, averages, minimum, notes)

    def widened(values: Floats | Flags, blank: float = 0.0) -> Floats:
        wide = np.full((*values.shape[:-1], rows.values.shape[1]), blank)
        wide[..., grouping.columns] = values
        return wide

    measured, centroids = widened(averages.measured) > 0, widened(averages.centroids)
    scale, usable = widened(averages.scale), measured.max(axis=0)
    cofactors = np.where(usable, widened(grouping.cofactors), 0.0)
    published_rows = grouping.sample[np.isin(grouping.groups, averages.groups)]
    rare = _is_category(rows) & (widened((published_rows == 1).sum(axis=0)) < minimum)
    # Without names, columns are matched by position, so none can be left out.
    columns = np.flatnonzero(usable & ~rare) if rows.names else np.arange(len(scale))
    features = rows.names and [rows.names[column] for column in columns]

    def listed(chosen: Flags) -> str:
        return _listed(rows, np.flatnonzero(chosen & ~rare).tolist())

    notes.add(f"Used {listed(usable)}.")
    if rare.any():
        notes.add(f"Left out the categories with fewer than {minimum} rows ({rare.sum()}).")
    if logged := listed(cofactors > 0):
        notes.add(f"Took the logarithm of {logged}: strongly skewed. Targets do the same.")
    if flat := listed(usable & (widened(averages.flattened) > 0)):
        notes.add(f"Treated {flat} as constant: too few rows differ from the rest.")
    if empty := listed(~usable):
        fate = "" if rows.names else " Each centroid has 0 there."
        notes.withhold(f"Withheld {empty}: no group has {minimum} values.{fate}")
    if patched := listed(usable & ~measured.all(axis=0)):
        notes.withhold(
            f"Withheld {patched} in the groups with fewer than {minimum} values. They have the "
            "mean of the other centroids there."
        )

    names = [records.group_names[at] for at in averages.groups] if request.has_groups else None
    knowledge = Knowledge(
        centroids[:, columns],
        features,
        scale[columns],
        names,
        cofactors[columns],
        categories_among(rows.spec.categories, features),
        {"min_group_size": minimum},
    )
    influence = np.where(measured, widened(averages.guarded.influence()), 0.0)
    shared = np.where(measured, widened(averages.raw.shared(), np.nan), np.nan)
    sizes = averages.guarded.sizes
    return Release(knowledge, columns, sizes, influence[:, columns], shared[:, columns])


def _note_groups(grouping: Grouping, averages: Averages, minimum: int, notes: Notes) -> None:
    published, names = averages.groups, grouping.records.group_names
    if grouping.partition and len(published) < grouping.partition.asked:
        notes.withhold(
            f"Published {len(published)} of {grouping.partition.asked} clusters: there are no "
            f"more distinct groups of at least {minimum} rows."
        )
    if len(published) < len(names):
        # Not by name: so rare a label may be one person's cell, and warnings reach logs.
        notes.withhold(
            f"Withheld {len(names) - len(published)} of {len(names)} groups: fewer than "
            f"{minimum} usable rows."
        )
    if len(np.unique(averages.centroids, axis=0)) < len(published):
        notes.add("Some centroids are equal after rounding, so a target cannot tell them apart.")


def _is_category(rows: Features) -> Flags:
    encoded = {
        feature_name(name, value) for name, kept in rows.spec.categories.items() for value in kept
    }
    return np.array([name in encoded for name in rows.names or [""] * rows.values.shape[1]])


def _listed(rows: Features, columns: Sequence[int]) -> str:
    return list_names([rows.names[at] if rows.names else f"column {at + 1}" for at in columns])


def rounding_steps(scale: Floats, observed: Floats) -> Floats:
    """The step for a mean of `observed` values: 1, 2 or 5 times a power of ten."""
    # Only the count's band (10-19, 20-39, 40-79...) matters. Otherwise each column's step would
    # bound the count differently, and together they would give it exactly.
    doublings = np.floor(np.log2(np.maximum(observed / MIN_GROUP_SIZE, 1)))
    band = MIN_GROUP_SIZE * 2**doublings
    wanted = np.log10(or_one(scale) * np.maximum(SAMPLING_SHARE / band**0.5, HIDDEN_SCALES / band))
    power = np.floor(wanted)
    closest = np.abs((wanted - power)[..., None] - np.log10(TIDY_STEPS)).argmin(axis=-1)
    steps: Floats = TIDY_STEPS[closest] * 10.0**power
    return steps


def on_grid(means: Floats, steps: Floats) -> Floats:
    # Twice, so that a mean half-way between two steps goes the same way in any unit.
    rounded: Floats = np.round(np.round(means / steps, 6)) * steps
    return rounded


def in_own_units(centres: Floats, steps: Floats, cofactors: Floats) -> Floats:
    """Undo the transform, and drop the digits that are finer than the grid."""
    centroids = inverse_arcsinh(centres, cofactors)
    slopes = np.where(cofactors > 0, np.hypot(centroids, cofactors), 1.0)
    # Python's own rounding gives the float that prints shortest; NumPy's does not.
    tidy = [
        round(value, -math.floor(math.log10(step / 4)))
        for value, step in zip(
            centroids.ravel().tolist(), (steps * slopes).ravel().tolist(), strict=True
        )
    ]
    return np.array(tidy).reshape(centres.shape)
