"""Find the groups of sites that have named none.

Each site's subcentroids are means of about equally many rows, so together they are a coarse copy
of the pooled table. The mixture behind `auto` is fitted to them, with no source, and its evidence
chooses the number of groups. How each site grouped its own rows has no say.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from centroshare_core.consortium.placing import Placement
from centroshare_core.consortium.sites import Groups, Site, known_mean
from centroshare_core.errors import InputError
from centroshare_core.knowledge import default_names
from centroshare_core.mixture.alone import fit_alone
from centroshare_core.mixture.sample import Sample
from centroshare_core.moments import LEAST_WITHIN, group_means, within_variance
from centroshare_core.preprocessing.scaling import or_one
from centroshare_core.priors import MATERIAL, MOST_GROUPS
from centroshare_core.solvers.kmeans import kmeans, renumber
from centroshare_core.utils.typing import Flags, Floats, Integers

ENOUGH_COLUMNS = 4
PARTS_PER_AXIS = 8
"""Fewer could not show the groups' covariance, so the fit then keeps only the principal axes."""
LEAST_WEIGHT = 40
"""A few parts count as this many rows in all: each is a mean of ten or more."""
PATIENCE = 4
"""The search ends after this many counts in a row that are no better than the best."""
PLAINLY = 1.5
"""How many times closer the sites must lie in one account than in the other."""


class Cut(NamedTuple):
    labels: Integers
    evidence: float


