"""The time that a fit takes, as a multiple of scikit-learn's k-means with ten starts."""

import timeit
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs

from centroshare import TransferClustering, extract_knowledge
from centroshare_core.utils.typing import Floats

SOURCE_ROWS = 2000
# Rows, columns, and how many fits are timed.
SHAPES = ((100, 10, 31), (100_000, 20, 3))
COUNTS = (3, 8)
DEVIATION, OFFSET = 3, 5


def cost() -> pd.DataFrame:
    """A source that fits ends the search early, so three kinds of source are timed."""
    records = {}
    for total, width, repeats in SHAPES:
        for count in COUNTS:
            source, target = np.split(_blobs(SOURCE_ROWS + total, width, count, 0), [SOURCE_ROWS])
            sources = {
                "same site": source,
                "offset": source + OFFSET,
                "unrelated": _blobs(SOURCE_ROWS, width, count, 1),
            }
            models = [KMeans(count, n_init=10, random_state=0)] + [
                TransferClustering(extract_knowledge(rows, count, random_state=0), random_state=0)
                for rows in sources.values()
            ]
            kmeans, *ours = _seconds(models, target, repeats)
            record = {"KMeans, ms": 1000 * np.median(kmeans)}
            record |= zip(sources, np.median(ours / kmeans, axis=1), strict=True)
            records[f"{total:,}×{width}, {count} clusters"] = record
    return pd.DataFrame(records).T.rename_axis("target")


def _blobs(total: int, width: int, count: int, seed: int) -> Floats:
    return make_blobs(total, width, centers=count, cluster_std=DEVIATION, random_state=seed)[0]


def _seconds(models: list[Any], rows: Floats, repeats: int) -> Floats:
    """In turns, so that a slow spell of the machine slows them all. The first round warms up."""
    rounds = [
        [timeit.timeit(partial(model.fit, rows), number=1) for model in models]
        for _ in range(1 + repeats)
    ]
    return np.transpose(rounds[1:])
