"""Table 1, which describes columns by group, and the outcomes, as journals print them."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

from centroshare_core.inference.outcomes import Outcome
from centroshare_core.tables.labels import Labels
from centroshare_core.utils.typing import Floats, Integers

SKEWED = 1.0
"""A column with more skewness within its groups is given by its median and quartiles."""
LEAST_EXPECTED = 5
NOTHING = "–"


def table_one(
    columns: Mapping[str, Floats | Labels],
    labels: Integers,
    names: Sequence[str],
    untested: Sequence[str] = (),
) -> pd.DataFrame:
    """Rows with no name count only in the overall column. Every cell is text."""
    groups = [rows for at in range(len(names)) if len(rows := np.flatnonzero(labels == at))]
    headings = [f"{names[labels[rows[0]]]} (n = {len(rows):,})" for rows in groups]
    parts = [np.arange(len(labels)), *groups]
    lines: list[list[str]] = []
    for name, column in columns.items():
        if isinstance(column, Labels):
            lines += _categories(name, column, parts, name not in untested)
            is_missing = column.codes < 0
        else:
            lines.append(_amounts(name, column, parts, name not in untested))
            is_missing = np.isnan(column)
        if is_missing.any():
            counts = [f"{is_missing[rows].sum():,}" for rows in parts]
            lines.append([f"{name} missing, n", *counts, "", ""])
    overall = f"Overall (n = {len(labels):,})"
    return pd.DataFrame(lines, columns=["Characteristic", overall, *headings, "p", "Test"])


def _amounts(name: str, values: Floats, parts: Sequence[Integers], is_tested: bool) -> list[str]:
    values = np.ascontiguousarray(values)
    overall, *groups = samples = [own[~np.isnan(own)] for own in (values[rows] for rows in parts)]
    groups = [own for own in groups if len(own) > 1]
    residuals = np.concatenate([[0.0], *(own - own.mean() for own in groups)])
    squares = np.square(residuals)
    is_skewed = abs((squares * residuals).mean()) > SKEWED * squares.mean() ** 1.5
    decimals = decimals_for(float(overall.std()) if len(overall) else 0.0)

    def cell(own: Floats) -> str:
        if is_skewed and len(own):
            middle, low, high = (_figure(it, decimals) for it in np.percentile(own, [50, 25, 75]))
            return f"{middle} ({low} to {high})"
        spread = f"{own.std(ddof=1):,.{decimals}f}" if len(own) > 1 else NOTHING
        return f"{_figure(own.mean(), decimals)} ({spread})" if len(own) else NOTHING

    test = ["", ""]
    if is_tested and len(groups) > 1 and np.ptp(np.concatenate(groups)):
        from scipy import stats  # Slow to import, and a report seldom needs it.

        if is_skewed or not all(map(np.ptp, groups)):
            test = [p_text(stats.kruskal(*groups).pvalue), "Kruskal–Wallis"]
        else:
            with warnings.catch_warnings(action="ignore"):  # Of precision, if values barely differ.
                test = [p_text(stats.f_oneway(*groups, equal_var=False).pvalue), "Welch's ANOVA"]
    statistic = "median (IQR)" if is_skewed else "mean (SD)"
    return [f"{name}, {statistic}", *map(cell, samples), *test]


def _categories(
    name: str, column: Labels, parts: Sequence[Integers], is_tested: bool
) -> Iterator[list[str]]:
    counts = np.array(
        [np.bincount(column.codes[rows] + 1, minlength=len(column.names) + 1)[1:] for rows in parts]
    )
    test = _independence(counts[1:]) if is_tested else ["", ""]
    for at, value in enumerate(column.names):
        cells = [f"{own[at]:,} ({own[at] / own.sum():.1%})" if own.any() else "0" for own in counts]
        yield [f"{name}: {value}, n (%)", *cells, *(["", ""] if at else test)]


def _independence(counts: Integers) -> list[str]:
    counts = counts[np.ix_(counts.any(axis=1), counts.any(axis=0))]
    if min(counts.shape) < 2:
        return ["", ""]
    from scipy import stats

    method: Any = None
    if stats.contingency.expected_freq(counts).min() < LEAST_EXPECTED:
        method = stats.MonteCarloMethod(rng=np.random.default_rng(0))
    found = stats.chi2_contingency(counts, correction=False, method=method)
    return [p_text(found.pvalue), "χ², simulated" if method else "χ²"]


def decimals_for(spread: float) -> int:
    """Enough to give a spread in two or three figures."""
    return max(0, math.ceil(1.3 - math.log10(spread))) if spread > 0 else 1


def p_text(p_value: Any) -> str:
    if p_value is None or np.isnan(p_value):
        return ""
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def outcome_table(outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """A line for each outcome and group. Every cell is text."""
    lines = []
    for column, each in groupby(outcomes, lambda outcome: outcome["column"]):
        own = list(each)
        widths = (max(it["high"] - it["low"], 1e-6 * abs(it["mean"])) for it in own)
        decimals = decimals_for(median(widths))
        for at, it in enumerate(own):
            plain, mean, low, high = (
                _figure(value, decimals)
                for value in (it["plain_mean"], it["mean"], it["low"], it["high"])
            )
            mean += "" if it["is_corrected"] else " (not corrected)"
            p_value = "" if at else p_text(it["p_value"])
            lines.append(
                [column, it["group"], f"{it['n']:,}", plain, mean, f"{low} to {high}", p_value]
            )
    headings = ["Outcome", "Group", "n", "Plain mean", "Corrected mean", "95% interval", "p"]
    return pd.DataFrame(lines, columns=headings)


def _figure(value: float, decimals: int) -> str:
    """With a true minus sign, which no spreadsheet takes for the start of a formula."""
    return f"{value:z,.{decimals}f}".replace("-", "−")
