"""The batched EM and the predictor against plain versions, a row and a component at a time."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_t

from centroshare_core.mixture import em
from centroshare_core.mixture.fitted import FittedMixture
from centroshare_core.mixture.gaps import find_gaps
from centroshare_core.mixture.readings import start
from centroshare_core.mixture.sample import Sample
from centroshare_core.priors import BOUNDLESS, DEGREES_OF_FREEDOM, OFFSET_VARIANCE, PRIOR_ROWS

WIDTH, GROUPS, N_EFFECTIVE = 3, np.array([0, 0, 1, 2, 2, 2]), 20.0
YES = np.array([True])


@pytest.fixture(params=list(em.Shift), ids=lambda shift: shift.name)
def case(request):
    rng = np.random.default_rng(0)
    means = 0.8 * rng.normal(size=(len(GROUPS), WIDTH))
    prior = em.Prior.of_centroids(means, GROUPS, np.zeros(WIDTH, dtype=bool))
    moved = 1.3 * prior.means + 0.4 + 0.5 * rng.normal(size=(3, WIDTH))[GROUPS]
    rows = moved[rng.integers(len(GROUPS), size=40)] + 0.4 * rng.normal(size=(40, WIDTH))
    weights = np.full(len(rows), N_EFFECTIVE / len(rows))
    sample = Sample(rows, rows, np.eye(WIDTH), [], weights, np.sqrt([0.12, 0, 0]))
    unfitted = em.Mixture.of(sample, prior, [start(sample, prior, request.param)])
    return sample, prior, em.fit_further(sample, prior, unfitted, 3)


@pytest.fixture
def missing():
    cells = np.random.default_rng(1).random((40, WIDTH)) < 0.35
    cells[cells.all(axis=1), 0] = False
    return cells


def joint_densities(rows, fit, missing=None):
    """J×N, each row by the cells that it has."""
    joint = np.zeros((len(GROUPS), len(rows)))
    for (j, i), _ in np.ndenumerate(joint):
        seen = np.ones(WIDTH, dtype=bool) if missing is None else ~missing[i]
        shape = fit.covariance[0][np.ix_(seen, seen)]
        density = multivariate_t(fit.means[0, j, seen], shape, df=DEGREES_OF_FREEDOM)
        share = np.exp(fit.log_shares[0, GROUPS[j]]) / (GROUPS[j] == GROUPS).sum()
        joint[j, i] = share * density.pdf(rows[i, seen])
    return joint


def test_responsibilities_are_the_posterior_of_a_t_mixture(case):
    sample, prior, fit = case
    joint, expected = joint_densities(sample.rows, fit), em.e_step(sample, prior, fit)
    assert expected.responsibilities[0] == pytest.approx(joint / joint.sum(axis=0))
    constant = multivariate_t(np.zeros(WIDTH), df=DEGREES_OF_FREEDOM).logpdf(np.zeros(WIDTH))
    constant -= (DEGREES_OF_FREEDOM + WIDTH) / 2 * np.log(1 + WIDTH / DEGREES_OF_FREEDOM)
    mean = expected.log_likelihood[0] / N_EFFECTIVE
    assert mean + constant == pytest.approx(np.log(joint.sum(axis=0)).mean())


def test_the_fit_integrates_missing_cells_out(case, missing):
    sample, prior, fit = case
    sample = replace(sample, gaps=find_gaps(missing, sample.axes))
    joint, expected = joint_densities(sample.rows, fit, missing), em.e_step(sample, prior, fit)
    assert expected.responsibilities[0] == pytest.approx(joint / joint.sum(axis=0), abs=1e-4)

    other = replace(fit, covariance=fit.covariance * np.outer([1, 2, 1], [1, 2, 1]))
    gain = np.log(joint_densities(sample.rows, other, missing).sum(axis=0) / joint.sum(axis=0))
    found = em.e_step(sample, prior, other).log_likelihood - expected.log_likelihood
    assert found[0] == pytest.approx(gain @ sample.weights, abs=1e-3)

    weights = expected.responsibilities * expected.precisions * sample.weights
    sums, squares, shape = (
        np.zeros((len(GROUPS), WIDTH)),
        np.zeros((WIDTH, WIDTH)),
        fit.covariance[0],
    )
    for (j, i), weight in np.ndenumerate(weights[0]):
        seen = ~missing[i]
        slopes = shape[:, seen] @ np.linalg.inv(shape[np.ix_(seen, seen)])
        row = fit.means[0, j] + slopes @ (sample.rows[i] - fit.means[0, j])[seen]
        sums[j] += weight * row
        share = expected.responsibilities[0, j, i] * sample.weights[i]
        squares += weight * np.outer(row, row) + share * (shape - slopes @ shape[seen])
    found_sums, found_squares = em._moments(sample, fit, expected, weights)
    assert found_sums[0] == pytest.approx(sums, abs=1e-3)
    assert found_squares[0] == pytest.approx(squares, abs=1e-3)


@pytest.mark.parametrize("slope", [1, -1, 0])
def test_the_offset_drifts_and_covariance_are_posterior_means(case, slope):
    sample, prior, before = case
    slopes = np.array([1, slope, 1.0])
    # With no offset so far, ω² is its guess.
    before = replace(before, offset=0 * before.offset, slopes=slopes[None], faulty=slopes[None] < 1)
    expected = em.e_step(sample, prior, before)
    after = em.m_step(sample, prior, before, expected, YES)
    weights = (expected.responsibilities * expected.precisions)[0] * sample.weights
    gains, tau, shape = after.gains[0], after.drift_variance[0], before.covariance[0]
    precision, means = np.linalg.inv(shape), gains * slopes * prior.means

    # One linear regression for (b, δ_0, δ_1, δ_2).
    omega = OFFSET_VARIANCE * bool(before.shift[0]) * (np.eye(WIDTH) + shape)
    omega += np.diag(3.0 * (slopes < 1) + 1e-14)
    drift = tau * shape
    normal = np.kron(np.diag([0, 1, 1, 1]), np.linalg.inv(drift))
    normal += np.kron(np.diag([1, 0, 0, 0]), np.linalg.inv(omega))
    right = np.zeros(4 * WIDTH)
    for (j, i), weight in np.ndenumerate(weights):
        design = np.kron([1, *np.eye(3)[GROUPS[j]]], np.eye(WIDTH))
        normal += weight * design.T @ precision @ design
        right += weight * design.T @ precision @ (sample.rows[i] - means[j])
    offset, *drifts = np.linalg.solve(normal, right).reshape(4, WIDTH)
    assert after.offset[0] == pytest.approx(offset, abs=1e-8)
    assert after.drifts[0] == pytest.approx(np.array(drifts), abs=1e-8)

    scatter = prior.scatter * slopes
    guess = np.diag(np.where(slopes, prior.variances, 0.7 * sample.std**2)) + scatter.T @ scatter
    total = 26 * np.outer(gains, gains) * guess + N_EFFECTIVE * np.diag([0.01, 0, 0])
    for own in drifts:
        total += np.outer(own, own) / tau
    for (j, i), weight in np.ndenumerate(weights):
        residual = sample.rows[i] - means[j] - offset - drifts[GROUPS[j]]
        total += weight * np.outer(residual, residual)
    assert after.covariance[0] == pytest.approx(total / (26 + N_EFFECTIVE), abs=1e-8)


def test_each_gain_maximises_its_columns_likelihood(case):
    sample, prior, before = case
    expected = em.e_step(sample, prior, before)
    gains = em.m_step(sample, prior, before, expected, YES).gains[0]
    weights = (expected.responsibilities * expected.precisions)[0] * sample.weights

    def cost(gain, column):
        gaps = sample.rows[:, column] / gain - prior.means[:, column, None]
        squares = (weights * (gaps - np.average(gaps, weights=weights)) ** 2).sum()
        # The prior: rows that are the source's, times the gain that the columns share.
        variance, own = prior.variances[column], gain / np.median(before.gains)
        squares += PRIOR_ROWS * (1 / own**2 - 2 * (1 - variance) / own)
        return (N_EFFECTIVE + PRIOR_ROWS) * np.log(gain) + squares / variance / 2

    best = [minimize_scalar(cost, bounds=(0.1, 9), args=(column,)).x for column in range(WIDTH)]
    assert gains == pytest.approx(best if before.shift[0] == em.Shift.GAIN else [1] * 3, abs=1e-4)


def test_the_predictor_averages_its_readings_over_the_cells_that_a_row_has(case, missing):
    sample, prior, fit = case
    other = replace(fit, means=fit.means + 0.5, covariance=2 * fit.covariance)
    both = em.Mixture.join([fit, other])
    predictor = FittedMixture(
        axes=np.eye(WIDTH),
        whitening=both.whitening,
        means=both.means,
        groups=GROUPS,
        shares=np.exp(both.log_shares),
        weights=np.array([0.75, 0.25]),
        temperature=2.0,
        confusion=np.eye(3),
        strays=0.0,
        least_membership=0.0,
        usual=99.0,
        far=99.0,
        gap_variance=BOUNDLESS,
        gains=np.ones(3),
        offset=np.zeros(3),
    )
    joints = [prior.pooling @ joint_densities(sample.rows, each, missing) for each in (fit, other)]
    average = sum(w * joint / joint.sum(axis=0) for w, joint in zip((3, 1), joints, strict=True))
    found = predictor.predict(np.where(missing, np.nan, sample.rows), prior.centres).memberships
    assert found == pytest.approx((average**0.5 / (average**0.5).sum(axis=0)).T, abs=1e-4)
