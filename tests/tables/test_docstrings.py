import doctest

import pytest

from centroshare_core.tables import features, read, table, write


@pytest.mark.parametrize("module", [features, read, table, write])
def test_the_examples_in_docstrings_hold(module):
    failed, attempted = doctest.testmod(module)
    assert attempted
    assert not failed
