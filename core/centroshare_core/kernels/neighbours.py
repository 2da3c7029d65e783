"""Exact nearest neighbours in O(N k) memory.

scikit-learn's search is not used: it runs on OpenMP, where ties may depend on the thread count.
"""

import numpy as np
from scipy.spatial import KDTree

from centroshare_core.kernels.runtime import kernel, map_blocks, thread_count
from centroshare_core.kernels.tiles import TILE_ROWS, load_tile, measure_tile, new_tile
from centroshare_core.utils.typing import Floats, Integers

# In more dimensions a tree prunes too little to beat comparing every pair.
WIDEST_FOR_A_TREE = 8
QUERIES_AT_ONCE = 16


def nearest_neighbours(rows: Floats, n_neighbors: int) -> Integers:
    """The indices (N×count) of each row's nearest rows, which always include the row itself."""
    if rows.shape[1] <= WIDEST_FOR_A_TREE:
        _, found = KDTree(rows).query(rows, n_neighbors, workers=thread_count())
        indices = np.reshape(found, (len(rows), n_neighbors)).astype(np.int64)
    else:
        parts = map_blocks(
            lambda block: _search(rows[block], rows, n_neighbors), len(rows), rows.size
        )
        indices = np.concatenate(parts)
    # Duplicates can crowd a row out of its own neighbourhood.
    own = np.arange(len(rows))
    crowded_out = ~(indices == own[:, None]).any(axis=1)
    indices[crowded_out, -1] = own[crowded_out]
    return indices


@kernel
def _search(queries: Floats, rows: Floats, n_neighbors: int) -> Integers:
    indices = np.zeros((len(queries), n_neighbors), dtype=np.int64)
    best = np.full((len(queries), n_neighbors), np.inf)
    tile, distances = new_tile(rows.shape[1]), np.empty((QUERIES_AT_ONCE, TILE_ROWS))
    for start in range(0, len(rows), TILE_ROWS):
        size = load_tile(rows, start, tile)
        for first in range(0, len(queries), QUERIES_AT_ONCE):
            batch = queries[first : first + QUERIES_AT_ONCE]
            measure_tile(tile, batch, distances)
            for q in range(len(batch)):
                farthest = best[first + q, n_neighbors - 1]
                nearer = 0  # Counted first, in a loop with no branch: it is nearly always 0.
                for i in range(size):
                    nearer += distances[q, i] < farthest
                for i in range(size if nearer else 0):
                    if distances[q, i] < farthest:
                        _insert(best[first + q], indices[first + q], distances[q, i], start + i)
                        farthest = best[first + q, n_neighbors - 1]
    return indices


@kernel
def _insert(best: Floats, indices: Integers, distance: float, index: int) -> None:
    place = len(best) - 1
    while place > 0 and best[place - 1] > distance:
        best[place], indices[place] = best[place - 1], indices[place - 1]
        place -= 1
    best[place], indices[place] = distance, index
