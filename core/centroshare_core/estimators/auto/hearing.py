"""Hear one source's case: its best fit to the target, against the best fit without it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammaln

from centroshare_core.estimators.auto import starts
from centroshare_core.estimators.auto.accounts import (
    BALANCED,
    DRIFTS,
    FREE,
    TIED,
    UNMOVED,
    Candidate,
    best_of,
    climb,
    settle,
)
from centroshare_core.estimators.auto.mixture import Posterior, Prior, posterior
from centroshare_core.estimators.auto.scene import Scene
from centroshare_core.kernels.tally import tally
from centroshare_core.preprocessing.scaling import or_one
from centroshare_core.solvers.matching import UNMATCHED
from centroshare_core.utils.typing import Flags, Floats

# A centre within half a spread for each column of the source's has not moved.
STANDING = 0.25
# Nats in favour of a source whose target has too few rows to cluster alone.
BENEFIT_OF_DOUBT = 3.0


@dataclass(frozen=True)
class Hearing:
    scene: Scene
    found: Candidate
    prior: Prior
    """Over all the columns of the scene's space."""
    support: float
    """The log Bayes factor against an unrelated source."""

    @classmethod
    def without_source(cls, scene: Scene) -> Self:
        return cls._of(scene, settle(scene, FREE, _fit_alone(scene)), 0.0)

    @classmethod
    def of_source(cls, scene: Scene) -> Self:
        return cls._of(scene, *_fit_source(scene))._with_own_drifts()

    @classmethod
    def _of(cls, scene: Scene, found: Candidate, support: float) -> Self:
        prior = found.account.prior(scene.layouts[found.account.site], found.matches)
        return cls(scene, found, prior, support)

    @property
    def tied(self) -> Flags:
        return np.not_equal(self.found.matches, UNMATCHED)

    @property
    def is_useful(self) -> bool:
        return self.support > 0 and bool(self.tied[self.found.labels].any())

    def posterior(self) -> Posterior:
        return posterior(*self._tally(), self.prior)

    def _tally(self) -> tuple[Floats, Floats]:
        return tally(self.scene.points, self.found.labels, self.scene.count)

    def _with_own_drifts(self) -> Self:
        """Give each cluster its own τ², and untie those that are too far off to keep a name."""
        scene, found, (sizes, sums) = self.scene, self.found, self._tally()
        tied, fit = self.tied & (sizes > 0), self.posterior()
        if not tied.any():
            return self
        whiten = scene.mixture.predictor(scene.axes, found.labels, self.prior).projection
        gaps = (sums / or_one(sizes)[:, None] - fit.anchors) @ whiten
        own = ((gaps**2).mean(axis=1) - 1 / or_one(sizes)).clip(DRIFTS[0])
        # One cluster's estimate is noisy, so it is pooled with the typical one.
        drift = np.where(tied, (own + np.median(own[tied])) / 2, self.prior.drift)
        reach = starts.name_reach(scene.layouts[found.account.site])[found.matches]
        strayed = tied & (((fit.centres - fit.anchors) ** 2).sum(axis=1) > reach)
        found = found._replace(matches=np.where(strayed, UNMATCHED, found.matches))
        return replace(self, found=found, prior=self.prior._replace(drift=drift))


def _fit_source(scene: Scene) -> tuple[Candidate, float]:
    benefit = BENEFIT_OF_DOUBT * (len(scene.points) < scene.count)
    # Real groups are never quite Gaussian, so a wider search would gain by shifting a source that
    # already fits, to split one group among several names.
    plain = _fit_as_it_stands(scene)
    if plain and (support := plain.evidence - _untied_evidence(scene, plain) + benefit) > 0:
        return settle(scene, [UNMOVED], plain), support
    best = best_of(climb(scene, TIED, *start) for start in starts.all_starts(scene))
    # A shifted source can find the right groups for the wrong reason: pair them again, unshifted.
    best = best_of([best, climb(scene, TIED, *starts.from_partition(scene, "same", best.labels))])
    accounts = TIED
    # An offset shows only in how groups lie to one another. Without that it could give any name.
    if len(scene.points) <= scene.count or len(np.unique(best.labels)) == 1:
        accounts = [account for account in TIED if account.site == "same"]
        best = climb(scene, accounts, *starts.from_source(scene, "same"))
    rival = max(_untied_evidence(scene, each) for each in (best, _fit_alone(scene)))
    return settle(scene, accounts, best), best.evidence - rival + benefit


def _fit_as_it_stands(scene: Scene) -> Candidate | None:
    """The fit with no offset and next to no drift, unless its own groups call for either."""
    found = climb(scene, [UNMOVED], *starts.from_source(scene, "same"))
    account = climb(scene, TIED, found.labels, found.matches, rounds=0).account
    if account != UNMOVED or UNMATCHED in found.matches:
        return None
    # The covariance can stretch to hide a stranger inside a cluster, so check plain distances too.
    prior = UNMOVED.prior(scene.layouts["same"] @ scene.axes, found.matches)
    moves = scene.mixture.fit(found.labels, prior)[1].centres - prior.centres
    return found if (moves**2).sum(axis=1).max() < STANDING * scene.points.shape[1] else None


def _fit_alone(scene: Scene) -> Candidate:
    untied = np.full(scene.count, UNMATCHED)
    return best_of(climb(scene, FREE, labels, untied) for labels in scene.own)


def _untied_evidence(scene: Scene, found: Candidate) -> float:
    """The evidence for the same groups with no source, over every way of numbering them."""
    empty = scene.count - len(np.unique(found.labels))
    # With every group there, a source earns nothing for knowing their mean: a stranger may too.
    rivals = FREE + BALANCED if empty == 0 and scene.count > 1 else FREE
    free = climb(scene, rivals, found.labels, found.matches, rounds=0)
    return float(free.evidence + gammaln(scene.count + 1) - gammaln(empty + 1))
