import pytest

from centroshare import DETRC, ETFCM, FCM, TRC, InputError
from tests.maths import literal
from tests.maths.cases import STEPS, assert_agrees, blobs, fit_of


@pytest.mark.parametrize("params", [{"lam": 25.0, "m": 2.0}, {"lam": 0.5, "m": 1.0001}])
def test_agrees_with_its_equations(any_count_case, params):
    case = any_count_case
    expected = literal.e_tfcm(case.rows, case.start, case.source, STEPS, **params)
    model = case.transfer_from_start(ETFCM, **params)
    assert_agrees(model, expected, case.offset, in_any_order=True)


def test_without_transfer_it_is_fcm(any_count_case):
    case = any_count_case
    alone = fit_of(case.fit(FCM, m=1.4), case.offset)
    model = case.transfer_from_start(ETFCM, m=1.4, lam=0)
    assert_agrees(model, alone, case.offset, in_any_order=True)


def test_clusters_keep_the_sources_order_from_any_start():
    case = blobs(90, 6, 3)
    model = case._replace(start=case.start[::-1]).transfer_from_start(ETFCM)
    gaps = literal.squared_distances(model.cluster_centers_, case.source)
    assert gaps.argmin(axis=1).tolist() == [0, 1, 2]


@pytest.mark.parametrize("cls", [TRC, DETRC])
def test_rough_transfer_refuses_the_lambda_above_one_that_e_tfcm_takes(cls):
    with pytest.raises(InputError, match="at most 1"):
        blobs(30, 2, 2).transfer(cls, lam=1.5)
