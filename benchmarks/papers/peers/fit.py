"""What every peer returns."""

from collections.abc import Sequence
from typing import NamedTuple

from centroshare_core.utils.typing import Integers


class PeerFit(NamedTuple):
    labels: Integers
    """The cluster of each target row."""
    history: Sequence[float] = ()
    """The course of the quantity that the method optimises."""
