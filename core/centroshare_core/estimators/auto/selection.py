"""Model selection: the best shift hypothesis and labels for each source, and its Bayes factor."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import gammaln, softmax

from centroshare_core.estimators.auto.mixture import Posterior, Prior, posterior
from centroshare_core.estimators.auto.sample import ProjectedSample, Site
from centroshare_core.kernels.groups import group_sums
from centroshare_core.kernels.sweep import nearest
from centroshare_core.preprocessing.scaling import or_one
from centroshare_core.solvers.matching import UNMATCHED, in_source_order
from centroshare_core.utils.typing import Flags, Floats, Integers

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


class Hypothesis(NamedTuple):
    site: Site
    drift: float
    tied: bool = True
    """If not, only the middle of the prior means is kept, as for an unrelated source."""
    balanced: bool = False
    """Whether the centres' mean must stay at that middle, as closely as with no drift."""

    def prior(self, means: Floats, matches: Integers) -> Prior:
        tied = (matches != UNMATCHED) & self.tied
        centres = np.where(tied[:, None], means[matches], means.mean(axis=0))
        drift = np.where(tied | (not self.tied), self.drift, DRIFTS[-1])
        offset = 0.0 if self.site == "same" else OFFSET_VARIANCE
        if self.balanced:  # A negative ω² takes the drift's variance out of the centres' mean.
            offset = (DRIFTS[0] - self.drift) / len(matches)
        return Prior(centres, drift, np.array(offset))


SITES: tuple[Site, ...] = ("same", "offset", "gain")
TIED = [Hypothesis(site, drift) for site in SITES for drift in DRIFTS]
FREE = [Hypothesis(site, drift, tied=False) for site in SITES[:2] for drift in FREE_DRIFTS]
BALANCED = [Hypothesis("same", drift, tied=False, balanced=True) for drift in FREE_DRIFTS]
UNMOVED = TIED[0]


class Candidate(NamedTuple):
    evidence: float
    hypothesis: Hypothesis
    labels: Integers
    matches: Integers
    """For each cluster, its source cluster or UNMATCHED."""
    rounds: int
    settled: bool
    """Whether the last round moved no row."""


def ascend(
    projected: ProjectedSample,
    hypotheses: Sequence[Hypothesis],
    labels: Integers,
    matches: Integers,
    rounds: int = TRIAL_ROUNDS,
) -> Candidate:
    """Alternate between the best hypothesis for the labels and the best labels for it."""
    mixture = projected.mixture
    prior_means = {site: means @ projected.axes for site, means in projected.prior_means.items()}
    priors = [hypothesis.prior(prior_means[hypothesis.site], matches) for hypothesis in hypotheses]
    stacked = Prior(*map(np.array, zip(*priors, strict=True)))
    cost = np.array([GAIN_COST * mixture.width * (each.site == "gain") for each in hypotheses])
    scores = mixture.evidence(labels, stacked) - cost
    done, settled = 0, False
    while done < rounds and not settled:
        before = labels
        labels = mixture.relabel(labels, priors[scores.argmax()], keep=matches == UNMATCHED)
        done, settled = done + 1, bool((labels == before).all())
        if not settled:
            scores = mixture.evidence(labels, stacked) - cost
    return Candidate(
        float(scores.max()), hypotheses[scores.argmax()], labels, matches, done, settled
    )


def ascend_to_convergence(
    projected: ProjectedSample, hypotheses: Sequence[Hypothesis], found: Candidate
) -> Candidate:
    """Go on until no row moves."""
    if found.settled:
        return found
    further = ascend(projected, hypotheses, found.labels, found.matches, MOST_ROUNDS - found.rounds)
    return further._replace(rounds=found.rounds + further.rounds)


def best_of(candidates: Iterable[Candidate]) -> Candidate:
    # Rounded, so that the first of two equal candidates wins in any unit.
    return max(candidates, key=lambda candidate: round(candidate.evidence, 6))


Start = tuple[Integers, Integers]


def all_starts(projected: ProjectedSample) -> list[Start]:
    return list({np.concatenate(start).tobytes(): start for start in _starts(projected)}.values())


def from_source(projected: ProjectedSample, site: Site) -> Start:
    """Nearest-centre labels on the busiest centres. Extra clusters take the worst-fitting rows."""
    rows, centres = projected.mixture.rows, projected.prior_means[site] @ projected.axes
    sizes = np.bincount(nearest(rows, centres)[0], minlength=len(centres))
    matches = np.sort(np.argsort(-sizes, kind="stable")[: projected.count])
    centres = centres[matches]
    while len(centres) < projected.count:
        farthest = rows[nearest(rows, centres)[1].argmax()]
        centres, matches = np.vstack([centres, farthest]), np.append(matches, UNMATCHED)
    return nearest(rows, centres)[0], matches


