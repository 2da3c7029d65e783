"""Read NumPy's own format."""

import math
import os
from tokenize import TokenError
from typing import BinaryIO

from numpy.lib import format as npy

from centroshare_core.errors import InputError
from centroshare_core.tables.table import Table, TableLimits, from_array
from centroshare_schemas.options import ReadOptions

DAMAGED = "is a damaged or incomplete npy file. Save it again with numpy.save."


def read_npy(stream: BinaryIO, options: ReadOptions, limits: TableLimits) -> Table:
    """Read an array, once its header shows that it is complete and within the limits."""
    try:
        _check_header(stream, limits)
        stream.seek(0)
        array = npy.read_array(stream, allow_pickle=False)
    except InputError:
        raise
    except (ValueError, TypeError, SyntaxError, TokenError, OverflowError):
        raise InputError("file", DAMAGED) from None
    return from_array(array, field="file")


def _check_header(stream: BinaryIO, limits: TableLimits) -> None:
    is_first_version = npy.read_magic(stream) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        raise InputError("file", "holds pickled Python objects. Save an array of numbers.")
    limits.check_shape(math.prod(shape[:1]), math.prod(shape[1:]) * len(dtype.names or "x"))
    # NumPy allocates what the header claims before it reads.
    if stream.tell() + math.prod(shape) * max(dtype.itemsize, 1) > stream.seek(0, os.SEEK_END):
        raise InputError("file", DAMAGED)
