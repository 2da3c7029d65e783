import pytest
from numpy.testing import assert_allclose

from centroshare import QWGSDFC, TIIKTCM, TIKTCM, source_memberships
from tests.maths import literal
from tests.maths.cases import STEPS, TOLERANCE, assert_agrees, fit_of


@pytest.mark.parametrize("params", [{"beta": 0.1, "gamma": 0.5}, {"beta": 0.0, "gamma": 40.0}])
def test_ti_agrees_with_its_equations(case, params):
    expected = literal.ti_kt_cm(case.rows, case.source, STEPS, **params)
    assert_agrees(case.transfer(TIKTCM, **params), expected, case.offset)


@pytest.mark.parametrize("eta", [0.0, 0.35])
@pytest.mark.parametrize(
    "reference",
    [{"rule": "fcm", "m": 2.0}, {"rule": "fcm", "m": 1.0001}, {"rule": "mec", "rule_beta": 0.8}],
)
def test_tii_agrees_with_its_equations(case, eta, reference):
    params = {"beta": 0.2, "gamma": 0.6, "eta": eta, **reference}
    expected = literal.tii_kt_cm(case.rows, case.source, STEPS, **params)
    assert_agrees(case.transfer(TIIKTCM, **params), expected, case.offset)


def test_ti_without_transfer_is_qwgsd_fc(case):
    alone = case._replace(start=case.source).fit(QWGSDFC, beta=0.3)
    model = case.transfer(TIKTCM, beta=0.3, gamma=0)
    assert_agrees(model, fit_of(alone, case.offset), case.offset)


def test_tii_without_the_sources_memberships_is_ti(case):
    first = case.transfer(TIKTCM, beta=0.3, gamma=0.8)
    model = case.transfer(TIIKTCM, beta=0.3, gamma=0.8, eta=1)
    assert_agrees(model, fit_of(first, case.offset), case.offset)


@pytest.mark.parametrize(
    "params", [{}, {"m": 3.5}, {"m": 1.0001}, {"rule": "mec", "beta": 0.8}], ids=str
)
def test_source_memberships_agree_with_their_equations(case, params):
    found = source_memberships(case.knowledge(), case.rows + case.offset, scaling="none", **params)
    expected = literal.source_memberships(case.rows, case.source, **params)
    assert_allclose(found, expected, rtol=0, atol=TOLERANCE)
