"""Whether a table's columns are measured as the source's were, judged by their quantiles alone.

A column is a *surprise* as far as its mean lies outside the range of the centroids, or its spread
outside the range from one group's to all groups'. Each way to explain that has a price, and the
cheapest account wins: a shift of every column, a source in standard units, a power of ten, a swap,
or no explanation at all.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from centroshare_core.columns import FeatureSpec
from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from centroshare_core.moments import sort_columns
from centroshare_core.preprocessing.outliers import core_of_sorted
from centroshare_core.preprocessing.scaling import or_one, quantiles_of_sorted
from centroshare_core.priors import (
    DEGREES_OF_FREEDOM,
    FAULT_NATS,
    OFFSET_VARIANCE,
    SAMPLE_ROWS,
    USUAL_LOG_RATIO,
)
from centroshare_core.solvers.matching import cheapest_pairs
from centroshare_core.tables.features import Features
from centroshare_core.utils.arcsinh import arcsinh_transform
from centroshare_core.utils.typing import Flags, Floats, Integers
from centroshare_core.utils.wording import NAMES_IN_A_MESSAGE, list_names
from centroshare_schemas.notes import Note

# The two ends are left out, so that a few wild values do not count.
LEVELS = np.linspace(0.05, 0.95, 19)
# An explanation says that a column is at fault, and how. Giving none costs more still.
EXPLAINED, UNEXPLAINED = 2 * FAULT_NATS, 3 * FAULT_NATS
SOURCES = "the source's"


@dataclass(frozen=True)
class Comparison:
    spec: FeatureSpec
    source: Knowledge
    """In the table's units, and with swapped columns in the table's order."""
    order: Integers
    """The column of the given knowledge that each of ours is."""
    factors: Floats
    """The power of ten by which each of our columns is larger."""
    gain: float
    offset: float
    """With `gain`, the shift that every column has, unless it is logged."""
    misfits: Flags
    """The columns that nothing explains."""
    ratios: Floats
    """Of each column's size to the source's, if its spread has changed with it; or else 1."""
    needs_scaler: bool
    """Whether the source is in standard units and the rows are not."""

    @classmethod
    def of(cls, rows: Features, source: Knowledge, tolerance: float = UNEXPLAINED) -> Self:
        """A lower `tolerance` suits a method that cannot allow for a site's shift."""
        sample = rows.values[rows.sample(SAMPLE_ROWS)]
        counts = (~np.isnan(sample)).sum(axis=0)
        # However few the rows, the one at each end has no say.
        ordered, few = sort_columns(sample), int(len(sample) > len(LEVELS) / 2)
        given = quantiles_of_sorted(ordered, LEVELS).clip(*core_of_sorted(ordered, few))
        is_constant = given[0] == given[-1]
        # Copies of one row say no more than it does.
        counts = np.minimum(counts, 1 if (is_constant | (counts == 0)).all() else counts)
        needs_scaler = _needs_scaler(given, source, counts)
        gain, offset = _common_shift(given, source, counts)
        values = np.where(_logged(source), given, (given - offset) / gain)
        order = _order(values, source, counts)
        source = replace(
            source.select(order), features=source.features, categories=source.categories
        )
        # Among many columns, some surprise by chance.
        costs, factors = _cheapest(values, source, counts, np.log(max(len(order) / 8, 1)))
        sizes = np.abs(values.mean(axis=0)) / or_one(np.abs(source.centroids).mean(axis=0))
        scales = _surprise(values / or_one(sizes), source, counts) < FAULT_NATS / 2
        ratios = np.where(scales & ~is_constant, sizes, 1.0)
        misfits, source = (costs >= tolerance) & (factors == 1), convert_units(source, factors)
        return cls(rows.spec, source, order, factors, gain, offset, misfits, ratios, needs_scaler)

    @property
    def is_shifted(self) -> bool:
        return (self.gain, self.offset) != (1, 0)

    @property
    def is_comparable(self) -> bool:
        if self.needs_scaler:
            return False
        if self.source.n_clusters == 1:  # Any shift would put a single group on any rows.
            return not (self.misfits.any() or self.is_shifted)
        return bool(self.misfits.sum() <= (self.source.spread > 0).sum() / 2)

    @property
    def swapped(self) -> Flags:
        return np.asarray(self.order != np.arange(len(self.order)))

    def restored(self, values: Floats) -> Floats:
        """Rows as the source would have measured them, with no value in the misfits."""
        values = np.where(_logged(self.source), values, (values - self.offset) / self.gain)
        return np.where(self.misfits, np.nan, values / self.factors)[..., self.order.argsort()]

    def swaps(self, fate: str = "", whose: str = SOURCES) -> list[Note]:
        describe, moved = self.spec.describe, np.flatnonzero(self.swapped).tolist()
        pairs = [f"{describe(at)} fits {whose} {describe(self.order[at])}" for at in moved]
        message = f"Columns seem to be swapped: {', and '.join(pairs[:NAMES_IN_A_MESSAGE])}."
        return [self._doubt("swapped_columns", message + fate, *moved)] * bool(moved)

    def conversions(self, fate: str = "", whose: str = SOURCES) -> list[Note]:
        return self._other_units(self.factors, fate, whose)

    def unexplained(self, fate: str = "", whose: str = SOURCES) -> list[Note]:
        notes = self._other_units(np.where(self.misfits, self.ratios, 1), fate, whose)
        if far := np.flatnonzero(self.misfits & (self.ratios == 1)).tolist():
            names = list_names([self.spec.name(column) for column in far])
            message = f"Most values of {names} lie far from {whose}, or vary in another way."
            notes.append(self._doubt("far_columns", message + fate, *far))
        return notes

    def shift(self, fate: str = "", whose: str = SOURCES) -> list[Note]:
        how = [f"times {self.gain:.2g}"] * (self.gain != 1)
        how += [f"{'plus' if self.offset > 0 else 'less'} {abs(self.offset):.2g}"] * bool(
            self.offset
        )
        message = f"Every column differs from {whose}: the values are about those {', '.join(how)}."
        return [self._doubt("common_shift", message + fate)] * self.is_shifted

    def mismatches(self, whose: str = SOURCES) -> list[Note]:
        """All that was found, for a method that allows for none of it."""
        if self.needs_scaler:
            message = (
                f"{whose.capitalize()} centroids seem to be centred or in standard units, and "
                "these rows are not. Ask for the means and standard deviations that were used, "
                "since these rows' own would depend on their mix of groups. Transcribe the "
                "centroids with that scaler, or apply it to the rows."
            )
            return [self._doubt("standard_units", message)]
        kinds = self.shift, self.swaps, self.conversions, self.unexplained
        return [note for kind in kinds for note in kind(whose=whose)]

    def refuse_other_units(self) -> None:
        if notes := self.conversions():
            raise InputError("data", f"{notes[0].message} Convert it, or use 'auto', which adapts.")

    def _other_units(self, factors: Floats, fate: str, whose: str) -> list[Note]:
        def note(column: int) -> Note:
            factor = factors[column]
            times = max(factor, 1 / factor)
            size = f"{times:,.{int(times < 9.95)}f} times {'larger' if factor > 1 else 'smaller'}"
            unit = f"The unit of {self.spec.describe(column)} is not {whose}"
            return self._doubt("other_unit", f"{unit}: its values are about {size}.{fate}", column)

        return list(map(note, np.flatnonzero(factors != 1)[:NAMES_IN_A_MESSAGE].tolist()))

    def _doubt(self, code: str, message: str, *columns: int) -> Note:
        return Note(code, message, "doubt", tuple(map(self.spec.name, columns)))


