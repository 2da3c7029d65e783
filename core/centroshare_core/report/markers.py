"""A colour and a shape for each group, so that colour is never the only sign."""

from typing import NamedTuple

# After Okabe and Ito's palette for colour-blind readers, without its pale yellow.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#4d4d4d")
# Six shapes against seven colours: a pair comes back only after 42 groups.
SHAPES = (
    "m-1 0a1 1 0 1 0 2 0a1 1 0 1 0 -2 0z",
    "m-.9 -.9h1.8v1.8h-1.8z",
    "m0 -1.3l1.2 2.1h-2.4z",
    "m0 -1.3l1.2 1.3l-1.2 1.3l-1.2 -1.3z",
    "m0 1.3l1.2 -2.1h-2.4z",
    "m-.4 -1.2h.8v.8h.8v.8h-.8v.8h-.8v-.8h-.8v-.8h.8z",
)


class Marker(NamedTuple):
    colour: str
    shape: int


def marker_for(group: int) -> Marker:
    return Marker(COLOURS[group % len(COLOURS)], group % len(SHAPES))
