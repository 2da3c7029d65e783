"""k-means with restarts: the start for other algorithms, and the default way to extract."""

import numpy as np

from centroshare_core.arrays import Floats, Integers
from centroshare_core.iteration import Descent, averaging_step, descend, radius
from centroshare_core.kernels.seeding import seed_centres
from centroshare_core.kernels.sweep import Rule

RESTARTS = 10
MAX_ITER = 100
TOLERANCE = 1e-3
# Restarts only have to find the right basin, which a sample shows as well as the whole table.
SAMPLE_ROWS = 10_000
SAMPLE_ROWS_PER_CLUSTER = 50


def kmeans(rows: Floats, count: int, rng: np.random.Generator) -> Descent:
    """The best of several runs on a sample of the centred rows, refined on all of them."""
    sample = subsample(rows, max(SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER * count), rng)
    runs = (lloyd(sample, seed_centres(sample, count, rng)) for _ in range(RESTARTS))
    best = min(runs, key=lambda run: run.objective)
    return best if sample is rows else lloyd(rows, best.centres)


def lloyd(rows: Floats, start: Floats) -> Descent:
    return descend(averaging_step(rows, Rule()), start, MAX_ITER, TOLERANCE * radius(rows))


def subsample(rows: Floats, size: int, rng: np.random.Generator) -> Floats:
    return rows if len(rows) <= size else rows[sample_indices(len(rows), size, rng)]


def sample_indices(total: int, size: int, rng: np.random.Generator) -> Integers:
    return np.arange(total) if total <= size else np.sort(rng.choice(total, size, replace=False))