def _surprise(values: Floats, source: Knowledge, counts: Integers) -> Floats:
    """In nats, for each column of some quantiles (...×Q×d). It is 0 for one that has no value."""
    flat = arcsinh_transform(values.reshape(-1, values.shape[-1]), source.log_knees)
    points = flat.reshape(values.shape).clip(-1e150, 1e150)
    centres = arcsinh_transform(source.centroids, source.log_knees)
    mean, std = points.mean(axis=-2), (points - points[..., :1, :]).std(axis=-2)
    # Without a scale, the source may well vary as much as these rows do.
    spread = source.spread if source.scale is not None else np.maximum(source.spread, std)
    unit, n_rows = or_one(spread), np.maximum(counts, 1)
    within = np.sqrt((1 - (source.between / unit) ** 2).clip(0))
    gap = np.maximum(centres.min(axis=0) - mean, mean - centres.max(axis=0)).clip(0) / unit
    width = np.log(or_one(std / unit))
    excess = np.maximum(np.log(within / 2 + 1e-9) - width, width - USUAL_LOG_RATIO).clip(0)
    # ω² (I + Σ) is the variance of a site's offset, and Σ is at most I.
    usual = (gap, 2 * OFFSET_VARIANCE), (excess, USUAL_LOG_RATIO**2)
    ratios = (each**2 / (variance + 1 / n_rows) / DEGREES_OF_FREEDOM for each, variance in usual)
    nats = (DEGREES_OF_FREEDOM + 1) / 2 * sum(map(np.log1p, ratios))
    # By Cantelli's inequality, only so many rows of a group can share a value that far off.
    stuck = np.minimum(n_rows - 1, len(LEVELS)) * np.log1p(gap**2) * (std == 0)
    return np.where((spread > 0) & (counts > 0), np.maximum(nats, stuck), 0.0)


