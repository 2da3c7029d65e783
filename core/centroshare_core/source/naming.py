"""Order and name the clusters from what is published, and profile them to help choose names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, count, islice

import numpy as np
import pandas as pd

from centroshare_core.columns import align
from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge, default_names
from centroshare_core.preprocessing.scaling import Scaler
from centroshare_core.solvers.matching import UNMATCHED, in_source_order
from centroshare_core.source.options import ExtractOptions
from centroshare_core.source.release import Release
from centroshare_core.tables.features import Features
from centroshare_core.tables.labels import Labels, label_key
from centroshare_core.traits import Trait, traits_of
from centroshare_core.utils.typing import Floats
from centroshare_core.utils.validation import MIN_GROUP_SIZE
from centroshare_core.utils.wording import list_names
from centroshare_schemas.notes import Note

# In standard errors: too far for chance, even among thousands of columns.
UNLIKE_SCORE = 5.0


def refuse_joining_unlike_groups(sample: Features) -> None:
    """Labels that differ only in case are one group, but genotypes such as AA and Aa are not."""
    if sample.labels is None or (typed := sample.labels.as_typed) is None:
        return
    spellings = defaultdict(list)
    for code in np.flatnonzero(typed.sizes >= MIN_GROUP_SIZE).tolist():
        spellings[label_key(typed.names[code])].append(code)
    for one, other in chain.from_iterable(combinations(each, 2) for each in spellings.values()):
        if typed.names[one].split() == typed.names[other].split():
            continue
        ours, theirs = (pd.DataFrame(sample.values[typed.codes == code]) for code in (one, other))
        gaps, variance = (ours.mean() - theirs.mean()).abs(), (ours.var() + theirs.var()) / 2
        error = np.sqrt(variance * (1 / ours.count() + 1 / theirs.count()))
        if ((gaps > np.sqrt(variance)) & (gaps > UNLIKE_SCORE * error)).any():
            raise InputError(
                "labels",
                f"{typed.names[one]!r} and {typed.names[other]!r} differ only in case, but their "
                "rows differ. Rename one to keep them apart, or spell them alike to join them.",
            )


def arrange(release: Release, labels: Labels | None, options: ExtractOptions) -> Release:
    """The release in its final order, with its final names."""
    knowledge, names = release.knowledge, options.names
    if labels:
        return _arrange_groups(release, _group_names(labels.names, names), options.previous)
    # By value, since the order in which clusters are found follows their sizes and the rows'.
    order = np.lexsort(knowledge.centroids.T[::-1])
    release = release.arranged(order, default_names(len(order)))
    if options.previous is not None:
        release = _follow(release, options.previous)
    if names is None:
        return release
    # A private release is paid for already, so it is not refused for a cluster that it lacks.
    if len(names) != len(order) and options.epsilon is None:
        raise InputError("names", f"has {len(names)} names, but there are {len(order)} clusters.")
    return release.arranged(np.arange(len(order)), names[: len(order)])


def _group_names(found: list[str], names: Sequence[str] | None) -> dict[str, str]:
    """The published name of each existing group, in order: `names` reorders or renames them."""
    by_key, names = {label_key(label): label for label in found}, names or found
    if sorted(map(label_key, names)) == sorted(by_key):
        return {by_key[label_key(name)]: name for name in names}
    if len(names) == len(found) and set(names).isdisjoint(found):
        return dict(zip(found, names, strict=True))
    raise InputError(
        "names",
        f"must list the {len(found)} labels in the order wanted, or give each a new name, in "
        "their sorted order.",
    )


def _arrange_groups(release: Release, named: dict[str, str], previous: Knowledge | None) -> Release:
    places = {named[label]: at for at, label in enumerate(release.knowledge.cluster_names)}
    earlier = previous.cluster_names if previous else ()
    names = [name for name in dict.fromkeys([*earlier, *named.values()]) if name in places]
    notes = list(_changes(earlier, names)) if previous else []
    return release.arranged(np.array([places[name] for name in names]), names, notes)


def _follow(release: Release, previous: Knowledge) -> Release:
    """Clusters take the place and name of their match in `previous`. New ones come last."""
    from scipy.spatial.distance import cdist  # Slow to import, and only needed here.

    old, new = _scaled_alike(previous, release.knowledge)
    # Not squared: squares would shift a chain of good matches along to suit one newcomer.
    distances = cdist(old, new)
    order, partners = in_source_order(distances.T)
    matches, matched = partners[partners != UNMATCHED], order[partners != UNMATCHED]
    names = [previous.cluster_names[match] for match in matches]
    fresh = (f"cluster {n}" for n in count(len(old)))
    names += islice((n for n in fresh if n not in previous.cluster_names), len(new) - len(matched))

    notes = list(_changes(previous.cluster_names, names))
    neighbour = (cdist(old, old) + np.diag(np.full(len(old), np.inf))).min(axis=1)
    moved = np.flatnonzero(distances[matches, matched] > neighbour[matches])
    if strayed := list_names([names[at] for at in moved]):
        message = f"Check {strayed}: moved further than the nearest other centroid."
        notes.insert(0, Note("groups_moved", message))
    return release.arranged(order, names, notes)


def _changes(earlier: Sequence[str], names: Sequence[str]) -> Iterator[Note]:
    if gone := list_names([name for name in earlier if name not in names]):
        yield Note("groups_gone", f"No cluster continues {gone} from the previous version.")
    if fresh := list_names([name for name in names if name not in earlier]):
        yield Note("groups_new", f"New since the previous version: {fresh}.")


def _scaled_alike(previous: Knowledge, knowledge: Knowledge) -> tuple[Floats, Floats]:
    are_named = previous.features and knowledge.features
    if not are_named and previous.n_features != knowledge.n_features:
        raise InputError("previous", "must have the same features as this table.")
    places = align(knowledge, previous, "previous")
    if not len(shared := np.flatnonzero(places >= 0)):
        raise InputError("previous", "shares no feature with this table.")
    scaler = Scaler.of_source(knowledge.select(shared), "auto")
    old, new = previous.centroids[:, places[shared]], knowledge.centroids[:, shared]
    return scaler.transform(old), scaler.transform(new)


@dataclass(frozen=True)
class Profile:
    name: str
    size: int
    traits: tuple[Trait, ...]
    """The most distinctive first."""


def describe(release: Release) -> tuple[Profile, ...]:
    """What sets each cluster apart from the others. It has their sizes, and so stays local."""
    knowledge, features = release.knowledge, release.feature_names
    sizes = np.array([each.sizes[0] for each in release.exposures])
    measured = np.array([each.measured for each in release.exposures])
    # A value that only stands in for a withheld one describes nobody.
    weights = np.maximum(sizes, 1)[:, None] * measured
    each = zip(knowledge.cluster_names, sizes, traits_of(knowledge, features, weights), strict=True)
    return tuple(Profile(name, int(size), traits) for name, size, traits in each)
