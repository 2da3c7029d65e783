"""The closed forms against plain Bayesian linear regression, with N×N matrices."""

import numpy as np
import pytest
from scipy.special import gammaln

from centroshare_core.estimators.auto.mixture import PRIOR_ROWS, PRIOR_VARIANCE, Mixture, Prior
from centroshare_core.estimators.auto.selection import BALANCED, UNMOVED
from centroshare_core.predictors import CONCENTRATION

COUNT, WIDTH = 4, 3


@pytest.fixture(params=[0.0, 10.0, -0.04], ids=["no offset", "offset", "balanced"])
def case(request):
    rng = np.random.default_rng(0)
    centres = 2 * rng.normal(size=(COUNT, WIDTH))
    labels = rng.integers(COUNT - 1, size=25)  # The last cluster is empty.
    rows = centres[labels] + 0.5 + rng.normal(size=(len(labels), WIDTH))
    return rows, labels, Prior(centres, np.array([0.06, 0.5, 3.0, 1.0]), np.array(request.param))


def covariances(labels, prior):
    """Between the centres, and between the rows, in units of Σ."""
    members, between = np.eye(COUNT)[labels], np.diag(prior.drift) + prior.offset
    return between @ members.T, np.eye(len(labels)) + members @ between @ members.T


def literal_evidence(rows, labels, prior):
    _, joint = covariances(labels, prior)
    residuals, guessed = rows - prior.centres[labels], PRIOR_ROWS + WIDTH
    scatter = (
        PRIOR_VARIANCE * guessed * np.eye(WIDTH) + residuals.T @ np.linalg.inv(joint) @ residuals
    )
    return (
        gammaln(np.bincount(labels, minlength=COUNT) + CONCENTRATION).sum()
        - WIDTH / 2 * np.log(np.linalg.det(joint))
        - (guessed + WIDTH + len(rows)) / 2 * np.log(np.linalg.det(scatter))
    )


def test_the_evidence_is_the_matrix_t_density(case):
    rows, labels, prior = case
    assert Mixture(rows).evidence(labels, prior) == pytest.approx(literal_evidence(*case), abs=1e-8)


def test_the_centres_are_the_posterior_mean(case):
    rows, labels, prior = case
    cross, joint = covariances(labels, prior)
    expected = prior.centres + cross @ np.linalg.inv(joint) @ (rows - prior.centres[labels])
    assert Mixture(rows).fit(labels, prior)[1].centres == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("rival", BALANCED)
def test_a_balanced_rival_knows_the_centres_mean_as_well_as_the_source_does(rival):
    means, clusters = np.random.default_rng(0).normal(size=(COUNT, WIDTH)), np.arange(COUNT)
    ours, theirs = (hypothesis.prior(means, clusters) for hypothesis in (rival, UNMOVED))
    assert ours.centres == pytest.approx(np.tile(theirs.centres.mean(axis=0), (COUNT, 1)))
    assert covariances(clusters, ours)[0].mean() == pytest.approx(
        covariances(clusters, theirs)[0].mean()
    )


def test_relabelling_moves_each_row_to_its_best_evidence(case):
    rows, labels, prior = case
    start = np.roll(labels, 1)
    expected = start.copy()
    for row in [*range(len(rows))] * 2:
        options = [np.where(np.arange(len(rows)) == row, c, expected) for c in range(COUNT)]
        expected = max(options, key=lambda option: literal_evidence(rows, option, prior))
    found = Mixture(rows).relabel(start, prior, keep=np.zeros(COUNT, dtype=bool))
    assert found.tolist() == expected.tolist() != start.tolist()
