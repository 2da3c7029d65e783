"""Delimited text as a grid. NumPy finds where each record starts, and Arrow parses the cells.

The records are found first, so that every line is accounted for whatever the parser would forgive.
The bytes are kept: plain numbers go straight into a matrix, and become text only if it is wanted.
"""

import csv
import io
from collections.abc import Callable, Iterator, Mapping, Sequence, ValuesView
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from centroshare_core.errors import InputError
from centroshare_core.tables.cells import (
    MISSING_NUMBER,
    TEXT,
    Cells,
    Notation,
    has_fractions,
    is_number,
    matches,
    plain_numbers,
    without_missing,
)
from centroshare_core.tables.roles import PADDED, role_by_name
from centroshare_core.tables.table import Table, TableLimits
from centroshare_core.utils.typing import Flags, Floats, Integers
from centroshare_schemas.options import ReadOptions

QUOTE, LF, CR, SPACE = b'"\n\r '
BLOCK_BYTES = 1 << 20
# Arrow's cost for each column of a block must be spread over enough rows.
LEAST_BLOCK_ROWS = 500
PEEK_CELLS, LEAST_PEEK_ROWS, MOST_PEEK_ROWS = 50_000, 10, 100
NULLS = sorted({form(word) for word in MISSING_NUMBER for form in (str, str.upper, str.title)})
HOW_TO_QUOTE = 'Quote the whole cell, and write a mark inside it twice ("").'

Outcome = TypeVar("Outcome")


