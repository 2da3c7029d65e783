"""The batched EM and the predictor against plain versions, a row and a component at a time."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_t

from centroshare_core.estimators.auto import mixture as em
from centroshare_core.prediction import predictors
from centroshare_core.prediction.predictors import DEGREES_OF_FREEDOM, StudentPredictor

WIDTH, GROUPS, N_EFFECTIVE = 3, np.array([0, 0, 1, 2, 2, 2]), 20.0


@pytest.fixture(params=list(em.Shift), ids=lambda shift: shift.name)
def case(request):
    rng = np.random.default_rng(0)
    prior = em.Prior.of_centroids(0.8 * rng.normal(size=(len(GROUPS), WIDTH)), GROUPS)
    moved = 1.3 * prior.means + 0.4 + 0.5 * rng.normal(size=(3, WIDTH))[GROUPS]
    rows = moved[rng.integers(len(GROUPS), size=40)] + 0.4 * rng.normal(size=(40, WIDTH))
    sample = em.Sample(rows, np.eye(WIDTH), N_EFFECTIVE, np.diag([0.12, 0, 0]))
    start = em.Start(
        request.param, np.ones(WIDTH), np.zeros(WIDTH), np.zeros((3, WIDTH)), ~prior.free, 26
    )
    return sample, prior, em.fit_mixtures(sample, prior, [start], 1, 2)


def joint_densities(rows, means, covariance, shares):
    """J×N."""
    return np.array(
        [
            shares[group]
            / (group == GROUPS).sum()
            * multivariate_t(mean, covariance, df=DEGREES_OF_FREEDOM).pdf(rows)
            for group, mean in zip(GROUPS, means, strict=True)
        ]
    )


def test_responsibilities_are_the_posterior_of_a_t_mixture(case):
    sample, prior, fit = case
    joint = joint_densities(sample.rows, fit.means[0], fit.covariance[0], np.exp(fit.log_shares[0]))
    expected = em.e_step(sample, prior, fit)
    assert expected.responsibilities[0] == pytest.approx(joint / joint.sum(axis=0))
    constant = multivariate_t(np.zeros(WIDTH), df=DEGREES_OF_FREEDOM).logpdf(np.zeros(WIDTH))
    constant -= (DEGREES_OF_FREEDOM + WIDTH) / 2 * np.log(1 + WIDTH / DEGREES_OF_FREEDOM)
    assert expected.log_likelihood[0] + constant == pytest.approx(np.log(joint.sum(axis=0)).mean())


def test_the_offset_drifts_and_covariance_are_posterior_means(case):
    sample, prior, before = case
    before = replace(before, offset=0 * before.offset)  # So that ω² is its guess.
    expected = em.e_step(sample, prior, before)
    after = em.m_step(sample, prior, before, expected, np.array([True]))
    weights = (expected.responsibilities * expected.precisions)[0] * N_EFFECTIVE / len(sample.rows)
    gains, tau, precision = (
        after.gains[0],
        after.drift_variance[0],
        np.linalg.inv(before.covariance[0]),
    )

    # One linear regression for (b, δ_0, δ_1, δ_2).
    omega = em.OFFSET_VARIANCE if before.shift[0] else 1e-14
    normal = np.kron(np.diag([0, 1, 1, 1]), precision / tau)
    normal += np.kron(np.diag([1, 0, 0, 0]), np.eye(WIDTH) / omega)
    right = np.zeros(4 * WIDTH)
    for (j, i), weight in np.ndenumerate(weights):
        design = np.kron([1, *np.eye(3)[GROUPS[j]]], np.eye(WIDTH))
        normal += weight * design.T @ precision @ design
        right += weight * design.T @ precision @ (sample.rows[i] - gains * prior.means[j])
    offset, *drifts = np.linalg.solve(normal, right).reshape(4, WIDTH)
    assert after.offset[0] == pytest.approx(offset, abs=1e-8)
    assert after.drifts[0] == pytest.approx(np.array(drifts), abs=1e-8)

    guess = np.outer(gains, gains) * (np.diag(prior.variances) + prior.scatter.T @ prior.scatter)
    scatter = (
        26 * guess + N_EFFECTIVE * np.diag([0.01, 0, 0]) + sum(np.outer(d, d) / tau for d in drifts)
    )
    for (j, i), weight in np.ndenumerate(weights):
        residual = sample.rows[i] - gains * prior.means[j] - offset - drifts[GROUPS[j]]
        scatter += weight * np.outer(residual, residual)
    assert after.covariance[0] == pytest.approx(scatter / (26 + N_EFFECTIVE), abs=1e-8)


def test_each_gain_maximises_its_columns_likelihood(case):
    sample, prior, before = case
    expected = em.e_step(sample, prior, before)
    gains = em.m_step(sample, prior, before, expected, np.array([True])).gains[0]
    weights = (expected.responsibilities * expected.precisions)[0] * N_EFFECTIVE / len(sample.rows)

    def cost(gain, column):
        gaps = sample.rows[:, column] / gain - prior.means[:, column, None]
        squares = (weights * (gaps - np.average(gaps, weights=weights)) ** 2).sum()
        # The prior: rows of unit variance whose regression on their centroids has slope 1.
        variance = prior.variances[column]
        squares += em.GAIN_PRIOR_ROWS * (1 / gain**2 - 2 * (1 - variance) / gain)
        return (N_EFFECTIVE + em.GAIN_PRIOR_ROWS) * np.log(gain) + squares / variance / 2

    best = [minimize_scalar(cost, bounds=(0.1, 9), args=(column,)).x for column in range(WIDTH)]
    assert gains == pytest.approx(best if before.shift[0] == em.Shift.GAIN else [1] * 3, abs=1e-4)


@pytest.mark.parametrize("observed", [[0, 1, 2], [0, 2], [1]])
def test_the_predictor_integrates_missing_values_out(case, observed, monkeypatch):
    monkeypatch.setattr(predictors, "IMPUTATION_VARIANCE", 1e9)
    sample, prior, fit = case
    whitening, means, shares = fit.whitening[0], fit.means[0], np.exp(fit.log_shares[0])
    shift = np.ones(WIDTH), np.zeros(WIDTH)
    predictor = StudentPredictor(
        whitening, means @ whitening, GROUPS, fit.log_shares[0], np.eye(3), 1.0, 0.0, 99.0, *shift
    )
    rows = np.full_like(sample.rows, np.nan)
    rows[:, observed] = sample.rows[:, observed]
    covariance = fit.covariance[0][np.ix_(observed, observed)]
    joint = prior.pooling @ joint_densities(
        rows[:, observed], means[:, observed], covariance, shares
    )
    found = predictor.predict(rows, prior.centres).memberships
    assert found == pytest.approx((joint / joint.sum(axis=0)).T, abs=1e-5)
