"""The one query that is ever asked of the rows, and the budget that pays for it.

The noise comes from OpenDP's exact integer samplers, and so does the conversion of zCDP to (ε, δ).
"""

import math
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.utils.typing import Floats, Integers

# Steps in a vector of length 1. Sums of them are exact in float64 up to 2**33 rows.
GRID = 1 << 20
# Keeps shares that add up to 1 within the budget, however they were rounded.
MARGIN = 1 + 1e-9
# The search for ρ covers every allowed ε and δ, and ends within a millionth of the answer.
SCALE_RANGE = (1e-4, 1e6)
SEARCH_STEPS = 25


class Budget:
    """Holds ε when δ is 0, and else ρ of zCDP. Either adds up over queries."""

    def __init__(self, epsilon: float, delta: float, n_features: int = 1) -> None:
        self.norm = 2 if delta else 1
        self.diagonal = math.pow(n_features, 1 / self.norm)
        """The length of a row of ones."""
        self.total = largest_rho(epsilon, delta) if delta else epsilon
        self.spent = Fraction(0)

    def noisy_sums(self, vectors: Floats, groups: Integers, n_groups: int, share: float) -> Floats:
        """Each group's sum (K×d) of its `vectors`, shortened to length 1, for `share`.

        A row's vector and group must depend only on that row and on earlier answers.
        """
        mechanism = noise_mechanism(self.norm, GRID * self._scale(share))
        self.spent += Fraction(mechanism.map(GRID))
        if self.spent > self.total:
            raise RuntimeError("The shares of the privacy budget add up to more than 1.")
        sums = grid_sums(vectors, groups, n_groups, self.norm)
        return np.array(mechanism(sums.ravel()), dtype=np.float64).reshape(sums.shape) / GRID

    def noise_std(self, share: float) -> float:
        """The standard deviation of the noise on each sum."""
        return self._scale(share) * (math.sqrt(2) if self.norm == 1 else 1.0)

    def noise_length(self, share: float) -> float:
        """About how long the noise on one group's sum is: the rows that it would outweigh."""
        return self.noise_std(share) * self.diagonal

    def _scale(self, share: float) -> float:
        cost = share * self.total
        return MARGIN / (cost if self.norm == 1 else math.sqrt(2 * cost))


def grid_sums(vectors: Floats, groups: Integers, n_groups: int, norm: int) -> Integers:
    """Exact sums in grid steps. One row moves them by at most `GRID` in the given norm."""
    shrink = GRID / np.maximum(lengths(vectors, norm), 1.0)
    steps = (vectors * shrink[:, None]).astype(np.int64)
    # The guarantee rests on this check in integers, not on the rounding above.
    steps[(np.abs(steps) ** norm).sum(axis=1) > GRID**norm] = 0
    return np.array([np.bincount(groups, column, n_groups) for column in steps.T], dtype=np.int64).T


def lengths(vectors: Floats, norm: int) -> Floats:
    # A running sum has one order, so a row's rounding cannot depend on the table's shape.
    totals: Floats = (np.abs(vectors) ** norm).cumsum(axis=1)[:, -1]
    return totals.copy() if norm == 1 else np.sqrt(totals)


def noise_mechanism(norm: int, scale: float) -> Any:
    """Adds discrete Laplace (`norm` 1) or discrete Gaussian (`norm` 2) noise to integers."""
    try:
        from opendp import domains, measurements, metrics, mod
    except ImportError:
        raise InputError(
            "epsilon", 'needs OpenDP. Run `pip install ".[private]"` in a clone of centroshare.'
        ) from None
    mod.enable_features("contrib")
    integers = domains.vector_domain(domains.atom_domain(T="i64"))
    if norm == 1:
        return measurements.make_laplace(integers, metrics.l1_distance(T="i64"), scale)
    return measurements.make_gaussian(integers, metrics.l2_distance(T="i64"), scale)


@cache
def largest_rho(epsilon: float, delta: float) -> float:
    """The largest ρ for which OpenDP finds that ρ-zCDP implies (ε, δ)-privacy."""
    unsafe, safe = SCALE_RANGE
    for _ in range(SEARCH_STEPS):
        scale = (unsafe * safe) ** 0.5
        if _delta_at(noise_mechanism(2, scale), epsilon) <= delta:
            safe = scale
        else:
            unsafe = scale
    return float(noise_mechanism(2, safe).map(1))


def _delta_at(gaussian: Any, epsilon: float) -> float:
    from opendp.combinators import make_zCDP_to_approxDP
    from opendp.mod import OpenDPException

    converted: Any = make_zCDP_to_approxDP(gaussian)
    try:
        return float(converted.map(1).delta(epsilon))
    except OpenDPException as error:
        if error.variant != "Overflow":
            raise
        return 1.0  # So little noise that the bound overflows: it promises nothing.
