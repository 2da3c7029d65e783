import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from centroshare import DETRC, RMCM2, TRC, Knowledge
from centroshare_core.estimators.rough import Neighbourhoods, RoughObjective, TransferTerm
from tests.maths import literal
from tests.maths.cases import STEPS, TOLERANCE, assert_agrees, blobs, fit_of

SHORT_SEARCH = {"population": 12, "generations": 15, "random_state": 0}


def test_rmcm2_agrees_with_its_equations(case):
    expected = literal.rmcm2(case.rows, case.start, STEPS, n_neighbors=6)
    assert_agrees(case.fit(RMCM2, n_neighbors=6), expected, case.offset)


@pytest.mark.parametrize(
    "params",
    [
        {"n_neighbors": 6, "lam": 0.9, "m": 2.0},
        {"n_neighbors": 10, "lam": 0.4, "m": 1.0001},
        {"n_neighbors": 1, "lam": 0.7, "m": 3.0},
    ],
)
def test_trc_agrees_with_its_equations(any_count_case, params):
    case = any_count_case
    expected = literal.trc(case.rows, case.start, case.source, STEPS, **params)
    assert_agrees(case.transfer_from_start(TRC, **params), expected, case.offset, in_any_order=True)


def test_trc_without_transfer_is_rmcm2(any_count_case):
    case = any_count_case
    alone = fit_of(case.fit(RMCM2, n_neighbors=4), case.offset)
    model = case.transfer_from_start(TRC, n_neighbors=4, lam=0)
    assert_agrees(model, alone, case.offset, in_any_order=True)


@pytest.mark.parametrize("m", [2.0, 1.0001])
def test_a_populations_fitness_agrees_with_the_dense_form(any_count_case, m):
    rows, start, source, _ = any_count_case
    population = start + np.random.default_rng(0).normal(0, 0.4, (7, *start.shape))
    population[0, 0], population[1, 0] = source[0], rows[0]
    objective = RoughObjective(Neighbourhoods(rows, 6), TransferTerm(source, m), 0.8)
    p = literal.neighbour_matrix(rows, 6)
    expected = [literal.de_trc_fitness(rows, p, v, source, 0.8, m) for v in population]
    assert_allclose(objective.fitness(population), expected, rtol=TOLERANCE)


@pytest.mark.parametrize("polish", [0, 50])
def test_de_trc_reports_what_the_equations_give_at_its_centres(any_count_case, polish):
    case, params = any_count_case, {"n_neighbors": 6, "lam": 0.9, "m": 2.0}
    model = case.transfer_from_start(DETRC, max_iter=polish, **SHORT_SEARCH, **params)
    centres = model.cluster_centers_ - case.offset
    expected = literal.trc(case.rows, centres, case.source, 0, **params)
    assert_agrees(model, expected, case.offset)


def test_de_trc_is_never_worse_than_trc(any_count_case):
    params = {"n_neighbors": 6, "max_iter": 50}
    plain = any_count_case.transfer_from_start(TRC, **params)
    evolved = any_count_case.transfer_from_start(DETRC, **SHORT_SEARCH, **params)
    assert evolved.objective_ <= plain.objective_ * (1 + TOLERANCE)


def test_evolution_alone_reaches_the_minimum():
    case, params = blobs(60, 2, 2), {"n_neighbors": 4, "lam": 0.9, "m": 2.0}
    best = literal.trc(case.rows, case.start, case.source, 50, **params).objective
    model = case.transfer(
        DETRC, max_iter=0, population=30, generations=300, random_state=0, **params
    )
    assert model.objective_history_[0] > best * (1 + 1e-3)
    assert model.objective_ <= best * (1 + 1e-6)


# Ten tenths and 49 forty-ninths do not sum to 1 in floats.
@pytest.mark.parametrize("n_neighbors", [3, 10, 49])
@pytest.mark.parametrize(("cls", "params"), [(RMCM2, {}), (TRC, {}), (DETRC, SHORT_SEARCH)])
def test_approximations_follow_the_neighbours_labels(cls, params, n_neighbors):
    case = blobs(400, 2, 3, seed=1)
    model = (case.fit if cls is RMCM2 else case.transfer)(cls, n_neighbors=n_neighbors, **params)
    lower, upper, boundary = literal.approximations(case.rows, model.labels_, 3, n_neighbors)
    assert lower.any()
    assert boundary.any()
    assert_array_equal(model.lower_, lower)
    assert_array_equal(model.upper_, upper)
    assert_array_equal(model.boundary_, boundary)


@pytest.mark.parametrize("width", [2, 12])
def test_more_duplicates_than_neighbours_leave_no_row_out(width):
    case = blobs(9, width, 3)
    case = case._replace(rows=np.repeat(case.rows, 20, axis=0))
    assert_agrees(case.fit(RMCM2, n_neighbors=3), literal.rmcm2(case.rows, case.start, STEPS, 3))


def test_an_evolution_that_is_cut_short_has_not_converged_although_its_polish_has():
    rows = np.random.default_rng(0).normal(size=(60, 2)) + 6 * (np.arange(60) % 2)[:, None]
    knowledge = Knowledge([[0, 0], [6, 6]])
    assert not DETRC(knowledge, generations=2, random_state=0).fit(rows).converged_
    assert DETRC(knowledge, random_state=0).fit(rows).converged_
