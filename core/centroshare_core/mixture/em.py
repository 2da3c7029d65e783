"""A Student-t mixture whose means are the source's centroids, shifted and drifted. Fitted by EM.

A row of group c comes from one of that group's centroids s_j, each as likely as the others:

    x ~ t_ν(a ∘ s_j + b + δ_c, Σ)     b ~ t_ν(0, ω² (I + Σ))     δ_c ~ N(0, τ² Σ)     π ~ Dir(α)

The gain a and the offset b are the site's shift, δ_c is the group's own drift, and π holds the
groups' shares. Σ has an inverse-Wishart prior, guessed from the knowledge. A *free* group has no
centroid, only a wide prior: it is a new group, or any group of a table that is clustered alone.

A *faulty* column has any offset, and a slope: it is in another unit (1), reversed (-1), or says
nothing of the source's column (0). Two may be swapped.

Columns are in the source's standard deviations. Every array of a `Mixture` has a leading axis of H
readings, which are fitted side by side. There are J components, K groups, d columns and r axes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import gammaln, multigammaln

from centroshare_core.kernels.runtime import map_blocks
from centroshare_core.mixture.gaps import Unseen, squared_distances
from centroshare_core.mixture.sample import Sample
from centroshare_core.moments import BLOCK_CELLS, group_means, within_variance
from centroshare_core.priors import (
    CONCENTRATIONS,
    DEGREES_OF_FREEDOM,
    DRIFT_VARIANCES,
    LEAST_GROUP_ROWS,
    OFFSET_VARIANCE,
    PRIOR_ROWS,
    SCATTER_SHARE,
)
from centroshare_core.utils.typing import Flags, Floats, Integers


class Shift(IntEnum):
    NONE = 0
    OFFSET = 1
    GAIN = 2
    """A gain for each column, as well as an offset."""


@dataclass(frozen=True)
class Prior:
    """What is believed of the groups before any row is seen."""

    means: Floats
    """J×d."""
    groups: Integers
    """The group of each component, in rising order."""
    free: Flags
    """For each group."""
    variances: Floats
    """With `scatter`, the guess at Σ: diag(variances) + scatter' scatter."""
    scatter: Floats
    unanchored: Flags
    """The columns that were standardised by the site's own rows, and so may have any offset."""
    swap: tuple[int, ...] = ()
    """The two columns whose moments would be most like the source's if they changed places."""
    may_shift: bool = True
    """False if the site is known to measure as the source does."""
    has_scale: bool = True
    """False if nothing says how wide the groups are, so that tighter rows prove nothing."""

    @classmethod
    def of_centroids(cls, means: Floats, groups: Integers, unanchored: Flags) -> Self:
        sizes, centres = np.bincount(groups), group_means(means, groups)
        weights = (1 / sizes[groups] / len(sizes))[:, None]
        between = (weights * np.square(means - centres.mean(axis=0))).sum(axis=0)
        scatter = np.sqrt(SCATTER_SHARE * weights) * (means - centres[groups])
        free = np.zeros(len(sizes), dtype=bool)
        return cls(means, groups, free, within_variance(1.0, between), scatter, unanchored)

    @cached_property
    def pooling(self) -> Floats:
        """K×J: 1 where a component belongs to a group."""
        return np.equal.outer(np.arange(len(self.free)), self.groups).astype(np.float64)

    @cached_property
    def centres(self) -> Floats:
        """K×d: each group's mean."""
        return group_means(self.means, self.groups)

    def with_free_group(self) -> Self:
        return replace(
            self,
            means=np.vstack([self.means, self.centres.mean(axis=0)]),
            groups=np.append(self.groups, len(self.free)),
            free=np.append(self.free, True),
        )

    def on(
        self, sample: Sample, gains: Floats, slopes: Floats, order: Integers
    ) -> tuple[Floats, Floats]:
        """The means (H×J×r) and the guess at Σ (H×r×r), as each reading has the columns."""
        variances = np.where(slopes == 0, SCATTER_SHARE * sample.std**2, self.variances[order])
        variances = np.maximum(variances * gains**2, sample.rounding)
        means, scatter = (
            (each.take(order, axis=1) * (gains * slopes)).swapaxes(0, 1) @ sample.axes
            for each in (self.means, self.scatter[self.scatter.any(axis=1)])
        )
        return means, sample.on_axes(variances) + scatter.mT @ scatter


