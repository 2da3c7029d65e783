"""Find the numbers that were typed to mean "missing", such as 999, -1 or 0.

A code is a repeated value at one end of its column, beyond a gap that real values would have
filled. Every row counts, so their order does not matter, and all columns are judged at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from centroshare_core.columns import EVERY_COLUMN, NO_CODE, position_name, says_no_code
from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from centroshare_core.moments import sort_columns
from centroshare_core.preprocessing.missing import blanked
from centroshare_core.tables.answers import is_no_answer
from centroshare_core.tables.features import Features
from centroshare_core.tables.roles import can_be_nil
from centroshare_core.utils.arcsinh import arcsinh_transform
from centroshare_core.utils.typing import Flags, Floats, Integers
from centroshare_core.utils.wording import NAMES_IN_A_MESSAGE
from centroshare_schemas.notes import Note, Remedy

Code = tuple[int, float]
"""A feature's position, and a value."""

BLOCK_CELLS = 1 << 21
# At one end of a column: "refused", "don't know", "not asked" and so on.
MOST_CODES = 5
# In standard deviations.
FAR = 3.5
# In widths of a column's other values.
FURTHER = 5
# A shorter scale, such as 0 to 4, may well start at 0 or skip a few steps.
FEWEST_LEVELS = 5
# A gap that should hold this many rows is empty by chance once in a thousand times.
EMPTY_PLACES = 7
# How often outlying values may coincide and pass for a code, in a table with long tails throughout.
CHANCE = 0.1


def without_codes(rows: Features, sources: Sequence[Knowledge]) -> Features:
    """Blank the values that `find_codes` finds, and say so."""
    if not (codes := find_codes(rows, sources)):
        return rows
    notes = [
        Note(
            "missing_code",
            f"Treated {code:.12g} in {rows.spec.describe(column)} as missing: it looks like a "
            "code, apart from the other values.",
            columns=(rows.spec.name(column),),
            remedies=(_declaring("If it is a value", _option_names(rows)[column], NO_CODE),),
        )
        for column, code in codes
    ]
    spec = replace(rows.spec, missing_codes=[*rows.spec.missing_codes, *codes])
    return replace(rows, values=blanked(rows.values, codes), spec=spec).noting(*notes)


def refuse_codes(rows: Features) -> None:
    """What is published cannot be taken back, so a source must say what such a value is."""
    if not (codes := find_codes(rows)):
        return
    column, code = codes[0]
    name, typed = _option_names(rows)[column], int(code) if code.is_integer() else code
    message = f"{code:.12g} in {rows.spec.describe(column)} looks like a code for a missing value."
    remedies = [_declaring("If it is one", name, typed)]
    remedies.append(_declaring("If it is a value", name, NO_CODE))
    if others := list(dict.fromkeys(rows.spec.describe(at) for at, _ in codes if at != column)):
        message += f" Likewise {', '.join(others[:NAMES_IN_A_MESSAGE])}."
        remedies.append(_declaring("If it is one in every column", EVERY_COLUMN, typed))
        remedies.append(_declaring("If no column has a code", EVERY_COLUMN, NO_CODE))
    raise InputError("missing", message, *remedies)


def _declaring(purpose: str, column: str, code: float | str) -> Remedy:
    return Remedy(purpose, "missing", {column.removeprefix("column "): [code]})


def _option_names(rows: Features) -> Sequence[str]:
    spec = rows.spec
    return (
        spec.names or spec.options.columns or [position_name(at) for at in range(spec.n_features)]
    )


