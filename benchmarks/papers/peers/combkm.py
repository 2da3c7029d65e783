"""CombKM, reconstructed: k-means on the pooled rows of both sides."""

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.papers.peers.fit import PeerFit
from centroshare_core.utils.typing import Floats, Integers


def combkm(source: Floats, target: Floats, n_clusters: int, seed: int) -> PeerFit:
    return PeerFit(kmeans_labels(np.vstack([source, target]), n_clusters, seed)[len(source) :])


def kmeans_labels(rows: Floats, n_clusters: int, seed: int) -> Integers:
    return KMeans(n_clusters, n_init=5, random_state=seed).fit_predict(rows).astype(np.int64)
