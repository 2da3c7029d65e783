"""Greedy k-means++: starting centres that are rows, spread over the data."""

import numpy as np

from centroshare_core.kernels.runtime import kernel
from centroshare_core.kernels.tiles import TILE_ROWS, load_tile, measure_tile, new_tile
from centroshare_core.utils.typing import Floats, Integers


def seed_centres(rows: Floats, n_clusters: int, rng: np.random.Generator) -> Floats:
    candidates = 2 + int(2 * np.log(n_clusters))
    return rows[_choose(rows, rng.random((n_clusters, candidates)))]


@kernel
def _choose(rows: Floats, draws: Floats) -> Integers:
    """For each centre, draw candidates by squared distance and keep the one that helps most."""
    n_clusters, candidates = draws.shape
    chosen, picks = np.empty(n_clusters, dtype=np.int64), np.empty(candidates, dtype=np.int64)
    tile, distances = new_tile(rows.shape[1]), np.empty((candidates, TILE_ROWS))
    tried, points = np.empty((candidates, len(rows))), np.empty((candidates, rows.shape[1]))
    closest, chances = np.full(len(rows), np.inf), np.ones(len(rows))
    for c in range(n_clusters):
        total = chances.sum()
        for k in range(candidates):
            left, pick = draws[c, k] * total, 0
            while pick < len(rows) - 1 and left >= chances[pick]:
                left -= chances[pick]
                pick += 1
            picks[k] = pick
            for j in range(rows.shape[1]):
                points[k, j] = rows[pick, j]
        for start in range(0, len(rows), TILE_ROWS):
            size = load_tile(rows, start, tile)
            measure_tile(tile, points, distances)
            for k in range(candidates):
                for i in range(size):
                    tried[k, start + i] = min(distances[k, i], closest[start + i])
        best, least = 0, np.inf
        for k in range(candidates):
            if tried[k].sum() < least:
                best, least = k, tried[k].sum()
        chosen[c] = picks[best]
        for i in range(len(rows)):
            closest[i] = chances[i] = tried[best, i]
    return chosen
