"""The geometry of the map and of the convergence curve, and each group's marker."""

import math
from collections.abc import Sequence
from typing import Any

Point = tuple[float, float]
Caption = tuple[str, Point]
Box = tuple[float, float, float, float]
# Places on the map are whole numbers on this grid, with the origin at the top left.
MAP_WIDTH, MAP_HEIGHT = 300, 210
UNNAMED = -1
# With more centres than this, names would hide the map.
CROWD = 30
LONGEST_LABEL = 22
# Room for a label in the larger type that a phone gets.
LETTER_WIDTH, LABEL_HEIGHT = 5.0, 11.0
CURVE_WIDTH, CURVE_HEIGHT = 300, 70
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


def draw_map(stored: dict[str, Any], groups: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """The marks of `overview.html`, each with its group and its place."""
    # An absent group has no centre of its own to show: only the source's.
    places = {at: (x, y) for at, x, y in stored["centres"] if groups[at]["tag"] != "absent"}
    centres = [(groups[group], at) for group, at in places.items()]
    size = 4.2 if len(stored["centres"]) <= CROWD else 2.2
    dots: dict[int, list[Point]] = {}
    for group, x, y in stored["dots"]:
        dots.setdefault(group, []).append((x, y))
    names = [(group["name"], at) for group, at in sorted(centres, key=lambda c: -c[0]["size"])]
    source, arrows = [], []
    for mark in stored["source"]:
        group = None if mark["group"] is None else groups[mark["group"]]
        name = (group or mark)["name"]
        source.append((group, name, mark["at"]))
        if mark["group"] not in places:
            names.append((name, mark["at"]))
        elif arrow := _arrow(mark["at"], places[mark["group"]], size + 1):
            arrows.append(arrow)
    marks = [*places.values(), *(at for _, _, at in source)]
    return {
        "width": MAP_WIDTH,
        "height": MAP_HEIGHT,
        "dot_size": 2.0 if len(stored["dots"]) <= 400 else 1.1,
        "centre_size": size,
        "dots": [(groups[group], points) for group, points in dots.items() if group != UNNAMED],
        "unnamed": dots.get(UNNAMED, []),
        "centres": centres,
        "source": source,
        "arrows": arrows,
        "labels": _place_labels(names, marks, size) if len(names) <= CROWD else [],
    }


def _arrow(start: Point, end: Point, clearance: float) -> tuple[Point, Point] | None:
    """From one marker's rim to the other's. None if they touch."""
    length = math.dist(start, end)
    if length < 2 * clearance + 2:
        return None
    dx, dy = ((b - a) * clearance / length for a, b in zip(start, end, strict=True))
    return (start[0] + dx, start[1] + dy), (end[0] - dx, end[1] - dy)


def _place_labels(names: list[Caption], marks: list[Point], size: float) -> list[Caption]:
    """Each takes the first free side of its centre. One with no free side is left to the key."""
    taken = [(x - size, y - size, x + size, y + size) for x, y in marks]
    labels = []
    for name, (x, y) in names:
        text = shortened(name, LONGEST_LABEL)
        half_width, half_height = len(text) * LETTER_WIDTH / 2, LABEL_HEIGHT / 2
        across, up = half_width + size + 2, half_height + size + 1
        for dx, dy in ((0, -up), (0, up), (across, 0), (-across, 0)):
            cx, cy = min(max(x + dx, half_width), MAP_WIDTH - half_width), y + dy
            box = (cx - half_width, cy - half_height, cx + half_width, cy + half_height)
            if not any(_overlap(box, other) for other in taken):
                taken.append(box)
                labels.append((text, (round(cx, 1), round(cy, 1))))
                break
    return labels


def _overlap(a: Box, b: Box) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]


def draw_history(history: list[list[float]]) -> str | None:
    """A polyline's points. None if there is no course to show."""
    values = [value for _, value in history]
    if len(values) < 3 or (low := min(values)) == (high := max(values)):
        return None
    return " ".join(
        f"{CURVE_WIDTH * step / history[-1][0]:.1f},"
        f"{CURVE_HEIGHT * ((high - value) / (high - low)):.1f}"
        for step, value in history
    )


def marker_for(group: int) -> dict[str, Any]:
    """A colour and a shape, so that colour is never the only sign."""
    return {"colour": COLOURS[group % len(COLOURS)], "shape": group % len(SHAPES)}


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
