"""Columns of cells, held as Arrow arrays, and the numbers that people write in them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from centroshare_core.utils.typing import Flags, Floats

Cells: TypeAlias = pa.ChunkedArray
TEXT = pa.large_string()

# In lower case. "none" is not among them, as it is an ordinary label or category.
MISSING_TEXT = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "(null)", r"\n"}
    | {"?", ".", "..", "-", "--", "---", "–", "—", "missing", "(blank)"}
)
MISSING_NUMBER = MISSING_TEXT | {"none", "nil", "#nv", "#n/d", "#null!"}


def as_cells(values: Any) -> Cells:
    """A column of a frame, an array or a list. One of mixed types becomes text."""
    try:
        cells = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        cells = _as_text(values)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _as_text(values: Iterable[Any]) -> pa.Array:
    return pa.array([None if pd.isna(cell) is True else spell(cell) for cell in values], TEXT)


def spell(cell: object) -> str:
    """A cell as text. A true 1.234 gains a zero, so that it never reads as a thousand and more."""
    text = str(cell)
    return (
        text + "0" if isinstance(cell, float) and text[-4:-3] == "." and "e" not in text else text
    )


def plain(cells: Cells) -> Cells:
    """The same cells in a type that Arrow's functions accept."""
    if pa.types.is_dictionary(cells.type):
        cells = pa.chunked_array(
            [plain(chunk.dictionary).take(chunk.indices) for chunk in cells.chunks] or [[]]
        )
    return cells.cast(TEXT) if pa.types.is_string_view(cells.type) else cells


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def to_text(cells: Cells) -> Cells:
    try:
        return cells.cast(TEXT)
    except pa.ArrowException:  # Lists, records and raw bytes have no cast.
        return pa.chunked_array([_as_text(cells.to_pylist())])


def without_missing(text: Cells, spellings: Iterable[str]) -> Cells:
    """Trimmed text, null where it is one of the lower-case `spellings`."""
    text = pc.utf8_trim_whitespace(text)
    missing = pc.is_in(pc.utf8_lower(text), pa.array(list(spellings), text.type))
    return pc.if_else(missing, None, text) if pc.any(missing).as_py() else text


def matches(text: Cells, pattern: str) -> Flags:
    found = pc.match_substring_regex(text, pattern).fill_null(False)
    return np.asarray(found, dtype=np.bool_)


SAMPLE_ROWS = 500
SAMPLE_COLUMNS = 200
ENOUGH_TO_TELL_THOUSANDS = 20


def _number_pattern(mark: str, grouping: str) -> str:
    whole = (
        rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{grouping} '’][0-9]{{2,3}})*[{grouping} '’][0-9]{{3}})"
    )
    digits = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return rf"^[+-]?(?:{digits}(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))$"


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
OTHER_MARK = {".": ",", ",": "."}
SIGNS = "%$€£¥"
_ANY_NUMBER = re.compile("|".join(NUMBER.values()))


@dataclass(frozen=True)
class Notation:
    """What is known of a table's decimal mark. It settles a column of cells such as 1,234."""

    mark: str | None = None
    declared: bool = False
    """The user gave the mark, so no column may use the other."""
    trusts_points: bool = True
    """With no other sign, 1.234 is a fraction: those who write 1,5 do not separate by commas."""


class Numbers(NamedTuple):
    """A column's values (NaN if missing or unreadable), and what stands against using them."""

    values: Floats
    is_numeric: bool = True
    stray_row: int | None = None
    ambiguous_row: int | None = None


def is_number(cell: str) -> bool:
    tidy = unicodedata.normalize("NFKC", cell).replace("−", "-").strip().strip(SIGNS + " ")
    return _ANY_NUMBER.match(tidy) is not None


