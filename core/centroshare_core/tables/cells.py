"""Columns of cells, held as Arrow arrays, and the numbers that people write in them."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from centroshare_core.errors import InputError
from centroshare_core.kernels.runtime import map_blocks
from centroshare_core.utils.typing import Flags, Floats

Cells: TypeAlias = pa.ChunkedArray
TEXT = pa.large_string()

# In lower case. "none" is not among them, as it is an ordinary label or category.
MISSING_TEXT = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "(null)", r"\n"}
    | {"?", ".", "..", "-", "--", "---", "–", "—", "missing", "(blank)"}
)
MISSING_NUMBER = MISSING_TEXT | {"none", "nil", "#nv", "#n/d", "#null!"}

HALF_A_CHARACTER = "has text with half of a character (a lone surrogate). Mend it at its origin."

SAMPLE_ROWS = 500
# Reading or printing a cell takes about as long as this many multiplications.
CELL_COST = 16
MIN_CELLS_WITH_THOUSANDS = 20
OTHER_MARK = {".": ",", ",": "."}
SIGNS = "%$€£¥"
# Semicolons separate cells where the comma marks decimals. Tabs and bars are used everywhere.
USUAL_MARKS = {",": ".", " ": ".", ";": ","}


def as_cells(values: Any) -> Cells:
    """A column of a frame, an array or a list. One of mixed types becomes text."""
    try:
        return pa.chunked_array(pa.array(values, from_pandas=True))
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        return spelt(values)


def spelt(values: Iterable[Any]) -> Cells:
    """Any values as text."""
    texts = [None if pd.isna(cell) is True else spell(cell) for cell in values]
    try:
        return pa.chunked_array([texts], TEXT)
    except UnicodeError:
        raise InputError("data", HALF_A_CHARACTER) from None


def spell(cell: object) -> str:
    """A cell as text. The float 1.234 becomes 1.2340, so that it is never read as 1234."""
    text = _clock_time(cell) if isinstance(cell, timedelta) else str(cell)
    has_three_decimals = isinstance(cell, float) and text[-4:-3] == "." and "e" not in text
    return text + "0" if has_three_decimals else text


def plain(cells: Cells) -> Cells:
    """The cells in a type that Arrow's functions and Python both take."""
    if pa.types.is_time64(cells.type):  # Python's times end at microseconds.
        return cells.cast(TEXT) if cells.type.unit == "ns" else cells
    if pa.types.is_dictionary(cells.type):
        cells = pa.chunked_array(
            [plain(chunk.dictionary).take(chunk.indices) for chunk in cells.chunks] or [[]]
        )
    return cells.cast(TEXT) if pa.types.is_string_view(cells.type) else cells


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_ascii(text: Cells) -> bool:
    return all(content.isascii() for content in _contents(text))


def has_fractions(values: Floats) -> bool:
    # The first rows nearly always tell.
    return any((part > np.floor(part)).any() for part in (values[:SAMPLE_ROWS], values))


def to_text(cells: Cells) -> Cells:
    if pa.types.is_duration(cells.type):
        return spelt(cells.to_pylist())
    if isinstance(cells.type, pa.BaseExtensionType):  # Such as a period, stored as a count.
        return spelt(cells.to_pandas())
    try:
        return cells.cast(TEXT)
    except pa.ArrowException:  # Lists, records and raw bytes have no cast.
        return spelt(cells.to_pylist())


def _clock_time(span: timedelta) -> str:
    """A duration as a spreadsheet shows it: 25:30:00."""
    hours, rest = divmod(abs(span), timedelta(hours=1))
    return f"{'-' * (span < timedelta())}{hours}{str(timedelta(0, rest.total_seconds()))[1:]}"


def without_missing(text: Cells, spellings: Iterable[str]) -> Cells:
    """Trimmed text, null where it is one of the lower-case `spellings`."""
    text = pc.utf8_trim_whitespace(text)
    missing = pc.is_in(pc.utf8_lower(text), pa.array(list(spellings), text.type))
    return pc.if_else(missing, None, text) if pc.any(missing).as_py() else text


def matches(text: Cells, pattern: str) -> Flags:
    """Whether each cell matches a regular expression. A null does not."""

    def match(at: slice) -> Flags:
        return np.asarray(pc.match_substring_regex(text[at], pattern).fill_null(False), np.bool_)

    return np.concatenate([np.zeros(0, np.bool_), *map_blocks(match, len(text), CELL_COST)])


def holds_any(text: Cells, signs: bytes) -> bool:
    """Whether any cell has one of some ASCII signs. It is many times faster than `matches`."""
    return any(sign in content for content in _contents(text) for sign in signs)


def _contents(text: Cells) -> Iterator[bytes]:
    """The cells of each chunk, end to end."""
    for chunk in text.cast(TEXT).chunks:
        _, offsets, data = chunk.buffers()
        if len(chunk) and data:
            start, end = np.frombuffer(offsets, np.int64)[[chunk.offset, chunk.offset + len(chunk)]]
            yield data[start:end].to_pybytes()