def find_codes(rows: Features, sources: Sequence[Knowledge] = ()) -> list[Code]:
    """Each column and value that looks like a code. The sources have the rows' columns."""
    values, declared, names = rows.values, rows.spec.options.missing, _option_names(rows)
    if says_no_code(declared.get(EVERY_COLUMN, ())):
        return []
    judged = np.flatnonzero(_could_be_typed(np.array(rows.ends)).any(axis=0))
    apart: set[Code] = set()
    zeros: list[int] = []
    n_sparse = n_with_zeros = 0
    step = max(BLOCK_CELLS // len(values), 1)
    for block in np.split(judged, range(step, len(judged), step)) if len(judged) else ():
        columns = Tally.of(values[:, block])
        found = {*_beyond_a_gap(columns, CHANCE / values.shape[1])}
        apart |= {(int(block[at]), code) for at, code in found}
        if sources:
            median = columns.quantile(0.5)
            fills = 2 * columns.count_of(median) > np.maximum(columns.sizes, 2)
            fills &= _could_be_typed(median) & ((median <= 0) | _fills_its_digits(median))
            fills &= _is_far_from_sources(median, block, sources)
            apart |= {*zip(block[fills].tolist(), median[fills].tolist(), strict=True)}
        n_zeros = columns.count_of(0) * (columns.levels > 2)
        n_sparse += int((2 * n_zeros > columns.sizes).sum())
        n_with_zeros += int((n_zeros > 0).sum())
        zeros += block[_zero_stands_apart(columns, found)].tolist()
    # In sparse counts, a column that is seldom 0 is abundant, and high counts come in bursts.
    if n_sparse and n_with_zeros > max(values.shape[1] / 2, 2 * FEWEST_LEVELS):
        apart = {(at, code) for at, code in apart if code < 0 or _fills_its_digits(np.array(code))}
    else:
        apart |= {(column, 0.0) for column in zeros if not can_be_nil(names[column])}

    apart |= {*_labelled_as_no_answer(rows)}

    return [
        (column, code)
        for column, code in sorted(apart)
        if not says_no_code(declared.get(names[column], ()))
        and not _is_a_value_at_the_source(column, code, sources)
        and not _is_one_record(values, column, code, apart)
    ]


def _labelled_as_no_answer(rows: Features) -> Iterator[Code]:
    """Those whose label is like "Don't know", or that the labels set apart from a whole scale."""
    for column, name in enumerate(rows.names or ()):
        if answers := rows.spec.value_labels.get(name):
            codes = np.unique([*answers.values()])
            scale = max(np.split(codes, np.flatnonzero(np.diff(codes) != 1) + 1), key=len)
            for words, code in answers.items():
                is_apart = len(scale) >= FEWEST_LEVELS - 1 and code not in scale
                is_apart &= code < 0 or bool(_fills_its_digits(np.array(code)))
                if (is_apart or is_no_answer(words)) and (rows.values[:, column] == code).any():
                    yield column, code


class Tally(NamedTuple):
    """The different values of some columns: in rising order, one column after another."""

    values: Floats
    counts: Integers
    owners: Integers
    """Each value's column."""
    levels: Integers
    """Each column's number of different values."""

    @classmethod
    def of(cls, matrix: Floats) -> Self:
        ordered = sort_columns(matrix).T
        is_first = np.ones(ordered.shape, np.bool_)
        is_first[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
        starts = np.flatnonzero(is_first)
        values, counts = ordered.ravel()[starts], np.diff(starts, append=ordered.size)
        everything = cls(values, counts, starts // len(matrix), is_first.sum(axis=1))
        return everything.where(~np.isnan(values))

    def where(self, kept: Flags) -> Self:
        levels = np.bincount(self.owners[kept], minlength=len(self.levels))
        return type(self)(self.values[kept], self.counts[kept], self.owners[kept], levels)

    def total(self, amounts: Floats | Integers) -> Floats:
        return np.bincount(self.owners, amounts, len(self.levels)).astype(np.float64)

    @property
    def sizes(self) -> Floats:
        return self.total(self.counts)

    def count_of(self, value: float | Floats) -> Floats:
        each = np.broadcast_to(value, self.levels.shape)[self.owners]
        return self.total(self.counts * (self.values == each))

    def ranked(self, rank: int) -> tuple[Floats, Integers]:
        """Each column's value of that rank, or NaN, and its count. The highest has rank -1."""
        within = np.full_like(self.levels, rank) if rank >= 0 else self.levels + rank
        exists = (within >= 0) & (within < self.levels)
        places = (self.levels.cumsum() - self.levels + within)[exists]
        values, counts = np.full(len(exists), np.nan), np.zeros_like(self.levels)
        values[exists], counts[exists] = self.values[places], self.counts[places]
        return values, counts

    def quantile(self, share: float) -> Floats:
        sizes = self.sizes
        places = self.counts.cumsum().searchsorted(sizes.cumsum() - (1 - share) * sizes)
        return np.where(sizes > 0, np.append(self.values, np.nan)[places], np.nan)


def _beyond_a_gap(columns: Tally, chance: float) -> Iterator[Code]:
    """Try each way to cut a few values off the two ends, and yield those of the cuts that hold."""
    depths, sizes = range(MOST_CODES + 1), columns.sizes
    ranks = range(MOST_CODES + FEWEST_LEVELS)
    lows, low_counts = map(np.array, zip(*map(columns.ranked, ranks), strict=True))
    highs, high_counts = map(np.array, zip(*(columns.ranked(~n) for n in ranks), strict=True))

    @np.errstate(all="ignore")
    def stands_apart(
        end: Floats, counts: Integers, n: int, width: Floats, levels: Integers
    ) -> Flags:
        codes, count, gap = end[:n], counts[:n].sum(axis=0), np.abs(end[n - 1] - end[n])
        steps = gap / (width / (levels - 1))
        # Further from the others than those are from each other, and too often to be a long tail.
        # A number that could be a real maximum must lie further, as must one beyond a short list
        # of prices or doses, whose steps grow.
        ends_a_field = _fills_its_digits(codes[0])
        is_outside = ends_a_field | ((codes[0] < 0) & (codes[0] < end[n]))
        is_a_list = (levels < 2 * FEWEST_LEVELS) & (width >= 2 * levels) & (codes[0] > 0)
        reach = width * np.where(is_outside, 1, FURTHER) * np.where(is_a_list, 2 * FURTHER, 1)
        is_far = (gap >= np.maximum(reach, np.abs(codes[-1]) / 3)) & (steps >= FEWEST_LEVELS - 1)
        is_far &= steps ** (n - count) < chance * counts[n]  # A crowded last step ends a scale.
        # A pair of equal values, or several neighbours, could as well be a group of records.
        if n == 1:
            is_far &= is_outside | ((count > 2) & (np.abs(codes[0]) > np.abs(end[n])))
        else:
            is_far &= ends_a_field | (codes[0] * end[n] < 0)
            is_far &= (levels >= n) & ((levels > 2 * n) | (3 * count < sizes))
        # The 8 and 9 above a scale of 1 to 5: real answers would have filled the steps between.
        is_a_scale = (end[n] - width == 1) & (levels == end[n]) & (levels >= FEWEST_LEVELS - 1)
        is_past = ends_a_field & (codes[0] < 10) & (gap > 2) & (3 * count < sizes)
        is_far |= is_a_scale & is_past & (np.minimum(count, counts[n]) * gap >= EMPTY_PLACES)
        # A few whole numbers below a quantity that is never negative.
        steps = gap / np.fmin.reduce(np.diff(end[n : n + FEWEST_LEVELS], axis=0))
        is_negative = (codes[-1] < 0) & (end[n] >= 0) & (levels > 2 * n) & (count > n)
        is_negative &= (codes == codes.round()).all(axis=0) & (count * (steps - 1) >= EMPTY_PLACES)
        is_typed = (_could_be_typed(codes) & (codes != 0)).all(axis=0)
        return np.asarray(is_typed & (is_far | (is_negative & (steps >= 2))))

    for n_low, n_high in product(depths, depths):
        width, levels = highs[n_high] - lows[n_low], columns.levels - n_low - n_high
        holds = levels > 1
        if n_low:
            holds &= stands_apart(lows, low_counts, n_low, width, levels)
        if n_high:
            holds &= stands_apart(highs, high_counts, n_high, width, levels)
        for column in np.flatnonzero(holds).tolist() if n_low + n_high else ():
            for code in (*lows[:n_low, column], *highs[:n_high, column]):
                yield column, float(code)


@np.errstate(all="ignore")
def _zero_stands_apart(columns: Tally, codes: set[Code]) -> Flags:
    """Whether 0 is repeated below a quantity that comes nowhere near it."""
    n_zeros = columns.count_of(0)
    if not (n_zeros > 1).any():
        return n_zeros > 1
    is_code = np.zeros(len(columns.values), np.bool_)
    for column, code in codes:
        is_code |= (columns.owners == column) & (columns.values == code)
    rest = columns.where(~is_code & (columns.values != 0))
    low, median, high = map(rest.quantile, (0.25, 0.5, 0.75))
    deviations = rest.values - (rest.total(rest.counts * rest.values) / rest.sizes)[rest.owners]
    spread = np.sqrt(rest.total(rest.counts * deviations**2) / rest.sizes)
    lowest = rest.ranked(0)[0]
    steps = lowest / ((rest.ranked(-1)[0] - lowest) / (rest.levels - 1))
    return np.asarray(
        (n_zeros > 1)
        & (n_zeros <= rest.sizes)
        & (rest.levels >= FEWEST_LEVELS)
        & (median > FAR * spread)
        & (lowest > high - low)
        & (steps >= FEWEST_LEVELS)
        & (n_zeros * (steps - 1) >= EMPTY_PLACES)
    )


def _could_be_typed(values: Floats) -> Flags:
    """A code is short: it has at most two decimals, unlike the floor of a rescaled column."""
    return np.isclose(values, values.round(2), rtol=1e-7, atol=0)


@np.errstate(all="ignore")
def _fills_its_digits(values: Floats) -> Flags:
    """Whether it is among the last numbers that a field of its width can hold, as 98 is."""
    return np.asarray(np.log10(np.abs(values)) % 1 >= np.log10(7.99))


def _is_far_from_sources(values: Floats, columns: Integers, sources: Sequence[Knowledge]) -> Flags:
    """Where one value fills most of a column, the sources' centroids stand in for the others."""
    is_judged, is_far = np.zeros(len(columns), np.bool_), np.ones(len(columns), np.bool_)
    for source in sources:
        if source.scale is not None:
            cofactors = None if source.log_knees is None else source.log_knees[columns]
            points = arcsinh_transform(np.vstack([values, source.centroids[:, columns]]), cofactors)
            below, above = points[1:].min(axis=0) - points[0], points[0] - points[1:].max(axis=0)
            gaps, scale = np.maximum(below, above / 2), source.scale[columns]  # Tails run upwards.
            is_judged |= scale > 0
            is_far &= (scale == 0) | (gaps > FAR * scale)
    return is_judged & is_far


def _is_a_value_at_the_source(column: int, code: float, sources: Sequence[Knowledge]) -> bool:
    """A source's word that a column has no code covers the values that its own rows could have."""
    vouching = [source for source in sources if says_no_code(source.codes_of(column))]
    is_far = _is_far_from_sources(np.array([code]), np.array([column]), vouching)[0]
    return bool(vouching) and (code == 0 or not is_far)


def _is_one_record(values: Floats, column: int, code: float, suspects: set[Code]) -> bool:
    """Whether the value repeats only because an outlying record was entered more than once."""
    rows = values[values[:, column] == code]
    if not 1 < len(rows) < EMPTY_PLACES or not (rows == rows[0]).all():
        return False
    return sum((at, value) not in suspects for at, value in enumerate(rows[0].tolist())) > 2