def _cheapest(
    values: Floats, source: Knowledge, counts: Integers, allowance: float = 0.0
) -> tuple[Floats, Floats]:
    """Each column's cost, up to `UNEXPLAINED`, and the power of ten that it takes."""
    costs, factors = _surprise(values, source, counts) - allowance, np.ones(len(counts))
    if len(odd := np.flatnonzero(costs > EXPLAINED)):
        own = source.select(odd)
        sizes = np.sqrt(np.square(values[:, odd].clip(-1e150, 1e150)).mean(axis=0))
        theirs = np.hypot(np.abs(own.centroids).mean(axis=0), own_spread(own))
        powers = near_power_of_ten(sizes / or_one(theirs))
        converted = _surprise(values[:, odd] / powers, own, counts[odd]) + EXPLAINED
        helps = _has_size(own, counts[odd]) & (converted < np.minimum(costs[odd], UNEXPLAINED))
        costs[odd[helps]], factors[odd[helps]] = converted[helps], powers[helps]
    return np.minimum(costs, UNEXPLAINED), factors


def _has_size(source: Knowledge, counts: Integers) -> Flags:
    """The columns that a factor can explain. Any large one brings values near 0, which proves
    nothing unless the centroids keep clear of 0, or the rows' spread can be checked too.
    """
    is_solid = np.abs(source.centroids).min(axis=0) > own_spread(source) / 2
    return np.asarray(is_solid | (source.scale is not None) & (counts > len(LEVELS)))


def near_power_of_ten(ratios: Floats) -> Floats:
    """The one that each ratio of sizes is as close to as two sites usually are, or else 1."""
    powers = 10.0 ** np.log10(or_one(ratios)).round().clip(-12, 12)  # From pico to tera.
    return np.where(np.abs(np.log(or_one(ratios) / powers)) <= USUAL_LOG_RATIO, powers, 1.0)


def _common_shift(values: Floats, source: Knowledge, counts: Integers) -> tuple[float, float]:
    """A gain and an offset for all the columns, as from another platform or base of logarithm."""
    spread, theirs = own_spread(source), source.centroids.mean(axis=0)
    judged = (spread > 0) & (counts > 0) & ~_logged(source)
    plain = _cheapest(values, source, counts)[0][judged].sum()
    price = _price_of_all(judged.sum())
    if source.measured_alike or judged.sum() < 3 or plain < price:
        return 1.0, 0.0
    ours, theirs, spread = values.mean(axis=0)[judged], theirs[judged], spread[judged]
    by_spread = float(np.median(values.std(axis=0)[judged] / spread))
    weights = theirs / spread**2 * _has_size(source, counts)[judged]
    by_size = float(ours @ weights / (theirs @ weights + 1e-300))
    options = {(1.0, 0.0): plain}
    for gain, has_offset, share in ((1.0, True, 1), (by_size, False, 1), (by_spread, True, 1.5)):
        if gain > 0:
            offset = float(np.median(ours - gain * theirs)) * has_offset
            costs = _surprise((values - offset) / gain, source, counts)[judged]
            options.setdefault((gain, offset), np.minimum(costs, UNEXPLAINED).sum() + share * price)
    return min(options, key=options.__getitem__)


