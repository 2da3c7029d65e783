"""Possibilistic c-means: how typical a row is of each cluster, whatever the other clusters are."""

from dataclasses import KW_ONLY

from scipy.spatial.distance import cdist, pdist

from centroshare_core.estimators.base import (
    DEFAULT_MAX_ITER,
    DEFAULT_TOL,
    Problem,
    Solution,
    StandaloneClusterer,
    estimator,
)
from centroshare_core.estimators.parameters import default_fuzzifier
from centroshare_core.kernels.rules import SHARE, TYPICAL
from centroshare_core.kernels.sweep import Rule, memberships
from centroshare_core.prediction.predictors import RulePredictor
from centroshare_core.preprocessing.scaling import or_one
from centroshare_core.solvers.alternating import Step, averaging_step, descend, iterations_apart
from centroshare_core.utils.typing import Floats

# Two centres that have closed this share of their gap are on their way to one mode.
MERGING = 0.25


@estimator
class PCM(StandaloneClusterer):
    """Possibilistic c-means. A row's memberships need not sum to 1: an outlier's are all small.

    Minimises `Σ t_ic^m D_ic + Σ h_c (1 - t_ic)^m`, with `D_ic = |x_i - v_c|²`. That gives the
    typicalities `t_ic = 1 / (1 + (D_ic / h_c)^(1 / (m - 1)))`.

    FCM runs first, and gives the start and each cluster's bandwidth h. Nothing in the objective
    keeps centres apart, so with neither `m` nor `max_iter` given it stops before two of them merge,
    and reports that it has not converged.

    Parameters
    ----------
    n_clusters : int
    m : float, optional
        The fuzzifier, above 1. The default is `1 + 2 / n_features`, and at most 2.
    {init}
    {common parameters}

    Attributes
    ----------
    {common attributes}

    Examples
    --------
    >>> from centroshare import PCM
    >>> model = PCM(2, init=[[1], [11]]).fit([[0], [1], [2], [10], [11], [12]])
    >>> model.predict_proba([[1], [6]]).round(1)
    array([[1., 0.],
           [0., 0.]])
    """

    algorithm = "pcm"

    _: KW_ONLY
    m: float | None = None

    def _solve(self, problem: Problem) -> Solution:
        rows = problem.rows
        m = self._param("m", lambda: default_fuzzifier(rows))
        least_move = DEFAULT_TOL * problem.radius
        fuzzy = Rule(SHARE, m, power=m)
        start = descend(
            averaging_step(rows, fuzzy), problem.own_start(), DEFAULT_MAX_ITER, least_move
        ).centres
        rule = Rule(TYPICAL, m, power=m, reach=_mean_distances(rows, start, fuzzy))
        step = averaging_step(rows, rule)
        if self.m is None:
            self._param("max_iter", lambda: _iterations_apart(step, start, least_move))
        return Solution(self._descend(problem, step, start), RulePredictor(rule))


def _mean_distances(rows: Floats, centres: Floats, rule: Rule) -> Floats:
    """h: each cluster's weighted mean of D; 0 for a cluster with no weight."""
    weights = memberships(rows, centres, rule) ** rule.power
    totals = or_one(weights.sum(axis=0))
    means: Floats = (weights * cdist(rows, centres, "sqeuclidean")).sum(axis=0) / totals
    return means


def _iterations_apart(step: Step, start: Floats, least_move: float) -> int:
    least_gaps = (1 - MERGING) * pdist(start)
    return iterations_apart(
        step,
        start,
        DEFAULT_MAX_ITER,
        least_move,
        are_merging=lambda centres: bool((pdist(centres) < least_gaps).any()),
    )
