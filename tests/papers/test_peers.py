from functools import partial

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from benchmarks.papers.peers.combkm import combkm, kmeans_labels
from benchmarks.papers.peers.ecm import INSTALL, ecm
from benchmarks.papers.peers.fcde import fcde
from benchmarks.papers.peers.garcm import garcm
from benchmarks.papers.peers.lssmtc import lssmtc
from benchmarks.papers.peers.stc import stc
from benchmarks.papers.peers.tsc import tsc
from centroshare import RCM
from tests.maths import literal

CENTRES = np.array([[0.0, 0.0], [8.0, 0.0], [0.0, 8.0]])


def blobs(size, deviation=1.0, seed=0):
    truth = np.repeat(np.arange(3), size)
    return np.random.default_rng(seed).normal(CENTRES[truth], deviation), truth


def documents(count, length, seed):
    """Two topics, each five times as fond of its own half of 120 words."""
    truth = np.arange(count) % 2
    topics = np.repeat([[5, 1], [1, 5]], 60, axis=1) / 360
    return np.random.default_rng(seed).multinomial(length, topics[truth]).astype(float), truth


def test_combkm_takes_its_borders_from_the_pooled_rows():
    source = np.repeat([[0.0], [10.0]], 50, axis=0)
    target = np.array([[4.0], [4.5], [5.5], [16.0]])
    assert adjusted_rand_score([0, 0, 0, 1], kmeans_labels(target, 2, 0)) == 1
    assert adjusted_rand_score([0, 0, 1, 1], combkm(source, target, 2, 0).labels) == 1


def test_ecm_recovers_clusters_from_a_poor_start():
    pytest.importorskip("evclust", reason=INSTALL)
    rows, truth = blobs(12)
    start = np.array([[3.0, 3.0], [4.0, 1.0], [-3.0, 5.0]])
    assert adjusted_rand_score(truth, literal.squared_distances(rows, start).argmin(axis=1)) < 0.9
    assert adjusted_rand_score(truth, ecm(rows, start).labels) == 1


@pytest.mark.parametrize("m", [1.5, 2.0])
def test_fcde_reaches_the_minimum_of_fcms_objective(m):
    rows, _ = blobs(15, deviation=1.5)
    found, best = fcde(rows, 3, 0, m=m), literal.fcm(rows, CENTRES, 100, m)
    assert found.history[-1] == pytest.approx(best.objective, rel=0.01)
    assert adjusted_rand_score(best.labels, found.labels) == 1


def test_garcm_finds_a_lower_index_than_rcms_customary_settings():
    rows, _ = blobs(30, deviation=2.5)
    customary = RCM(3, theta=1.5, w=0.7, init=CENTRES, scaling="none").fit(rows)
    history = garcm(rows, CENTRES, 0).history
    assert np.diff(history).max() <= 0
    assert history[-1] < min(history[0], customary.scores_["dbi"])


@pytest.mark.parametrize(("peer", "direction"), [(stc, -1), (tsc, 1), (lssmtc, -1)])
def test_each_step_improves_the_objective(peer, direction):
    (source, _), (target, _) = documents(60, 20, 0), documents(40, 10, 1)
    steps = direction * np.diff(peer(source, target, 2, 0).history)
    assert steps.min() > -1e-9
    assert steps.sum() > 1e-3


@pytest.mark.parametrize("peer", [partial(stc, feature_clusters=2, lam=10), tsc, lssmtc])
def test_a_related_source_helps_with_short_documents(peer):
    def score(seed, related):
        (source, _), (target, truth) = documents(100, 200, seed), documents(30, 8, seed + 10)
        if not related:
            source = np.random.default_rng(seed).permutation(source, axis=1)
        source, target = source / 200, target / 8
        return adjusted_rand_score(truth, peer(source, target, 2, seed).labels)

    helped, misled = (np.mean([score(n, related) for n in range(4)]) for related in (True, False))
    assert helped > misled + 0.2


def test_stc_loses_no_information_on_a_table_of_blocks():
    table = np.kron(np.eye(2), np.ones((5, 2)))
    found = stc(table, table, 2, 0)
    assert found.history[-1] == pytest.approx(0, abs=1e-12)
    assert adjusted_rand_score([0] * 5 + [1] * 5, found.labels) == 1
