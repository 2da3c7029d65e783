"""k-means with restarts: the start for other algorithms, and the default way to extract."""

import numpy as np

from centroshare_core.kernels.groups import group_sums
from centroshare_core.kernels.seeding import seed_centres
from centroshare_core.kernels.sweep import Rule, nearest
from centroshare_core.solvers.alternating import Descent, averaging_step, descend, radius
from centroshare_core.utils.sampling import subsample
from centroshare_core.utils.typing import Floats, Integers

RESTARTS = 10
MAX_ITER = 100
TOLERANCE = 1e-3
# Restarts only have to find the right basin, which a sample shows as well as the whole table.
SAMPLE_ROWS = 10_000
SAMPLE_ROWS_PER_CLUSTER = 50


def kmeans(rows: Floats, n_clusters: int, rng: np.random.Generator) -> Descent:
    """The best of several runs on a sample of the centred rows, refined on all of them."""
    sample = subsample(rows, max(SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER * n_clusters), rng)
    runs = (lloyd(sample, seed_centres(sample, n_clusters, rng)) for _ in range(RESTARTS))
    best = min(runs, key=lambda run: run.objective)
    return best if sample is rows else lloyd(rows, best.centres)


def lloyd(rows: Floats, start: Floats) -> Descent:
    return descend(averaging_step(rows, Rule()), start, MAX_ITER, TOLERANCE * radius(rows))


MOST_CLUSTERS = 40


def partitions(rows: Floats, n_clusters: int, rng: np.random.Generator) -> list[Integers]:
    """The distinct results of several k-means runs, best first. Empty clusters are left out."""
    runs = (lloyd(rows, seed_centres(rows, n_clusters, rng)) for _ in range(RESTARTS))
    by_loss = {round(run.objective, 6): run.centres for run in runs}
    return [renumber(nearest(rows, by_loss[loss])[0]) for loss in sorted(by_loss)]


def choose_n_clusters(rows: Floats, most: int, rng: np.random.Generator) -> int:
    """The number of clusters, up to `most`, with the best Calinski-Harabasz ratio."""
    total, best, best_ratio = np.square(rows - rows.mean(axis=0)).sum(), 1, 0.0
    for n_clusters in range(2, min(MOST_CLUSTERS, most) + 1):
        loss = kmeans(rows, n_clusters, rng).objective
        ratio = (total - loss) / (n_clusters - 1) / max(loss, 1e-9) * (len(rows) - n_clusters)
        if ratio > best_ratio:
            best, best_ratio = n_clusters, ratio
    return best


def renumber(labels: Integers) -> Integers:
    """Close the gaps that empty groups leave in the numbering."""
    numbers: Integers = np.cumsum(np.bincount(labels) > 0) - 1
    return numbers[labels]


def group_means(rows: Floats, labels: Integers) -> Floats:
    """The means of the groups that have rows."""
    sizes, sums = group_sums(rows, labels, int(labels.max()) + 1)
    means: Floats = sums[sizes > 0] / sizes[sizes > 0, None]
    return means
