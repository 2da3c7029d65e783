"""Users' tables: reading them, choosing their features, and writing results beside them.

`read` recognises a file's format and calls its reader: `delimited`, `excel`, `parquet`, `npy`,
`statistical`, `h5ad` or `json_records`. Text (`text_grid`) and sheets (with their `markup`) are
grids, in which `layout` accounts for each line, with the help of `header` and `totals`.

The outcome is a `Table` of `cells`, which `orientation` may turn. `features` selects from it:
`choices` applies the options, `roles` judges the columns, `plan` settles which are used, `labels`
reads groups and categories, `answers` matches value labels, and `matrix` gathers the numbers.
`further` reads a later table alike. `beside` adds the results, with the rows' `keys`, and `write`
has the output formats. `own_workbook` adds them to an xlsx file in place and `new_workbook` makes
one, both of `sheet_cells`. `checks` has the columns for checking rows, and `earlier` finds them in
a table that comes back filled in.
"""

from centroshare_core.columns import FeatureSpec, name_key
from centroshare_core.tables.beside import join, write_beside
from centroshare_core.tables.features import (
    Features,
    aligned,
    as_features,
    prepared_features,
    select,
)
from centroshare_core.tables.labels import UNLABELLED, Labels, as_labels, true_groups
from centroshare_core.tables.read import open_table, read_table
from centroshare_core.tables.table import Table, TableLimits, as_table
from centroshare_core.tables.write import check_writable, write_table
from centroshare_schemas.options import ColumnOptions, ReadOptions

__all__ = [
    "UNLABELLED",
    "ColumnOptions",
    "FeatureSpec",
    "Features",
    "Labels",
    "ReadOptions",
    "Table",
    "TableLimits",
    "aligned",
    "as_features",
    "as_labels",
    "as_table",
    "check_writable",
    "join",
    "name_key",
    "open_table",
    "prepared_features",
    "read_table",
    "select",
    "true_groups",
    "write_beside",
    "write_table",
]
