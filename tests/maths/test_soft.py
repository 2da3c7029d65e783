import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from centroshare import FCM, FCQR, MEC, QWGSDFC
from tests.maths import literal
from tests.maths.cases import STEPS, TOLERANCE, assert_agrees, blobs

SETTINGS = [
    (FCM, literal.fcm, {"m": 2.0}),
    (FCM, literal.fcm, {"m": 1.3}),
    (FCM, literal.fcm, {"m": 1.0001}),
    (MEC, literal.mec, {"beta": 1.5}),
    (MEC, literal.mec, {"beta": 1e-3}),
    (FCQR, literal.fc_qr, {"tau": 0.5}),
    (FCQR, literal.fc_qr, {"tau": 12.0}),
    (QWGSDFC, literal.qwgsd_fc, {"beta": 0.0}),
    (QWGSDFC, literal.qwgsd_fc, {"beta": 0.7}),
]
each_setting = pytest.mark.parametrize(("cls", "equations", "params"), SETTINGS)


@each_setting
def test_agrees_with_its_equations(case, cls, equations, params):
    expected = equations(case.rows, case.start, STEPS, **params)
    assert_agrees(case.fit(cls, **params), expected, case.offset)


@each_setting
def test_new_rows_follow_the_same_rule(cls, equations, params):
    case, new = blobs(60, 4, 3), blobs(200, 4, 3).rows[60:]
    model = case.fit(cls, **params)
    expected = equations(new, model.cluster_centers_, 0, **params)
    assert_allclose(model.predict_proba(new), expected.memberships, rtol=0, atol=TOLERANCE)
    assert_array_equal(model.predict(new), expected.labels)


def test_centres_on_the_same_row_split_it():
    rows = np.array([[0.0, 0.0], [4.0, 0.0], [0.0, 4.0], [4.0, 4.0]])
    model = FCM(3, m=1.5, init=rows[[0, 0, 3]], max_iter=0, scaling="none").fit(rows)
    assert_array_equal(model.memberships_[[0, 3]], [[0.5, 0.5, 0], [0, 0, 1]])


def test_a_cluster_with_no_weight_stays_where_it_is():
    case = blobs(40, 2, 2)
    model = case._replace(start=np.vstack([case.start, [500, 500]])).fit(FCQR, tau=1.0)
    assert_allclose(model.cluster_centers_[2], [500, 500])
    assert_allclose(model.cluster_centers_[:2], case.fit(FCQR, tau=1.0).cluster_centers_)
