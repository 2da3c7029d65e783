"""Self-taught clustering, reconstructed: co-cluster both tables with shared feature clusters.

It minimises the target's loss of mutual information between rows and features, plus λ times the
source's.
"""

import numpy as np
from scipy.special import entr

from benchmarks.papers.peers.combkm import kmeans_labels
from benchmarks.papers.peers.fit import PeerFit
from centroshare_core.utils.typing import Floats, Integers

ITERATIONS = 15
TINY = 1e-300


def stc(
    source: Floats,
    target: Floats,
    n_clusters: int,
    seed: int,
    *,
    lam: float = 1.0,
    feature_clusters: int = 32,
) -> PeerFit:
    """Both tables must be non-negative. There is at most a feature cluster for two features."""
    joints, weights = [target / target.sum(), source / source.sum()], [1.0, lam]
    width = target.shape[1]
    n_groups = min(max(2, width // 2), feature_clusters)
    labels = [kmeans_labels(rows, n_clusters, seed) for rows in (target, source)]
    groups = np.random.default_rng(seed).permutation(width) % n_groups
    history = []
    for _ in range(ITERATIONS):
        by_cluster = [_merge(p, own, n_clusters) for p, own in zip(joints, labels, strict=True)]
        groups = sum(
            weight * _likelihoods(table.T, groups, n_groups)
            for weight, table in zip(weights, by_cluster, strict=True)
        ).argmax(axis=1)
        loss = 0.0
        for side, joint in enumerate(joints):
            by_group = _merge(joint.T, groups, n_groups).T
            labels[side] = _likelihoods(by_group, labels[side], n_clusters).argmax(axis=1)
            kept = _information(_merge(by_group, labels[side], n_clusters))
            loss += weights[side] * (_information(joint) - kept)
        history.append(loss)
    return PeerFit(labels[0], history)


def _merge(table: Floats, labels: Integers, count: int) -> Floats:
    """Sum the rows that share a label."""
    return np.eye(count)[labels].T @ table


def _likelihoods(table: Floats, labels: Integers, count: int) -> Floats:
    """Each row's log-likelihood under each cluster's profile: the largest has the least KL."""
    merged = _merge(table, labels, count)
    profiles = merged / np.maximum(merged.sum(axis=1, keepdims=True), TINY)
    return table @ np.log(np.maximum(profiles, TINY)).T


def _information(joint: Floats) -> float:
    return float(entr(joint.sum(axis=0)).sum() + entr(joint.sum(axis=1)).sum() - entr(joint).sum())
