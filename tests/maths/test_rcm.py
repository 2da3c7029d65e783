import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from centroshare import RCM
from tests.maths import literal
from tests.maths.cases import STEPS, Case, assert_agrees, blobs


@pytest.mark.parametrize("params", [{"theta": 1.5, "w": 0.7}, {"theta": 1.0, "w": 0.2}])
def test_agrees_with_its_equations(case, params):
    expected = literal.rcm(case.rows, case.start, STEPS, **params)
    assert_agrees(case.fit(RCM, **params), expected, case.offset)


def test_approximations_follow_the_distances():
    case = blobs(300, 2, 4)
    model = case.fit(RCM, theta=1.4)
    lower, boundary = literal.rcm_sets(case.rows, model.cluster_centers_, 1.4)
    assert lower.any()
    assert boundary.any()
    assert_array_equal(model.lower_, lower)
    assert_array_equal(model.boundary_, boundary)
    assert_array_equal(model.upper_, lower | boundary)


def test_an_empty_set_leaves_the_centre_to_the_other():
    rows = np.array([[0.0], [1.0], [5.0], [30.0]])
    # In turn: both sets, a boundary alone, a lower approximation alone, and neither.
    start = np.array([[0.0], [9.0], [28.0], [90.0]])
    model = Case(rows, start, start).fit(RCM, theta=1.5, w=0.8, max_iter=1)
    assert_allclose(model.cluster_centers_.ravel(), [0.8 * 0.5 + 0.2 * 5, 5, 30, 90])
