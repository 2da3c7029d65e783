"""The rows that a mixture is fitted to, and the axes on which it sees them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from centroshare_core.mixture.gaps import Gaps, find_gaps
from centroshare_core.moments import Moments, blocks, sort_columns
from centroshare_core.preprocessing.outliers import a_few, core_of_sorted
from centroshare_core.preprocessing.pca import principal_axes
from centroshare_core.preprocessing.scaling import DECIMALS, column_weights, or_one
from centroshare_core.priors import AXES, EFFECTIVE_ROWS, MOST_GROUPS, ROWS_PER_GROUP
from centroshare_core.solvers.hierarchy import Hierarchy
from centroshare_core.utils.typing import Flags, Floats


@dataclass(frozen=True)
class Sample:
    points: Floats
    """N×d and standardised. A missing cell holds a guess, for the starts and the gains."""
    core: Floats
    """The same, winsorised."""
    axes: Floats
    """d×r and orthonormal. Only the gains are estimated off these axes."""
    gaps: list[Gaps]
    weights: Floats
    """What each row counts as."""
    steps: Floats
    """In which each column is recorded, or 0."""
    is_raw: bool = False
    """Whether columns with larger numbers count for more."""
    allowed: Floats | None = None
    """K×N: how far each row may be in each group, if anything is known of that."""

    @classmethod
    def of(cls, points: Floats, centroids: Floats, n_groups: int, is_raw: bool = False) -> Self:
        """`n_groups` is the source's count, or 0 if there is none."""
        # Clipped so that no square overflows, and rounded so that ties break alike in any unit.
        points = points.clip(-1e4, 1e4)
        missing, ordered = np.isnan(points), sort_columns(points.round(DECIMALS, out=points))
        steps, ends = _recording_steps(ordered), core_of_sorted(ordered, a_few(len(points)))
        del ordered
        core = points.clip(*ends)
        if missing.any():
            core = _filled(core, missing)
            points = np.where(missing, core, points)
        axes = _axes(core, centroids, int(np.clip(n_groups, AXES, 2 * AXES)))
        # In a wide table the other columns fix a row's place on the axes.
        gaps = find_gaps(missing, axes) if len(axes) == axes.shape[1] else []
        most = max(EFFECTIVE_ROWS, ROWS_PER_GROUP * (n_groups or MOST_GROUPS))
        weights = np.full(len(points), 1 / (1 + len(points) / most))
        return cls(points, core, axes, gaps, weights, steps, is_raw)

    def every(self, step: int) -> Self:
        """Fewer rows, which count for as much."""
        gaps = [
            Gaps(at[kept] // step, its[kept])
            for at, its in self.gaps
            if (kept := at % step == 0).any()
        ]
        weights = self.weights[::step] * self.n_effective / self.weights[::step].sum()
        return replace(
            self, points=self.points[::step], core=self.core[::step], gaps=gaps, weights=weights
        )

    @property
    def n_axes(self) -> int:
        return int(self.axes.shape[1])

    @property
    def redundancy(self) -> float:
        """The model's flaws add up over the axes, so only about five of them count in full."""
        return max(self.n_axes / 5, 1)

    @cached_property
    def n_effective(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def rows(self) -> Floats:
        return self.points @ self.axes

    @cached_property
    def rounding(self) -> Floats:
        """The variance that the steps hide. A rare answer hides no more than a common one."""
        return np.asarray(np.minimum(self.steps, 2) ** 2 / 12)

    def on_axes(self, variances: Floats | Flags) -> Floats:
        """r×r, from a variance for each column; or H×r×r from H×d."""
        used = np.flatnonzero(np.atleast_2d(variances).any(axis=0))  # Often hardly any.
        parts = (used[at] for at in blocks(len(used) or 1, variances[..., 0].size * self.n_axes))
        return np.asarray(
            sum((self.axes[at].T * variances[..., None, at]) @ self.axes[at] for at in parts)
        )

    @cached_property
    def squares(self) -> Floats:
        return np.square(self.points)

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(self.core.mean(axis=0))

    @cached_property
    def std(self) -> Floats:
        """Never 0, since it starts a gain."""
        return np.asarray(np.sqrt(self.core.var(axis=0) + 0.05))

    @cached_property
    def hierarchy(self) -> Hierarchy:
        """The rows' own groups, whatever a source says."""
        # Far values are drawn in, but not the usual tails, without which a cloud would seem lumpy.
        low, high = self.core.min(axis=0), self.core.max(axis=0)
        core = self.points.clip(low - (high - low) / 2, high + (high - low) / 2)
        if not self.is_raw:
            core *= column_weights(core) / or_one(Moments.of_table(core).column_std())
        return Hierarchy(core @ self.axes)


def _axes(points: Floats, centroids: Floats, most: int) -> Floats:
    """The columns themselves, or the principal axes of the rows and the centroids together."""
    if points.shape[1] <= most:
        return np.eye(points.shape[1])
    both, rng = np.vstack([points, centroids]), np.random.default_rng(0)
    for cloud in filter(len, np.split(both, [len(points)])):
        cloud -= cloud.mean(axis=0)
        cloud /= np.sqrt(len(cloud))
    axes = principal_axes(both, rng, most)
    axes = axes[:, axes.any(axis=0)]
    # Few rows span few axes. With random ones added, a row that is far off those still seems far.
    more = rng.normal(size=(len(axes), max(AXES - axes.shape[1], 0)))
    return np.asarray(np.linalg.qr(np.hstack([axes, more]))[0] if more.size else axes)


def _filled(points: Floats, missing: Flags) -> Floats:
    """With each missing cell taken from the leading axes of the rows themselves."""
    mean = np.nansum(points, axis=0) / np.maximum((~missing).sum(axis=0), 1)
    centred = np.where(missing, 0.0, points - mean)
    rank = int(np.clip(points.shape[1] // 3, 1, AXES))
    axes = principal_axes(centred, np.random.default_rng(0), rank)
    for _ in range(3):
        centred = np.where(missing, centred @ axes @ axes.T, centred)
    return np.where(missing, centred + mean, points)


def _recording_steps(ordered: Floats) -> Floats:
    """The least gap between values in each sorted column whose values mostly repeat, and else 0.

    Without its rounding error, a yes/no column could be split into groups of no variance.
    """
    rises = ordered[1:] > ordered[:-1]
    repeats = rises.any(axis=0) & ((ordered[1:] == ordered[:-1]).sum(axis=0) > rises.sum(axis=0))
    least, steps = np.zeros(len(repeats)), np.diff(ordered[:, repeats], axis=0)
    least[repeats] = steps.min(axis=0, where=rises[:, repeats], initial=np.inf)
    return least
