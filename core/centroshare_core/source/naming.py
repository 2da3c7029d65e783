"""Order and name the clusters, using nothing but what is published."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist

from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge, default_names
from centroshare_core.preprocessing.scaling import Scaler
from centroshare_core.solvers.matching import UNMATCHED, in_source_order
from centroshare_core.source.options import Request
from centroshare_core.source.records import Records, regroup
from centroshare_core.source.release import Notes, Release
from centroshare_core.tables.columns import match_names
from centroshare_core.tables.labels import label_key
from centroshare_core.utils.typing import Floats, Integers
from centroshare_core.utils.wording import list_names

MOST_TRAITS = 3
# In units of `scale`.
LEAST_GAP = 0.25


def check_group_names(records: Records, names: tuple[str, ...]) -> dict[str, str]:
    """The published name of each existing group, in order: `names` reorders or renames them."""
    found = records.group_names
    by_key = {label_key(label): label for label in found}
    if sorted(map(label_key, names)) == sorted(by_key):
        return {by_key[label_key(name)]: name for name in names}
    if len(names) == len(found) and set(names).isdisjoint(found):
        return dict(zip(found, names, strict=True))
    raise InputError(
        "names",
        f"must list the {len(found)} labels in the order wanted, or give each a new name, in "
        "their sorted order.",
    )


def arrange(release: Release, records: Records, request: Request, notes: Notes) -> Release:
    knowledge, previous = release.knowledge, request.previous
    if request.has_groups:
        return release.arranged(*_arrange_groups(knowledge, records, request, notes))
    # By value, since the order in which clusters are found follows their sizes and the rows'.
    order = np.lexsort(knowledge.centroids.T[::-1])
    release = release.arranged(order, list(default_names(len(order))))
    if previous is not None:
        release = release.arranged(*_follow(release.knowledge, previous, notes))
    if request.names is None:
        return release
    # A private release is paid for already, so it is not refused for a cluster that it lacks.
    if len(request.names) != len(order) and "epsilon" not in knowledge.privacy:
        raise InputError(
            "names", f"has {len(request.names)} names, but there are {len(order)} clusters."
        )
    return release.arranged(np.arange(len(order)), list(request.names[: len(order)]))


def _arrange_groups(
    knowledge: Knowledge, records: Records, request: Request, notes: Notes
) -> tuple[Integers, list[str]]:
    spelled = {name: name for name in records.group_names}
    if request.names is not None:
        spelled = check_group_names(records, request.names)
    names = [spelled[name] for name in knowledge.cluster_names]
    earlier = request.previous.cluster_names if request.previous else ()
    wanted = list(dict.fromkeys([*earlier, *spelled.values()]))
    order = regroup(np.arange(len(names)), names, wanted).argsort()
    if request.previous is not None:
        _note_changes(earlier, names, notes)
    return order, [names[group] for group in order]


def _follow(knowledge: Knowledge, previous: Knowledge, notes: Notes) -> tuple[Integers, list[str]]:
    """Clusters take the place and name of their match in `previous`. New ones come last."""
    old, new = _in_one_space(previous, knowledge)
    # Not squared: squares would shift a chain of good matches along to suit one newcomer.
    gaps = cdist(old, new)
    order, partners = in_source_order(gaps.T)
    matches, matched = partners[partners != UNMATCHED], order[partners != UNMATCHED]
    unused = (f"cluster {n}" for n in count(len(old)))
    fresh = list(
        islice((n for n in unused if n not in previous.cluster_names), len(new) - len(matched))
    )
    names = [previous.cluster_names[match] for match in matches]

    neighbour = (cdist(old, old) + np.diag(np.full(len(old), np.inf))).min(axis=1)
    if strayed := [names[at] for at in np.flatnonzero(gaps[matches, matched] > neighbour[matches])]:
        notes.add(f"Check {list_names(strayed)}: moved further than the nearest other centroid.")
    _note_changes(previous.cluster_names, names + fresh, notes)
    return order, names + fresh


def _note_changes(earlier: Sequence[str], names: Sequence[str], notes: Notes) -> None:
    if gone := [name for name in earlier if name not in names]:
        notes.add(f"No cluster continues {list_names(gone)} from the previous version.")
    if fresh := [name for name in names if name not in earlier]:
        notes.add(f"New since the previous version: {list_names(fresh)}.")


def _in_one_space(previous: Knowledge, knowledge: Knowledge) -> tuple[Floats, Floats]:
    if previous.features and knowledge.features:
        found = match_names(previous.features, dict(enumerate(knowledge.features)), "previous")
        if not found:
            raise InputError("previous", "shares no feature with this table.")
        previous = previous.select(np.array([previous.features.index(n) for n in found.values()]))
        knowledge = knowledge.select(np.array(list(found)))
    elif previous.n_features != knowledge.n_features:
        raise InputError("previous", "must have the same features as this table.")
    scaler = Scaler.of_source(knowledge, "auto")
    return scaler.transform(previous.centroids), scaler.transform(knowledge.centroids)


@dataclass(frozen=True)
class Trait:
    feature: str
    direction: Literal["higher", "lower"]
    value: float
    """The centroid's, in the data's own units."""
    gap: float
    """How far that is from the other clusters' rows, in units of `scale`."""


@dataclass(frozen=True)
class Profile:
    name: str
    size: int
    traits: tuple[Trait, ...]
    """The most distinctive first."""


def describe(release: Release) -> tuple[Profile, ...]:
    knowledge, features = release.knowledge, release.feature_names
    centres = Scaler.of_source(knowledge, "auto").transform(knowledge.centroids)
    weights = np.maximum(release.sizes, 1)[:, None]
    sums = weights * centres
    gaps = centres - (sums.sum(axis=0) - sums) / np.maximum(weights.sum() - weights, 1)
    return tuple(
        Profile(
            name,
            int(size),
            tuple(
                Trait(
                    features[column],
                    "higher" if gap[column] > 0 else "lower",
                    float(centroid[column]),
                    round(abs(float(gap[column])), 2),
                )
                for column in np.argsort(-np.abs(gap), kind="stable")[:MOST_TRAITS]
                if abs(gap[column]) >= LEAST_GAP
            ),
        )
        for name, size, centroid, gap in zip(
            knowledge.cluster_names, release.sizes, knowledge.centroids, gaps, strict=True
        )
    )
