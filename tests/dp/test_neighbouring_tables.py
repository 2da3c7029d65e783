"""Release from two tables one row apart, and look for an event that tells them apart too well.

The noise takes no seed, so these tests can fail by chance. A false alarm needs one of the exact
binomial bounds to miss. Each misses with chance 1e-9, and the file computes fewer than 200.
"""

import numpy as np
import pytest
from scipy.stats import beta

from centroshare_core.source.dp import DEFAULT_DELTA, budget, private_release

MISS = 1e-9
EPSILON = 1.0
RELEASES = 80
SETTINGS = pytest.mark.parametrize(("delta", "by_groups"), [(DEFAULT_DELTA, False), (0, True)])


@pytest.fixture(autouse=True)
def known_starts(monkeypatch):
    """The guarantee must hold for someone who knows the starting centres. They are not noise."""
    seeded = np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda: seeded(0))


def proven_epsilon(first, second, delta):
    """A lower bound on ε, from whether each event (column) happened in each release (row)."""
    trials = len(first)
    hits = np.array([np.r_[side.sum(axis=0), (~side).sum(axis=0)] for side in (first, second)])
    least = np.where(hits > 0, beta.ppf(MISS, np.maximum(hits, 1), trials - hits + 1), 0)
    most = np.where(hits < trials, beta.isf(MISS, hits + 1, np.maximum(trials - hits, 1)), 1)
    return np.log(np.maximum((least - delta) / most[::-1], 1)).max()


def reduce_noise(monkeypatch, factor):
    """Draw less noise than is paid for, as a wrong sensitivity would."""
    budget.largest_rho(EPSILON, DEFAULT_DELTA)  # Cached now, so that its search is honest.
    honest = budget.noise_mechanism

    class Faulty:
        def __init__(self, norm, scale):
            self.map = honest(norm, scale).map
            self.draw = honest(norm, scale / factor)

        def __call__(self, sums):
            return self.draw(sums)

    monkeypatch.setattr(budget, "noise_mechanism", Faulty)


def audit_release(delta, by_groups):
    """The extra row is an outlier, which pulls on the last centroid and on the scale."""
    rows = np.r_[np.linspace(-0.5, 0.1, 80), 1.0][:, None]

    def releases(table, repeats):
        groups = (table[:, 0] > -0.3).astype(int)
        how = {"groups": groups, "n_groups": 2} if by_groups else {"n_clusters": 1}
        for _ in range(repeats):
            release = private_release(table, [(-1, 1)], epsilon=EPSILON, delta=delta, **how)
            yield release.centroids[-1, 0], release.scale[0]

    # Separate releases place the thresholds, so the events are fixed before they are counted.
    tables = (rows[:-1], rows)
    middle = np.mean([np.median(list(releases(table, 5)), axis=0) for table in tables], axis=0)
    return proven_epsilon(*(list(releases(table, RELEASES)) > middle for table in tables), delta)


def audit_one_query(delta, trials=15_000):
    """Spend everything on one sum. Each group is a trial, which makes this audit much sharper."""
    sides = []
    for present in (0, trials):
        account = budget.Budget(EPSILON, delta)
        sums = account.noisy_sums(np.full((present, 1), 7.0), np.arange(present), trials, 1.0)
        sides.append(sums > [0.5, 1, 2])
    return proven_epsilon(*sides, delta)


@SETTINGS
def test_a_release_is_consistent_with_epsilon(delta, by_groups):
    assert audit_release(delta, by_groups) <= EPSILON


@SETTINGS
def test_the_audit_of_a_release_fails_with_less_noise(monkeypatch, delta, by_groups):
    reduce_noise(monkeypatch, 300)
    assert audit_release(delta, by_groups) > EPSILON


@pytest.mark.parametrize("delta", [DEFAULT_DELTA, 0])
def test_one_query_is_consistent_with_epsilon(delta):
    assert audit_one_query(delta) <= EPSILON


@pytest.mark.parametrize(("delta", "factor"), [(DEFAULT_DELTA, 5), (0, 1.5)])
def test_the_audit_of_one_query_fails_with_a_little_less_noise(monkeypatch, delta, factor):
    reduce_noise(monkeypatch, factor)
    assert audit_one_query(delta) > EPSILON
