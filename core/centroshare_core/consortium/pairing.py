"""Merge sources of which some have named their groups.

Site s publishes group g at  μ_g + b_s + δ_sg,  as the mixture has it: the group's own place, the
site's shift, and a drift. `naming` says whether a centroid is in the group that its name says, and
`placing` finds the group of one with no name. Given the groups, μ and b follow by regression.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from centroshare_core.consortium.naming import Naming
from centroshare_core.consortium.placing import Placement
from centroshare_core.consortium.sites import Groups, Site, known_mean
from centroshare_core.priors import DRIFT_VARIANCES, FAR, OFFSET_VARIANCE
from centroshare_core.solvers.matching import UNMATCHED
from centroshare_core.tables.labels import group_key, label_key
from centroshare_core.utils.typing import Floats, Integers
from centroshare_schemas.notes import Note


def families(sites: Sequence[Site]) -> list[list[Site]]:
    """The sets of sites that fit each other, even indirectly. Largest first."""
    found: list[list[Site]] = []
    for site in sites:
        joined, apart = [], []
        for family in found:
            if any(_fit_each_other(site, other) for other in family):
                joined += family
            else:
                apart.append(family)
        found = [*apart, [*joined, site]]
    return sorted(found, key=len, reverse=True)


def _fit_each_other(one: Site, other: Site) -> bool:
    """Whether two sites may describe the same things: by their names, or else by positions."""
    partners = _by_name(one, other.knowledge.cluster_names)
    paired, shared = partners != UNMATCHED, one.has & other.has
    are_named = all(len(site.named) == len(site.centroids) for site in (one, other))
    # However few columns they share: each site of a wide table releases its own choice of them.
    naming = Naming.of(one.centroids[paired], other.centroids, partners[paired])
    if naming is not None and (naming.is_related or are_named):
        return naming.is_related
    if 2 * shared.sum() < min(one.has.sum(), other.has.sum()) or not shared.any():
        return False
    small, large = sorted([one, other], key=lambda site: len(site.centroids))
    if len(small.centroids) < 2 or are_named:  # There is no layout to compare.
        gaps = np.abs(one.centroids[:, None] - other.centroids).min(axis=(0, 1))
        return bool(np.median(gaps[shared]) < FAR)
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
    ridge = DRIFT_VARIANCES[0] / OFFSET_VARIANCE  # τ² / ω², with the least τ².
    diagonal = (present.sum(axis=2) + ridge)[:, :, None] * np.eye(len(values))
    residuals = np.nansum(values - known_mean(values), axis=1).T
    shifts = np.linalg.solve(diagonal - weights @ present.mT, residuals[:, :, None])
    return np.asarray(shifts[:, :, 0].T, dtype=np.float64)


def _settle_clashes(
    sites: Sequence[Site],
    pairing: Sequence[Integers],
    labels: Sequence[Integers],
    names: Sequence[str],
    may_shift: bool,
) -> Iterator[Note]:
    """A group is unpaired if most sites that can judge its name agree against it.

    Short of such a majority either side may err, so the clash is only told.
    """
    suspects, told = list(range(len(sites))), set()
    checks: dict[int, Check] = {}
    while suspects:
        shifted = _consensus(sites, pairing, labels, names, may_shift).sites
        each = zip(shifted, pairing, labels, strict=True)
        values = np.array([_centres(*one, len(names)) for one in each])
        checks |= {at: _check(values, at, pairing[at], may_shift) for at in suspects}
        if not (found := [at for at in suspects if checks[at].misfit]):
            return
        # The worst site first, as it makes the others look wrong too.
        at = max(found, key=lambda at: round(checks[at].misfit, 6))
        suspects, values[at] = [other for other in found if other != at], np.nan
        checks |= {other: _check(values, other, pairing[other], may_shift) for other in suspects}
        others = [check.places for other, check in checks.items() if other != at]
        for group, place in checks[at].places.items():
            if place == group:
                continue
            where = "far from where the others have it"
            if place != UNMATCHED:
                where = f"where the others have {names[place]!r}"
            note = f"{names[group]!r} means two things: in {sites[at].name} it lies {where}."
            votes = [False, *(places[group] == group for places in others if group in places)]
            if np.mean(votes) > 0.5:
                is_outvoted = pairing[at] == group
                pairing[at][is_outvoted] = labels[at][is_outvoted[sites[at].owners]] = UNMATCHED
                yield Note("name_outvoted", f"{note} Left that group out.", "doubt")
            elif group not in told:
                told.add(group)
                yield Note("name_clash", note, "doubt")


class Check(NamedTuple):
    places: dict[int, int]
    """For each of a site's groups that can be judged, the merged group that it is, or UNMATCHED."""
    misfit: float


def _check(values: Floats, at: int, groups: Integers, may_shift: bool) -> Check:
    """Of one site's named `groups`, against the others' consensus. `values` is S×K×d, or NaN."""
    others = known_mean(np.delete(values, at, axis=0))
    known = np.flatnonzero(~np.isnan(others).all(axis=1))
    partners = np.flatnonzero(np.isin(known, groups))
    naming = Naming.of(values[at, known[partners]], others[known], partners, may_shift)
    if naming is None:
        return Check({}, 0.0)
    places = np.append(known, UNMATCHED)[naming.places]
    return Check(dict(zip(known[partners].tolist(), places.tolist(), strict=True)), naming.misfit)
