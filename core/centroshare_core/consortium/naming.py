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
from centroshare_core.priors import APART, BOUNDLESS, DRIFT_VARIANCES, FAR, FAULT_NATS, ROUNDS
from centroshare_core.solvers.matching import UNMATCHED, cheapest_pairs
from centroshare_core.utils.typing import Floats, Integers
from centroshare_core.utils.validation import MIN_GROUP_SIZE


@dataclass(frozen=True)
class Naming:
    sample: Sample
    fit: Mixture
    drift_variance: float
    partners: Integers
    """The reference's group that has each centroid's name."""

    @classmethod
    def of(
        cls, ours: Floats, theirs: Floats, partners: Integers, may_shift: bool = True
    ) -> Self | None:
        """In standard deviations within the groups. None if there is nothing to compare."""
        if len(partners) < (2 if may_shift else 1):  # A shift puts one group anywhere.
            return None
        # The columns that both have, and in which either's groups differ.
        if not (shared := np.ptp(ours, axis=0) + np.ptp(theirs, axis=0) > 0).any():
            return None
        ours, theirs = (it[:, shared] - theirs[:, shared].mean(axis=0) for it in (ours, theirs))
        # By medians, and from the nearest group, so that a wrong name sways neither.
        ours -= np.median(ours - theirs[partners], axis=0) * may_shift
        sample = Sample.of(ours, theirs, len(theirs))
        usual = np.median(cdist(sample.rows, theirs @ sample.axes, "sqeuclidean").min(axis=1))
        usual = min(usual, DRIFT_VARIANCES[-1] * shared.sum())
        # A release does not say how large its groups are, and a small one's mean varies by chance.
        drift_variance = float(max(usual / sample.n_axes, 1 / MIN_GROUP_SIZE))

        groups, zeros = np.arange(len(theirs)), np.zeros(shared.sum())
        allowed = np.where(groups[:, None] == partners, 1, np.exp(-FAULT_NATS * sample.redundancy))
        sample = replace(sample, allowed=allowed, steps=zeros)
        prior = Prior(
            means=theirs,
            groups=groups,
            free=np.zeros_like(groups, dtype=bool),
            variances=zeros + drift_variance,
            scatter=np.zeros_like(theirs),
            unanchored=zeros.astype(bool),
        )
        first = start(sample, prior, Shift.OFFSET if may_shift else Shift.NONE)
        unfitted = Mixture.of(sample, prior, [first._replace(prior_rows=BOUNDLESS)])
        fit = fit_further(sample, prior, unfitted, ROUNDS, may_drift=False)
        return cls(sample, fit, drift_variance, partners)

    @cached_property
    def places(self) -> Integers:
        """The reference's group that each centroid is, or UNMATCHED if it is another thing.

        That lies as far from its group as the groups do from each other, besides any usual drift.
        """
        means, labels, n_axes = self.fit.means[0], self.fit.labels[0], self.sample.n_axes
        away = self._distances(self._likeliest)
        # A centroid is displaced only if the site's other groups are much nearer their places.
        usual = max(np.median(away), np.sqrt(n_axes * self.drift_variance))
        is_displaced = away > APART * np.maximum(nearest := self._distances(labels), usual)
        places = np.where(is_displaced, labels, self._likeliest)

        spacing = np.sort(cdist(means, means), axis=1)[:, :2].max(axis=1).mean()
        drift = (np.sqrt(n_axes) + FAR) * np.sqrt(self.drift_variance)
        is_other = self._distances(places) > np.hypot(spacing, drift)
        return np.where(is_other | is_displaced & (nearest > drift), UNMATCHED, places)

    @property
    def misfit(self) -> float:
        """How far the centroids that are not in their names' groups lie from those."""
        return float(self._distances(self.partners)[self.places != self.partners].sum())

    @property
    def is_related(self) -> bool:
        """Some name holds, and the reference's layout explains enough to pay for a slope."""
        rows, means, redundancy = self.sample.rows, self.fit.means[0], self.sample.redundancy
        named, placed = (
            explained_nats(rows, means[groups]) / redundancy
            for groups in (self.partners, self._likeliest)
        )
        holds = self._likeliest == self.partners
        cost = np.log(max((len(rows) - 1) * self.sample.n_axes / redundancy, 1)) / 2
        return bool(holds.any() and max(named, placed - FAULT_NATS * (~holds).sum()) > cost)

    @cached_property
    def _likeliest(self) -> Integers:
        """One group each: a site's groups may crowd together, but are still different things."""
        return cheapest_pairs(-np.log(self.fit.memberships[0].T + 1e-300))[1]

    def _distances(self, groups: Integers) -> Floats:
        return np.asarray(np.linalg.norm(self.sample.rows - self.fit.means[0][groups], axis=1))
