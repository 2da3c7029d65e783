"""Read Parquet."""

from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from centroshare_core.errors import InputError
from centroshare_core.tables.cells import Cells, plain
from centroshare_core.tables.in_memory import from_columns
from centroshare_core.tables.limits import Limits
from centroshare_core.tables.options import ReadOptions
from centroshare_core.tables.table import Table


def read_parquet(stream: BinaryIO, options: ReadOptions, limits: Limits) -> Table:
    try:
        metadata = pq.read_metadata(stream)
        _check_metadata(metadata, limits)
        # Repeated text stays encoded until its full size is known.
        texts = [leaf.path for leaf in metadata.schema if leaf.physical_type == "BYTE_ARRAY"]
        file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=texts, pre_buffer=False)
        arrow = file.read(use_threads=False)
        limits.check_bytes(sum(map(_decoded_size, arrow.columns)))
        arrow.validate(full=True)
        columns, names = [plain(cells) for cells in arrow.columns], arrow.column_names
    except (pa.ArrowException, OSError, UnicodeError):
        raise InputError(
            "file", "is a damaged or incomplete Parquet file. Save it again."
        ) from None
    return from_columns(columns, names, field="file", decimal=options.decimal)


def _check_metadata(metadata: pq.FileMetaData, limits: Limits) -> None:
    limits.check_shape(metadata.num_rows, metadata.num_columns)
    cells = size = 0
    for number in range(metadata.num_row_groups):
        group = metadata.row_group(number)
        for position in range(group.num_columns):
            chunk = group.column(position)
            cells += chunk.num_values  # More than the rows, in a column of lists.
            fixed_width = metadata.schema.column(position).length or 0
            size += max(chunk.total_uncompressed_size, chunk.num_values * fixed_width)
        limits.check_cells(cells)
        limits.check_bytes(size)


def _decoded_size(cells: Cells) -> int:
    if not pa.types.is_dictionary(cells.type) or pa.types.is_primitive(cells.type.value_type):
        return int(cells.nbytes)
    lengths = (pc.binary_length(chunk.dictionary).take(chunk.indices) for chunk in cells.chunks)
    return sum(pc.sum(chunk).as_py() or 0 for chunk in lengths)
