"""Whether a site means by its names what a reference does, by the mixture fitted to its centroids.

Each named centroid is one row, and the reference's centroids are the source. Σ is then how far
groups drift between the two. A name holds its row in that group, at the odds against any fault.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from centroshare_core.mixture.em import Mixture, Prior, Shift, fit_further
from centroshare_core.mixture.readings import start
from centroshare_core.mixture.relatedness import explained_nats
from centroshare_core.mixture.sample import Sample
from centroshare_core.priors import BOUNDLESS, DRIFT_VARIANCES, FAR, FAULT_NATS, ROUNDS, TRUST
from centroshare_core.solvers.matching import UNMATCHED
from centroshare_core.utils.typing import Floats, Integers


@dataclass(frozen=True)
class Naming:
    sample: Sample
    fit: Mixture
    drift_variance: float
    partners: Integers
    """The reference's group that has each centroid's name."""

    @classmethod
    def of(cls, ours: Floats, theirs: Floats, partners: Integers) -> Self | None:
        """In standard deviations within the groups. None if there is no layout to compare."""
        shared = ~np.isnan(ours).any(axis=0) & ~np.isnan(theirs).any(axis=0)
        if len(partners) < 2 or not (shared := shared & (np.ptp(theirs, axis=0) > 0)).any():
            return None
        ours, theirs = ours[:, shared], theirs[:, shared] - theirs[:, shared].mean(axis=0)
        # By medians, and from the nearest group, so that a wrong name sways neither.
        ours = ours - np.median(ours - theirs[partners], axis=0)
        sample = Sample.of(ours, theirs, len(theirs))
        usual = np.median(cdist(sample.rows, theirs @ sample.axes, "sqeuclidean").min(axis=1))
        drift_variance = float(max(usual / sample.n_axes, DRIFT_VARIANCES[0]))

        groups, none = np.arange(len(theirs)), np.zeros(shared.sum())
        allowed = np.where(groups[:, None] == partners, 1, np.exp(-FAULT_NATS / TRUST))
        sample = replace(sample, allowed=allowed, steps=none)
        prior = Prior(theirs, groups, groups < 0, none + drift_variance, 0 * theirs, none > 0)
        first = start(sample, prior, Shift.OFFSET)._replace(prior_rows=BOUNDLESS)
        fit = fit_further(sample, prior, Mixture.of(sample, prior, [first]), ROUNDS, False)
        return cls(sample, fit, drift_variance, partners)

    @cached_property
    def places(self) -> Integers:
        """The reference's group that each centroid is in, or UNMATCHED if it is far from all."""
        far = (np.sqrt(self.sample.n_axes) + FAR) * np.sqrt(1 + self.drift_variance)
        return np.where(self._distances(self.fit.labels[0]) > far, UNMATCHED, self.fit.labels[0])

    @property
    def misfit(self) -> float:
        """How far the centroids that are not in their names' groups lie from those."""
        return float(self._distances(self.partners)[self.places != self.partners].sum())

    @property
    def is_related(self) -> bool:
        """Some name holds, and the reference's layout explains enough to pay for a slope."""
        rows, means, labels = self.sample.rows, self.fit.means[0], self.fit.labels[0]
        named, placed = (
            explained_nats(rows, means[groups]) / self.sample.redundancy
            for groups in (self.partners, labels)
        )
        holds = labels == self.partners
        cost = np.log((len(rows) - 1) * self.sample.n_axes / self.sample.redundancy) / 2
        return bool(holds.any() and max(named, placed - FAULT_NATS * (~holds).sum()) > cost)

    def _distances(self, groups: Integers) -> Floats:
        return np.asarray(np.linalg.norm(self.sample.rows - self.fit.means[0][groups], axis=1))
