"""The data term of DE-TRC's fitness, for a whole population at once."""

import numpy as np

from centroshare_core.arrays import Floats
from centroshare_core.kernels.runtime import kernel, map_blocks
from centroshare_core.kernels.tiles import TILE_ROWS, find_lowest, load_tile, measure_tile


def nearest_costs(rows: Floats, row_weights: Floats, population: Floats) -> Floats:
    """Σ_t w_t min_c |z_t - v_c|² for each member of `population` (P×C×d)."""
    parts = map_blocks(
        lambda block: _cost_block(rows[block], row_weights[block], population),
        len(rows),
        population.size,
    )
    return sum(parts[1:], parts[0])


@kernel
def _cost_block(rows: Floats, row_weights: Floats, population: Floats) -> Floats:
    members, count, width = population.shape
    tile, distances = np.empty((width, TILE_ROWS)), np.empty((count, TILE_ROWS))
    lowest, costs = np.empty(TILE_ROWS), np.zeros(members)
    for start in range(0, len(rows), TILE_ROWS):
        size = load_tile(rows, start, tile)
        weights = row_weights[start : start + size]
        for member in range(members):
            measure_tile(tile, size, population[member], distances)
            find_lowest(distances, size, lowest)
            cost = 0.0
            for i in range(size):
                cost += weights[i] * lowest[i]
            costs[member] += cost
    return costs
