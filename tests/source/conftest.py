import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def frame():
    """Three clear groups of 60 rows, with their names in `kind`."""
    rng, groups = np.random.default_rng(0), np.repeat([0, 1, 2], 60)
    centres = np.array([[20.0, 50, 30], [30, 40, 30], [40, 50, 40]])
    table = pd.DataFrame(centres[groups] + rng.normal(size=(180, 3)), columns=["a", "b", "c"])
    return table.assign(kind=np.array(["low", "mid", "top"])[groups])
