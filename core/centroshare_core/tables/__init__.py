"""Users' tables: reading them, choosing their features, and writing results beside them."""

from centroshare_core.tables.features import Features, FeatureSpec, as_features, select
from centroshare_core.tables.in_memory import as_table
from centroshare_core.tables.joining import join
from centroshare_core.tables.limits import Limits
from centroshare_core.tables.names import name_key
from centroshare_core.tables.reading import open_table, read_table
from centroshare_core.tables.table import Table
from centroshare_core.tables.writing import check_writable, write_table
from centroshare_schemas.options import ColumnOptions, ReadOptions

__all__ = [
    "ColumnOptions",
    "FeatureSpec",
    "Features",
    "Limits",
    "ReadOptions",
    "Table",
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
