"""Accounts of how the target's site stands to the source's, and the labels that suit them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from centroshare_core.estimators.auto.mixture import Prior
from centroshare_core.estimators.auto.scene import Scene, Site
from centroshare_core.solvers.matching import UNMATCHED
from centroshare_core.utils.typing import Floats, Integers

# τ², in within-cluster variances: next to none, some, and as far as a new group would be.
DRIFTS = (0.06, 0.5, 3.0)
# The spread of centres that no source predicts.
FREE_DRIFTS = (0.3, 1.0, 3.0, 10.0)
OFFSET_VARIANCE = 10.0
# Nats for each axis, since the gains are fitted and not integrated out.
GAIN_COST = 0.5
# Enough to rank the starts. Only the winner goes on until no row moves.
TRIAL_ROUNDS = 2
MOST_ROUNDS = 50


class Account(NamedTuple):
    site: Site
    drift: float
    tied: bool = True
    """If not, only the middle of the layout is kept, which is all that an unrelated source has."""
    balanced: bool = False
    """Whether the centres' mean must stay at that middle, as closely as an unmoved layout's."""

    def prior(self, layout: Floats, matches: Integers) -> Prior:
        tied = (matches != UNMATCHED) & self.tied
        centres = np.where(tied[:, None], layout[matches], layout.mean(axis=0))
        drift = np.where(tied | (not self.tied), self.drift, DRIFTS[-1])
        offset = 0.0 if self.site == "same" else OFFSET_VARIANCE
        if self.balanced:  # A negative ω² takes the drift's variance out of the centres' mean.
            offset = (DRIFTS[0] - self.drift) / len(matches)
        return Prior(centres, drift, np.array(offset))


SITES: tuple[Site, ...] = ("same", "offset", "gain")
TIED = [Account(site, drift) for site in SITES for drift in DRIFTS]
FREE = [Account(site, drift, tied=False) for site in SITES[:2] for drift in FREE_DRIFTS]
BALANCED = [Account("same", drift, tied=False, balanced=True) for drift in FREE_DRIFTS]
UNMOVED = TIED[0]


class Candidate(NamedTuple):
    evidence: float
    account: Account
    labels: Integers
    matches: Integers
    """For each cluster, its source cluster or UNMATCHED."""
    rounds: int
    settled: bool
    """Whether the last round moved no row."""


def climb(
    scene: Scene,
    accounts: Sequence[Account],
    labels: Integers,
    matches: Integers,
    rounds: int = TRIAL_ROUNDS,
) -> Candidate:
    """Alternate between the best account of the labels and the best labels for the account."""
    mixture = scene.mixture
    layouts = {site: layout @ scene.axes for site, layout in scene.layouts.items()}
    priors = [account.prior(layouts[account.site], matches) for account in accounts]
    stacked = Prior(*map(np.array, zip(*priors, strict=True)))
    cost = np.array([GAIN_COST * mixture.width * (each.site == "gain") for each in accounts])
    scores = mixture.evidence(labels, stacked) - cost
    done, settled = 0, False
    while done < rounds and not settled:
        before = labels
        labels = mixture.relabel(labels, priors[scores.argmax()], keep=matches == UNMATCHED)
        done, settled = done + 1, bool((labels == before).all())
        if not settled:
            scores = mixture.evidence(labels, stacked) - cost
    return Candidate(float(scores.max()), accounts[scores.argmax()], labels, matches, done, settled)


def settle(scene: Scene, accounts: Sequence[Account], found: Candidate) -> Candidate:
    """Climb on until no row moves."""
    if found.settled:
        return found
    further = climb(scene, accounts, found.labels, found.matches, MOST_ROUNDS - found.rounds)
    return further._replace(rounds=found.rounds + further.rounds)


def best_of(candidates: Iterable[Candidate]) -> Candidate:
    # Rounded, so that the first of two equal candidates wins in any unit.
    return max(candidates, key=lambda candidate: round(candidate.evidence, 6))
