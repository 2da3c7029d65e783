"""Flatten the rows and the centres on to the map's grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from centroshare_core.estimators.base import Clusterer
from centroshare_core.knowledge import Knowledge
from centroshare_core.report.collect.directions import best_directions
from centroshare_core.report.collect.sample import Sample, column_reference
from centroshare_core.report.stored import MAP_HEIGHT, MAP_WIDTH
from centroshare_core.utils.typing import Flags, Floats, Integers

MARGIN = 0.07
RIM = 3
MOST_UNMATCHED = 50
LONGEST_NAME = 60
COLUMNS_NAMING_AN_AXIS = 2


def collect_map(
    fitted: Clusterer, sample: Sample, groups: Integers, sources: Sequence[Knowledge]
) -> dict[str, Any]:
    centres, transfer = fitted.model_.centres[groups], fitted.transfer_
    anchors, ties = centres[:0], []
    if transfer is not None:
        names, matches = sources[transfer.lead].cluster_names, transfer.matches.tolist()
        tied = [(matches[group], group) for group in groups.tolist() if matches[group] >= 0]
        unmatched = sorted(set(range(len(transfer.source_centres))) - set(matches))[:MOST_UNMATCHED]
        anchors = transfer.source_centres[[match for match, _ in tied] + unmatched]
        ties = [{"group": group} for _, group in tied] + [
            {"group": None, "name": names[match][:LONGEST_NAME]} for match in unmatched
        ]
    landmarks = np.vstack([centres, anchors])
    directions = best_directions(landmarks, sample.points[sample.ordinary])
    flat = np.einsum("nd,ad->na", np.vstack([landmarks, sample.points]), directions)
    framed = np.concatenate([np.ones(len(landmarks), bool), sample.ordinary])
    if len(directions) == 1:
        # One column leaves the height free, so it keeps the rows from hiding each other.
        heights = np.random.default_rng(0).triangular(-1, 0, 1, len(flat))
        heights[: len(landmarks)] = 0
        flat = np.column_stack([flat, heights * np.abs(flat[framed]).max()])
    places, pinned = _on_grid(flat, framed)
    marks, dots = places[: len(landmarks)].tolist(), places[len(landmarks) :]
    # Sorted and without repeats, so that no dot can be traced to its row.
    dots = np.unique(np.column_stack([sample.labels, dots]), axis=0)
    return {
        "axes": [_leading_columns(fitted, direction) for direction in directions],
        "centres": [[group, *at] for group, at in zip(groups.tolist(), marks, strict=False)],
        "source": [tie | {"at": at} for tie, at in zip(ties, marks[len(groups) :], strict=True)],
        "dots": dots.tolist(),
        "pinned": pinned,
    }


def _on_grid(flat: Floats, framed: Flags) -> tuple[Integers, bool]:
    """Also says whether any row fell outside the frame, and is pinned to its edge."""
    low, high = flat[framed].min(axis=0), flat[framed].max(axis=0)
    # An axis that holds only rounding errors must not be stretched to fill the map.
    span = np.maximum(high - low, 1e-9 * np.abs(flat[framed]).max() + 1e-150)
    size = np.array([MAP_WIDTH, MAP_HEIGHT])
    places = size * (0.5 + (flat - (low + high) / 2) / span * (1 - 2 * MARGIN) * [1, -1])
    inside = places.clip(RIM, size - RIM)
    return inside.round().astype(np.int64), bool((inside != places).any())


def _leading_columns(fitted: Clusterer, direction: Floats) -> list[dict[str, Any]]:
    pull = np.abs(direction)
    return [
        {"column": column_reference(fitted, column), "rises": bool(direction[column] > 0)}
        for column in np.argsort(-pull, kind="stable")[:COLUMNS_NAMING_AN_AXIS].tolist()
        if pull[column] > pull.max() / 2
    ]