@dataclass(frozen=True)
class Pool:
    """The parts of all the sites, after any shifts were taken out."""

    sites: Sequence[Site]

    @cached_property
    def parts(self) -> Floats:
        return np.vstack([site.parts for site in self.sites])

    @cached_property
    def origins(self) -> Integers:
        """Each part's site."""
        return np.repeat(np.arange(len(self.sites)), [len(site.parts) for site in self.sites])

    @cached_property
    def unseen(self) -> Floats:
        """Each column's variance within the parts."""
        return known_mean([within_variance(it.total, it.parts.var(axis=0)) for it in self.sites])

    @cached_property
    def variances(self) -> Floats:
        return self.unseen + known_mean(np.square(self.parts - known_mean(self.parts)))

    @cached_property
    def columns(self) -> Flags:
        """Those that the most sites have: each site of a wide table releases its own choice."""
        counts = np.sum([site.has for site in self.sites], axis=0)
        least = max(np.sort(counts)[-ENOUGH_COLUMNS:][0], min(len(self.sites), 2))
        shared = counts >= least
        for site in self.sites:
            if not (shared & site.has & (self.variances > 0)).any():
                message = f"{site.name} shares no column that varies with the other sources."
                raise InputError("knowledge", message)
        return np.asarray(shared)

    @cached_property
    def sample(self) -> Sample:
        used = self.columns & (self.variances > 0)
        points = (self.parts - known_mean(self.parts))[:, used] / np.sqrt(self.variances[used])
        sample = Sample.of(points, points[:0], 0, is_raw=True)
        if (most := max(len(points) // PARTS_PER_AXIS, ENOUGH_COLUMNS)) < sample.n_axes:
            axes = np.linalg.svd(sample.core - sample.mean, full_matrices=False)[2][:most].T
            sample = replace(sample, axes=axes, gaps=[])
        weights = np.full(len(points), max(LEAST_WEIGHT / len(points), 1))
        # A part stands for rows that lie about it, as a rounded value does, so no group is a point.
        hidden = LEAST_WITHIN * self.unseen[used] / self.variances[used]
        return replace(sample, weights=weights, steps=np.sqrt(12 * hidden))

    def cut(self, n_groups: int) -> Cut:
        """From Ward's groups and from those of k-means: the better fit that keeps the most."""
        sample, rng = self.sample, np.random.default_rng(0)
        centres = kmeans(sample.core, n_groups, rng).centres
        starts = (
            sample.hierarchy.cut(n_groups),
            renumber(cdist(sample.core, centres).argmin(axis=1)),
        )
        fits = (fit_alone(sample, labels).settled()[0] for labels in starts)
        cuts = (Cut(renumber(it.lead.labels[0]), float(it.lead.evidence[0])) for it in fits)
        return max(cuts, key=lambda cut: (cut.labels.max(), round(cut.evidence, 6)))

    @cached_property
    def cuts(self) -> dict[int, Cut]:
        """By count, as far as the evidence keeps rising."""
        found: dict[int, Cut] = {}
        # If any site's own rows show groups, the pool has them.
        least = min(max(len(site.centroids) for site in self.sites), 2)
        for count in range(least, min(len(self.parts), MOST_GROUPS) + 1):
            found[count] = self.cut(count)
            if count - best_count(found) >= PATIENCE:
                break
        return found

    def best(self, n_groups: int | None) -> Cut:
        return self.cut(n_groups) if n_groups else self.cuts[best_count(self.cuts)]

    def support(self) -> tuple[tuple[int, float], ...]:
        """Each count that a fit ended with, best first, and the nats by which it trails."""
        ranked = sorted(self.cuts.values(), key=lambda cut: -round(cut.evidence, 6))
        trailing: dict[int, float] = {}
        for labels, evidence in ranked:
            trailing.setdefault(int(labels.max()) + 1, round(ranked[0].evidence - evidence, 1))
        return tuple(trailing.items())

    def groups(self, labels: Integers) -> Groups:
        """In the order of their centres, so that their numbers last from one run to the next."""
        centres = np.array([known_mean(self.parts[labels == it]) for it in range(labels.max() + 1)])
        centres[:, ~self.columns] = np.nan
        order = np.lexsort(centres.T[::-1])
        each = [order.argsort()[labels[self.origins == at]] for at in range(len(self.sites))]
        return Groups(default_names(len(order)), self.sites, each, centres[order], self.variances)

    def points(self, like: "Pool") -> Floats:
        """The parts in another pool's coordinates, with the mean for a missing value."""
        used, spreads = like.columns & (like.variances > 0), np.sqrt(or_one(like.unseen))
        return np.nan_to_num((self.parts - known_mean(like.parts)) / spreads)[:, used]

    def gaps(self, like: "Pool", level: float) -> Floats:
        """For each site, that quantile of the distances from its parts to any other's."""
        points, sides = self.points(like), (self.origins == at for at in range(len(self.sites)))
        nearest = (cdist(points[own], points[~own]).min(axis=1) for own in sides)
        return np.array([np.quantile(each, level) for each in nearest])


def best_count(cuts: dict[int, Cut]) -> int:
    return max(cuts, key=lambda count: round(cuts[count].evidence, 6))


def unshifted(sites: Sequence[Site]) -> Pool:
    """Without the sites' shifts. The mixture gives those, unless their moments fit far better."""
    reference = max(sites, key=lambda site: (len(site.centroids), len(site.parts)))
    by_moments = _standardised(sites)
    if len(sites) < 2 or len(reference.centroids) < 2:
        return by_moments
    by_groups = Pool([site if site is reference else _moved_to(reference, site) for site in sites])
    gaps = [np.mean(np.log(it.gaps(by_moments, 0.5) + 1e-9)) for it in (by_moments, by_groups)]
    return by_moments if gaps[0] + np.log(PLAINLY) < gaps[1] else by_groups


def _moved_to(reference: Site, site: Site) -> Site:
    """By the median offset of the parts that the mixture puts in the reference's groups."""
    if (placement := Placement.of(site, reference)) is None:
        return site
    if not (paired := placement.labels < len(reference.centroids)).any():
        return site
    offsets = reference.centroids[placement.labels[paired]] - site.parts[paired]
    return site.mapped(1.0, np.nan_to_num(np.median(offsets, axis=0)))


def _standardised(sites: Sequence[Site]) -> Pool:
    """With the same means and spreads at every site, as suits sites with the same groups."""
    means = [site.parts.mean(axis=0) for site in sites]
    spreads = np.sqrt([site.total for site in sites])
    usual = np.exp(known_mean(np.log(np.where(spreads > 0, spreads, np.nan))))
    gains, middle = np.where(spreads > 0, usual / or_one(spreads), 1.0), known_mean(means)
    each = zip(sites, gains, means, strict=True)
    return Pool([site.mapped(gain, middle - gain * mean) for site, gain, mean in each])


def shift_matters(plain: Pool, moved: Pool, n_groups: int | None) -> bool:
    """Whether the shifts move any site's parts between the groups of either account."""

    def changed(pool: Pool) -> float:
        centres = group_means(pool.points(pool), pool.best(n_groups).labels)
        before, after = (cdist(it.points(pool), centres).argmin(axis=1) for it in (plain, moved))
        return float(group_means((before != after)[:, None] * 1.0, pool.origins).max())

    return changed(plain) > MATERIAL or changed(moved) > MATERIAL


def plain_shift(plain: Pool, moved: Pool) -> bool | None:
    """Whether the sites plainly differ by a shift, or plainly do not; None if either may be so.

    They do not if some parts of each coincide with another's, and a shift would part them. They do
    if none coincide, but after a shift nearly all do, and the sites' groups are laid out alike.
    """
    nearest = plain.gaps(moved, 0.25).max()
    if PLAINLY * nearest < moved.gaps(moved, 0.25).max():
        return False
    is_closer = PLAINLY * moved.gaps(moved, 0.75).max() < nearest
    has_groups = all(len(site.centroids) > 1 for site in plain.sites)
    return True if is_closer and has_groups and not strangers(moved) else None


def strangers(pool: Pool) -> list[Site]:
    """The sites that the mixture finds unrelated to each of the three with the most parts."""
    if len(pool.sites) < 2:
        return []
    references = sorted(pool.sites, key=lambda site: -len(site.parts))[:3]

    def is_like(site: Site, reference: Site) -> bool:
        placement = Placement.of(site, reference) if site is not reference else None
        return placement is not None and placement.is_related

    return [site for site in pool.sites if not any(is_like(site, it) for it in references)]
