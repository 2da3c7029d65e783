import pytest

from tests.maths.cases import CASES, UNEQUAL_COUNTS


@pytest.fixture(params=CASES)
def case(request):
    return CASES[request.param]


@pytest.fixture(params=CASES | UNEQUAL_COUNTS)
def any_count_case(request):
    """Also targets with more or fewer clusters than their source."""
    return (CASES | UNEQUAL_COUNTS)[request.param]
