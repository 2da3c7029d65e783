import doctest

from centroshare_core.source import extraction


def test_the_examples_in_the_docstrings_run():
    failed, attempted = doctest.testmod(extraction)
    assert attempted > 0 == failed
