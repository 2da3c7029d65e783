"""Write a table to a stream, or to a path that never holds half a file."""

import os
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa

from centroshare_core.errors import InputError
from centroshare_core.tables.cells import as_cells, plain
from centroshare_core.tables.writers import WRITERS, check_fits_a_sheet


def write_table(
    frame: pd.DataFrame, target: str | os.PathLike[str] | BinaryIO, format: str | None = None
) -> None:
    """`format` is csv, tsv, xlsx, parquet or json; a path's suffix gives the default."""
    if not isinstance(target, str | os.PathLike):
        _writer(format)(_to_arrow(frame), target)
        return
    check_writable(target, format)
    write = _writer(format or Path(target).suffix)
    path = Path(target).expanduser().resolve()
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as stream:
            if path.exists():  # A file that was kept private stays private.
                shutil.copymode(path, draft)
            write(_to_arrow(frame), stream)
        draft.replace(path)
    except OSError as error:
        raise InputError("output", f"cannot write {target}: {error.strerror}.") from None
    finally:
        draft.unlink(missing_ok=True)


def check_writable(
    path: str | os.PathLike[str], format: str | None = None, *, n_rows: int = 0
) -> None:
    """Raise now what `write_table` would raise after a long job."""
    if _writer(format or Path(path).suffix) is WRITERS["xlsx"]:
        check_fits_a_sheet(n_rows, 0)
    file = Path(path).expanduser().resolve()
    if not os.access(file.parent, os.F_OK) or not file.parent.is_dir():
        fault = "its folder does not exist"
    elif not os.access(file.parent, os.W_OK | os.X_OK):
        fault = "its folder is read-only"
    elif file.exists() and not file.is_file():
        fault = "it is not an ordinary file"
    elif file.exists() and not os.access(file, os.W_OK):
        fault = "it is read-only"
    else:
        return
    raise InputError("output", f"cannot write {path}: {fault}. Choose another path.")


def _writer(format: str | None) -> Callable[[pa.Table, BinaryIO], None]:
    if writer := WRITERS.get((format or "").lower().removeprefix(".")):
        return writer
    raise InputError("output", f"the format, or the file's suffix, must be {', '.join(WRITERS)}.")


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    if any(frame.index.names):  # An index with a name is the user's id column.
        frame = frame.reset_index(allow_duplicates=True)
    columns = [plain(as_cells(column)) for _, column in frame.items()]
    return pa.table(columns, names=[str(name) for name in frame.columns])
