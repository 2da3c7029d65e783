"""A table's cells as the XML of an xlsx sheet, a column at a time. Each holds its own text."""

import re
from collections.abc import Mapping, Sequence
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter.utility import xl_col_to_name

from centroshare_core.errors import InputError
from centroshare_core.kernels.runtime import map_items
from centroshare_core.tables.cells import CELL_COST, TEXT, Cells, is_text, spelt, to_text
from centroshare_core.utils.typing import Integers

CELL_CHARACTERS = 32_767
SHEET_INTEGERS = 1e15  # Excel keeps 15 digits.
# A sheet counts days from 1900, and has no true dates until that year is over.
DAY_OF_1970, DAY_OF_1901 = 25_569, 367
# A sheet spells these as _x0001_, and so it must escape text that looks like that too.
NOT_FOR_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def cells_by_line(
    table: pa.Table,
    lines: Integers,
    columns: Sequence[int],
    styles: Mapping[int, int],
    prefix: str = "",
) -> Cells:
    """The cells of each row, for those lines and columns of a sheet. A missing value has none."""
    numbered, p = pa.array(lines).cast(TEXT), prefix

    def cells_of(at: int) -> Cells:
        column, values = columns[at], table[at]
        style = f' s="{styles[column]}"' if styles.get(column) else ""
        tag = f'<{p}c r="{xl_col_to_name(column)}', numbered, f'"{style}'
        kind, numbers = ' t="b"' * pa.types.is_boolean(values.type), _numbers(values)
        cells = joined(*tag, f"{kind}><{p}v>", to_text(numbers), f"</{p}v></{p}c>")
        if numbers.null_count > values.null_count:
            opening = f' t="inlineStr"><{p}is><{p}t xml:space="preserve">'
            words = _escaped(_words(values, lines, column))
            cells = pc.coalesce(cells, joined(*tag, opening, words, f"</{p}t></{p}is></{p}c>"))
        return cells.fill_null("")

    return joined(*map_items(cells_of, range(len(columns)), CELL_COST * len(table)))


def joined(*parts: str | Cells) -> Cells:
    """Null where any part is."""
    typed = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*typed)


def _numbers(cells: Cells) -> Cells:
    """Null for what a sheet cannot hold as a number, such as a long id or a time in a zone."""
    kind, low, high = cells.type, -np.inf, np.inf
    if pa.types.is_union(kind):
        values = cells.combine_chunks().field(0).to_numpy(zero_copy_only=False)
    elif pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        values = (cells.to_numpy() - np.datetime64(0, "D")) / np.timedelta64(1, "D") + DAY_OF_1970
        low = np.inf if getattr(kind, "tz", None) else DAY_OF_1901
    elif pa.types.is_time(kind):
        ticks = cells.cast(pa.time64("us")).cast(pa.int64()).to_numpy()
        values = ticks / (np.timedelta64(1, "D") / np.timedelta64(1, "us"))
    elif pa.types.is_duration(kind):
        values, low = cells.to_numpy() / np.timedelta64(1, "D"), 0
    elif pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        values = (
            (to_text(cells) if pa.types.is_decimal(kind) else cells)
            .cast(pa.float64(), safe=False)
            .to_numpy()
        )
        low, high = 1 - SHEET_INTEGERS, SHEET_INTEGERS
    elif pa.types.is_floating(kind) or pa.types.is_boolean(kind):
        values = cells.cast(pa.float64()).to_numpy()
    else:
        values = np.full(len(cells), np.nan)
    fits = np.isfinite(values) & (values >= low) & (values < high)
    return pa.chunked_array([pa.array(values, mask=~fits)])


def _words(cells: Cells, lines: Integers, column: int) -> Cells:
    if pa.types.is_union(cells.type):
        cells = pa.chunked_array([cells.combine_chunks().field(1)])
    is_plain = is_text(cells) or isinstance(cells.type, pa.BaseExtensionType)
    words = to_text(cells) if is_plain else spelt(cells.to_pylist())
    if (row := pc.index(pc.greater(pc.utf8_length(words), CELL_CHARACTERS), True).as_py()) >= 0:
        raise InputError(
            "output",
            f"row {lines[row] - 1}, column {column + 1} is longer than the {CELL_CHARACTERS:,} "
            "characters that an Excel cell holds. Write CSV or Parquet instead.",
        )
    return words


def _escaped(text: Cells) -> Cells:
    distinct = text.drop_null().unique()
    safe = [
        escape(NOT_FOR_XML.sub(lambda sign: f"_x{ord(sign[0]):04X}_", each))
        for each in distinct.to_pylist()
    ]
    return pc.take(pa.array(safe, TEXT), pc.index_in(text, distinct))
