"""Round centroids, so that comparing two releases does not give away the row between them."""

import math

import numpy as np

from centroshare_core.preprocessing.scaling import inverse_arcsinh, or_one
from centroshare_core.source.request import MIN_GROUP_SIZE
from centroshare_core.utils.typing import Floats

# Of scale / √n, which bounds a mean's sampling error: rounding adds little to that error.
SAMPLING_SHARE = 0.5
# In a small group, a step is no less than the move from adding a row this many scales away.
HIDDEN_SCALES = 3.0
TIDY_STEPS = np.array([1.0, 2.0, 5.0, 10.0])


def grid_steps(scale: Floats, observed: Floats) -> Floats:
    """The step for a mean of `observed` values: 1, 2 or 5 times a power of ten."""
    # Only the count's band (10-19, 20-39, 40-79...) matters. Otherwise each column's step would
    # bound the count differently, and together they would give it exactly.
    doublings = np.floor(np.log2(np.maximum(observed / MIN_GROUP_SIZE, 1)))
    band = MIN_GROUP_SIZE * 2**doublings
    wanted = np.log10(or_one(scale) * np.maximum(SAMPLING_SHARE / band**0.5, HIDDEN_SCALES / band))
    power = np.floor(wanted)
    closest = np.abs((wanted - power)[..., None] - np.log10(TIDY_STEPS)).argmin(axis=-1)
    steps: Floats = TIDY_STEPS[closest] * 10.0**power
    return steps


def on_grid(means: Floats, steps: Floats) -> Floats:
    # Twice, so that a mean half-way between two steps goes the same way in any unit.
    rounded: Floats = np.round(np.round(means / steps, 6)) * steps
    return rounded


def in_own_units(centres: Floats, steps: Floats, cofactors: Floats) -> Floats:
    """Undo the transform, and drop the digits that are finer than the grid."""
    centroids = inverse_arcsinh(centres, cofactors)
    slopes = np.where(cofactors > 0, np.hypot(centroids, cofactors), 1.0)
    # Python's own rounding gives the float that prints shortest; NumPy's does not.
    tidy = [
        round(value, -math.floor(math.log10(step / 4)))
        for value, step in zip(
            centroids.ravel().tolist(), (steps * slopes).ravel().tolist(), strict=True
        )
    ]
    return np.array(tidy).reshape(centres.shape)
