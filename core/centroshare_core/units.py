"""Columns that the target measures in another unit than the source, such as grams for kilograms."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from centroshare_core.arrays import Floats, Integers
from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from centroshare_core.rows import Rows, spread_sample
from centroshare_core.space import or_one, spread

SAMPLE_ROWS = 1000
# No group or site differs this much from the source in both size and spread. Units do.
GAP = 5.0
# Asked for where less is known: a source with no scale, few different values, or values near 0.
WIDE_GAP = 30.0
FEW = 3
# A target with a single group can be this narrow, as a share of the source's scale.
NARROWEST = 0.06


class Sizes(NamedTuple):
    """Of each column's different values other than 0, so that a code cannot mislead."""

    distinct: Integers
    small: Floats
    middle: Floats
    large: Floats
    width: Floats
    """NaN for a single value."""


def unit_factors(values: Floats, knowledge: Knowledge) -> Floats:
    """For each column, the power of ten by which the target's numbers are plainly larger."""
    sample, theirs = spread_sample(values, SAMPLE_ROWS), np.abs(knowledge.centroids)
    ours, scale = _sizes(sample), _scale_in_own_units(knowledge)
    # Lengths and weights are far from zero in every group. Counts and pixels are not, and a site
    # can have many times more of them.
    solid = theirs.min(axis=0) > scale
    if knowledge.scale is None:
        comparable = solid & (ours.distinct >= FEW) & ((sample != 0).mean(axis=0) > 0.5)
        gap = np.full(len(scale), WIDE_GAP)
    else:
        comparable = solid | (ours.distinct >= FEW) & (np.median(theirs, axis=0) >= scale / 2)
        gap = np.where(solid & (ours.distinct >= FEW), GAP, WIDE_GAP)
    ratio = ours.middle / or_one(np.median(np.hypot(theirs, scale / 2), axis=0))
    # The spread must change with the size, or the column is only offset.
    offset = ours.width < scale * np.maximum(2, ratio * NARROWEST)
    larger = (ours.small > gap * (theirs.max(axis=0) + scale / 2)) & ~offset
    smaller = (ours.large < theirs.min(axis=0) / gap) & ~(ours.width > scale / gap)
    plain, factors = comparable & (scale > 0) & (larger | smaller), np.ones(len(scale))
    factors[plain] = 10.0 ** np.log10(ratio[plain]).round()
    return factors


def unit_mismatches(rows: Rows, knowledge: Knowledge) -> list[str]:
    return _mismatches(rows, unit_factors(rows.values, knowledge))


def check_same_units(rows: Rows, knowledge: Knowledge) -> None:
    if mismatches := unit_mismatches(rows, knowledge):
        raise InputError("data", f"{mismatches[0]} Convert it, or use 'auto', which adapts.")


def adapt_units(rows: Rows, knowledge: Knowledge) -> tuple[Knowledge, list[str]]:
    """The knowledge in the target's units, and a note on each column that was converted."""
    factors = unit_factors(rows.values, knowledge)
    notes = [f"{found} Converted the knowledge to match." for found in _mismatches(rows, factors)]
    return _converted(knowledge, factors) if notes else knowledge, notes


def _converted(knowledge: Knowledge, factors: Floats) -> Knowledge:
    knees = np.zeros_like(factors) if knowledge.log_knees is None else knowledge.log_knees
    scale = knowledge.scale
    return replace(
        knowledge,
        centroids=knowledge.centroids * factors,
        scale=None if scale is None else scale * np.where(knees > 0, 1.0, factors),
        log_knees=knees * factors,
    )


def _mismatches(rows: Rows, factors: Floats) -> list[str]:
    return [
        f"The unit of {rows.label(column)} is not the source's: its values are about "
        + (f"{factor:,.0f} times larger." if factor > 1 else f"{1 / factor:,.0f} times smaller.")
        for column, factor in enumerate(factors)
        if factor != 1
    ]


def _scale_in_own_units(knowledge: Knowledge) -> Floats:
    size: Floats = np.abs(knowledge.centroids).mean(axis=0)
    if knowledge.scale is None:
        return np.maximum(spread(knowledge.centroids), size / GAP)
    knees = np.zeros_like(size) if knowledge.log_knees is None else knowledge.log_knees
    return knowledge.scale * np.where(knees > 0, np.hypot(knees, size), 1.0)


def _sizes(sample: Floats) -> Sizes:
    ordered = np.sort(sample, axis=0)
    ordered[1:][ordered[1:] == ordered[:-1]] = np.nan
    if len(sample) > 1:  # A value that all rows share is more likely a code.
        ordered[:, (~np.isnan(ordered)).sum(axis=0) == 1] = np.nan
    low, _, high = _quartiles(ordered)
    sizes = np.where(ordered == 0, np.nan, np.abs(ordered))
    small, middle, large = _quartiles(sizes)
    width = np.where(high > low, high - low, np.nan)
    return Sizes((~np.isnan(sizes)).sum(axis=0), small, middle, large, width)


def _quartiles(values: Floats) -> Floats:
    """NumPy's `nanquantile` goes column by column, which is slow on a wide table."""
    last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    places = np.array([last // 4, last // 2, last - last // 4])
    return np.take_along_axis(np.sort(values, axis=0), places, axis=0)
