"""Write a table in each of the output formats."""

import codecs
import json
import os
import secrets
import shutil
from collections.abc import Callable, Container
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from centroshare_core.errors import InputError
from centroshare_core.kernels.runtime import map_items
from centroshare_core.tables.cells import (
    CELL_COST,
    Cells,
    as_cells,
    holds_any,
    is_ascii,
    is_text,
    matches,
    plain,
    plain_numbers,
    spell,
    to_text,
)

SHEET_ROWS = 1_048_575  # Below the header.
SHEET_COLUMNS = 16_384
BATCH_ROWS = 10_000
# Threads print text in parts of this size, and only a few parts are held at once.
PRINTED_CELLS, LEAST_PRINTED_ROWS, PRINTED_TOGETHER = 1 << 18, 500, 16
# A column of measurements is one in which this share of the first values differ.
DISTINCT_SHARE, LEAST_PEEKED_ROWS, MOST_PEEKED_ROWS = 0.9, 100, 4000
FORMULA = r"^\s*[=+\-@]|^[\t\r]"
SIGNS_OR_SIGNED_NUMBER = r"^ *(?:[+-]+|[+-][$€£¥]?[0-9.,: ]+(?:[eE][+-]?[0-9]+)?[%€]?) *$"

Target = str | os.PathLike[str] | BinaryIO


def write_table(frame: pd.DataFrame, target: Target, format: str | None = None) -> None:
    """Write a frame so that no spreadsheet runs its text as a formula.

    Parameters
    ----------
    frame : pandas.DataFrame
        Its index is written only if it has a name.
    target : path or binary stream
        An existing file is replaced only once the new one is complete, and keeps its permissions.
    format : {"csv", "tsv", "xlsx", "parquet", "json"}, optional
        The default is the path's suffix. A stream needs one.
    """
    format = format_of(target, format)
    write_whole(target, partial(WRITERS[format], _to_arrow(frame)), format)


def format_of(target: Target, format: str | None) -> str:
    """A key of `WRITERS`: the format that is given, or else the path's suffix."""
    suffix = Path(target).suffix if isinstance(target, str | os.PathLike) else ""
    if (format := (format or suffix).lower().removeprefix(".")) in WRITERS:
        return format
    raise InputError("output", f"the format, or the file's suffix, must be {', '.join(WRITERS)}.")


