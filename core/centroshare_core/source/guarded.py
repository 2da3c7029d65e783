"""The default release: guarded centroids, and an account of what the guards did."""

from collections.abc import Sequence

import numpy as np

from centroshare_core.knowledge import Knowledge
from centroshare_core.solvers.alternating import Progress
from centroshare_core.source.averaging import Averages, average
from centroshare_core.source.grouping import Grouping, group_rows
from centroshare_core.source.records import Records
from centroshare_core.source.release import Notes, Release
from centroshare_core.source.request import Request
from centroshare_core.tables.features import Features
from centroshare_core.tables.labels import categories_among, feature_name
from centroshare_core.utils.typing import Flags, Floats
from centroshare_core.utils.wording import list_names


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
