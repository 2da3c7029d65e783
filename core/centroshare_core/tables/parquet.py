"""Read Arrow's formats: Parquet, a folder of it, and Feather."""

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from centroshare_core.errors import InputError
from centroshare_core.tables.cells import Cells, plain
from centroshare_core.tables.folders import NOT_A_DATASET, list_parts
from centroshare_core.tables.table import Table, TableLimits, from_arrow
from centroshare_core.utils.wording import list_names
from centroshare_schemas.notes import Note
from centroshare_schemas.options import ReadOptions

DAMAGED = "is a damaged or incomplete Parquet file. Save it again."
# Without a buffer, the bytes of every column are held until the last is decoded.
BUFFER_BYTES = 1 << 16

# This makes pandas register its types with Arrow, which would otherwise read a period as a count.
pa.array(pd.PeriodIndex([], freq="D"))


def read_parquet(stream: BinaryIO, options: ReadOptions, limits: TableLimits) -> Table:
    """Read a file, once its metadata shows that it is within the limits."""
    try:
        metadata = pq.read_metadata(stream)
        _check_metadata(metadata, limits)
        # Repeated text stays encoded until its full size is known.
        texts = [leaf.path for leaf in metadata.schema if leaf.physical_type == "BYTE_ARRAY"]
        file = pq.ParquetFile(
            stream,
            metadata=metadata,
            read_dictionary=texts,
            pre_buffer=False,
            buffer_size=BUFFER_BYTES,
        )
        # The metadata does not bound a column of lists, and one is never a feature.
        nested = [column.name for column in file.schema_arrow if pa.types.is_nested(column.type)]
        unread = nested if limits != TableLimits() else []
        wanted = [name for name in file.schema_arrow.names if name not in unread]
        arrow = file.read(wanted if unread else None)
        limits.check_bytes(sum(map(_decoded_size, arrow.columns)))
        arrow.validate(full=True)
        table = _as_table(arrow, options)
    except (pa.ArrowException, OSError, UnicodeError):
        raise InputError("file", DAMAGED) from None
    message = f"Left out {list_names(unread)}: lists or records."
    note = Note("columns_left_out", message, columns=tuple(unread))
    return replace(table, notes=(note,) if unread else ())


def read_folder(path: Path, options: ReadOptions, limits: TableLimits) -> Table:
    """Read every Parquet file in a folder."""
    try:
        parts = list_parts(path)
        n_rows = sum(pq.read_metadata(part.path).num_rows for part in parts)
        limits.check_shape(n_rows, len(parts[0].schema))
        tables = [part.widened(pq.ParquetFile(part.path).read()) for part in parts]
        return _as_table(pa.concat_tables(tables), options)
    except (pa.ArrowException, OSError, UnicodeError):
        raise InputError("file", NOT_A_DATASET) from None


def read_feather(stream: BinaryIO, options: ReadOptions, limits: TableLimits) -> Table:
    """Read a batch at a time, as the file does not state its size."""
    try:
        file = pa.ipc.open_file(stream, options=pa.ipc.IpcReadOptions(use_threads=False))
        batches, n_rows, size = [], 0, 0
        for batch in map(file.get_batch, range(file.num_record_batches)):
            batch.validate(full=True)
            n_rows += len(batch)
            size += sum(map(_decoded_size, pa.table(batch).columns))
            limits.check_shape(n_rows, batch.num_columns)
            limits.check_bytes(size)
            batches.append(batch)
        return _as_table(pa.Table.from_batches(batches, file.schema), options)
    except (pa.ArrowException, OSError, UnicodeError):
        raise InputError("file", DAMAGED.replace("Parquet", "Feather")) from None


def _as_table(arrow: pa.Table, options: ReadOptions) -> Table:
    table = from_arrow(arrow, "file", options.decimal)
    return replace(table, columns={at: plain(cells) for at, cells in table.columns.items()})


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
