"""Starting labels, each with the source cluster behind every cluster."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from centroshare_core.estimators.auto.scene import Scene, Site
from centroshare_core.kernels.sweep import nearest
from centroshare_core.kernels.tally import tally
from centroshare_core.preprocessing.scaling import or_one
from centroshare_core.solvers.matching import UNMATCHED
from centroshare_core.utils.typing import Floats, Integers

Start = tuple[Integers, Integers]


def all_starts(scene: Scene) -> list[Start]:
    return list({np.concatenate(start).tobytes(): start for start in _starts(scene)}.values())


def from_source(scene: Scene, site: Site) -> Start:
    """Nearest-centre labels on the busiest centres. Extra clusters take the worst-fitting rows."""
    rows, centres = scene.mixture.rows, scene.layouts[site] @ scene.axes
    sizes = np.bincount(nearest(rows, centres)[0], minlength=len(centres))
    matches = np.sort(np.argsort(-sizes, kind="stable")[: scene.count])
    centres = centres[matches]
    while len(centres) < scene.count:
        farthest = rows[nearest(rows, centres)[1].argmax()]
        centres, matches = np.vstack([centres, farthest]), np.append(matches, UNMATCHED)
    return nearest(rows, centres)[0], matches


def from_partition(scene: Scene, site: Site, labels: Integers) -> Start:
    """A partition of the target, with its groups paired to the source's centres."""
    centres, count = scene.layouts[site] @ scene.axes, scene.count
    sizes, sums = tally(scene.mixture.rows, labels, count)
    # Not squared: squares would shift a chain of well-matched groups along to suit one stranger.
    gaps = cdist(sums / or_one(sizes)[:, None], centres)
    groups, partners = linear_sum_assignment(sizes[:, None] * gaps)
    paired, partners = groups[partners.argsort()], np.sort(partners)
    order = np.concatenate([paired, np.setdiff1d(np.arange(count), paired)])
    matches = np.concatenate([partners, np.full(count - len(partners), UNMATCHED)])
    moves = gaps[paired, partners] ** 2
    if (moves < centres.shape[1]).mean() >= 0.5:  # If half match, the far ones are strangers.
        matches[np.flatnonzero(moves > name_reach(centres)[partners])] = UNMATCHED
    return order.argsort()[labels], matches


def name_reach(layout: Floats) -> Floats:
    """The squared distance that a cluster may drift from each source centre and keep its name."""
    gaps = np.sort(cdist(layout, layout, "sqeuclidean"), axis=1)[:, min(1, len(layout) - 1)]
    # Well short of the next centre, but never less than a group's own radius.
    reach: Floats = np.maximum(gaps / 2, layout.shape[1])
    return reach


def _starts(scene: Scene) -> Iterator[Start]:
    for site in scene.layouts:
        yield from_source(scene, site)
        if site != "gain":
            yield from (from_partition(scene, site, own) for own in scene.own)
