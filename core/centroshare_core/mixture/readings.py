"""Rival readings of a site: where each starts, and what weight it gets.

A reading says how the site is shifted, whether a column is faulty, and whether there is a new
group. Rows without labels often allow several, so the answer is their weighted average.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from centroshare_core.mixture.em import Mixture, Prior, Shift, Start, fit_further
from centroshare_core.mixture.sample import Sample
from centroshare_core.moments import group_means
from centroshare_core.priors import (
    APART,
    COLUMNS_TRIED,
    FAULT_NATS,
    LEAST_GROUP_ROWS,
    PRIOR_ROWS,
    RESOLUTION,
    ROUNDS,
    TRUST,
    VAGUE_ROWS,
)
from centroshare_core.solvers.matching import UNMATCHED, in_source_order
from centroshare_core.utils.typing import Floats, Integers


@dataclass(frozen=True)
class Fit:
    sample: Sample
    prior: Prior
    readings: Mixture
    weights: Floats

    @cached_property
    def memberships(self) -> Floats:
        """K×N."""
        return np.tensordot(self.weights, self.readings.memberships, 1)

    @cached_property
    def lead(self) -> Mixture:
        # Rounded, so that the first of two equal readings wins in any unit.
        return self.readings[np.array([self.weights.round(6).argmax()])]

    @cached_property
    def moved(self) -> Floats:
        """How far each column's mean lies from that of its rows' centroids."""
        named, centres = self.memberships[~self.prior.free], self.prior.centres[~self.prior.free]
        moved = named.sum(axis=0) @ self.sample.core - named.sum(axis=1) @ centres
        return np.asarray(np.abs(moved) / (named.sum() + 1e-12))

    def thinned(self) -> "Fit":
        """The few readings whose average is closest to that of all, chosen greedily."""
        each, chosen = self.readings.memberships, [int(self.weights.round(6).argmax())]
        total = each[chosen[0]]
        while len(chosen) < 2 * ROUNDS:
            if np.abs(total / len(chosen) - self.memberships).sum(axis=0).mean() < 2 * RESOLUTION:
                break
            errors = np.square((total + each) / (len(chosen) + 1) - self.memberships).sum(
                axis=(1, 2)
            )
            chosen.append(
                int(np.where(self.weights > RESOLUTION**2, errors.round(6), np.inf).argmin())
            )
            total = total + each[chosen[-1]]
        kept, counts = np.unique(chosen, return_counts=True)
        return replace(self, readings=self.readings[kept], weights=counts / len(chosen))

    def settled(self, most_rounds: int = 50) -> tuple["Fit", list[float], bool]:
        """Fitted until the memberships rest; the evidence on the way; and whether they did."""
        fit, history, at_rest = self, [float(self.weights @ self.readings.evidence)], False
        while not at_rest and len(history) <= most_rounds:
            before = fit.memberships
            fit = replace(fit, readings=fit_further(self.sample, self.prior, fit.readings, 1))
            history.append(float(fit.weights @ fit.readings.evidence))
            at_rest = bool(np.abs(fit.memberships - before).sum(axis=0).mean() < RESOLUTION)
        return fit, history, at_rest


def start(sample: Sample, prior: Prior, shift: Shift, from_moments: bool = False) -> Start:
    """From no shift, or from the rows' moments, which mislead if groups are absent."""
    ones, offset = np.ones(len(sample.axes)), sample.mean @ sample.axes * from_moments
    gains = sample.std if from_moments and shift == Shift.GAIN else ones
    drifts, in_use = np.zeros((len(prior.free), sample.n_axes)), np.ones_like(prior.free)
    return Start(
        shift,
        gains,
        ones == 0,
        ones,
        np.arange(len(ones)),
        offset,
        drifts,
        in_use,
        guided_rows(sample),
    )


def guided_rows(sample: Sample) -> float:
    return float(PRIOR_ROWS + 2 * sample.n_axes)


