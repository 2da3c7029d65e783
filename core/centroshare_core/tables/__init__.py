"""Users' tables: reading them, choosing their features, and writing results beside them."""

from centroshare_core.tables.features import Selection, select
from centroshare_core.tables.in_memory import as_table
from centroshare_core.tables.joining import join
from centroshare_core.tables.limits import Limits
from centroshare_core.tables.names import name_key
from centroshare_core.tables.options import ColumnOptions, Expected, ReadOptions
from centroshare_core.tables.reading import read_table
from centroshare_core.tables.table import Table
from centroshare_core.tables.writing import check_writable, write_table

__all__ = [
    "ColumnOptions",
    "Expected",
    "Limits",
    "ReadOptions",
    "Selection",
    "Table",
    "as_table",
    "check_writable",
    "join",
    "name_key",
    "read_table",
    "select",
    "write_table",
]
