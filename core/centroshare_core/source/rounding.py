"""The grid that published means lie on, so that two releases do not give a row away."""

import numpy as np

from centroshare_core.preprocessing.scaling import or_one
from centroshare_core.utils.typing import Floats
from centroshare_core.utils.validation import MIN_GROUP_SIZE

# Of scale / √n, which bounds a mean's sampling error: rounding adds little to that error.
SAMPLING_SHARE = 0.5
# In a small group, a step is no less than the move from adding a row this many scales away.
HIDDEN_SCALES = 3.0
TIDY_STEPS = np.array([1.0, 2.0, 5.0, 10.0])


def rounding_steps(scale: Floats, observed: Floats) -> Floats:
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


def round_to(means: Floats, steps: Floats) -> Floats:
    # Twice, so that a mean half-way between two steps goes the same way in any unit.
    rounded: Floats = (means / steps).round(6).round() * steps
    return rounded
