"""OpenDP's exact integer samplers, and its conversion from zCDP to (ε, δ)."""

from functools import cache
from typing import Any

from centroshare_core.errors import InputError

# The search for ρ covers every allowed ε and δ, and ends within a millionth of the answer.
SCALE_RANGE = (1e-4, 1e6)
SEARCH_STEPS = 25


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
