"""The mixture's posterior and evidence, given labels. Rows are on r axes."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from centroshare_core.kernels.collapsed import relabel_rows
from centroshare_core.kernels.groups import group_sums
from centroshare_core.predictors import CONCENTRATION, MixturePredictor
from centroshare_core.preprocessing.pca import whitening
from centroshare_core.utils.typing import Flags, Floats, Integers

# The guessed covariance counts as this many rows, and one more for each axis.
PRIOR_ROWS = 20
# Of the guessed within-cluster variance, which has a floor that overstates it.
PRIOR_VARIANCE = 0.7
SWEEPS = 2


class Prior(NamedTuple):
    """v_c = centres_c + b + δ_c. A leading axis on each field holds several priors."""

    centres: Floats
    drift: Floats
    """τ² for each cluster: the variance of δ_c, in units of the rows' covariance."""
    offset: Floats
    """ω², the variance of b."""

    def on(self, axes: Floats) -> "Prior":
        return self._replace(centres=self.centres @ axes)


class Posterior(NamedTuple):
    prior_means: Floats
    """The prior's centres with the site's offset added."""
    centres: Floats
    shrinkage: Floats
    """The anchor's share in each centre: γ / (1 + γ), with γ = 1 / (n τ²)."""
    offset_variance: Floats


def posterior(sizes: Floats, sums: Floats, prior: Prior) -> Posterior:
    shrinkage = 1 / (1 + sizes * prior.drift)
    variance = prior.offset / (1 + prior.offset * (sizes * shrinkage).sum(axis=-1))
    excess = shrinkage[..., None] * (sums - sizes[:, None] * prior.centres)
    prior_means = prior.centres + (variance[..., None] * excess.sum(axis=-2))[..., None, :]
    centres = shrinkage[..., None] * (prior_means + prior.drift[..., None] * sums)
    return Posterior(prior_means, centres, shrinkage, variance)


class Mixture:
    def __init__(self, rows: Floats, rounding: Floats | float = 0.0) -> None:
        """`rounding` (r×r) is the covariance that each row lost by being recorded in steps."""
        self.rounding = rounding
        self.rows, (total, self.width) = rows, rows.shape
        guessed = PRIOR_ROWS + self.width
        self.weight = guessed + total
        """How many rows, real and guessed, stand behind the covariance."""
        guess = PRIOR_VARIANCE * guessed * np.eye(self.width)
        self._gram = rows.T @ rows + total * rounding + guess

    def fit(self, labels: Integers, prior: Prior) -> tuple[Floats, Posterior, Floats]:
        """The sizes, the posterior, and the scatter matrix that the centres leave unexplained."""
        sizes, sums = group_sums(self.rows, labels, prior.drift.shape[-1])
        fit, excess = posterior(sizes, sums, prior), sums - sizes[:, None] * prior.centres
        explained = prior.centres.swapaxes(-1, -2) @ sums + excess.swapaxes(-1, -2) @ fit.centres
        return sizes, fit, self._gram - explained

    def evidence(self, labels: Integers, prior: Prior) -> Floats:
        """log p(rows, labels) under each prior, up to a constant."""
        sizes, fit, scatter = self.fit(labels, prior)
        freedom = np.log1p(prior.offset * (sizes * fit.shrinkage).sum(-1)) - np.log(
            fit.shrinkage
        ).sum(-1)
        cost = self.width * freedom + (self.weight + self.width) * np.linalg.slogdet(scatter)[1]
        evidence: Floats = gammaln(sizes + CONCENTRATION).sum() - cost / 2
        return evidence

    def relabel(self, labels: Integers, prior: Prior, keep: Flags) -> Integers:
        """Labels of no less evidence. No cluster in `keep` is emptied."""
        sizes, fit, scatter = self.fit(labels, prior)
        covariance = np.diag(prior.drift * fit.shrinkage) + fit.offset_variance * np.outer(
            fit.shrinkage, fit.shrinkage
        )
        precision = np.ascontiguousarray(np.linalg.inv(scatter), dtype=np.float64)
        state = (sizes, fit.centres, covariance, precision, fit.centres @ precision)
        labels, degrees = labels.copy(), float(self.weight + self.width)
        for _ in range(SWEEPS):
            relabel_rows(self.rows, labels, keep, degrees, CONCENTRATION, state)
        return labels

    def predictor(self, axes: Floats, labels: Integers, prior: Prior) -> MixturePredictor:
        sizes, fit, scatter = self.fit(labels, prior.on(axes))
        stretch = 1 + fit.shrinkage * (prior.drift + fit.shrinkage * fit.offset_variance)
        return MixturePredictor(axes @ whitening(scatter / self.weight), stretch, sizes)
