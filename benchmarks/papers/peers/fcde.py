"""FCDE, reconstructed: differential evolution of the centres, with FCM's objective as fitness."""

import numpy as np
from scipy.optimize import differential_evolution
from scipy.spatial.distance import cdist

from benchmarks.papers.peers.fit import PeerFit
from centroshare_core.utils.typing import Floats

POPULATION = 40
GENERATIONS = 150


def fcde(target: Floats, n_clusters: int, seed: int, *, m: float = 2.0) -> PeerFit:
    rng, width = np.random.default_rng(seed), target.shape[1]

    def fitness(genes: Floats) -> Floats:
        """Σ u^m D at the best u, which is Σ_i (Σ_c D^(-1/(m-1)))^(1-m)."""
        distances = cdist(genes.T.reshape(-1, width), target, "sqeuclidean")
        with np.errstate(divide="ignore"):
            pulls = distances.reshape(-1, n_clusters, len(target)) ** (-1 / (m - 1))
        return (pulls.sum(axis=1) ** (1 - m)).sum(axis=1)

    first = [rng.choice(target, n_clusters, replace=False).ravel() for _ in range(POPULATION)]
    found = differential_evolution(
        fitness,
        list(zip(target.min(axis=0), target.max(axis=0), strict=True)) * n_clusters,
        strategy="rand1bin",
        maxiter=GENERATIONS,
        tol=1e-4,
        mutation=0.5,
        recombination=0.9,  # At the 0.3 of DE-TRC, this short search stops far from the minimum.
        init=np.array(first),
        polish=False,
        updating="deferred",
        vectorized=True,
        rng=rng,
    )
    labels = cdist(target, found.x.reshape(n_clusters, width)).argmin(axis=1)
    return PeerFit(labels, [float(found.fun)])