class TextGrid:
    """The `Grid` of UTF-8 text."""

    def __init__(
        self, data: bytes, delimiter: str, options: ReadOptions, limits: TableLimits
    ) -> None:
        self._data, self.delimiter = data, delimiter
        ends, widths, is_irregular, is_gappy = _scan(data, ord(delimiter), limits)
        self._offsets = np.append(0, ends[: options.last_line])
        self.lines = np.arange(1, len(self._offsets))
        self.widths = widths[: len(self.lines)]
        self._may_be_sparse = (is_irregular | is_gappy)[: len(self.lines)]
        limits.check_shape(1, int(self.widths.max(initial=0)) // 2)
        unread = np.isin(self.lines, options.skip_lines)
        unread[: max((options.header_line or 0) - 1, 0)] = True
        if (irregular := is_irregular[: len(self.lines)] & ~unread).any():
            self._join_quoted_lines(np.flatnonzero(irregular))
        buffers = [None, pa.py_buffer(self._offsets), pa.py_buffer(data)]
        self._records = pa.Array.from_buffers(TEXT, len(self.lines), buffers)

    def _text(self, row: int) -> str:
        return self._data[self._offsets[row] : self._offsets[row + 1]].decode()

    def _join_quoted_lines(self, irregular: Integers) -> None:
        """Follow each quotation mark that does not close on its line to the end of its record."""
        n_lines = len(self.lines)
        starts_a_record = np.ones(n_lines + 1, np.bool_)
        for first in irregular.tolist():
            if not starts_a_record[first]:
                continue
            below = map(self._text, range(first, n_lines))
            reader = csv.reader(below, delimiter=self.delimiter, strict=True)
            try:
                cells = next(reader)
            except csv.Error:
                fault = 'a quotation mark (") that is unclosed or out of place, or an overlong cell'
                raise InputError("file", f"line {first + 1} has {fault}. {HOW_TO_QUOTE}") from None
            end = first + reader.line_num
            if sum(self._is_like(cells, row) for row in range(first, end)) > 1:
                raise InputError(
                    "file",
                    f'line {first + 1} has a quotation mark (") that closes on line {end}, and so '
                    f"makes one cell of lines that look like records. {HOW_TO_QUOTE}",
                )
            self.widths[first], starts_a_record[first + 1 : end] = len(cells), False
        self._offsets, kept = self._offsets[starts_a_record], starts_a_record[:-1]
        self.lines, self.widths = self.lines[kept], self.widths[kept]
        self._may_be_sparse = self._may_be_sparse[kept]

    def _is_like(self, record: list[str], row: int) -> bool:
        """Whether a line by itself is as wide as the record, with a number where that has one."""
        cells = self._text(row).split(self.delimiter)
        if len(cells) != len(record):
            return False
        return any(is_number(a) and is_number(b) for a, b in zip(cells, record, strict=True))

    def record(self, row: int) -> list[str]:
        try:
            text = io.StringIO(self._text(row), newline="")
            return next(csv.reader(text, delimiter=self.delimiter), [])
        except csv.Error:
            raise InputError("file", f"line {self.lines[row]} has an overlong cell.") from None

    def sparse_rows(self) -> tuple[Integers, Integers]:
        rows = np.flatnonzero(self._may_be_sparse | (self.widths == 1))
        separator = rf"\x{ord(self.delimiter):02x}"
        texts, gap = self._records.take(rows), rf'(?:[\s\pZ{separator}]|"\s*")*'
        is_blank = matches(texts, f"^{gap}$")
        is_lone = matches(texts, f'^{gap}(?:"(?:[^"]|"")*"|[^{separator}]*){gap}$')
        is_lone &= ~is_blank & ~matches(texts, f"^{gap}-?[0-9][0-9.]*{gap}$")
        return rows[is_blank], rows[is_lone]

    def repeats(self, row: int) -> Integers:
        text = self._text(row).rstrip("\r\n")
        rows = np.flatnonzero(pc.starts_with(self._records, text)).tolist()
        return np.array([at for at in rows if self._text(at).rstrip("\r\n") == text], np.int64)

    def table(self, rows: Integers, headings: Sequence[str], notation: Notation) -> Table:
        width = len(headings)
        n_peeked = min(max(PEEK_CELLS // width, LEAST_PEEK_ROWS), MOST_PEEK_ROWS)
        peeks = ["\n".join(cells) for cells in zip(*map(self.record, rows[:n_peeked]), strict=True)]
        point = notation.likely_point(peeks)
        plain = [
            at
            for at, peek in enumerate(peeks)
            if notation.is_plain(peek, point)
            and not (PADDED.search(peek) or role_by_name(headings[at]))
        ]
        matrix, is_read, texts = self._numbers(rows, width, plain, point)
        if not notation.vouches_for(point):  # A later 1.234 among whole numbers has two readings.
            for n, at in enumerate(plain):
                is_read[n] &= point in peeks[at] or not has_fractions(matrix[:, n])
        numbers = {at: matrix[:, n] for n, at in enumerate(plain) if is_read[n]}
        columns = TextColumns(self, rows, width, texts)
        columns.load([at for at in range(width) if at not in numbers])
        return Table(tuple(headings), len(rows), columns, parsed=numbers, notation=notation)

    def _numbers(
        self, rows: Integers, width: int, plain: Sequence[int], point: str
    ) -> tuple[Floats, Flags, dict[int, Cells]]:
        """The `plain` columns' matrix, which of them proved to be plain, and the others' text."""
        matrix, is_read = np.empty((len(rows), len(plain))), np.ones(len(plain), np.bool_)
        as_text = dict.fromkeys(range(width), TEXT)
        others = sorted(as_text.keys() - set(plain))
        typed = as_text | dict.fromkeys(plain, pa.float64())

        def read(block: slice) -> pa.Table:
            try:
                cells = self._parse(rows[block], width, typed, point)
                if plain:
                    (batch,) = cells.select(plain).combine_chunks().to_batches()
                    matrix[block] = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()
            except pa.ArrowInvalid:
                cells = self._parse(rows[block], width, as_text)
                for n, at in enumerate(plain):
                    values = plain_numbers(without_missing(cells[at], MISSING_NUMBER), point)
                    if values is None:
                        is_read[n] = False
                    else:
                        matrix[block, n] = values
            return cells.select(others)

        texts = pa.concat_tables(_on_each(read, self._blocks(rows)))
        return matrix, is_read, dict(zip(others, texts.columns, strict=True))

    def texts(self, rows: Integers, width: int, positions: Sequence[int]) -> list[Cells]:
        as_text = dict.fromkeys(positions, TEXT)
        blocks = _on_each(lambda at: self._parse(rows[at], width, as_text), self._blocks(rows))
        return list(pa.concat_tables(blocks).columns)

    def _blocks(self, rows: Integers) -> list[slice]:
        step = max(BLOCK_BYTES * len(self.lines) // len(self._data), LEAST_BLOCK_ROWS)
        return [slice(start, start + step) for start in range(0, len(rows), step)]

    def _parse(
        self, rows: Integers, width: int, types: Mapping[int, pa.DataType], point: str = "."
    ) -> pa.Table:
        start, end = self._offsets[rows[0]], self._offsets[rows[-1] + 1]
        # For each column of each block, Arrow builds a trie of these, at 0.5 kB a letter.
        has = cache(lambda byte: self._data.find(byte, start, end) >= 0)
        nulls = [word for word in NULLS if all(map(has, word.encode()))]
        if rows[-1] - rows[0] == len(rows) - 1:
            text = memoryview(self._data)[start:end]
        else:
            records = self._records.take(rows)
            text = memoryview(records.buffers()[2])[: pc.sum(pc.binary_length(records)).as_py()]
        return pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, column_names=[*map(str, range(width))]
            ),
            pyarrow.csv.ParseOptions(delimiter=self.delimiter),
            pyarrow.csv.ConvertOptions(
                column_types={str(at): kind for at, kind in types.items()},
                include_columns=[*map(str, types)],
                null_values=nulls,
                decimal_point=point,
                check_utf8=False,
            ),
        )


class TextColumns(Mapping[int, Cells]):
    """A grid's columns as they were written. Those of plain numbers are parsed again on demand."""

    def __init__(self, grid: TextGrid, rows: Integers, width: int, texts: dict[int, Cells]) -> None:
        self._grid, self._rows, self._width, self._texts = grid, rows, width, texts
        self._was_asked = False

    def load(self, positions: Sequence[int]) -> None:
        if wanted := [at for at in positions if at not in self._texts]:
            texts = self._grid.texts(self._rows, self._width, wanted)
            self._texts.update(zip(wanted, texts, strict=True))

    def __getitem__(self, position: int) -> Cells:
        if position not in self._texts:
            # One is a column of labels. More are most likely all, on their way to the output.
            self.load(range(self._width) if self._was_asked else [position])
            self._was_asked = True
        return self._texts[position]

    def values(self) -> ValuesView[Cells]:
        self.load(range(self._width))
        return super().values()

    def __iter__(self) -> Iterator[int]:
        return iter(range(self._width))

    def __len__(self) -> int:
        return self._width


def _on_each(work: Callable[[slice], Outcome], blocks: Sequence[slice]) -> list[Outcome]:
    if len(blocks) < 2:
        return [*map(work, blocks)]
    with ThreadPoolExecutor(pa.cpu_count()) as threads:
        return [*threads.map(work, blocks)]


class Lines(NamedTuple):
    """What the bytes show of each line."""

    ends: Integers
    widths: Integers
    is_irregular: Flags
    """Its quotation marks do not open and close by turns, each at the edge of a cell."""
    is_gappy: Flags
    """Its first or last cell may be empty."""


def _scan(data: bytes, delimiter: int, limits: TableLimits) -> Lines:
    limits.check_lines(data)
    cuts = [0]
    while cuts[-1] < len(data):
        cuts.append(data.find(b"\n", cuts[-1] + BLOCK_BYTES) + 1 or len(data))
    blocks = _on_each(partial(_scan_block, data, delimiter), [slice(*at) for at in pairwise(cuts)])
    return Lines(*map(np.concatenate, zip(*blocks, strict=True)))


def _scan_block(data: bytes, delimiter: int, block: slice) -> Lines:
    text = np.frombuffer(data, np.uint8)[block]
    is_end, is_separator = text == LF, text == delimiter
    if data.find(b"\r", block.start, block.stop) >= 0:
        is_end[:-1] |= (text[:-1] == CR) & ~is_end[1:]
    is_end[-1] = True
    ends = np.flatnonzero(is_end) + 1
    widths = np.diff(_count_before(is_separator, ends), prepend=0) + 1

    is_irregular, is_gappy, last = *np.zeros((2, len(ends)), np.bool_), ends - 1
    for ending in (LF, CR):
        last = last - (text[last] == ending)
    for edge, inward in ((np.append(0, ends[:-1]), 1), (last, -1)):
        byte, beside = text.take([edge, edge + inward], mode="clip")
        is_gappy |= (byte == delimiter) | (byte <= SPACE) | ((byte == QUOTE) & (beside == QUOTE))

    if data.find(b'"', block.start, block.stop) >= 0:
        quotes = np.flatnonzero(text == QUOTE)
        counts = np.diff(quotes.searchsorted(ends), prepend=0)
        lines = np.repeat(np.arange(len(ends)), counts)
        # -1 for a mark that opens, and 1 for one that closes.
        outward = 2 * ((np.arange(len(quotes)) - (counts.cumsum() - counts)[lines]) % 2) - 1
        is_stray = ~np.isin(text.take(quotes + outward, mode="clip"), [delimiter, QUOTE, LF, CR])
        is_irregular = (counts % 2 == 1) | (np.bincount(lines, is_stray, len(ends)) > 0)
        quoted = np.bincount(lines, outward * _count_before(is_separator, quotes), len(ends))
        widths = np.maximum(widths - quoted.astype(np.int64), 1)
    return Lines(ends + block.start, widths, is_irregular, is_gappy)


def _count_before(flags: Flags, places: Integers) -> Integers:
    """How many flags are set before each place. They are counted 64 at a time."""
    packed = np.packbits(flags, bitorder="little")
    words = np.append(packed, np.zeros(8 - len(packed) % 8, np.uint8)).view("<u8")
    in_earlier_words = np.append(0, np.bitwise_count(words).cumsum(dtype=np.int64))
    word, bit = np.divmod(places, 64)
    earlier_bits = (np.uint64(1) << bit.astype(np.uint64)) - np.uint64(1)
    return np.asarray(in_earlier_words[word] + np.bitwise_count(words[word] & earlier_bits))
