"""Ward's hierarchy of some rows, from which a mixture's groups begin."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from centroshare_core.utils.typing import Floats, Integers


@dataclass(frozen=True)
class Hierarchy:
    points: Floats

    @cached_property
    def _dendrogram(self) -> Floats:
        return np.asarray(linkage(self.points, "ward"), dtype=np.float64)

    def cut(self, n_groups: int) -> Integers:
        """Each row's group, of at most that many."""
        if len(self.points) < 2:
            return np.zeros(1, dtype=np.int64)
        return np.unique(fcluster(self._dendrogram, n_groups, "maxclust"), return_inverse=True)[1]

    def breaks(self, most: int) -> Integers:
        """The counts from 2 to `most`, first those at which the cost of a merge jumps most."""
        if most < 2:
            return np.zeros(0, dtype=np.int64)
        # Rounded, so that ties break alike in any unit, and copies of a row stay together.
        heights = self._dendrogram[::-1, 2][:most].round(6)
        n_splits = np.count_nonzero(heights[:-1])
        return np.argsort(heights[1:][:n_splits] / heights[:n_splits], kind="stable") + 2
