"""Read Parquet."""

from dataclasses import replace
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from centroshare_core.errors import InputError
from centroshare_core.tables.cells import Cells, plain
from centroshare_core.tables.table import Table, TableLimits, from_columns
from centroshare_core.utils.wording import list_names
from centroshare_schemas.options import ReadOptions

DAMAGED = "is a damaged or incomplete Parquet file. Save it again."


def read_parquet(stream: BinaryIO, options: ReadOptions, limits: TableLimits) -> Table:
    """Read a file, once its metadata shows that it is within the limits."""
    try:
        metadata = pq.read_metadata(stream)
        _check_metadata(metadata, limits)
        # Repeated text stays encoded until its full size is known.
        texts = [leaf.path for leaf in metadata.schema if leaf.physical_type == "BYTE_ARRAY"]
        file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=texts, pre_buffer=False)
        # The metadata does not bound a column of lists, and one is never a feature.
        nested = [column.name for column in file.schema_arrow if pa.types.is_nested(column.type)]
        unread = nested if limits != TableLimits() else []
        wanted = [name for name in file.schema_arrow.names if name not in unread]
        arrow = file.read(wanted if unread else None, use_threads=False)
        limits.check_bytes(sum(map(_decoded_size, arrow.columns)))
        arrow.validate(full=True)
        columns, names = [plain(cells) for cells in arrow.columns], arrow.column_names
    except (pa.ArrowException, OSError, UnicodeError):
        raise InputError("file", DAMAGED) from None
    table = from_columns(columns, names, field="file", decimal=options.decimal)
    notes = (f"Left out {list_names(unread)}: lists or records.",) if unread else ()
    return replace(table, notes=notes)


def _check_metadata(metadata: pq.FileMetaData, limits: TableLimits) -> None:
    # Not `group.column()`: on a damaged file it aborts the process instead of raising.
    groups = [metadata.row_group(number) for number in range(metadata.num_row_groups)]
    rows = max(metadata.num_rows, sum(abs(group.num_rows) for group in groups))
    limits.check_shape(rows, metadata.num_columns)
    limits.check_bytes(sum(group.total_byte_size for group in groups))
    limits.check_bytes(rows * sum(max(leaf.length, 0) for leaf in metadata.schema))


def _decoded_size(cells: Cells) -> int:
    if not pa.types.is_dictionary(cells.type) or pa.types.is_primitive(cells.type.value_type):
        return int(cells.nbytes)
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in cells.chunks)
    return sum(pc.sum(chunk).as_py() or 0 for chunk in lengths)
