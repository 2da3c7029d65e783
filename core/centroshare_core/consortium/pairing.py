"""Merge sources of which some have named their groups.

Site s publishes group g at  μ_g + b_s + δ_sg,  as the mixture has it: the group's own place, the
site's shift, and a drift. A name says which group a centroid is in, so μ and b follow by
regression. The groups of centroids with no name are left to the mixture.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from centroshare_core.consortium.placing import Placement
from centroshare_core.consortium.sites import Groups, Site, known_mean
from centroshare_core.priors import FAR
from centroshare_core.solvers.matching import UNMATCHED
from centroshare_core.tables.labels import group_key, label_key
from centroshare_core.utils.typing import Floats, Integers
from centroshare_schemas.notes import Note

# The prior that a site has no shift counts as this many groups.
SHIFT_PRIOR_GROUPS = 0.1
# Names bear each other out if the layouts of their groups correlate this well.
LIKENESS = 0.5
# A name is in doubt if its group lies this many times nearer to the place of another name.
CLASH = 3.0
# In standard deviations within the groups: no two sites are expected to agree more closely.
LEAST_GAP = 0.5


def families(sites: Sequence[Site]) -> list[list[Site]]:
    """The sets of sites that fit each other, even indirectly. Largest first."""
    found: list[list[Site]] = []
    for site in sites:
        joined, apart = [], []
        for family in found:
            if any(fits(site, other) for fits in (_names_agree, _lie_alike) for other in family):
                joined += family
            else:
                apart.append(family)
        found = [*apart, [*joined, site]]
    return sorted(found, key=len, reverse=True)


def _names_agree(one: Site, other: Site) -> bool:
    """However few columns they share: each site of a wide table releases its own choice of them."""
    partners, shared = _by_name(one, other.knowledge.cluster_names), one.has & other.has
    if (paired := partners != UNMATCHED).sum() < 2:
        return False
    layouts = one.centroids[paired][:, shared], other.centroids[partners[paired]][:, shared]
    ours, theirs = (each - each.mean(axis=0) for each in layouts)
    return bool(np.vdot(ours, theirs) > LIKENESS * np.linalg.norm(ours) * np.linalg.norm(theirs))


def _lie_alike(one: Site, other: Site) -> bool:
    """Whether two sites may describe the same things, by positions alone."""
    shared = one.has & other.has
    if 2 * shared.sum() < min(one.has.sum(), other.has.sum()) or not shared.any():
        return False
    small, large = sorted([one, other], key=lambda site: len(site.centroids))
    are_named = all(len(site.named) == len(site.centroids) for site in (one, other))
    n_names = (_by_name(one, other.knowledge.cluster_names) != UNMATCHED).sum()
    if len(small.centroids) < 2 or (are_named and n_names < 2):  # There is no layout to compare.
        gaps = np.abs(one.centroids[:, None] - other.centroids).min(axis=(0, 1))
        return bool(np.median(gaps[shared]) < FAR)
    if (
        are_named and len(small.centroids) < 3
    ):  # Either site's two names may be the wrong way round.
        return False
    placement = Placement.of(small, large)
    return placement is not None and placement.is_related


def pair(sites: Sequence[Site], may_shift: bool) -> Groups:
    names: list[str] = []
    pairing: list[Integers] = []
    labels: list[Integers] = []
    # The site with the most named groups gives the others the most to pair with.
    sites = sorted(sites, key=lambda site: (-len(site.named), -len(site.centroids)))
    numbers = (f"cluster {number}" for number in count())
    for site in sites:
        groups = _by_name(site, names)
        for group, name in site.named.items():
            if groups[group] == UNMATCHED:
                groups[group] = len(names)
                names.append(name)
        own = groups[site.owners]
        if (loose := own == UNMATCHED).any():
            places = own[loose]
            if labels:
                earlier = _consensus(sites[: len(labels)], pairing, labels, names, may_shift)
                places = _places(site, earlier, may_shift)[loose]
            is_new = places == UNMATCHED
            # A site's own groups say which of its new parts go together.
            new, among = np.unique(site.owners[loose][is_new], return_inverse=True)
            places[is_new] = len(names) + among
            names += [next(numbers) for _ in new]
            own[loose] = places
        pairing.append(groups)
        labels.append(own)
    notes = list(_settle_clashes(sites, pairing, labels, names, may_shift))
    return _consensus(sites, pairing, labels, names, may_shift)._replace(notes=notes)


def _by_name(site: Site, names: Sequence[str]) -> Integers:
    """Each group's place among `names`. Spelling counts only where it tells two apart."""
    places, own = np.full(len(site.centroids), UNMATCHED), site.named
    for key in (str, label_key, group_key):
        if (places[list(own)] != UNMATCHED).all():
            break
        free = {key(name): at for at, name in enumerate(names) if at not in places}
        for group, name in own.items():
            if places[group] == UNMATCHED:
                places[group] = free.pop(key(name), UNMATCHED)
    return places


