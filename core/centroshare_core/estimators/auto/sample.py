"""The rows on which a model is chosen, and how well each of their columns is measured."""

from typing import NamedTuple

import numpy as np

from centroshare_core.estimators.problem import Problem
from centroshare_core.utils.sampling import sample_indices
from centroshare_core.utils.typing import Flags, Floats

# Enough to choose a model. The other rows only sharpen it.
SAMPLE_ROWS = 1000
ROWS_PER_CLUSTER = 10
# A column with less than this share of the average column's values is mostly filled in.
SPARSE = 0.5


class Sample(NamedTuple):
    values: Floats
    """With their gaps filled."""
    present: Flags
    """The cells that were not gaps."""
    measured: Flags
    """The columns that have a say in the groups."""


def draw_sample(problem: Problem) -> Sample:
    """Also notes on the problem's table which columns have no say."""
    values, given = problem.values, problem.table.values
    size = max(SAMPLE_ROWS, ROWS_PER_CLUSTER * problem.n_clusters)
    chosen = sample_indices(len(values), size, problem.rng)
    if problem.usable is None:
        return Sample(values[chosen], ~np.isnan(given[chosen]), np.ones(given.shape[1], dtype=bool))
    present = ~np.isnan(given)[problem.usable]
    counts = present.sum(axis=0)
    # Cells that were filled from centres would only confirm those centres.
    measured = counts >= SPARSE * counts.mean()
    notes = [
        f"Did not use {problem.table.label(column)} to find the groups: it has values in only "
        f"{counts[column]:,} of {len(given):,} rows."
        for column in np.flatnonzero(~measured).tolist()
    ]
    problem.table = problem.table.noting(*notes)
    return Sample(values[chosen], present[chosen], measured)


def rounding_variance(points: Floats, present: Flags) -> Floats:
    """step² / 12 for each column whose values mostly repeat, and 0 for the rest.

    Without it, a split on a yes/no column leaves no variance there, and so beats any real groups.
    """
    steps = np.diff(np.sort(np.where(present, points, np.nan), axis=0), axis=0)
    rises = steps > 0
    repeats = rises.any(axis=0) & ((steps == 0).sum(axis=0) > rises.sum(axis=0))
    step = steps.min(axis=0, where=rises, initial=np.inf)
    variance: Floats = np.where(repeats, step, 0.0) ** 2 / 12
    return variance
