import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets that docs/development.md lists. It is not in the repository."""
    folder = os.environ.get("CENTROSHARE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")
    if not Path(folder).is_dir():
        pytest.skip("set CENTROSHARE_TEST_DATA to the folder of public data sets")
    return Path(folder)