def _places(site: Site, earlier: Groups, may_shift: bool) -> Integers:
    """The group so far of each of the site's parts, or UNMATCHED."""
    seen = np.unique(owners := np.concatenate(earlier.labels))
    order, parts = owners.argsort(kind="stable"), np.vstack([it.parts for it in earlier.sites])
    reference = replace(
        site,
        centroids=earlier.centres[seen],
        parts=np.where(np.isnan(parts), earlier.centres[owners], parts)[order],
        owners=np.searchsorted(seen, owners[order]),
        total=earlier.variances,
    )
    if (placement := Placement.of(site, reference, may_shift)) is None:
        return np.full(len(site.parts), UNMATCHED)
    return np.asarray(np.append(seen, UNMATCHED)[placement.labels.clip(max=len(seen))])


def _centres(site: Site, groups: Integers, labels: Integers, n_groups: int) -> Floats:
    """Where the site has each merged group: at its centroid of that name, or amid its parts."""
    centres = np.full((n_groups, len(site.total)), np.nan)
    for group in np.setdiff1d(labels, [UNMATCHED, *groups]):
        centres[group] = site.parts[labels == group].mean(axis=0)
    centres[groups[groups != UNMATCHED]] = site.centroids[groups != UNMATCHED]
    return centres


def _consensus(
    sites: Sequence[Site],
    pairing: Sequence[Integers],
    labels: Sequence[Integers],
    names: Sequence[str],
    may_shift: bool,
) -> Groups:
    each = zip(sites, pairing, labels, strict=True)
    values = np.array([_centres(*one, len(names)) for one in each])
    shifts = site_shifts(values) * may_shift
    centres = known_mean(values - shifts[:, None])
    between = known_mean(np.square(centres - known_mean(centres)))
    variances = known_mean([site.within for site in sites]) + between
    shifted = [site.mapped(1.0, -shift) for site, shift in zip(sites, shifts, strict=True)]
    return Groups(names, shifted, labels, centres, variances)


def site_shifts(values: Floats) -> Floats:
    """b (S×d) by ridge regression, from each site's centre of each group (S×K×d), or NaN."""
    present = ~np.isnan(values).transpose(2, 0, 1)
    # With μ eliminated, the shifts in each column solve a system with a row for each site.
    weights = present / np.maximum(present.sum(axis=1, keepdims=True), 1)
    diagonal = (present.sum(axis=2) + SHIFT_PRIOR_GROUPS)[:, :, None] * np.eye(len(values))
    residuals = np.nansum(values - known_mean(values), axis=1).T
    shifts = np.linalg.solve(diagonal - weights @ present.mT, residuals[:, :, None])
    return np.asarray(shifts[:, :, 0].T, dtype=np.float64)


class Clash(NamedTuple):
    """A site's group that is not where the other sites have its name."""

    group: int
    distance: float
    place: str


def _settle_clashes(
    sites: Sequence[Site],
    pairing: Sequence[Integers],
    labels: Sequence[Integers],
    names: Sequence[str],
    may_shift: bool,
) -> Iterator[Note]:
    """Two sites that agree outvote a third, whose group is unpaired. Of two, either may err."""
    unheard, told = list(range(len(sites))), set()
    while len(unheard) > 1:
        shifted = _consensus(sites, pairing, labels, names, may_shift).sites
        each = zip(shifted, pairing, labels, strict=True)
        values = np.array([_centres(*one, len(names)) for one in each])
        sums, counts = np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0)
        n_others = counts - ~np.isnan(values)
        others = (sums - np.nan_to_num(values)) / np.where(n_others, n_others, np.nan)
        found = {at: list(_clashes(shifted[at], pairing[at], others[at], names)) for at in unheard}
        # The worst site first, as it makes the others look wrong too.
        at = max(found, key=lambda at: round(sum(clash.distance for clash in found[at]), 6))
        if not found[at]:
            return
        unheard.remove(at)
        for own, _, place in found[at]:
            group = pairing[at][own]
            note = f"{names[group]!r} means two things: in {sites[at].name} it lies {place}."
            if sum(group in groups for groups in pairing) > 2:
                pairing[at][own] = labels[at][sites[at].owners == own] = UNMATCHED
                yield Note("name_outvoted", f"{note} Left that group out.", "doubt")
            elif group not in told:
                told.add(group)
                yield Note("name_clash", note, "doubt")


def _clashes(
    site: Site, groups: Integers, centres: Floats, names: Sequence[str]
) -> Iterator[Clash]:
    """`centres` are the other sites'."""
    known = np.flatnonzero(~np.isnan(centres).all(axis=1))
    shared = site.has & ~np.isnan(centres[known]).any(axis=0)
    named = np.flatnonzero(np.isin(groups, known))
    if not (len(named) and shared.any()):
        return
    own, theirs = site.centroids[named][:, shared], centres[known][:, shared]
    partners = np.searchsorted(known, groups[named])
    # By the median, since a misnamed group would pull the site's shift its way.
    distances = cdist(own - np.median(own - theirs[partners], axis=0), theirs)
    usual = max(float(np.median(distances.min(axis=1))), LEAST_GAP)
    spacing = np.sort(cdist(theirs, theirs), axis=1)[:, :2].max(axis=1).mean()
    for group, partner, row in zip(named.tolist(), partners, distances, strict=True):
        if (away := float(row[partner])) > CLASH * max(usual, row.min()):
            yield Clash(group, away, f"where the others have {names[known[row.argmin()]]!r}")
        elif away > max(CLASH * usual, spacing):
            yield Clash(group, away, "far from where the others have it")
