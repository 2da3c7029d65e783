"""The units in which distances are measured."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from centroshare_core.arrays import Floats
from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from centroshare_core.rows import LARGEST_VALUE


@dataclass(frozen=True)
class Space:
    """Maps the data's own units to centred, scaled coordinates and back."""

    origin: Floats
    unit: Floats

    @classmethod
    def for_fitting(cls, rows: Floats, knowledge: Knowledge | None, scaling: str) -> Self:
        """Use the source's scale where it has one, and else the spread of what is at hand."""
        origin = rows.mean(axis=0)
        if scaling == "none":
            return cls(origin, np.ones_like(origin))
        unit = np.zeros_like(origin)
        if knowledge is not None and knowledge.scale is not None:
            unit += knowledge.scale
        unknown = unit == 0
        # With the centroids among the points, even a single row has a spread.
        points = rows[:, unknown]
        if knowledge is not None:
            points = np.vstack([points, knowledge.centroids[:, unknown]])
        unit[unknown] = spread(points)
        return cls(origin, np.where(unit > 0, unit, 1.0))

    @classmethod
    def of_source(cls, knowledge: Knowledge, scaling: str) -> Self:
        """Scale by the knowledge alone, so that no row affects another's coordinates."""
        origin = knowledge.centroids.mean(axis=0)
        if scaling == "none":
            return cls(origin, np.ones_like(origin))
        unit = spread(knowledge.centroids) if knowledge.scale is None else knowledge.scale
        # Nothing gives a unit to a column that never varied, so it does not count.
        return cls(origin, np.where(unit > 0, unit, np.inf))

    def project(self, rows: Floats) -> Floats:
        points = rows - self.origin
        with np.errstate(over="ignore"):
            points /= self.unit
        if max(-points.min(), points.max()) > 2 * LARGEST_VALUE:
            raise InputError("data", "is too far from the knowledge's scale. Check the units.")
        return points

    def restore(self, points: Floats) -> Floats:
        return points * self.unit + self.origin


def spread(rows: Floats) -> Floats:
    """Each column's standard deviation; exactly 0 for a constant column, whatever its offset."""
    deviation: Floats = (rows - rows[0]).std(axis=0)
    return deviation
