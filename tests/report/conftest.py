import numpy as np
import pandas as pd
import pytest

import centroshare


@pytest.fixture
def source():
    return centroshare.Knowledge(
        [[7.0, 150.0, 20.0], [7.0, 900.0, 20.0], [7.0, 500.0, 60.0]],
        features=["Dull", "Price", "Age"],
        scale=[1, 300, 20],
        cluster_names=["cheap", "dear", "old"],
    )


@pytest.fixture
def table(source):
    """Ninety rows around the source's centres, with the groups taking turns."""
    noise = np.random.default_rng(0).normal(size=(90, 3)) * [0.2, 30, 2]
    return pd.DataFrame(np.tile(source.centroids, (30, 1)) + noise, columns=source.features)


@pytest.fixture
def stored():
    return lambda result: result._report
