"""Users' tables: reading them, choosing their features, and writing results beside them."""

from centroshare_core.tables.columns import name_key
from centroshare_core.tables.features import Features, FeatureSpec, as_features, select
from centroshare_core.tables.read import open_table, read_table
from centroshare_core.tables.table import Table, TableLimits, as_table
from centroshare_core.tables.write import check_writable, join, write_table
from centroshare_schemas.options import ColumnOptions, ReadOptions

__all__ = [
    "ColumnOptions",
    "FeatureSpec",
    "Features",
    "ReadOptions",
    "Table",
    "TableLimits",
    "as_features",
    "as_table",
    "check_writable",
    "join",
    "name_key",
    "open_table",
    "read_table",
    "select",
    "write_table",
]
