"""The differentially private release. Only public arguments shape it, never the rows' contents."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.kernels.imputation import fill_from_nearest
from centroshare_core.knowledge import Knowledge
from centroshare_core.source.dp import private_release
from centroshare_core.source.dp.arguments import check_bounds
from centroshare_core.source.grid import in_own_units
from centroshare_core.source.records import Records, regroup
from centroshare_core.source.release import Notes, Release
from centroshare_core.source.request import MIN_GROUP_SIZE, Request
from centroshare_core.source.totals import Totals
from centroshare_core.tables import ColumnOptions, Table
from centroshare_core.tables.columns import match_names, reasons_by_name
from centroshare_core.tables.features import Columns, select
from centroshare_core.tables.labels import UNLABELLED, as_labels
from centroshare_core.utils.typing import Floats
from centroshare_core.utils.wording import list_names

# Of `scale`. Finer digits would only be noise.
PRECISION = 0.004


def check_private(request: Request, bounds: Any, options: ColumnOptions) -> None:
    """Refuse whatever would have to be read from the rows outside the budget."""
    if bounds is None:
        raise InputError(
            "bounds", "are needed with epsilon. Give each column's public lower and upper limit."
        )
    if request.has_groups and request.names is None:
        raise InputError(
            "names", "is needed with epsilon and labels. List the groups, from public knowledge."
        )
    if not request.has_groups and request.count is None:
        raise InputError("n_clusters", "must be a number with epsilon: 'auto' would read the rows.")
    if options.categorical:
        raise InputError(
            "categorical",
            "cannot go with epsilon: the categories would come from the rows. Make a column of "
            "0 and 1 for each public category.",
        )
    if request.method != "kmeans":
        raise InputError("method", "must be 'kmeans' with epsilon.")
    if request.minimum != MIN_GROUP_SIZE:
        raise InputError("min_group_size", "cannot go with epsilon: the groups' sizes are private.")


def read_bounded(
    table: Table, labels: Any, bounds: Any, request: Request, options: ColumnOptions
) -> tuple[Records, Floats]:
    """The records, and their bounds (d×2). Names alone choose the columns."""
    own_name, is_chosen = getattr(labels, "name", None), isinstance(bounds, Mapping)
    column = labels if isinstance(labels, str) else None
    if own_name in table.names and not (is_chosen or options.columns):
        column = own_name
    columns = Columns(table, options, column)
    by_position = _bounds_by_position(columns, bounds, options)
    positions = sorted(by_position)
    chosen = options.model_copy(update={"columns": [columns.names[at] for at in positions]})
    rows = select(table, chosen, labels=column)
    pairs = np.column_stack(check_bounds([by_position[at] for at in positions], len(positions)))
    if not request.has_groups:
        return Records(rows), pairs
    found = rows.labels if isinstance(labels, str) else as_labels(labels, table, "labels")
    assert found is not None
    assert request.names is not None
    return Records(rows, found.codes_in(request.names), request.names), pairs


def _bounds_by_position(columns: Columns, bounds: Any, options: ColumnOptions) -> dict[int, Any]:
    names = dict(enumerate(columns.names))
    if isinstance(bounds, Mapping):
        pairs = {str(name): pair for name, pair in bounds.items()}
        found = match_names(pairs, names, "bounds")
        if unknown := [name for name in pairs if name not in found.values()]:
            raise InputError("bounds", f"the table has no column {list_names(unknown)}.")
        if lacking := [names[at] for at in sorted(columns.requested - found.keys())]:
            raise InputError("bounds", f"are missing for {list_names(lacking)}.")
        chosen = {at: pairs[name] for at, name in found.items() if at in columns.offered}
    else:
        reasons = reasons_by_name(columns.names)
        positions = [at for at in columns.offered if at in columns.requested or not reasons[at]]
        if options.columns:  # The pairs are in the order in which the user listed the columns.
            listed = [str(name) for name in options.columns]
            places = {
                at: listed.index(n) for at, n in match_names(listed, names, "columns").items()
            }
            positions.sort(key=lambda position: places.get(position, position))
        is_one_pair = np.asarray(bounds, dtype=object).shape == (2,) and np.isscalar(bounds[0])
        ends = check_bounds([bounds] * len(positions) if is_one_pair else bounds, len(positions))
        chosen = dict(zip(positions, np.column_stack(ends), strict=True))
    if not chosen:
        raise InputError("bounds", "leave no column to use. Give them for at least one feature.")
    return chosen


def noisy_release(
    records: Records,
    bounds: Floats,
    request: Request,
    epsilon: float,
    delta: float | None,
    notes: Notes,
) -> Release:
    values, groups, listed = records.sample.values, records.groups, records.group_names
    noisy = private_release(
        values,
        bounds,
        epsilon=epsilon,
        delta=delta,
        n_clusters=request.count,
        groups=groups,
        n_groups=len(listed) or None,
    )
    count, width = noisy.centroids.shape
    tidy = in_own_units(noisy.centroids, PRECISION * noisy.scale, np.zeros(width))
    knowledge = Knowledge(
        tidy.clip(*bounds.T),
        records.sample.names,
        np.where(bounds[:, 1] > bounds[:, 0], noisy.scale, 0.0),
        [listed[group] for group in np.flatnonzero(noisy.kept).tolist()] if listed else None,
        privacy={"epsilon": noisy.epsilon, "delta": noisy.delta},
    )

    # The rest is for the local check, and never reaches the knowledge.
    clipped = values.clip(*bounds.T)
    if groups is None:
        groups = fill_from_nearest(clipped / noisy.scale, noisy.centroids / noisy.scale)[1]
    else:
        groups = regroup(groups, listed, knowledge.cluster_names)
    totals = Totals(count, bounds[:, 0])
    totals.add(clipped[groups != UNLABELLED], groups[groups != UNLABELLED])
    release = Release(
        knowledge, np.arange(width), totals.sizes, totals.influence(), totals.shared()
    )
    notes.add(f"Used {list_names(release.feature_names)}, within their bounds.")
    notes.add(
        f"Added noise for ε = {noisy.epsilon:g} and δ = {noisy.delta:g}. It takes no seed, and "
        "each run spends the budget again. No column is transformed."
    )
    if not noisy.kept.all():
        small = [name for name in listed if name not in knowledge.cluster_names]
        which = list_names(small) or f"{(~noisy.kept).sum()} of {len(noisy.kept)} clusters"
        notes.withhold(f"Withheld {which}: too few rows to stand out from the noise.")
    return release
