"""Several sources: how far each is trusted, and how the others pull the best one's centres."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from centroshare_core.estimators.auto.hearing import Hearing
from centroshare_core.utils.typing import Floats


def weigh(hearings: Sequence[Hearing]) -> Floats:
    """Posterior weights, tempered since columns are never independent. All 0 if none is useful."""
    useful = np.array([hearing.is_useful for hearing in hearings], dtype=bool)
    weights = np.zeros(len(hearings))
    if useful.any():
        width = max(hearing.scene.mixture.width for hearing in hearings)
        supports = np.array([hearing.support for hearing in hearings])
        weights[useful] = softmax(supports[useful] / width**0.5)
    return weights


def blend(hearings: Sequence[Hearing], weights: Floats) -> Hearing:
    """The best source, with each centre moved towards the others' centres for the same rows."""
    lead = hearings[int(weights.argmax())]
    centres, ours = lead.prior.centres.copy(), lead.posterior().anchors
    for other, weight in zip(hearings, weights, strict=True):
        if other is not lead and weight > 0:
            here, there = _same_clusters(lead, other)
            theirs = lead.scene.scaler.transform(
                other.scene.scaler.inverse_transform(other.posterior().anchors)
            )
            centres[here] += weight * (theirs[there] - ours[here])
    return replace(lead, prior=lead.prior._replace(centres=centres))


def _same_clusters(first: Hearing, second: Hearing) -> tuple[np.ndarray, ...]:
    """The pairs of tied clusters that have more than half of their rows in common."""
    both = first.scene.tame & second.scene.tame
    shared = np.zeros((first.scene.count, second.scene.count))
    np.add.at(
        shared, tuple(each.found.labels[both[each.scene.tame]] for each in (first, second)), 1
    )
    union = shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared
    return np.nonzero(first.tied[:, None] & second.tied & (shared > union / 2))
