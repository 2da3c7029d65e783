"""Weighted k-means sums for a whole population of centres (P×C×d) at once."""

import numpy as np

from centroshare_core.kernels.runtime import kernel, map_blocks
from centroshare_core.kernels.sweep import Sums
from centroshare_core.kernels.tiles import (
    TILE_ROWS,
    find_lowest,
    label_tile,
    load_tile,
    measure_tile,
    new_tile,
)
from centroshare_core.utils.typing import Floats, Integers

# Enough members to share the cost of loading a tile.
LEAST_MEMBERS = 10


def nearest_costs(rows: Floats, row_weights: Floats, population: Floats) -> Floats:
    """Σ_t w_t min_c |z_t - v_c|² for each member."""
    parts = map_blocks(
        lambda block: _cost_block(rows, row_weights, population[block]),
        len(population),
        rows.size * population.shape[1],
        least=LEAST_MEMBERS,
    )
    return np.concatenate(parts)


def nearest_sums(rows: Floats, row_weights: Floats, population: Floats) -> Sums:
    """The sums of the rows nearest each centre, with the members' centres end to end (PC×d)."""
    weights, totals = np.zeros(population.shape[:2]), np.zeros(population.shape)
    map_blocks(
        lambda block: _sum_block(
            rows, row_weights, population[block], weights[block], totals[block]
        ),
        len(population),
        rows.size * population.shape[1],
        least=LEAST_MEMBERS,
    )
    return Sums(weights.ravel(), totals.reshape(weights.size, -1), 0.0, 0.0)


@kernel
def _cost_block(rows: Floats, row_weights: Floats, population: Floats) -> Floats:
    members, n_clusters, n_features = population.shape
    tile, distances = new_tile(n_features), np.empty((n_clusters, TILE_ROWS))
    lowest, costs = np.empty(TILE_ROWS), np.zeros(members)
    for start in range(0, len(rows), TILE_ROWS):
        size = load_tile(rows, start, tile)
        weights = row_weights[start : start + size]
        for member in range(members):
            measure_tile(tile, population[member], distances)
            find_lowest(distances, size, lowest)
            cost = 0.0
            for i in range(size):
                cost += weights[i] * lowest[i]
            costs[member] += cost
    return costs


@kernel
def _sum_block(
    rows: Floats, row_weights: Floats, population: Floats, weights: Floats, totals: Floats
) -> None:
    members, n_clusters, n_features = population.shape
    tile, distances = new_tile(n_features), np.empty((n_clusters, TILE_ROWS))
    labels: Integers = np.empty(TILE_ROWS, dtype=np.int64)
    lowest, offsets = np.empty(TILE_ROWS), np.zeros(n_clusters)
    for start in range(0, len(rows), TILE_ROWS):
        size = load_tile(rows, start, tile)
        part, part_weights = rows[start : start + size], row_weights[start : start + size]
        for member in range(members):
            measure_tile(tile, population[member], distances)
            label_tile(distances, offsets, labels[:size], lowest[:size])
            for i in range(size):
                weight, total = part_weights[i], totals[member, labels[i]]
                weights[member, labels[i]] += weight
                for j in range(n_features):
                    total[j] += weight * part[i, j]
