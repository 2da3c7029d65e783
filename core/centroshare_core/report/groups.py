"""Each group as the page shows it."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from centroshare_core.report.markers import Marker, marker_for
from centroshare_core.report.wording import column_name, measurement

# In standard deviations.
FULL_BAR, NOTABLE = 1.5, 0.5
MOST_TRAITS = 2


class Line(NamedTuple):
    column: str
    value: str
    source_value: str | None
    standing: float

    @property
    def bar(self) -> int:
        """Its length, as a percentage of a track that starts in the middle."""
        return round(50 * min(abs(self.standing) / FULL_BAR, 1))


@dataclass(frozen=True)
class Group:
    name: str
    size: int
    tag: str | None
    weight: float
    drift: float | None
    marker: Marker
    lines: list[Line]

    @property
    def traits(self) -> str:
        """What most sets it apart, such as "high Price, low Age"."""
        lines = sorted(self.lines, key=lambda line: -abs(line.standing))[:MOST_TRAITS]
        return ", ".join(
            f"{'high' if line.standing > 0 else 'low'} {line.column}"
            for line in lines
            if abs(line.standing) >= NOTABLE
        )


def describe_groups(result: dict[str, Any], report: dict[str, Any]) -> list[Group]:
    centroids = result["centroids"]
    profiles = {profile["group"]: profile["lines"] for profile in report["profiles"]}

    @cache
    def largest(column: int) -> float:
        return float(max(abs(centre[column]) for centre in centroids))

    def line(group: int, stored: list[Any]) -> Line:
        reference, standing, std, source_value = stored
        column = reference[0]
        return Line(
            column_name(result, reference),
            measurement(centroids[group][column], std, largest(column)),
            None if source_value is None else measurement(source_value, std, largest(column)),
            standing,
        )

    return [
        Group(
            cluster["name"],
            cluster["size"],
            _tag(cluster, result["knowledge_used"]),
            cluster["weight"],
            cluster["drift"],
            marker_for(group),
            [line(group, stored) for stored in profiles.get(group, ())],
        )
        for group, cluster in enumerate(result["clusters"])
    ]


def _tag(cluster: dict[str, Any], knowledge_used: bool) -> str | None:
    if not cluster["size"]:
        return "absent" if cluster["status"] == "absent" else "empty"
    # Without knowledge every group is new, which tells the reader nothing.
    return "new" if knowledge_used and cluster["status"] == "new" else None
