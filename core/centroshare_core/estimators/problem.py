"""What an algorithm is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar, cast

import numpy as np

from centroshare_core.estimators.explanation import Transfer
from centroshare_core.estimators.parameters import Value
from centroshare_core.knowledge import Knowledge
from centroshare_core.model import Predictor
from centroshare_core.preprocessing.missing import filled_for_fitting, has_missing
from centroshare_core.preprocessing.scaling import Scaler
from centroshare_core.solvers.alternating import (
    Descent,
    Progress,
    Step,
    descend,
    ignore_progress,
    radius,
)
from centroshare_core.solvers.kmeans import kmeans
from centroshare_core.tables.features import Rows
from centroshare_core.utils.typing import Flags, Floats, Integers

DEFAULT_MAX_ITER = 300
DEFAULT_TOL = 1e-5

Setting = TypeVar("Setting", bound=Value)


@dataclass
class Problem:
    """Checked input. Whatever takes a pass over the rows is worked out when first asked for."""

    table: Rows
    """In the data's own units, with its gaps, but without columns that are all gaps."""
    columns: Integers
    """Where those columns stood in the rows that were given."""
    usable: Flags | None
    """The rows that have any value. None if no value is missing."""
    sources: Sequence[Knowledge]
    """With the table's columns and units."""
    n_clusters: int
    scaling: str
    init: Floats | None
    params: dict[str, Value]
    """The parameters that were given, joined by the others as they are chosen."""
    rng: np.random.Generator
    progress: Progress = ignore_progress

    @property
    def n_rows(self) -> int:
        return len(self.table.values) if self.usable is None else int(self.usable.sum())

    @cached_property
    def scaler(self) -> Scaler:
        only_source = self.sources[0] if len(self.sources) == 1 else None
        return Scaler.for_fitting(self.table.values, only_source, self.scaling)

    @cached_property
    def source(self) -> Floats:
        return self.scaler.transform(self.sources[0].centroids)

    @cached_property
    def rows(self) -> Floats:
        """The usable rows in `scaler`, with their gaps filled."""
        if self.usable is None:
            return self.scaler.transform(self.table.values)
        points = self.scaler.transform(self.table.values[self.usable])
        if not has_missing(points):
            return points
        start = self.source if len(self.sources) == 1 else None
        return filled_for_fitting(points, start, self.n_clusters, self.rng)

    @cached_property
    def values(self) -> Floats:
        """The same rows in the data's own units."""
        if self.usable is None:
            return self.table.values
        given = self.table.values[self.usable]
        return np.where(np.isnan(given), self.scaler.inverse_transform(self.rows), given)

    def setting(self, name: str, default: Setting | Callable[[], Setting]) -> Setting:
        """The parameter as given, or else `default`, which is then on record in `params`."""
        if name not in self.params:
            self.params[name] = default() if callable(default) else default
        return cast(Setting, self.params[name])

    def own_start(self) -> Floats:
        """`init`, or else the rows' own k-means centres."""
        if self.init is not None:
            return self.scaler.transform(self.init)
        return kmeans(self.rows, self.n_clusters, self.rng).centres

    def source_start(self) -> Floats:
        """The source's centres if the counts agree and no `init` was given, or else `own_start`."""
        same_count = len(self.source) == self.n_clusters
        return self.source if self.init is None and same_count else self.own_start()

    def descend(self, step: Step, start: Floats, progress: Progress | None = None) -> Descent:
        least_move = self.setting("tol", DEFAULT_TOL) * self.radius
        max_iter = self.setting("max_iter", DEFAULT_MAX_ITER)
        return descend(step, start, max_iter, least_move, progress or self.progress)

    @cached_property
    def radius(self) -> float:
        return radius(self.rows)


@dataclass
class Solution:
    descent: Descent
    predictor: Predictor
    transfer: Transfer | None = None
    """None if no knowledge was used."""
    own_rows: tuple[Integers, Floats] | None = None
    """The labels and memberships of `Problem.rows`, where they are not the assigner's."""
    scaler: Scaler | None = None
    """Where the centres are, if not in the problem's space."""
