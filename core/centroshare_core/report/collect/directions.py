"""The plane from which the groups are best seen."""

import numpy as np

from centroshare_core.utils.typing import Floats

ROUNDS = 10
MOST_ROWS = 300
# The centres choose the plane. The rows decide what they leave open, as with two groups.
ROWS_SAY = 0.3


def best_directions(centres: Floats, points: Floats) -> Floats:
    """Two principal directions (2×d); or the columns themselves, if there are only one or two.

    Power iteration with `einsum` keeps clear of BLAS, whose sums depend on its thread count.
    """
    width = centres.shape[1]
    if width <= 2:
        return np.eye(width)
    points = points[:: -(-len(points) // MOST_ROWS)]
    cloud = np.vstack([_centred(centres), ROWS_SAY * _centred(points)])
    cloud /= np.abs(cloud).max() or 1.0
    directions = np.zeros((2, width))
    for direction in directions:
        lengths = np.einsum("nd,nd->n", cloud, cloud)
        if lengths.max() < 1e-18:
            break
        guess = cloud[lengths.argmax()]
        for _ in range(ROUNDS):
            guess = np.einsum("n,nd->d", np.einsum("nd,d->n", cloud, guess), cloud)
            guess /= np.sqrt(np.square(guess).sum())
        direction[:] = guess * np.sign(guess[np.abs(guess).argmax()])
        cloud -= np.einsum("nd,d->n", cloud, direction)[:, None] * direction
    return directions


def _centred(points: Floats) -> Floats:
    """Scaled so that a set's say does not depend on how many points it has."""
    centred: Floats = (points - points.mean(axis=0)) / np.sqrt(len(points))
    return centred