def from_partition(projected: ProjectedSample, site: Site, labels: Integers) -> Start:
    """A partition of the target, with its groups paired to the source's centres."""
    centres, count = projected.prior_means[site] @ projected.axes, projected.count
    sizes, sums = group_sums(projected.mixture.rows, labels, count)
    # Not squared: squares would shift a chain of well-matched groups along to suit one new group.
    gaps = cdist(sums / or_one(sizes)[:, None], centres)
    order, matches = in_source_order(sizes[:, None] * gaps)
    paired, partners = order[matches != UNMATCHED], matches[matches != UNMATCHED]
    moves = gaps[paired, partners] ** 2
    if (moves < centres.shape[1]).mean() >= 0.5:  # If half match, the far ones are new groups.
        matches[np.flatnonzero(moves > name_reach(centres)[partners])] = UNMATCHED
    return order.argsort()[labels], matches


def name_reach(means: Floats) -> Floats:
    """The squared distance that a cluster may drift from each source centre and keep its name."""
    gaps = np.sort(cdist(means, means, "sqeuclidean"), axis=1)[:, min(1, len(means) - 1)]
    # Well short of the next centre, but never less than a group's own radius.
    reach: Floats = np.maximum(gaps / 2, means.shape[1])
    return reach


def _starts(projected: ProjectedSample) -> Iterator[Start]:
    for site in projected.prior_means:
        yield from_source(projected, site)
        if site != "gain":
            yield from (from_partition(projected, site, own) for own in projected.own)


# A centre within half a spread for each column of the source's has not moved.
STANDING = 0.25
# Nats in favour of a source whose target has too few rows to cluster alone.
FEW_ROWS_BONUS = 3.0


@dataclass(frozen=True)
class SourceFit:
    projected: ProjectedSample
    found: Candidate
    prior: Prior
    """Over all the columns of the projected sample."""
    log_bayes_factor: float
    """The log Bayes factor against an unrelated source."""

    @classmethod
    def without_source(cls, projected: ProjectedSample) -> Self:
        return cls._of(
            projected, ascend_to_convergence(projected, FREE, _fit_alone(projected)), 0.0
        )

    @classmethod
    def of_source(cls, projected: ProjectedSample) -> Self:
        return cls._of(projected, *_fit_source(projected))._with_own_drifts()

    @classmethod
    def _of(cls, projected: ProjectedSample, found: Candidate, log_bayes_factor: float) -> Self:
        prior = found.hypothesis.prior(projected.prior_means[found.hypothesis.site], found.matches)
        return cls(projected, found, prior, log_bayes_factor)

    @property
    def tied(self) -> Flags:
        return np.not_equal(self.found.matches, UNMATCHED)

    @property
    def is_useful(self) -> bool:
        return self.log_bayes_factor > 0 and bool(self.tied[self.found.labels].any())

    def posterior(self) -> Posterior:
        return posterior(*self._tally(), self.prior)

    def _tally(self) -> tuple[Floats, Floats]:
        return group_sums(self.projected.points, self.found.labels, self.projected.count)

    def _with_own_drifts(self) -> Self:
        """Give each cluster its own τ², and untie those that are too far off to keep a name."""
        projected, found, (sizes, sums) = self.projected, self.found, self._tally()
        tied, fit = self.tied & (sizes > 0), self.posterior()
        if not tied.any():
            return self
        whiten = projected.mixture.predictor(projected.axes, found.labels, self.prior).projection
        gaps = (sums / or_one(sizes)[:, None] - fit.prior_means) @ whiten
        own = ((gaps**2).mean(axis=1) - 1 / or_one(sizes)).clip(DRIFTS[0])
        # One cluster's estimate is noisy, so it is pooled with the typical one.
        drift = np.where(tied, (own + np.median(own[tied])) / 2, self.prior.drift)
        reach = name_reach(projected.prior_means[found.hypothesis.site])[found.matches]
        strayed = tied & (((fit.centres - fit.prior_means) ** 2).sum(axis=1) > reach)
        found = found._replace(matches=np.where(strayed, UNMATCHED, found.matches))
        return replace(self, found=found, prior=self.prior._replace(drift=drift))