class Start(NamedTuple):
    """One reading, and where its EM begins."""

    shift: Shift
    gains: Floats
    faulty: Flags
    slopes: Floats
    order: Integers
    """The source's column that each of the site's is."""
    offset: Floats
    """On the axes, as the drifts are."""
    drifts: Floats
    in_use: Flags
    """The groups that it allows."""
    prior_rows: float
    """How many rows the guess at Σ counts as."""


class Expectations(NamedTuple):
    responsibilities: Floats
    """H×J×N."""
    precisions: Floats
    """H×J×N: the latent scale of Student's t. It is small for a far row, which so counts little."""
    log_likelihood: Floats
    """Summed over the rows, by their weights."""
    unseen: list[Unseen]


@dataclass(frozen=True)
class Mixture:
    shift: Integers
    gains: Floats
    faulty: Flags
    slopes: Floats
    order: Integers
    offset: Floats
    drifts: Floats
    in_use: Flags
    prior_rows: Floats
    means: Floats
    """H×J×r, after the shift and the drifts."""
    guess: Floats
    covariance: Floats
    log_shares: Floats
    drift_variance: Floats
    displacement: Floats
    """What the offset and the drifts cost in evidence: their divergence from their priors."""
    penalty: Floats
    """The same for the shares and the gains."""
    evidence: Floats
    """A variational approximation of log p(rows), up to a constant that the sample fixes."""
    memberships: Floats
    """H×K×N."""

    def __len__(self) -> int:
        return len(self.shift)

    def __getitem__(self, readings: slice | Integers | Flags) -> Self:
        return type(self)(*(getattr(self, field.name)[readings] for field in fields(self)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @classmethod
    def of(cls, sample: Sample, prior: Prior, starts: Sequence[Start]) -> Self:
        """As the starts have it, with nothing fitted."""
        given: dict[str, Any] = dict(
            zip(Start._fields, map(np.array, zip(*starts, strict=True)), strict=True)
        )
        means, guess = prior.on(sample, given["gains"], given["slopes"], given["order"])
        unknown = np.zeros(len(starts))
        return cls(
            **given,
            means=means + given["offset"][:, None] + given["drifts"][:, prior.groups],
            guess=guess,
            covariance=guess,
            log_shares=np.where(given["in_use"], 0.0, -np.inf),
            drift_variance=np.full(len(starts), DRIFT_VARIANCES[0]),
            displacement=unknown,
            penalty=unknown,
            evidence=unknown,
            memberships=unknown,
        )

    def start(self, reading: int) -> Start:
        return Start(*(getattr(self, name)[reading] for name in Start._fields))

    @cached_property
    def whitening(self) -> Floats:
        """H×r×r, such that `rows @ whitening` has unit Σ."""
        return np.asarray(np.linalg.inv(np.linalg.cholesky(self.covariance)).mT, dtype=np.float64)

    @cached_property
    def log_determinant(self) -> Floats:
        """Of Σ."""
        return np.asarray(-2 * np.log(self.whitening.diagonal(axis1=1, axis2=2)).sum(axis=1))

    @cached_property
    def labels(self) -> Integers:
        return np.asarray(self.memberships.argmax(axis=1))


def fit_further(
    sample: Sample, prior: Prior, mixture: Mixture, n_rounds: int, may_drift: bool = True
) -> Mixture:
    """Rounds of EM. Unless they `may_drift`, groups that have not drifted yet move only as one."""

    def fitted(readings: slice) -> Mixture:
        part = mixture[readings]
        drifting = np.logical_or(part.drifts[:, ~prior.free].any(axis=(1, 2)), may_drift)
        for _ in range(n_rounds):
            part = m_step(sample, prior, part, e_step(sample, prior, part), drifting)
        expected = e_step(sample, prior, part)
        evidence = expected.log_likelihood - part.penalty - part.displacement
        evidence -= _covariance_penalty(sample, prior, part)
        memberships = prior.pooling @ expected.responsibilities
        return replace(part, evidence=evidence, memberships=memberships)

    # A few at a time, in threads, if together they would not stay in the processor's cache.
    size = max(BLOCK_CELLS // (len(prior.means) * max(sample.points.shape)), 1)
    return Mixture.join(map_blocks(fitted, len(mixture), 1, least=size, most=size))


def e_step(sample: Sample, prior: Prior, mixture: Mixture) -> Expectations:
    distances, n_axes, unseen = squared_distances(
        sample.rows, mixture.means, mixture.whitening, sample.gaps
    )
    degrees = DEGREES_OF_FREEDOM + n_axes
    distances += DEGREES_OF_FREEDOM
    precisions = np.divide(degrees, distances, out=distances)
    # Relative to the nearest component, so that no row's densities all underflow.
    largest = precisions.max(axis=1, keepdims=True)
    joint = power(precisions / largest, degrees / 2)
    joint *= (np.exp(mixture.log_shares) / np.bincount(prior.groups))[:, prior.groups, None]
    if sample.allowed is not None:
        joint *= sample.allowed[prior.groups]
    totals = joint.sum(axis=1, keepdims=True) + 1e-300
    joint /= totals
    each = (degrees / 2 * np.log(largest) + np.log(totals))[:, 0]
    each -= mixture.log_determinant[:, None] / 2
    for gaps in unseen:
        each[:, gaps.rows] -= gaps.log_determinant / 2
    return Expectations(joint, precisions, each @ sample.weights, unseen)


def m_step(
    sample: Sample, prior: Prior, mixture: Mixture, expected: Expectations, may_drift: Flags
) -> Mixture:
    """Update π, a, b, δ and Σ in turn, each to its posterior mean."""
    weights = expected.responsibilities * expected.precisions
    weights *= sample.weights
    sizes = expected.responsibilities @ sample.weights @ prior.pooling.T
    log_shares, share_penalty = _shares(sizes, mixture.in_use)
    gains, gain_penalty = _gains(sample, prior, mixture, weights, sizes)
    means, guess = prior.on(sample, gains, mixture.slopes, mixture.order)
    totals, (sums, squares) = weights.sum(axis=2), _moments(sample, mixture, expected, weights)

    basis = mixture.whitening  # On which Σ is the identity.
    back = basis.mT @ mixture.covariance
    counts = (totals @ prior.pooling.T)[:, :, None]
    residuals = prior.pooling @ (sums - totals[:, :, None] * means) @ basis
    unshifted = residuals - counts * (mixture.offset[:, None] @ basis)
    drift_variance = _drift_variance(prior, counts, unshifted, may_drift)
    own = _by_group(prior, drift_variance)
    shrinkage = 1 / (1 + counts * own)
    offset, displacement = _offset(
        sample, prior, mixture, shrinkage * counts, shrinkage * residuals
    )
    displacement -= sample.n_axes * np.log(shrinkage).sum(axis=(1, 2)) / 2
    offset, drifts = offset @ back, own * shrinkage * (residuals - counts * offset) @ back
    means = means + offset + drifts[:, prior.groups]

    cross = sums.mT @ means
    scatter = squares - cross - cross.mT + means.mT @ (totals[:, :, None] * means)
    scatter += _other_scatter(sample, drifts, own)
    prior_rows = mixture.prior_rows[:, None, None]
    return replace(
        mixture,
        gains=gains,
        offset=offset[:, 0],
        drifts=drifts,
        means=means,
        guess=guess,
        covariance=(prior_rows * guess + scatter) / (prior_rows + sample.n_effective),
        log_shares=log_shares,
        drift_variance=drift_variance,
        displacement=displacement,
        penalty=share_penalty + gain_penalty,
    )


def _moments(
    sample: Sample, mixture: Mixture, expected: Expectations, weights: Floats
) -> tuple[Floats, Floats]:
    """The weighted sums of each component's rows (H×J×r), and of all their squares (H×r×r).

    Each component moves a row's missing cells to where it expects them.
    """
    rows, n_axes = sample.rows, sample.n_axes
    sums, squares = weights @ rows, (weights.sum(axis=1)[:, None] * rows.T) @ rows
    for at, basis, residuals, _ in expected.unseen:
        flat = basis.reshape(len(basis), -1, n_axes) @ (mixture.whitening.mT @ mixture.covariance)
        directions, moves = flat.reshape(basis.shape), residuals * weights.mT[:, at, None]
        sums -= moves.reshape(*flat.shape[:2], -1).mT @ flat
        cross = rows[at].T @ np.einsum("hnk,hnkr->hnr", moves.sum(axis=3), directions)
        spread = moves @ residuals.mT + sample.weights[at, None, None] * np.eye(basis.shape[2])
        squares += flat.mT @ (spread @ directions).reshape(flat.shape) - cross - cross.mT
    return sums, squares


def _shares(sizes: Floats, in_use: Flags) -> tuple[Floats, Floats]:
    """Under the likelier concentration."""
    options, total, n_groups = CONCENTRATIONS[:, None], sizes.sum(axis=1), in_use.sum(axis=1)
    integrated = (gammaln(sizes + options[..., None]) - gammaln(options[..., None])).sum(axis=2)
    integrated += gammaln(options * n_groups) - gammaln(options * n_groups + total)
    integrated[1] -= 1
    alpha = CONCENTRATIONS[integrated.argmax(axis=0)]
    log_shares = np.log((sizes + alpha[:, None]) / (total + alpha * n_groups)[:, None])
    penalty = (sizes * log_shares).sum(axis=1) - integrated.max(axis=0)
    return np.where(in_use, log_shares, -np.inf), penalty


def _gains(
    sample: Sample, prior: Prior, mixture: Mixture, weights: Floats, sizes: Floats
) -> tuple[Floats, Floats]:
    """Each column's gain, as if the columns were independent, drawn towards the one they share.

    The gain stretches the noise with the means, so 1 / a solves a quadratic, as in the constrained
    MLLR of speech recognition.
    """
    points, tied, has_gain = sample.points, ~prior.free[prior.groups], mixture.shift == Shift.GAIN
    gains = mixture.gains.copy()

    # It takes two groups to show a common gain: one may merely be tighter or wider here.
    is_shown = ((sizes[:, ~prior.free] >= LEAST_GROUP_ROWS).sum(axis=1) > 1) & prior.has_scale
    if has_gain.any():
        weights, means = weights[has_gain][:, tied], prior.means[tied]
        total, by_row = weights.sum(axis=(1, 2))[:, None] + 1e-12, weights.sum(axis=1)
        ours, theirs = by_row @ points, weights.sum(axis=2) @ means
        squares = by_row @ sample.squares - ours * ours / total
        sums = (weights.reshape(-1, len(points)) @ points).reshape(len(weights), len(means), -1)
        products = (sums * means).sum(axis=1) - ours * theirs / total
        common = np.exp(common_log_gain(gains) * is_shown)[has_gain, None]
        quadratic = (squares.clip(0) + PRIOR_ROWS * common**2) / prior.variances
        linear = (products + PRIOR_ROWS * common * (1 - prior.variances)) / prior.variances
        n_rows = sizes[has_gain][:, ~prior.free].sum(axis=1, keepdims=True) + PRIOR_ROWS
        gains[has_gain] = 2 * quadratic / (linear + np.sqrt(linear**2 + 4 * quadratic * n_rows))
    shared = common_log_gain(gains) * is_shown
    each = np.square(np.log(gains) - shared[:, None]).mean(axis=1)
    penalty = PRIOR_ROWS * (shared**2 + sample.n_axes * each)
    penalty += sample.n_axes / 2 * np.log1p(sample.n_effective / PRIOR_ROWS)
    return gains, has_gain * penalty


def common_log_gain(gains: Floats) -> Floats:
    """For each reading, that which its columns share."""
    return np.asarray(np.median(np.log(gains), axis=1))


def _drift_variance(prior: Prior, counts: Floats, residuals: Floats, may_drift: Flags) -> Floats:
    """The τ² under which the groups' mean residuals are likeliest. One group cannot show it."""
    if prior.free.all():  # Tight groups lie many of their own standard deviations apart.
        squares = np.square(residuals / (counts + 1e-9)).mean(axis=(1, 2))
        return np.asarray(squares.clip(DRIFT_VARIANCES[-1]))
    if not may_drift.any() or (~prior.free).sum() < 2:
        return np.full(len(counts), DRIFT_VARIANCES[0])
    options = DRIFT_VARIANCES[:, None, None, None]
    widening = 1 + counts * options
    gain = residuals**2 * options / widening - np.log(widening)
    likeliest = gain[:, :, ~prior.free].sum(axis=(2, 3)).argmax(axis=0)
    return np.asarray(DRIFT_VARIANCES[likeliest * may_drift])


def _offset(
    sample: Sample, prior: Prior, mixture: Mixture, counts: Floats, residuals: Floats
) -> tuple[Floats, Floats]:
    """b (H×1×r, in units of Σ) and what it costs, from each group's count and summed residuals."""
    identity, anywhere = np.eye(sample.n_axes), sample.on_axes(mixture.faulty | prior.unanchored)
    # ω² grows with the usual offset, and again on each axis where that is large.
    squares = (
        np.square(mixture.offset - (mixture.offset[:, None] @ anywhere)[:, 0]) / OFFSET_VARIANCE
    )
    usual = sample.n_axes * np.median(squares, axis=1)
    whole = np.maximum((usual + DEGREES_OF_FREEDOM) / (sample.n_axes + DEGREES_OF_FREEDOM), 1)
    each = np.maximum((squares / whole[:, None] + DEGREES_OF_FREEDOM) / (DEGREES_OF_FREEDOM + 1), 1)
    omega = OFFSET_VARIANCE * (mixture.shift != Shift.NONE)[:, None, None]
    variance = omega * (whole[:, None] * each)[:, None] * identity + DRIFT_VARIANCES[-1] * anywhere
    variance = mixture.whitening.mT @ variance @ mixture.whitening + omega * identity

    precision = counts.sum(axis=1, keepdims=True) + 1e-12
    marginal = variance + identity / precision
    solved = np.linalg.solve(marginal, (residuals.sum(axis=1)[:, None] / precision).mT)
    offset = variance @ solved
    cost = (offset * solved + np.log(precision.mT)).sum(axis=(1, 2)) + _log_det(marginal)
    cost += DEGREES_OF_FREEDOM * (_stretching(whole) + _stretching(each).sum(axis=1))
    return offset.mT, cost / 2


def _stretching(ratio: Floats) -> Floats:
    """What it costs, for each observation behind a guessed variance, to have it so much larger."""
    return 1 / ratio - 1 + np.log(ratio)


def _by_group(prior: Prior, drift_variance: Floats) -> Floats:
    least = prior.free * DRIFT_VARIANCES[-1]
    return np.asarray(np.maximum(drift_variance[:, None], least)[:, :, None])


def _other_scatter(sample: Sample, drifts: Floats, variances: Floats) -> Floats:
    """Besides the rows' residuals, the drifts and the rounding also count towards Σ."""
    return drifts.mT @ (drifts / variances) + sample.n_effective * sample.on_axes(sample.rounding)


def _covariance_penalty(sample: Sample, prior: Prior, mixture: Mixture) -> Floats:
    n_rows, n_axes, prior_rows = sample.n_effective, sample.n_axes, mixture.prior_rows
    other = _other_scatter(sample, mixture.drifts, _by_group(prior, mixture.drift_variance))
    precision = mixture.whitening @ mixture.whitening.mT
    divergence = (precision * mixture.guess).sum(axis=(1, 2)) - n_axes
    divergence += mixture.log_determinant - _log_det(mixture.guess)

    def normaliser(rows: Floats) -> Floats:
        """Of an inverse Wishart, relative to its height at the mean."""
        degrees = (rows + n_axes + 1) / 2
        log_gamma = multigammaln(degrees, n_axes)
        return np.asarray(log_gamma + n_axes * (rows / 2 - degrees * np.log(rows / 2)))

    misfit = prior_rows * divergence + (precision * other).sum(axis=(1, 2))
    return np.asarray(misfit / 2 + normaliser(prior_rows) - normaliser(prior_rows + n_rows))


def _log_det(matrices: Floats) -> Floats:
    return np.asarray(np.linalg.slogdet(matrices)[1], dtype=np.float64)


def power(bases: Floats, exponent: Floats | float) -> Floats:
    """Overwrites `bases`. Squaring is several times as fast as `pow`, for a whole or half power."""
    if isinstance(exponent, np.ndarray) or exponent % 0.5:
        return np.power(bases, exponent, out=bases)
    powers = bases.copy()
    for digit in f"{int(exponent):b}"[1:]:
        powers *= powers
        if digit == "1":
            powers *= bases
    if exponent % 1:
        powers *= np.sqrt(bases, out=bases)
    return powers
