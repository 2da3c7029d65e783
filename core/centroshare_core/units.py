"""Columns that the target measures in another unit than the source, such as grams for kilograms."""

from dataclasses import replace

import numpy as np

from centroshare_core.arrays import Floats
from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from centroshare_core.rows import Rows, strided
from centroshare_core.space import spread

SAMPLE_ROWS = 1000
# No group or site differs this much from the source in both size and spread. Units do.
GAP = 5.0
# Centroids that came without a scale say little about the spread, so more is asked of them.
GAP_WITHOUT_SCALE = 30.0


def unit_factors(values: Floats, knowledge: Knowledge) -> Floats:
    """For each column, the power of ten by which the target's numbers are plainly larger."""
    sizes, gap = np.abs(knowledge.centroids), GAP_WITHOUT_SCALE
    scale = np.maximum(spread(knowledge.centroids), sizes.mean(axis=0) / GAP)
    if knowledge.scale is not None:
        scale, gap = knowledge.scale, GAP
        if (knees := knowledge.log_knees) is not None:  # Back from the log to the data's units.
            scale = scale * np.where(knees > 0, np.hypot(knees, sizes.mean(axis=0)), 1.0)
    small, middle, large, width = _describe(strided(values, SAMPLE_ROWS))
    # The spread must change with the size, or the column is only offset. One value has none.
    larger = (small > gap * (sizes.max(axis=0) + scale / 2)) & ~(width < 2 * scale)
    smaller = (large < sizes.min(axis=0) / gap) & ~(width > scale / gap)
    plain = (larger | smaller) & (scale > 0) & (middle > 0)
    factors = np.ones(values.shape[1])
    typical = np.median(np.hypot(sizes, scale / 2), axis=0)
    factors[plain] = 10.0 ** np.log10(middle[plain] / typical[plain]).round()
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


def _describe(sample: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The quartiles of each column's sizes, and its width: NaN where there is too little to say.

    Of the different values other than 0, so that neither a code nor a sparse column misleads.
    """
    ordered = np.sort(sample, axis=0)
    ordered[1:][ordered[1:] == ordered[:-1]] = np.nan
    if len(sample) > 1:  # A value that all rows share is more likely a code.
        ordered[:, (~np.isnan(ordered)).sum(axis=0) == 1] = np.nan
    low, _, high = _quartiles(ordered)
    small, middle, large = _quartiles(np.where(ordered == 0, np.nan, np.abs(ordered)))
    return small, middle, large, np.where(high > low, high - low, np.nan)


def _quartiles(values: Floats) -> Floats:
    """NumPy's `nanquantile` goes column by column, which is slow on a wide table."""
    last = np.maximum((~np.isnan(values)).sum(axis=0) - 1, 0)
    places = np.array([last // 4, last // 2, last - last // 4])
    return np.take_along_axis(np.sort(values, axis=0), places, axis=0)