def _number_pattern(mark: str, grouping: str) -> str:
    gap = f"[{grouping} '’]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{2,3}})*{gap}[0-9]{{3}})"
    digits = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    return rf"^[+-]?(?:{digits}(?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))$"


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN = {mark: re.compile(rf" *[+-]?[0-9]*[{mark}]?[0-9]+(?:[eE][+-]?[0-9]+)? *") for mark in ".,"}
# A mark that cannot be one of thousands.
_DECIMALS = {
    mark: re.compile(rf"[{mark}](?![0-9]{{3}}\b)|(?:\b0|[0-9]{{4}})[{mark}]") for mark in ".,"
}
_ANY_NUMBER = re.compile("|".join(NUMBER.values()))


@dataclass(frozen=True)
class Notation:
    """What the delimiter and the options say of the decimal mark. No cell has a say in it."""

    mark: str | None = "."
    declared: bool = False
    """The user gave the mark, so no column may use the other."""
    row_by_row: bool = False
    """A column may not overrule the mark, nor one of its cells settle how another is read."""

    @classmethod
    def of(cls, decimal: str | None, delimiter: str = ",") -> Self:
        return cls(decimal or USUAL_MARKS.get(delimiter), declared=decimal is not None)

    def vouches_for(self, point: str) -> bool:
        """Whether that sign marks decimals in any column of plain numbers, even in 1.234."""
        return self.mark == point and (point == "." or self.declared)

    def likely_point(self, peeks: Sequence[str]) -> str:
        """The decimal mark of most columns, from the first cells of each."""
        if self.mark != "," or self.declared:
            return self.mark or "."
        return max(",.", key=lambda point: sum(point in peek for peek in peeks))

    def is_plain(self, peek: str, point: str) -> bool:
        """Whether a column that starts with these lines could be read with no regard to others."""
        if not set(peek) <= {*"0123456789+-eE \n", point} and not all(
            cell.strip().lower() in MISSING_NUMBER or _PLAIN[point].fullmatch(cell)
            for cell in peek.split("\n")
        ):
            return False
        if self.vouches_for(point):
            return True
        return not self.row_by_row and (point not in peek or bool(_DECIMALS[point].search(peek)))


class Numbers(NamedTuple):
    """A column's values, NaN where missing or unreadable, and any reason not to use them."""

    values: Floats
    is_numeric: bool = True
    stray_row: int | None = None
    """The first cell that is neither a number nor missing."""
    ambiguous_row: int | None = None
    """The first cell whose point or comma can be read in two ways."""

    def without(self, codes: Sequence[float | str], precision: type = np.float64) -> Self:
        """With NaN for each value that is a code, when that is stored in the cells' precision."""
        if not codes:
            return self
        with np.errstate(over="ignore"):
            coded: Floats = np.array([_code_as_number(str(code)) for code in codes]).astype(
                precision
            )
        is_code = np.isin(self.values, coded)
        return (
            self._replace(values=np.where(is_code, np.nan, self.values)) if is_code.any() else self
        )


def is_number(cell: str) -> bool:
    """Whether the text is a number under either decimal mark."""
    tidy = unicodedata.normalize("NFKC", cell).replace("−", "-").strip().strip(SIGNS + " ")
    return _ANY_NUMBER.match(tidy) is not None


def could_be_lists(text: Cells) -> bool:
    """Whether the cells are like 2 and 1,3: the ticked boxes of a question, in rising order."""
    pattern = "^([1-9][0-9]?(,[1-9][0-9]?)?)?$"
    if not holds_any(text, b",") or not pc.all(pc.match_substring_regex(text, pattern)).as_py():
        return False
    pairs = [cell.split(",") for cell in text.drop_null().unique().to_pylist() if "," in cell]
    return bool(pairs) and all(int(first) < int(second) for first, second in pairs)


def _groups_thousands(text: Cells, sign: str) -> bool:
    """Whether many cells are like 12,669 and others like 214, as no column of decimals is."""
    text = text[:SAMPLE_ROWS]
    return bool(
        matches(text, f"^-?[0-9]{{1,3}}[{sign}][0-9]{{3}}$").sum() >= MIN_CELLS_WITH_THOUSANDS
        and matches(text, "^-?[1-9][0-9]{2}$").any()
        and not matches(text, "[0-9]{4}").any()
    )


def read_numbers(cells: Cells, notation: Notation, codes: Sequence[float | str] = ()) -> Numbers:
    """Read a column as people write numbers: 1,234.5 and 1.234,5 and 12% and TRUE.

    `codes` are further values that mean missing.
    """
    kind = cells.type
    if is_text(cells) or pa.types.is_decimal(kind):
        spellings = MISSING_NUMBER | {str(code).strip().lower() for code in codes}
        numbers = _parse(to_text(cells), notation if is_text(cells) else Notation(), spellings)
    elif pa.types.is_primitive(kind) and not pa.types.is_temporal(kind):
        numbers = Numbers(_floats(cells))
    else:
        present = np.flatnonzero(cells.is_valid())
        stray_row = int(present[0]) if len(present) else None
        numbers = Numbers(np.full(len(cells), np.nan), stray_row is None, stray_row)
    return numbers.without(codes, np.float32 if pa.types.is_float32(kind) else np.float64)


