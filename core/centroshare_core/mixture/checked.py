"""A mixture that has been told some rows' groups, and the rows that are most worth asking about.

What the answers add to the memberships is regressed by a Gaussian process. Its kernel has a part
that is linear in the memberships, which renames whole clusters, and a radial part, which moves
borders. The mixture is then fitted further under those corrected chances, with the known rows held
to their groups. A row's memberships are the mean of the two.

The radial part is seen from *landmarks*, each the mean of several rows, so the model keeps no row.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from centroshare_core.assignment import NO_CLUSTER, Prediction
from centroshare_core.kernels.runtime import map_blocks, one_blas_thread
from centroshare_core.mixture.calibration import LIKELIER_THAN_NOT, uncalibrated
from centroshare_core.mixture.em import Mixture, Prior, Shift, fit_further
from centroshare_core.mixture.fitted import FittedMixture
from centroshare_core.mixture.readings import Fit, start
from centroshare_core.mixture.view import View
from centroshare_core.moments import BLOCK_CELLS, group_means
from centroshare_core.preprocessing.missing import impute
from centroshare_core.priors import FAULT_NATS, LEAST_GROUP_ROWS, ROUNDS
from centroshare_core.solvers.hierarchy import Hierarchy
from centroshare_core.utils.typing import Flags, Floats, Integers

RENAMING, BENDING = (0.01, 0.1, 0.5), (0.01, 0.05, 0.25)
"""The variances that the kernel's two parts may have. The answers choose among them."""
TRUSTS = (0.0, 0.5, 1.0)
"""How far the source's names may hold."""
NOISE = 0.03
"""The variance of an answer about its chance."""
MOST_LANDMARKS = 60
KNOWN_WEIGHT = 3.0
"""How many other rows a known one counts as."""
CONTRADICTION = 0.1
"""An answer is doubted if the other answers and the rows give it less than this chance."""


