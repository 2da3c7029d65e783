"""The default algorithm on a large table, against k-means with ten starts."""

import numpy as np
from sklearn.cluster import KMeans

from benchmarks.speed.measuring import blobs, peak_bytes, seconds, show, typical
from centroshare import TransferClustering, extract_knowledge

N_ROWS, WIDTH, COUNT = 1_000_000, 20, 8
SOURCE_ROWS, OFFSET = 5000, 1.0


def large_table() -> None:
    """The source is large enough for all its subcentroids, which each row is compared with."""
    source, rows = np.split(blobs(SOURCE_ROWS + N_ROWS, WIDTH, COUNT)[0], [SOURCE_ROWS])
    knowledge, tenth = extract_knowledge(source + OFFSET, COUNT, random_state=0), N_ROWS // 10
    model = TransferClustering(knowledge, random_state=0)
    whole, part = (typical(lambda n=n: model.fit(rows[:n])) for n in (N_ROWS, tenth))
    assert model.knowledge_used_
    most, least = (peak_bytes(lambda n=n: model.fit(rows[:n])) for n in (N_ROWS, tenth))
    show(
        f"auto, {N_ROWS}x{WIDTH}, {len(knowledge.components()[0])} centroids",
        seconds=whole,
        times_kmeans=whole / seconds(lambda: KMeans(COUNT, n_init=10, random_state=0).fit(rows)),
        time_over_a_tenths=whole / part,
        memory_over_a_tenths=most / least,
    )