def find_notation(
    columns: Sequence[Cells], declared: str | None = None, trusts_points: bool = True
) -> Notation:
    if declared:
        return Notation(declared, declared=True)
    texts = [cells[:SAMPLE_ROWS] for cells in columns if is_text(cells)][:SAMPLE_COLUMNS]
    if not texts:
        return Notation()
    sample = pa.chunked_array([to_text(cells).combine_chunks() for cells in texts])
    point, comma = (matches(_tidy(sample), NUMBER[mark]) for mark in ".,")
    seen = [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
    if not seen:
        marks = "," if trusts_points else ".,"
        seen = [OTHER_MARK[m] for m in marks if any(_groups_thousands(t, m) for t in texts)]
    return Notation(seen[0] if len(seen) == 1 else None, trusts_points=trusts_points)


def _groups_thousands(text: Cells, mark: str) -> bool:
    """Whether many cells are like 12,669 and others like 214, as no column of decimals is."""
    return bool(
        matches(text, f"^-?[0-9]{{1,3}}[{mark}][0-9]{{3}}$").sum() >= ENOUGH_TO_TELL_THOUSANDS
        and matches(text, "^-?[1-9][0-9]{2}$").any()
        and not matches(text, "[0-9]{4}").any()
    )


def read_numbers(cells: Cells, notation: Notation, codes: Sequence[float | str] = ()) -> Numbers:
    """`codes` are further spellings of a missing cell."""
    kind = cells.type
    if is_text(cells) or pa.types.is_decimal(kind):
        spellings = MISSING_NUMBER | {str(code).strip().lower() for code in codes}
        numbers = _parse(to_text(cells), notation if is_text(cells) else Notation("."), spellings)
    elif pa.types.is_primitive(kind) and not pa.types.is_temporal(kind):
        numbers = Numbers(_floats(cells))
    else:
        present = np.flatnonzero(cells.is_valid())
        stray_row = int(present[0]) if len(present) else None
        numbers = Numbers(np.full(len(cells), np.nan), stray_row is None, stray_row)
    if not codes:
        return numbers
    coded = _code_values(codes)
    if pa.types.is_float32(kind):
        with np.errstate(over="ignore"):
            coded = coded.astype(np.float32).astype(np.float64)
    return numbers._replace(values=np.where(np.isin(numbers.values, coded), np.nan, numbers.values))


def _code_values(codes: Sequence[float | str]) -> Floats:
    texts = [pa.chunked_array([[str(code)]]) for code in codes]
    return np.concatenate([_parse(text, Notation(), MISSING_NUMBER).values for text in texts])


def _floats(cells: Cells) -> Floats:
    return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy())


def _parse(text: Cells, notation: Notation, spellings: frozenset[str]) -> Numbers:
    text = without_missing(text, spellings)
    # Most columns are plain, and need no pattern matching.
    with suppress(pa.ArrowInvalid):
        if notation.mark == "." or (notation.mark is None and notation.trusts_points):
            return Numbers(_floats(text))
        if notation.mark == "," and not pc.any(pc.match_substring(text, ".")).as_py():
            return Numbers(_floats(pc.replace_substring(text, ",", ".")))
    if matches(text, "^(?i:true|false)$").sum() == len(text) - text.null_count:
        return Numbers(_floats(pc.equal(pc.utf8_lower(text), "true")))
    return _parse_formatted(_tidy(text), notation)


def _tidy(text: Cells) -> Cells:
    text = pc.utf8_trim_whitespace(text)
    if pc.all(pc.string_is_ascii(text)).as_py():
        return text
    return pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")


def _parse_formatted(text: Cells, notation: Notation) -> Numbers:
    present = np.asarray(text.is_valid())
    sign = _shared_sign(text)
    if sign:
        text = pc.replace_substring_regex(text, f" ?[{sign}] ?", "", max_replacements=1)
    fits = {mark: matches(text, pattern) for mark, pattern in NUMBER.items()}

    lead = int(fits["."].sum()) - int(fits[","].sum())
    mark = notation.mark if notation.declared or not lead else ("." if lead > 0 else ",")
    ambiguous_row = None
    if mark is None:
        mark = "."
        doubtful = fits["."] & fits[","] & matches(text, "," if notation.trusts_points else "[.,]")
        ambiguous_row = int(doubtful.argmax()) if doubtful.any() else None

    digits = pc.if_else(fits[mark], text, None)
    digits = pc.replace_substring_regex(digits, f"[{OTHER_MARK[mark]} '’]", "")
    values = _floats(pc.replace_substring(digits, ",", "."))
    if sign == "%":  # As a spreadsheet stores it, so that its CSV and its xlsx agree.
        values = values / 100

    stray = present & ~fits[mark]
    if not stray.any():
        return Numbers(values, ambiguous_row=ambiguous_row)
    numeric = fits["."] | fits[","]
    words = present & ~numeric
    # Counting kinds too keeps a measurement that is mostly "<0.1" from passing for text.
    is_numeric = numeric.sum() >= words.sum() or _kinds(text, numeric) > _kinds(text, words)
    return Numbers(values, bool(is_numeric), int(stray.argmax()), ambiguous_row)


def _shared_sign(text: Cells) -> str | None:
    """The percent or currency sign, if every cell with a digit has it."""
    first = text.drop_null()[:SAMPLE_ROWS].to_pylist()
    for sign in SIGNS:
        if any(sign in cell for cell in first):
            unsigned = matches(text, "[0-9]") & ~matches(text, f"^-?[{sign}]|[{sign}]$")
            if not unsigned.any():
                return sign
    return None


def _kinds(text: Cells, rows: np.ndarray) -> int:
    return int(pc.count_distinct(text.filter(rows)).as_py())