def fit_source(sample: Sample, source: Prior, most_groups: int) -> Fit:
    """The readings of a site, with as many new groups as the rows support."""
    shifted, others = [start(sample, source, Shift.NONE)], []
    if len(source.free) > 1:  # A shift would put a single group on any rows at all.
        shifted += [start(sample, source, shift) for shift in (Shift.OFFSET, Shift.GAIN)]
        shifted += [start(sample, source, Shift.OFFSET, from_moments=True)]
        others = [start(sample, source, Shift.GAIN, from_moments=True), _paired(sample, source)]
        others += _with_a_fault(sample, source)
    if not source.may_shift:
        shifted, others = ([s for s in it if s.shift == Shift.NONE] for it in (shifted, others))
    if len(source.free) >= most_groups:
        return _weighed(sample, source, shifted + others)
    prior, fit = source, None
    while len(prior.free) < most_groups:
        without = [_padded(each, 0 * each.offset, False) for each in shifted + others]
        added = _with_a_new_group(sample, prior, shifted)
        prior = prior.with_free_group()
        wider = _weighed(sample, prior, without + added)
        if not wider.lead.in_use[0, -1]:
            return fit or wider
        fit, few = wider, wider.thinned().readings
        shifted, others = [wider.lead.start(0)], list(map(few.start, range(len(few))))
    assert fit is not None
    return fit


def _weighed(sample: Sample, prior: Prior, starts: list[Start]) -> Fit:
    # At first the groups move as one, or each would settle on the rows that are nearest to it.
    few = sample.every(max(int(len(sample.points) / sample.n_effective / 2), 1))
    rigid = Mixture.of(few, prior, starts)
    rigid = fit_further(few, prior, rigid, ROUNDS - 1, may_drift=False)
    is_faulty = rigid.faulty.any(axis=1)
    ranks = np.where(is_faulty, -rigid.evidence.round(6), np.inf).argsort(kind="stable").argsort()
    rigid = rigid[~is_faulty | (ranks < COLUMNS_TRIED)]
    # Centroids say little of the columns' correlations, so the guess at Σ may be far out.
    both = Mixture.join([rigid, replace(rigid, prior_rows=np.full(len(rigid), VAGUE_ROWS))])
    readings = fit_further(sample, prior, both, ROUNDS + 1)
    nats, n_new = _log_weights(sample, prior, readings), (readings.in_use & prior.free).sum(axis=1)
    # A vague Σ could stretch over a new group, which then only a faulty column may dispute.
    is_vague, best = np.arange(len(nats)) >= len(rigid), nats[: len(rigid)].argmax()
    nats[is_vague & (n_new < n_new[best]) & ~readings.faulty.any(axis=1)] = -np.inf
    return Fit(sample, prior, readings, softmax(nats))


def _log_weights(sample: Sample, prior: Prior, readings: Mixture) -> Floats:
    """The evidence, tempered, with odds against each freedom that a reading takes."""
    # Centroids that move end on the rows' own clusters. Those are the source's groups only if the
    # groups lie apart, so moving costs more the less they do.
    between = (prior.centres[~prior.free] @ sample.axes).var(axis=0).sum()
    nats = TRUST * readings.evidence - readings.displacement / (1 + between)
    nats /= sample.redundancy
    nats -= np.log1p(readings.displacement) + FAULT_NATS * readings.faulty.any(axis=1)
    nats -= FAULT_NATS * (readings.slopes < 0).any(axis=1)  # A mirror image always fits as well.
    for group in np.flatnonzero(prior.free).tolist():
        nats += np.where(readings.in_use[:, group], _odds_of_new(sample, prior, readings, group), 0)
    return np.asarray(nats)


