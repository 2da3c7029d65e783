import numpy as np
import pytest
from scipy.stats import norm as normal

from centroshare_core.source.dp import budget, private_release
from centroshare_core.source.dp.budget import GRID, Budget, grid_sums, largest_rho

MODES = pytest.mark.parametrize("by_groups", [False, True])
DELTAS = pytest.mark.parametrize("delta", [1e-6, 0])


def awkward_rows(size):
    rows = np.random.default_rng(0).normal(size=(size, 3))
    rows[::7, 1] = np.nan
    return rows


def release(rows, by_groups, delta):
    how = {"groups": np.arange(len(rows)) % 3, "n_groups": 3} if by_groups else {"n_clusters": 3}
    return private_release(rows, [(-4, 4)] * 3, epsilon=1, delta=delta, **how)


class Tap:
    """Records each query. Given `answers`, it replays them in place of the noise."""

    def __init__(self, monkeypatch, answers=None):
        largest_rho(1, 1e-6)  # Cached now, so that its search is not taken for queries.
        self.scales, self.sums, self.answers = [], [], []
        honest, tap = budget.noise_mechanism, self

        class Tapped:
            def __init__(self, norm, scale):
                self.mechanism = honest(norm, scale)
                self.map = self.mechanism.map
                tap.scales.append(scale)

            def __call__(self, sums):
                tap.answers.append(answers[len(tap.sums)] if answers else self.mechanism(sums))
                tap.sums.append(sums)
                return tap.answers[-1]

        monkeypatch.setattr(budget, "noise_mechanism", Tapped)


@MODES
@DELTAS
@pytest.mark.parametrize("size", [0, 300, 20_000])
def test_the_noise_drawn_adds_up_to_the_budget(monkeypatch, by_groups, delta, size):
    tap = Tap(monkeypatch)
    release(awkward_rows(size), by_groups, delta)
    ratios = GRID / np.array(tap.scales)
    spent = (ratios**2).sum() / 2 / largest_rho(1, delta) if delta else ratios.sum()
    assert 0.999 < spent <= 1


@MODES
@DELTAS
@pytest.mark.parametrize("extra", [[4, -4, 4], [np.inf, np.nan, -1e300], [np.nan] * 3])
def test_a_row_reaches_the_release_only_through_bounded_sums(monkeypatch, by_groups, delta, extra):
    """Given the same noisy answers, a neighbouring table gives the very same release."""
    rows, seeded = awkward_rows(3000), np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda: seeded(0))
    first = Tap(monkeypatch)
    without = release(rows, by_groups, delta)
    monkeypatch.undo()
    monkeypatch.setattr(np.random, "default_rng", lambda: seeded(0))
    second = Tap(monkeypatch, first.answers)
    added = release(np.vstack([rows, extra]), by_groups, delta)

    np.testing.assert_equal(tuple(added), tuple(without))
    assert first.scales == second.scales
    power = 2 if delta else 1
    moves = [(abs(a - b) ** power).sum() for a, b in zip(first.sums, second.sums, strict=True)]
    assert max(moves) == GRID**power


@pytest.mark.parametrize("norm", [1, 2])
@pytest.mark.parametrize("n_features", [1, 3, 500])
def test_a_long_vector_is_shortened_to_the_grid_and_not_lost(norm, n_features):
    rng = np.random.default_rng(0)
    vectors = rng.uniform(1, 2, (200, n_features)) * rng.choice([-1e30, -3, 1, 1e9], (200, 1))
    steps = grid_sums(vectors, np.arange(200), 200, norm)
    assert ((abs(steps) ** norm).sum(axis=1) <= GRID**norm).all()
    assert (np.linalg.norm(steps, norm, axis=1) > 0.999 * GRID).all()


@pytest.mark.parametrize(("epsilon", "delta"), [(0.1, 1e-6), (1, 1e-6), (1, 1e-12), (8, 1e-3)])
def test_rho_is_safe_and_better_than_the_textbook_conversion(epsilon, delta):
    rho = largest_rho(epsilon, delta)
    # The exact δ of a Gaussian with this ρ: no valid conversion may claim less.
    mu = (2 * rho) ** 0.5
    tails = normal.cdf([mu / 2 - epsilon / mu, -mu / 2 - epsilon / mu])
    assert tails[0] - np.exp(epsilon) * tails[1] <= delta
    assert rho + 2 * (rho * np.log(1 / delta)) ** 0.5 > epsilon


@DELTAS
def test_the_noise_is_as_large_as_stated(delta):
    account = Budget(1, delta)
    noise = account.noisy_sums(np.empty((0, 1)), np.empty(0, dtype=int), 10_000, 0.5)
    assert noise.std() == pytest.approx(account.noise_std(0.5), rel=0.1)


@DELTAS
def test_overspending_is_refused(delta):
    account, query = Budget(1, delta), (np.ones((1, 1)), np.zeros(1, dtype=int), 1)
    account.noisy_sums(*query, 0.6)
    with pytest.raises(RuntimeError, match="budget"):
        account.noisy_sums(*query, 0.41)