@dataclass(frozen=True)
class Basis:
    """The functions of a row on which the answers are regressed."""

    mixture: FittedMixture
    metric: Floats
    """d×r, in units of the radial kernel's width."""
    landmarks: Floats

    @classmethod
    def of(cls, mixture: FittedMixture, points: Floats, centres: Floats) -> Self:
        metric = mixture.axes @ mixture.whitening[mixture.weights.argmax()]
        rows = impute(points, centres).clip(-1e50, 1e50) @ metric
        parts = Hierarchy(rows).cut(min(MOST_LANDMARKS, len(rows) // LEAST_GROUP_ROWS) or 1)
        landmarks = group_means(rows, parts)[np.bincount(parts) >= LEAST_GROUP_ROWS]
        width = np.sqrt(np.median(cdist(rows, rows[::5], "sqeuclidean"))) or 1.0
        return cls(mixture, metric / width, landmarks / width)

    def at(self, points: Floats, centres: Floats) -> Floats:
        """N×F: the memberships, a constant, and the nearness of each landmark."""
        rows = impute(points, centres).clip(-1e50, 1e50) @ self.metric
        nearness = np.exp(-cdist(rows, self.landmarks, "sqeuclidean"))
        memberships = self.mixture.memberships(points, centres)[0].T
        return np.hstack([memberships, np.ones((len(rows), 1)), nearness])

    def root(self, renaming: float, bending: float) -> Floats:
        """F×F: R such that the coefficients' prior covariance is R R'."""
        n_linear = self.mixture.confusion.shape[1] + 1
        root = np.sqrt(renaming) * np.eye(n_linear + len(self.landmarks))
        root[n_linear - 1] /= 3
        gram = np.exp(-cdist(self.landmarks, self.landmarks, "sqeuclidean"))
        values, vectors = np.linalg.eigh(gram)
        root[n_linear:, n_linear:] = vectors * np.sqrt(bending / (values.clip(0) + 1e-3))
        return np.asarray(root)


@dataclass(frozen=True)
class CheckedMixture:
    kind: ClassVar[str] = "checked"

    basis: Basis
    coefficients: Floats
    """F×C: from the basis to the corrected chances."""
    refitted: FittedMixture
    variances: tuple[float, float]
    """Of the kernel's two parts, as the answers have them."""

    @one_blas_thread()
    def predict(self, points: Floats, centres: Floats) -> Prediction:
        found = Prediction.empty(len(points), len(centres))

        def predict_block(block: slice) -> None:
            chances = _normalised(self.basis.at(points[block], centres) @ self.coefficients)
            densities, least = self.refitted.densities(points[block], centres)
            further = _normalised(densities[0].T * self.refitted.shares * _allowed(chances), 1e-300)
            joint = (chances + further) @ self.refitted.confusion / 2
            joint *= (least <= self.refitted.far)[:, None]
            labels = np.where(
                joint.max(axis=1) < LIKELIER_THAN_NOT, NO_CLUSTER, joint.argmax(axis=1)
            )
            found.labels[block], found.memberships[block], found.distances[block] = (
                labels,
                joint,
                least,
            )

        cost = self.basis.metric.size + self.basis.landmarks.size
        map_blocks(predict_block, len(points), cost, most=BLOCK_CELLS // len(self.coefficients))
        return found

    def confusing(self, confusion: Floats) -> Self:
        """`confusion` (C×C) is the chance that each name is right for a row of each group."""
        return replace(self, refitted=replace(self.refitted, confusion=confusion))

    def to_dict(self) -> dict[str, Any]:
        return {
            "mixture": self.basis.mixture.to_dict(),
            "metric": self.basis.metric.tolist(),
            "landmarks": self.basis.landmarks.tolist(),
            "coefficients": self.coefficients.tolist(),
            "refitted": self.refitted.to_dict(),
            "variances": list(self.variances),
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        mixture, refitted = (FittedMixture.from_dict(fields[it]) for it in ("mixture", "refitted"))
        metric = np.array(fields["metric"], dtype=np.float64)
        landmarks = np.array(fields["landmarks"], dtype=np.float64).reshape(-1, metric.shape[1])
        coefficients = np.array(fields["coefficients"], dtype=np.float64)
        return cls(
            Basis(mixture, metric, landmarks), coefficients, refitted, tuple(fields["variances"])
        )


class Lesson(NamedTuple):
    mixture: CheckedMixture
    memberships: Floats
    """N×C, of the sample's rows."""
    trust: float
    """How far the source's names held, from 0 to 1."""
    contradicts: Flags
    """For each of the sample's rows."""


def learn(
    view: View,
    mixture: FittedMixture,
    centres: Floats,
    answers: Integers,
    becomes: Integers,
    is_named: Flags,
    is_related: bool,
) -> Lesson:
    """`answers` has a group for each of the sample's rows, or NO_CLUSTER.

    The mixture's cluster c counts towards group `becomes[c]`, of those that `is_named` describes.
    """
    points, known = view.model_points, answers != NO_CLUSTER
    basis, targets = Basis.of(mixture, points, centres), np.eye(len(is_named))[answers[known]]
    features = basis.at(points, centres)
    # With no trust, a row that would have had a name has the answers' own shares instead.
    trusted = np.zeros((features.shape[1], len(is_named)))
    trusted[np.arange(len(becomes)), becomes] = 1
    shares = (targets.sum(axis=0) + is_named) / (len(targets) + is_named.sum())
    distrusted = np.where((trusted @ is_named)[:, None] > 0, shares, trusted)
    means = [trust * trusted + (1 - trust) * distrusted for trust in TRUSTS]
    log_priors = FAULT_NATS * (not is_related) * -np.sign(TRUSTS)

    weights = np.ones(len(targets))
    first = _regress(basis, features[known], targets, weights, means, log_priors)
    # The only example of a group that the source lacks contradicts nothing.
    has_place = (targets @ (targets.sum(axis=0) + trusted.sum(axis=0))) > 1
    own = (_normalised(first.held_out) * targets).sum(axis=1)
    is_odd = has_place & (own < CONTRADICTION) & (first.held_out.max(axis=1) > 1 - CONTRADICTION)
    weights[is_odd] = CONTRADICTION
    found = (
        _regress(basis, features[known], targets, weights, means, log_priors)
        if is_odd.any()
        else first
    )

    allowed = _allowed(chances := _normalised(features @ found.coefficients))
    contradicts = np.zeros_like(known)
    contradicts[known] = is_odd
    held = known & ~contradicts
    allowed[held] = chances[held] = targets[~is_odd]
    refitted = _fitted_further(view, mixture, _normalised(chances, 1e-9), allowed, held)
    checked = CheckedMixture(basis, found.coefficients, refitted, found.variances)
    return Lesson(
        checked,
        checked.predict(points, centres[:1].repeat(len(is_named), 0)).memberships,
        found.trust,
        contradicts,
    )


class Regression(NamedTuple):
    coefficients: Floats
    held_out: Floats
    """What each answer would have been taken for, from the others."""
    variances: tuple[float, float]
    trust: float


def _regress(
    basis: Basis,
    features: Floats,
    targets: Floats,
    weights: Floats,
    means: list[Floats],
    log_priors: Floats,
) -> Regression:
    """Averaged over the kernels and the prior means, by their tempered marginal likelihoods."""
    n_cells, options, nats = max(int(targets.any(axis=0).sum()) - 1, 1), [], []
    for variances in product(RENAMING, BENDING):
        root = basis.root(*variances)
        design = features @ root
        precision = NOISE * np.eye(len(root)) + design.T @ (weights[:, None] * design)
        solved = np.linalg.solve(precision, design.T * weights)
        leverages = np.einsum("nf,fn->n", design, solved)[:, None]
        for mean, trust, log_prior in zip(means, TRUSTS, log_priors, strict=True):
            residuals = targets - features @ mean
            left = residuals - design @ (solved @ residuals)
            squares = (weights @ (residuals * left)).sum() / NOISE / len(targets) / n_cells
            misfit = len(targets) * np.log(squares + 0.3) + np.linalg.slogdet(precision)[1]
            nats.append(log_prior - np.sqrt(n_cells) * misfit / 4)
            held_out = targets - left / (1 - leverages)
            options.append((mean + root @ solved @ residuals, held_out, variances, trust))
    coefficients, held_out, (renaming, bending), held = (
        np.tensordot(softmax(nats), np.array(each), 1) for each in zip(*options, strict=True)
    )
    return Regression(coefficients, held_out, (float(renaming), float(bending)), float(held))


def _fitted_further(
    view: View, mixture: FittedMixture, chances: Floats, allowed: Floats, held: Flags
) -> FittedMixture:
    """From the mixture's own Σ, with one component for each group."""
    weights = np.where(held, KNOWN_WEIGHT, 1.0)
    sample, members = replace(view.sample, weights=weights, allowed=allowed.T), chances.T * weights
    groups, no_columns = np.arange(len(members)), np.zeros(len(sample.axes), dtype=bool)
    means = members @ sample.core / members.sum(axis=1, keepdims=True)
    scatter = np.linalg.inv(mixture.whitening[mixture.weights.argmax()]) @ sample.axes.T
    prior = Prior(means, groups, groups >= 0, 0.0 * no_columns, scatter, no_columns)
    unfitted = Mixture.of(sample, prior, [start(sample, prior, Shift.NONE)])
    unfitted = replace(unfitted, log_shares=np.log(chances.mean(axis=0))[None])
    fit = Fit(sample, prior, fit_further(sample, prior, unfitted, ROUNDS - 1), np.ones(1))
    return replace(uncalibrated(view, fit, prior.free), gains=mixture.gains, offset=mixture.offset)


@one_blas_thread()
def most_telling(
    mixture: FittedMixture | CheckedMixture, points: Floats, centres: Floats, known: Flags, n: int
) -> Integers:
    """The n rows whose answers would remove the most variance from the rows that are in doubt."""
    if isinstance(mixture, CheckedMixture):
        basis, variances = mixture.basis, mixture.variances
    else:
        basis, variances = Basis.of(mixture, points, centres), (RENAMING[-1] / 2, 2 * BENDING[1])
    design = basis.at(points, centres) @ basis.root(*variances)
    ranked = np.sort(np.pad(mixture.predict(points, centres).memberships, [(0, 0), (1, 0)]))
    doubts = (1 - ranked[:, -1] + ranked[:, -2]) ** 2 + 0.01
    stakes = design.T @ (doubts[:, None] * design)
    covariance = np.linalg.inv(np.eye(design.shape[1]) + design[known].T @ design[known] / NOISE)
    is_open, chosen = ~known, []
    for _ in range(min(n, int(is_open.sum()))):
        moves = design @ covariance
        spreads = np.einsum("nf,nf->n", moves, design) + NOISE
        gains = np.einsum("nf,nf->n", moves @ stakes, moves) / spreads
        chosen.append(row := int(np.where(is_open, gains, -1).argmax()))
        covariance -= np.outer(moves[row], moves[row]) / spreads[row]
        is_open[row] = False
    return np.array(chosen, dtype=np.int64)


def _allowed(chances: Floats) -> Floats:
    """The corrected chances owe much to the mixture, so they count for half in fitting it again."""
    return np.sqrt(chances + 0.02)


def _normalised(chances: Floats, least: float = 1e-3) -> Floats:
    chances = np.maximum(chances, least)
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))