def _fit_source(projected: ProjectedSample) -> tuple[Candidate, float]:
    benefit = FEW_ROWS_BONUS * (len(projected.points) < projected.count)
    # Real groups are never quite Gaussian, so a wider search would gain by shifting a source that
    # already fits, to split one group among several names.
    plain = _fit_as_it_stands(projected)
    if (
        plain
        and (log_bayes_factor := plain.evidence - _untied_evidence(projected, plain) + benefit) > 0
    ):
        return ascend_to_convergence(projected, [UNMOVED], plain), log_bayes_factor
    best = best_of(ascend(projected, TIED, *start) for start in all_starts(projected))
    # A shifted source can find the right groups for the wrong reason: pair them again, unshifted.
    best = best_of([best, ascend(projected, TIED, *from_partition(projected, "same", best.labels))])
    hypotheses = TIED
    # An offset shows only in how groups lie to one another. Without that it could give any name.
    if len(projected.points) <= projected.count or len(np.unique(best.labels)) == 1:
        hypotheses = [hypothesis for hypothesis in TIED if hypothesis.site == "same"]
        best = ascend(projected, hypotheses, *from_source(projected, "same"))
    rival = max(_untied_evidence(projected, each) for each in (best, _fit_alone(projected)))
    return ascend_to_convergence(projected, hypotheses, best), best.evidence - rival + benefit


def _fit_as_it_stands(projected: ProjectedSample) -> Candidate | None:
    """The fit with no offset and next to no drift, unless its own groups call for either."""
    found = ascend(projected, [UNMOVED], *from_source(projected, "same"))
    hypothesis = ascend(projected, TIED, found.labels, found.matches, rounds=0).hypothesis
    if hypothesis != UNMOVED or UNMATCHED in found.matches:
        return None
    # The covariance can stretch to hide a new group inside a cluster, so check plain distances too.
    prior = UNMOVED.prior(projected.prior_means["same"] @ projected.axes, found.matches)
    moves = projected.mixture.fit(found.labels, prior)[1].centres - prior.centres
    return found if (moves**2).sum(axis=1).max() < STANDING * projected.points.shape[1] else None


def _fit_alone(projected: ProjectedSample) -> Candidate:
    untied = np.full(projected.count, UNMATCHED)
    return best_of(ascend(projected, FREE, labels, untied) for labels in projected.own)


def _untied_evidence(projected: ProjectedSample, found: Candidate) -> float:
    """The evidence for the same groups with no source, over every way of numbering them."""
    empty = projected.count - len(np.unique(found.labels))
    # With every group present, an unrelated source may match their overall mean by chance.
    rivals = FREE + BALANCED if empty == 0 and projected.count > 1 else FREE
    free = ascend(projected, rivals, found.labels, found.matches, rounds=0)
    return float(free.evidence + gammaln(projected.count + 1) - gammaln(empty + 1))


def weigh(fits: Sequence[SourceFit]) -> Floats:
    """Posterior weights, tempered since columns are never independent. All 0 if none is useful."""
    useful = np.array([fit.is_useful for fit in fits], dtype=bool)
    weights = np.zeros(len(fits))
    if useful.any():
        width = max(fit.projected.mixture.width for fit in fits)
        log_bayes_factors = np.array([fit.log_bayes_factor for fit in fits])
        weights[useful] = softmax(log_bayes_factors[useful] / width**0.5)
    return weights


def blend(fits: Sequence[SourceFit], weights: Floats) -> SourceFit:
    """The best source, with each centre moved towards the others' centres for the same rows."""
    lead = fits[int(weights.argmax())]
    centres, ours = lead.prior.centres.copy(), lead.posterior().prior_means
    for other, weight in zip(fits, weights, strict=True):
        if other is not lead and weight > 0:
            here, there = _same_clusters(lead, other)
            theirs = lead.projected.scaler.transform(
                other.projected.scaler.inverse_transform(other.posterior().prior_means)
            )
            centres[here] += weight * (theirs[there] - ours[here])
    return replace(lead, prior=lead.prior._replace(centres=centres))


def _same_clusters(first: SourceFit, second: SourceFit) -> tuple[np.ndarray, ...]:
    """The pairs of tied clusters that have more than half of their rows in common."""
    both = first.projected.inliers & second.projected.inliers
    shared = np.zeros((first.projected.count, second.projected.count))
    np.add.at(
        shared,
        tuple(each.found.labels[both[each.projected.inliers]] for each in (first, second)),
        1,
    )
    union = shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared
    return np.nonzero(first.tied[:, None] & second.tied & (shared > union / 2))