def _odds_of_new(sample: Sample, prior: Prior, readings: Mixture, group: int) -> Floats:
    """In nats. The evidence alone would give a free group to any lumpy part of a known one."""
    # A step counts as a standard deviation at most, or one yes/no column could make a group.
    gaps = (readings.means - readings.means[:, prior.groups == group]).mT
    solved = np.linalg.solve(readings.covariance + sample.on_axes(sample.steps**2), gaps)
    others = readings.in_use[:, prior.groups] & (prior.groups != group)
    distances = np.where(others, (gaps * solved).sum(axis=1), np.inf)
    each = np.minimum.reduceat(distances, prior.pooling.argmax(axis=1), axis=1)
    each /= APART**2 + sample.n_axes * readings.drift_variance[:, None]
    apart, is_absent = each.min(axis=1), readings.memberships[:, ~prior.free].sum(axis=2) < 1
    # It may be a nearby absent group that has strayed, or, if all are absent, the whole site.
    rivals = (is_absent / np.sqrt(each[:, ~prior.free].clip(1))).sum(axis=1)
    odds = np.where(is_absent.all(axis=1), -FAULT_NATS, 2 * np.log(apart.clip(1)))
    odds -= 4 * np.log1p(rivals)
    odds -= np.log(sample.redundancy / 2)  # On many axes, any groups lie apart.
    is_several = (readings.labels == group).sum(axis=1) >= LEAST_GROUP_ROWS
    # Finite, since a further group may leave an earlier one unsound in every reading.
    return np.where((apart > 1) & is_several, odds, -1e9)


def _paired(sample: Sample, prior: Prior) -> Start:
    """From the rows' own groups, for a site at which each group has drifted its own way."""
    own = group_means(sample.core - sample.mean, sample.hierarchy.cut(len(prior.free)))
    order, partners = in_source_order(cdist(own, prior.centres, "seuclidean", V=prior.variances))
    drifts, paired = np.zeros_like(prior.centres), partners[partners != UNMATCHED]
    drifts[paired] = own[order] - prior.centres[paired]
    return start(sample, prior, Shift.OFFSET, True)._replace(drifts=drifts @ sample.axes)


def _with_a_fault(sample: Sample, prior: Prior) -> Iterator[Start]:
    """Each of the likeliest columns, at fault in each way, with and without a shift of the rest."""
    faults = [([column], (0, -1, 1)) for column in _suspects(sample, prior).tolist()]
    for columns, kinds in faults + [(list(prior.swap), (1,))] * bool(prior.swap):
        order = np.arange(len(sample.axes))
        faulty, order[columns] = np.isin(order, columns), columns[::-1]
        for shift, moved in ((Shift.NONE, faulty), (Shift.OFFSET, True)):
            plain, offset = start(sample, prior, shift), sample.mean * moved @ sample.axes
            for slope in kinds:
                gains = np.where(faulty & bool(slope), sample.std, 1.0)
                slopes = np.where(faulty, slope, 1.0)
                yield plain._replace(
                    gains=gains, faulty=faulty, slopes=slopes, order=order, offset=offset
                )


def _suspects(sample: Sample, prior: Prior) -> Integers:
    """The columns that tell the groups apart, and are least like the source's in their moments."""
    unlike = 1 + np.log(sample.std) ** 2 + sample.mean**2
    suspicion = np.sqrt(prior.centres.var(axis=0) / prior.variances) * unlike
    order = np.lexsort([-suspicion.round(6), ~prior.unanchored])
    return order[: COLUMNS_TRIED * (len(order) > 1)]


def _with_a_new_group(sample: Sample, prior: Prior, starts: list[Start]) -> list[Start]:
    """It begins on the rows that each start explains worst."""
    labels = sample.hierarchy.cut(2 * (len(prior.free) + 1))
    own, sizes = group_means(sample.core @ sample.axes, labels), np.bincount(labels)
    unfitted, added = Mixture.of(sample, prior, starts), []
    for first, means, guess in zip(starts, unfitted.means, unfitted.guess, strict=True):
        distances = cdist(own, means, "sqeuclidean", w=1 / guess.diagonal()).min(axis=1)
        misfit = np.log1p(distances / len(guess)) * np.sqrt(sizes) * (sizes >= LEAST_GROUP_ROWS)
        added.append(_padded(first, own[misfit.argmax()] - first.offset, True))
    return added


def _padded(first: Start, drift: Floats, in_use: bool) -> Start:
    drifts, in_use_now = np.vstack([first.drifts, drift]), np.append(first.in_use, in_use)
    return first._replace(drifts=drifts, in_use=in_use_now)