def write_whole(target: Target, write: Callable[[BinaryIO], None], format: str) -> None:
    """A path is given its new content only once that is complete."""
    if not isinstance(target, str | os.PathLike):
        write(target)
        return
    check_writable(target, format)
    path = Path(target).expanduser().resolve()
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            if path.exists():  # A file that was kept private stays private.
                shutil.copymode(path, draft)
            write(stream)
        draft.replace(path)
    except OSError as error:
        raise InputError("output", f"cannot write {target}: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)


def check_writable(
    path: str | os.PathLike[str], format: str | None = None, *, n_rows: int = 0
) -> None:
    """Raise, before a long job, the `InputError` that `write_table` would raise after it.

    Parameters
    ----------
    path : path
    format : str, optional
        As for `write_table`.
    n_rows : int, optional
        The number of rows to come, which an Excel sheet may be too small for.
    """
    if format_of(path, format) == "xlsx":
        _check_fits_a_sheet(n_rows, 0)
    file = Path(path).expanduser().resolve()
    if not os.access(file.parent, os.F_OK) or not file.parent.is_dir():
        fault = "its folder does not exist"
    elif not os.access(file.parent, os.W_OK | os.X_OK):
        fault = "its folder is read-only"
    elif file.exists() and not file.is_file():
        fault = "it is not an ordinary file"
    elif file.exists() and not _opens_for_writing(file):
        fault = "it is read-only, or open in another program"
    else:
        return
    raise InputError("output", f"cannot write {path}: {fault}. Choose another path.")


def _opens_for_writing(file: Path) -> bool:
    """Permissions do not show that Excel has locked a file, as it does on Windows."""
    try:
        file.open("r+b").close()
    except PermissionError:
        return False
    return True


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    if any(frame.index.names):  # An index with a name is the user's id column.
        frame = frame.reset_index(allow_duplicates=True)
    columns = map_items(lambda it: plain(as_cells(it[1])), [*frame.items()], len(frame))
    return pa.table(columns, names=[str(name) for name in frame.columns])


def write_delimited(
    table: pa.Table,
    stream: BinaryIO,
    delimiter: str = ",",
    header: bool = True,
    harmless: Container[int] = (),
) -> None:
    """Write UTF-8 text. With `header=False`, the rows continue an earlier part.

    The `harmless` columns are text that is known to have no formula.
    """
    names = _escape_formulas(pa.chunked_array([table.column_names], pa.string()))
    columns = map_items(
        lambda at: table[at] if at in harmless else _printable(table[at]),
        range(table.num_columns),
        CELL_COST * len(table),
    )
    texts = [cells for cells in columns if is_text(cells)]
    # Excel needs a byte-order mark to show accents, but simple tools take it for part of a name.
    if header and not all(map(is_ascii, [names, *texts])):
        stream.write(codecs.BOM_UTF8)

    table = pa.table(columns, names=names.to_pylist())
    quoting, quoting_header = _quoting(texts, delimiter), _quoting([names], delimiter)

    def printed(start: int) -> pa.Buffer:
        options = pyarrow.csv.WriteOptions(
            include_header=header and not start,
            delimiter=delimiter,
            quoting_style=quoting,
            quoting_header=quoting_header,
        )
        text = pa.BufferOutputStream()
        pyarrow.csv.write_csv(table.slice(start, step), text, options)
        return text.getvalue()

    step = max(PRINTED_CELLS // max(len(columns), 1), LEAST_PRINTED_ROWS)
    starts = range(0, max(len(table), 1), step)
    for first in range(0, len(starts), PRINTED_TOGETHER):
        for text in map_items(
            printed, starts[first:][:PRINTED_TOGETHER], CELL_COST * PRINTED_CELLS
        ):
            stream.write(text)


def _quoting(texts: list[Cells], delimiter: str) -> str:
    # Semicolons always, since Excel splits at them in many countries.
    signs = f'{delimiter};\t"\r\n'.encode()
    return "needed" if any(holds_any(cells, signs) for cells in texts) else "none"


def _printable(cells: Cells) -> Cells:
    if pa.types.is_timestamp(cells.type):
        with suppress(pa.ArrowInvalid):  # Excel shows a time with fractions as minutes only.
            return cells.cast(pa.timestamp("s", cells.type.tz))
    is_printable = pa.types.is_primitive(cells.type) and not pa.types.is_duration(cells.type)
    return cells if is_printable else _escape_formulas(to_text(cells))


def _escape_formulas(text: Cells) -> Cells:
    if not holds_any(text, b"=+-@\t\r") or _are_numbers(text):
        return text
    risky = matches(text, FORMULA)
    if not risky.any():
        return text
    quoted = pc.utf8_replace_slice(text, 0, 0, "'")
    return pc.if_else(risky & ~matches(text, SIGNS_OR_SIGNED_NUMBER), quoted, text)


def has_formula(text: Cells) -> bool:
    return _escape_formulas(text) is not text


def _are_numbers(text: Cells) -> bool:
    filled = pc.if_else(pc.equal(text, ""), None, text)
    return not holds_any(text, b"iInN") and plain_numbers(filled, ".") is not None


def _write_parquet(table: pa.Table, stream: BinaryIO) -> None:
    """Measurements are stored plainly: packing them triples the time, and saves little."""
    n_peeked = min(max(len(table) // 20, LEAST_PEEKED_ROWS), MOST_PEEKED_ROWS)

    def is_measured(cells: Cells) -> bool:
        return bool(
            pa.types.is_float64(cells.type)
            and len(peek := cells[:n_peeked]) > peek.null_count
            and len(peek.unique()) > DISTINCT_SHARE * (len(peek) - peek.null_count)
        )

    columns = zip(table.column_names, table.columns, strict=True)
    packed = [name for name, cells in columns if not is_measured(cells)]
    compression = dict.fromkeys(packed, "snappy")
    pyarrow.parquet.write_table(table, stream, use_dictionary=packed, compression=compression)


def _in_plain_types(cells: Cells) -> Cells:
    return to_text(cells) if isinstance(cells.type, pa.BaseExtensionType) else cells


def _write_json(table: pa.Table, stream: BinaryIO) -> None:
    columns = [
        pc.if_else(pc.is_finite(cells), cells, None) if pa.types.is_floating(cells.type) else cells
        for cells in map(_in_plain_types, table.columns)
    ]
    stream.write(b"[")
    separator = ""
    for batch in pa.table(columns, names=table.column_names).to_batches(BATCH_ROWS):
        if batch.num_rows:
            records = json.dumps(batch.to_pylist(), ensure_ascii=False, default=spell)
            stream.write((separator + records[1:-1]).encode())
            separator = ", "
    stream.write(b"]\n")


def _check_fits_a_sheet(rows: int, columns: int) -> None:
    if rows > SHEET_ROWS or columns > SHEET_COLUMNS:
        raise InputError(
            "output",
            f"an Excel sheet holds at most {SHEET_ROWS:,} rows and {SHEET_COLUMNS:,} columns. "
            "Write CSV or Parquet instead.",
        )


def _write_workbook(table: pa.Table, stream: BinaryIO) -> None:
    from centroshare_core.tables.new_workbook import write_new_workbook

    _check_fits_a_sheet(table.num_rows, table.num_columns)
    write_new_workbook(table, stream)


WRITERS: dict[str, Callable[[pa.Table, BinaryIO], None]] = {
    "csv": partial(write_delimited, delimiter=","),
    "tsv": partial(write_delimited, delimiter="\t"),
    "xlsx": _write_workbook,
    "parquet": _write_parquet,
    "json": _write_json,
}
