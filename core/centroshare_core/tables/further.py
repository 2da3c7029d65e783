"""Read a further table as the one that a model was fitted to was read."""

from typing import Any

import numpy as np

from centroshare_core.columns import FeatureSpec, name_key
from centroshare_core.tables.orientation import oriented
from centroshare_core.tables.plan import Plan
from centroshare_core.tables.read import open_table
from centroshare_core.tables.table import Table, as_table
from centroshare_core.utils.ranges import largest_size
from centroshare_core.utils.validation import LARGEST_VALUE
from centroshare_schemas.options import ColumnOptions, TableOptions


def fitted_options(plan: Plan, by_name: bool) -> TableOptions:
    """The options that take the same features from any table that is laid out as this one."""
    columns, table, used = plan.columns, plan.columns.table, plan.used
    names = {at: used.get(at, name) for at, name in enumerate(columns.names)}
    headings = {table.headings[at] for at in used} - {""}
    first_line = 0 if table.lines is None else table.lines[0]
    changes = {
        # Among the rows and below them, the same lines of another file may well be records.
        "skip_lines": [line for line in table.options.skip_lines if line < first_line],
        "last_line": None,
        "columns": None if table.named or by_name else [names[at] for at in sorted(used)],
        "ignore": [names[at] for at in sorted(columns.set_aside) if table.headings[at] in headings],
        "rename": {
            table.names[at]: name
            for at, name in names.items()
            if name != table.names[at]
            or (at in used and by_name and not table.named)
            # The next table will have a repeated heading in the same order.
            or (at in used and table.headings[at] not in ("", name))
        },
        "missing": {names[at]: codes for at, codes in columns.codes.items() if at in used},
    }
    return table.options.model_copy(update=changes)


def is_as_fitted(spec: FeatureSpec, width: int, data: Any, given: ColumnOptions) -> bool:
    """Whether it is an array of that many features, which reading would leave as it is."""
    kept = spec.options
    return (
        type(data) is np.ndarray
        and data.dtype == np.float64
        and data.shape[1:] == (width,)
        and spec.n_columns in (None, width)
        and not (kept.features or kept.rename or kept.ignore or kept.missing or kept.transpose)
        and not given.model_fields_set
        and len(data) > 0
        and largest_size(data) <= LARGEST_VALUE
    )


def open_further(spec: FeatureSpec, data: Any, given: ColumnOptions = ColumnOptions()) -> Table:
    """Open a further table as the first was opened, except where `given` says otherwise."""
    options = _overridden(spec.options, given)
    if spec.names:  # The names show which way round this one is.
        options = options.model_copy(update={"transpose": getattr(given, "transpose", False)})
    table, names = oriented(open_table(data, options), spec.names), options.features
    lacks_names = names and len(names) == len(table.names) and not {*names} & {*table.names}
    return as_table(table, names) if lacks_names else table


def options_for(spec: FeatureSpec, table: Table, given: ColumnOptions) -> ColumnOptions:
    """`given`, and the first table's options for the columns that this one has too."""
    if spec.n_columns not in (None, len(table.names)) or (spec.n_columns and table.named):
        return given
    kept, present = spec.options, set(map(name_key, table.names))
    free = present - set(map(name_key, given.rename))
    rename = {old: new for old, new in kept.rename.items() if name_key(old) in free}
    present |= set(map(name_key, [*rename.values(), *given.rename.values()]))
    usable = TableOptions(
        columns=kept.columns,
        ignore=[name for name in kept.ignore if name_key(name) in present],
        rename=rename,
        missing={name: v for name, v in kept.missing.items() if name_key(name) in present},
    )
    return _overridden(usable, given)


def _overridden(options: TableOptions, given: ColumnOptions) -> TableOptions:
    changes = given.model_dump(include=set(TableOptions.model_fields), exclude_defaults=True)
    changes["rename"] = options.rename | given.rename
    changes["missing"] = options.missing | {
        name: [*options.missing.get(name, ()), *codes] for name, codes in given.missing.items()
    }
    return options.model_copy(update=changes)
