"""LSSMTC, reconstructed: cluster each side alone, and both together in a learnt subspace.

It minimises λ Σ_t |X_t - P_t M_t|² + (1 - λ) Σ_t |X_t W - P_t M|², with W'W = I and P_t ≥ 0.
"""

import numpy as np
from scipy.linalg import eigh

from benchmarks.papers.peers.combkm import kmeans_labels
from benchmarks.papers.peers.fit import PeerFit
from centroshare_core.utils.typing import Floats

ITERATIONS = 10
# A multiplicative step cannot move an entry away from 0.
START_FLOOR = 0.2
TINY = 1e-12


def lssmtc(
    source: Floats,
    target: Floats,
    n_clusters: int,
    seed: int,
    *,
    lam: float = 0.5,
    dimensions: int = 4,
) -> PeerFit:
    rows = np.vstack([target, source])
    sides = slice(len(target)), slice(len(target), None)
    # A pooled start makes cluster c mean the same on both sides, as the shared M needs.
    p = np.eye(n_clusters)[kmeans_labels(rows, n_clusters, seed)] + START_FLOOR
    gram, last = rows.T @ rows, min(dimensions, rows.shape[1]) - 1
    history = []
    for _ in range(ITERATIONS):
        centres = np.linalg.pinv(p) @ rows
        _, w = eigh(gram - rows.T @ p @ centres, subset_by_index=(0, last))
        shared, loss = centres @ w, 0.0
        for side in sides:
            own = np.linalg.pinv(p[side]) @ rows[side]
            # Side by side, the two terms are one semi-NMF.
            values = np.hstack([lam**0.5 * rows[side], (1 - lam) ** 0.5 * (rows[side] @ w)])
            basis = np.hstack([lam**0.5 * own, (1 - lam) ** 0.5 * shared])
            p[side] = _semi_nmf_step(p[side], values, basis)
            loss += float(np.square(values - p[side] @ basis).sum())
        history.append(loss)
    return PeerFit(p[sides[0]].argmax(axis=1), history)


def _semi_nmf_step(p: Floats, values: Floats, basis: Floats) -> Floats:
    fit, overlap = values @ basis.T, basis @ basis.T
    up = fit.clip(min=0) + p @ (-overlap).clip(min=0)
    down = (-fit).clip(min=0) + p @ overlap.clip(min=0)
    return p * np.sqrt(up / (down + TINY))