@lru_cache(1 << 10)
def _code_as_number(code: str) -> float:
    return float(_parse(as_cells([code]), Notation(), MISSING_NUMBER).values[0])


def _floats(cells: Cells) -> Floats:
    return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy())


def plain_numbers(text: Cells, point: str) -> Floats | None:
    """The values, if each cell is null or a number with no mark but that decimal one."""
    if point == ",":
        if holds_any(text, b"."):
            return None
        text = pc.replace_substring(text, ",", ".")
    try:
        # Arrow takes far longer over cells that are no numbers, so a few are tried first.
        _floats(text[:SAMPLE_ROWS])
        return _floats(text)
    except pa.ArrowInvalid:
        return None


def _parse(text: Cells, notation: Notation, spellings: frozenset[str]) -> Numbers:
    text = without_missing(text, spellings)
    # Most columns are plain, and need no pattern matching.
    point = "." if notation.mark == "." or _shows_points(text, notation) else notation.mark
    is_settled = point == "." or (point == "," and not _groups_thousands(text, ","))
    if point and is_settled and (values := plain_numbers(text, point)) is not None:
        return Numbers(values)
    if matches(text, "^(?i:true|false)$").sum() == len(text) - text.null_count:
        return Numbers(_floats(pc.equal(pc.utf8_lower(text), "true")))
    return _parse_formatted(_tidy(text), notation)


def _shows_points(text: Cells, notation: Notation) -> bool:
    if notation.declared or notation.row_by_row:
        return False
    return not pc.all(pc.match_substring_regex(text[:SAMPLE_ROWS], NUMBER[","])).as_py()


def _tidy(text: Cells) -> Cells:
    text = pc.utf8_trim_whitespace(text)
    if is_ascii(text):
        return text
    return pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")


def _parse_formatted(text: Cells, notation: Notation) -> Numbers:
    present = np.asarray(text.is_valid())
    sign = _shared_sign(text)
    if sign:
        text = pc.replace_substring_regex(text, f" ?[{sign}] ?", "", max_replacements=1)
    fits = {mark: matches(text, pattern) for mark, pattern in NUMBER.items()}

    if present.any() and not (fits["."] | fits[","]).any():
        return Numbers(np.full(len(text), np.nan), False, int(present.argmax()))

    mark, ambiguous = _choose_mark(text, fits, notation)
    ambiguous_row = int(ambiguous.argmax()) if ambiguous.any() else None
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
    # Counting distinct values too keeps a measurement that is mostly "<0.1" from passing for text.
    n_numbers, n_words = (len(text.filter(rows).unique()) for rows in (numeric, words))
    is_numeric = numeric.sum() >= words.sum() or n_numbers > n_words
    return Numbers(values, bool(is_numeric), int(stray.argmax()), ambiguous_row)


def _choose_mark(text: Cells, fits: dict[str, Flags], notation: Notation) -> tuple[str, Flags]:
    """A column's decimal mark, and the cells that still have two readings under it."""
    mark, none = notation.mark or ".", np.zeros(len(text), np.bool_)
    if notation.declared:
        return mark, none
    either = fits["."] & fits[","]
    if notation.row_by_row:
        return mark, either & matches(text, f"[{OTHER_MARK[mark] if notation.mark else '.,'}]")
    if notation.mark != "," and could_be_lists(text):
        return ",", matches(text, ",")

    lead = int(fits["."].sum()) - int(fits[","].sum())
    if lead:
        mark = "." if lead > 0 else ","
    elif (
        mark != notation.mark
        or not matches(text, f"[{mark}]").any()
        or _groups_thousands(text, ",")
    ):
        mark = "." if matches(text, ",").any() else ","
    # To drop a sign as one of thousands changes a value a thousandfold, so that needs proof.
    grouped = matches(text, f"[{OTHER_MARK[mark]}]")
    is_proved = (
        (lead and mark == notation.mark)
        or (grouped & fits[mark] & ~either).any()  # As in 1,234.5
        or _groups_thousands(text, OTHER_MARK[mark])
    )
    return mark, none if is_proved else either & grouped


def _shared_sign(text: Cells) -> str | None:
    """The percent or currency sign, if every cell with a digit has it."""
    first = text.drop_null()[:SAMPLE_ROWS].to_pylist()
    for sign in SIGNS:
        if any(sign in cell for cell in first):
            unsigned = matches(text, "[0-9]") & ~matches(text, f"^-?[{sign}]|[{sign}]$")
            if not unsigned.any():
                return sign
    return None
