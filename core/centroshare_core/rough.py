"""RMCM2 and TRC (the DE-TRC paper, eqs 1-12) in O(N C d) after one neighbour search.

With P the row-normalised neighbour matrix, `w_t = Σ_i P_it` and `z_t = Σ_i P_it x_i / w_t`, the
data term Σ μ D is weighted k-means on z plus a constant.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from centroshare_core.arrays import Floats, Integers
from centroshare_core.explanation import Transfer
from centroshare_core.kernels.neighbours import nearest_neighbours
from centroshare_core.kernels.population import nearest_costs, nearest_sums
from centroshare_core.kernels.rules import SHARE
from centroshare_core.kernels.sweep import Rule, Sums, memberships, nearest, sweep
from centroshare_core.matching import in_source_order
from centroshare_core.space import or_one

MOST_DEFAULT_NEIGHBOURS = 10


def suitable_neighbours(n_rows: int, n_clusters: int) -> int:
    """The root of a typical cluster's size, so that a neighbourhood stays inside a cluster."""
    return min(round((n_rows / n_clusters) ** 0.5), MOST_DEFAULT_NEIGHBOURS)


class Neighbourhoods:
    """Centred rows, smoothed over their nearest neighbours."""

    def __init__(self, rows: Floats, size: int) -> None:
        self.indices = nearest_neighbours(rows, size)
        starts = np.arange(0, self.indices.size + 1, size)
        links = csr_array(
            (np.ones(self.indices.size), self.indices.ravel(), starts), (len(rows), len(rows))
        )
        counts = np.bincount(self.indices.ravel(), minlength=len(rows))
        self.weights: Floats = counts / size
        self.smoothed: Floats = np.ascontiguousarray(links.T @ rows) / counts[:, None]
        smoothed_energy = (self.weights * np.square(self.smoothed).sum(axis=1)).sum()
        self.constant = max(float(np.square(rows).sum() - smoothed_energy), 0.0)

    def assign(self, centres: Floats) -> tuple[Integers, Floats]:
        """Labels, and rough memberships: the share of a row's neighbours in each cluster."""
        labels, _ = nearest(self.smoothed, centres)
        n_rows, size = self.indices.shape
        cells = np.arange(n_rows)[:, None] * len(centres) + labels[self.indices]
        # Counted as integers, so that the lower approximation is exactly 1.
        counts = np.bincount(cells.ravel(), minlength=n_rows * len(centres))
        return labels, counts.reshape(n_rows, -1) / size


@dataclass(frozen=True)
class SourcePull:
    """The transfer term Σ r^m E, in which each centre follows the source centres near it."""

    source: Floats
    m: float

    def weights(self, centres: Floats) -> Floats:
        """r^m (C×K)."""
        return (
            memberships(np.ascontiguousarray(centres), self.source, Rule(SHARE, self.m)) ** self.m
        )

    def costs(self, centres: Floats) -> Floats:
        """The term's value for each centre."""
        costs: Floats = (self.weights(centres) * self._distances(centres)).sum(axis=1)
        return costs

    def _distances(self, centres: Floats) -> Floats:
        return np.asarray(cdist(centres, self.source, "sqeuclidean"), dtype=np.float64)

    def tie(self, centres: Floats, own_weights: Floats, lam: float) -> tuple[Integers, Transfer]:
        """The order that follows the source's, and the ties of the centres in that order."""
        order, matches = in_source_order(centres, self.source)
        pulls = lam * self.weights(centres).sum(axis=1)
        return order, Transfer(matches, (pulls / or_one(pulls + own_weights))[order], self.source)

    def added_to(self, sums: Sums, centres: Floats, own: float, lam: float) -> Sums:
        """`own` times the rows' sums plus `lam` times the source's."""
        weights = self.weights(centres)
        return Sums(
            own * sums.weights + lam * weights.sum(axis=1),
            own * sums.totals + lam * np.einsum("ck,kj->cj", weights, self.source),
            own * sums.cost + lam * float((weights * self._distances(centres)).sum()),
            sums.regulariser,
        )


@dataclass(frozen=True)
class RoughObjective:
    """J = (1 - λ) Σ μ D + λ Σ r^m E. Without a source it is RMCM2's."""

    neighbourhoods: Neighbourhoods
    pull: SourcePull | None = None
    lam: float = 0.0

    def step(self, centres: Floats) -> tuple[float, Floats]:
        near = self.neighbourhoods
        sums = sweep(near.smoothed, centres, Rule(), near.weights)
        sums = sums._replace(cost=sums.cost + near.constant)
        if self.pull is not None:
            sums = self.pull.added_to(sums, centres, 1 - self.lam, self.lam)
        return sums.cost, sums.means(centres)

    def improve(self, population: Floats) -> Floats:
        """`step` for each member of `population` (P×C×d)."""
        near, centres = self.neighbourhoods, population.reshape(-1, population.shape[2])
        sums = nearest_sums(near.smoothed, near.weights, population)
        if self.pull is not None:
            sums = self.pull.added_to(sums, centres, 1 - self.lam, self.lam)
        return sums.means(centres).reshape(population.shape)

    def fitness(self, population: Floats) -> Floats:
        """J for each member of `population` (P×C×d)."""
        near = self.neighbourhoods
        data = nearest_costs(near.smoothed, near.weights, population) + near.constant
        if self.pull is None:
            return data
        transfer = self.pull.costs(population.reshape(-1, population.shape[2]))
        fitness: Floats = (1 - self.lam) * data + self.lam * transfer.reshape(len(data), -1).sum(1)
        return fitness
