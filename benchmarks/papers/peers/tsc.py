"""Transfer spectral clustering, reconstructed.

It maximises Σ_t tr(F_t' W_t F_t) + λ tr(F_t' B_t G) over orthonormal F_t and G. W_t is a side's
neighbour graph and B_t its table, both scaled by degree; G embeds the features for both sides.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from benchmarks.papers.peers.combkm import kmeans_labels
from benchmarks.papers.peers.fit import PeerFit
from centroshare_core.utils.typing import Floats

ITERATIONS = 60


def tsc(
    source: Floats,
    target: Floats,
    n_clusters: int,
    seed: int,
    *,
    lam: float = 3.0,
    n_neighbors: int = 27,
) -> PeerFit:
    """Both tables must be non-negative, and wider than `n_clusters`."""
    graphs = [_graph(rows, n_neighbors) for rows in (target, source)]
    tables = [_by_degree(rows) for rows in (target, source)]
    g = randomized_svd(np.vstack(tables), n_clusters, random_state=seed)[2].T
    embeddings = [_polar(b @ g) for b in tables]
    history = []
    for _ in range(ITERATIONS):
        sides = zip(embeddings, graphs, tables, strict=True)
        # W's eigenvalues are at least -1, so a step of half the gradient cannot go downhill.
        embeddings = [_polar(f + w @ f + lam / 2 * (b @ g)) for f, w, b in sides]
        pull = sum(b.T @ f for f, b in zip(embeddings, tables, strict=True))
        g = _polar(g + lam / 2 * pull)
        smoothness = sum((f * (w @ f)).sum() for f, w in zip(embeddings, graphs, strict=True))
        history.append(float(smoothness + lam * (pull * g).sum()))
    return PeerFit(kmeans_labels(normalize(embeddings[0]), n_clusters, seed), history)


def _graph(rows: Floats, n_neighbors: int) -> csr_array:
    links = csr_array(kneighbors_graph(rows, min(n_neighbors, len(rows) - 1)))
    links = links.maximum(links.T)
    scale = diags_array(links.sum(axis=1) ** -0.5)
    return scale @ links @ scale


def _by_degree(table: Floats) -> Floats:
    degrees = np.sqrt(np.outer(table.sum(axis=1), table.sum(axis=0)))
    return np.divide(table, degrees, out=np.zeros_like(table), where=degrees > 0)


def _polar(matrix: Floats) -> Floats:
    """The nearest matrix with orthonormal columns."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right
