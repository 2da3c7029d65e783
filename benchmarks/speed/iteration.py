"""The fused pass, against scikit-fuzzy, scikit-learn, faiss and the machine's own limits."""

from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from statistics import median
from typing import Any

import numpy as np
import skfuzzy
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

from benchmarks.speed.measuring import blobs, peak_bytes, per_iteration, show, typical
from centroshare import FCM, TIIKTCM, Knowledge, source_memberships
from centroshare_core.kernels.runtime import thread_count
from centroshare_core.utils.typing import Floats

SHAPES = ((500_000, 16, 8), (100_000, 49, 3), (25_000, 350, 10))
SAME_OBJECTIVE = 1e-6


def one_iteration() -> None:
    bandwidth, arithmetic = _machine_limits()
    show("machine", read_gb_per_s=bandwidth / 1e9, gflops=arithmetic / 1e9)
    for shape in SHAPES:
        _compare(*shape, bandwidth, arithmetic)


def _compare(n_rows: int, width: int, count: int, bandwidth: float, arithmetic: float) -> None:
    # With no groups to find, Lloyd's labels keep changing, and so it runs every iteration.
    rows = np.random.default_rng(0).normal(size=(n_rows, width))
    start = rows[:count].copy()

    def ours(n: int) -> None:
        TIIKTCM(Knowledge(start), beta=0.1, gamma=0.5, max_iter=n, tol=0, scaling="none").fit(rows)

    def lloyd(n: int) -> None:
        assert KMeans(count, init=start, n_init=1, max_iter=n, tol=0).fit(rows).n_iter_ == n

    runs = [(per_iteration(ours, 60, 1), per_iteration(lloyd, 60, 1)) for _ in range(5)]
    own = median(own for own, _ in runs)
    fuzzy = per_iteration(lambda n: skfuzzy.cmeans(rows.T, count, 2, 0, n, seed=0), 6)
    # A subtraction and two multiply-adds for each row, centre and feature; each takes a slot.
    floors = {
        "memory": rows.nbytes / bandwidth,
        "arithmetic": 3 * 2 * rows.size * count / arithmetic,
    }
    show(
        f"TII-KT-CM iteration, {n_rows}x{width}, C={count}",
        ms=1e3 * own,
        times_faster_than_skfuzzy=fuzzy / own,
        times_lloyds=median(own / plain for own, plain in runs),
        **{f"times_{name}_floor": own / floor for name, floor in floors.items()},
        **_against_faiss(rows, count, own),
    )


def _against_faiss(rows: Floats, count: int, own: float) -> dict[str, float]:
    if not find_spec("faiss"):
        return {}
    import faiss

    single = rows.astype(np.float32)

    def fit(n: int) -> None:
        faiss.Kmeans(rows.shape[1], count, niter=n, max_points_per_centroid=len(rows)).train(single)

    return {"times_faiss_float32": own / per_iteration(fit, 20)}


def _machine_limits() -> tuple[float, float]:
    """Bytes a second that all threads can read, and operations a second in a matrix product."""
    parts, square = np.ones((thread_count(), 2**25)), np.ones((2000, 2000))
    with ThreadPoolExecutor(len(parts)) as pool:
        reading = typical(lambda: list(pool.map(np.max, parts)), 5)
    return parts.nbytes / reading, 2 * len(square) ** 3 / typical(lambda: square @ square)


def whole_fit() -> None:
    n_rows, width, count = SHAPES[0]
    rows, centres = blobs(n_rows, width, count, spread=2)
    # On these, scikit-fuzzy's centres all merge from its own start.
    _compare_fits(
        "from a row of each group", rows, count, rows[cdist(centres, rows[:100]).argmin(1)]
    )
    rng = np.random.default_rng(0)
    mixed = blobs(n_rows, 3, count, spread=1)[0] @ rng.normal(size=(3, width))
    _compare_fits(
        "correlated columns, own starts", mixed + rng.normal(size=mixed.shape), count, None
    )


def _compare_fits(what: str, rows: Floats, count: int, start: Floats | None) -> None:
    """scikit-fuzzy gets only as many iterations as it needs to reach our objective."""
    shares = None if start is None else source_memberships(Knowledge(start), rows, scaling="none").T

    def ours() -> FCM:
        return FCM(count, m=2, scaling="none", init=start, random_state=0).fit(rows)

    def theirs(n: int) -> Any:
        return skfuzzy.cmeans(rows.T, count, 2, 0, n, init=shares, seed=0)

    reached = theirs(60 if start is None else 12)[4] <= ours().objective_ * (1 + SAME_OBJECTIVE)
    assert reached.any(), "scikit-fuzzy ended in a worse optimum"
    needed, own = int(reached.argmax()) + 1, typical(ours, 5)
    show(
        f"whole FCM fit, {what}",
        their_iterations=needed,
        seconds=own,
        times_faster=typical(lambda: theirs(needed)) / own,
        share_of_peak_memory=peak_bytes(ours) / peak_bytes(lambda: theirs(3)),
    )
