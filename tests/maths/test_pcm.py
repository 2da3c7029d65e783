import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import pdist

from centroshare import FCM, PCM
from tests.maths import literal
from tests.maths.cases import STEPS, assert_agrees, blobs


@pytest.mark.parametrize("m", [1.05, 1.0001])
def test_agrees_with_its_equations(case, m):
    fuzzy = FCM(len(case.start), m=m, init=case.start, scaling="none").fit(case.rows)
    expected = literal.pcm(case.rows, fuzzy.cluster_centers_, STEPS, m)
    assert_agrees(case.fit(PCM, m=m), expected, case.offset)


@pytest.mark.parametrize("m", [2.0, 3.0])
def test_agrees_with_its_equations_when_soft(m):
    case = blobs(150, 3, 3)
    fuzzy = FCM(3, m=m, init=case.start, scaling="none").fit(case.rows)
    assert_agrees(case.fit(PCM, m=m), literal.pcm(case.rows, fuzzy.cluster_centers_, STEPS, m))


def test_predict_allows_for_each_clusters_reach():
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(0, 0.1, (50, 2)), rng.normal([20, 0], 2, (50, 2))])
    model = PCM(2, m=1.0001, scaling="none", random_state=0).fit(rows)
    assert_array_equal(model.predict(rows), model.labels_)
    # Nearer to the tight cluster, but more typical of the wide one.
    assert_array_equal(model.predict([[5, 0], [0.1, 0]]), model.labels_[[-1, 0]])


def test_an_outlier_is_typical_of_no_cluster():
    model = PCM(3, random_state=0).fit(blobs(90, 2, 3).rows)
    assert model.predict_proba([[100, 100]]).max() < 0.01


def test_by_default_it_stops_before_centres_merge():
    rows = np.random.default_rng(0).normal(size=(300, 2))
    merged, default = (PCM(3, m=m, random_state=0).fit(rows) for m in (2.0, None))
    assert pdist(merged.cluster_centers_).min() < 0.05
    assert pdist(default.cluster_centers_).min() > 1
    assert not default.converged_
    again = PCM(3, **default.params_, random_state=0).fit(rows)
    assert_array_equal(again.memberships_, default.memberships_)


def test_clusters_of_identical_rows_have_no_reach():
    model = PCM(2, random_state=0).fit([[0.0], [0.0], [4.0], [4.0]])
    assert_array_equal(model.memberships_, np.eye(2)[model.labels_])
    assert model.labels_[0] != model.labels_[2]