def _needs_scaler(values: Floats, source: Knowledge, counts: Integers) -> bool:
    """Standardised, the rows fit far better than as given, less one offset, or with one gain.

    That is no remedy, since their own moments depend on the site's mix of groups.
    """
    if not (counts.any() and _may_be_standardised(source)):
        return False
    offset, price = np.median(values.mean(axis=0)[counts > 0]), _price_of_all(len(counts))
    if (plain := _cheapest(values, source, counts)[0].sum()) < price:
        return False
    plain = min(plain, _cheapest(values - offset, source, counts)[0].sum())
    source = (
        replace(source, scale=np.maximum(source.between, 1)) if source.scale is None else source
    )
    centred, std = values - values.mean(axis=0), or_one(values.std(axis=0))
    scaled = np.array([centred / np.median(std[counts > 0]), centred / std])
    with_one_gain, standardised = _surprise(scaled, source, counts).sum(axis=1)
    return bool(standardised < min(plain - price, with_one_gain - FAULT_NATS))


def _may_be_standardised(source: Knowledge) -> bool:
    """In most columns, the centroids lie on both sides of 0 and the spread could be 1."""
    is_centred = (source.centroids.min(axis=0) < 0) & (source.centroids.max(axis=0) > 0)
    if source.scale is None:
        has_unit_spread = source.between < np.exp(USUAL_LOG_RATIO)
    else:
        has_unit_spread = np.abs(np.log(source.scale + 1e-300)) < USUAL_LOG_RATIO
    return bool((is_centred & has_unit_spread).mean() > 0.5)


def _price_of_all(n_columns: int) -> float:
    """Of an explanation that covers every column."""
    return 2 * EXPLAINED * max(n_columns / 8, 1)


def _order(values: Floats, source: Knowledge, counts: Integers) -> Integers:
    """The source's column that each of ours is. Only a few surprising ones can change places."""
    order = np.arange(source.n_features)
    odd = np.flatnonzero(_surprise(values, source, counts) > FAULT_NATS)
    if 1 < len(odd) <= len(LEVELS):
        theirs, each = source.select(odd), values[:, odd].T[:, :, None].repeat(len(odd), axis=2)
        costs = _surprise(each, theirs, counts[odd, None]) + EXPLAINED
        costs[np.diag_indices(len(odd))] = _cheapest(values[:, odd], theirs, counts[odd])[0]
        order[odd] = odd[cheapest_pairs(costs)[1]]
    return order


def _logged(source: Knowledge) -> Flags:
    return np.zeros(source.n_features, bool) if source.log_knees is None else source.log_knees > 0


def own_spread(source: Knowledge) -> Floats:
    """In the data's own units, where a transform makes that differ from `spread`."""
    if source.log_knees is None:
        return source.spread
    slopes = np.hypot(source.log_knees, np.abs(source.centroids).mean(axis=0))
    return source.spread * np.where(_logged(source), slopes, 1.0)


def convert_units(knowledge: Knowledge, factors: Floats) -> Knowledge:
    """The knowledge with each column multiplied by its factor."""
    if (factors == 1).all():
        return knowledge
    scale, cofactors = knowledge.scale, knowledge.log_knees
    return knowledge.mapped(
        lambda centroids: centroids * factors,
        scale=None if scale is None else scale * np.where(_logged(knowledge), 1.0, factors),
        log_knees=None if cofactors is None else cofactors * factors,
    )
