"""Rough c-means: a row about as near to several centres is in the boundary of each."""

import math
from dataclasses import KW_ONLY

from centroshare_core.estimators.base import Problem, Solution, StandaloneClusterer, estimator
from centroshare_core.estimators.parameters import n_varying
from centroshare_core.estimators.rough import RoughClusterer
from centroshare_core.kernels.rules import BOUNDARY, LOWER, UPPER
from centroshare_core.kernels.sweep import Rule, sweep
from centroshare_core.prediction.predictors import RulePredictor
from centroshare_core.solvers.alternating import Step
from centroshare_core.utils.typing import Floats


@estimator
class RCM(RoughClusterer, StandaloneClusterer):
    """Rough c-means. A boundary row's memberships are equal among its clusters.

    A row may belong to each centre within θ times its nearest distance. If that is one centre, the
    row is in its lower approximation, and otherwise in the boundary of each. A centre moves to
    `w mean(lower) + (1 - w) mean(boundary)`.

    It minimises nothing, and may cycle instead of converging. `objective_` is `w` times the squared
    distances in the lower approximations plus `1 - w` times those in the boundaries; it may rise.

    Parameters
    ----------
    n_clusters : int
    theta : float, optional
        θ ≥ 1. The default is `sqrt(1 + 2.5 / n_features)`, and at most 1.5.
    w : float, default=0.7
    {init}
    {common parameters}

    Attributes
    ----------
    {common attributes}
    lower_, upper_, boundary_ : ndarray of shape (n_samples, n_clusters), bool
        The rows that are certainly in each cluster, possibly in it, and in between.

    Examples
    --------
    >>> from centroshare import RCM
    >>> RCM(2, init=[[0], [10]]).fit([[0], [1], [5], [9], [10]]).boundary_.any(axis=1)
    array([False, False,  True, False, False])
    """

    algorithm = "rcm"

    _: KW_ONLY
    theta: float | None = None
    w: float | None = None

    def _solve(self, problem: Problem) -> Solution:
        theta = self._param("theta", lambda: _default_theta(problem.rows))
        step = _rough_step(problem.rows, theta, self._param("w", 0.7))
        return Solution(
            self._descend(problem, step, problem.own_start()), RulePredictor(Rule(UPPER, theta))
        )


def _default_theta(rows: Floats) -> float:
    """The customary 1.5 in the plane, and the same odds of belonging in more dimensions."""
    return math.sqrt(1 + 2.5 / max(2, n_varying(rows)))


def _rough_step(rows: Floats, theta: float, w: float) -> Step:
    def step(centres: Floats) -> tuple[float, Floats]:
        lower, boundary = (sweep(rows, centres, Rule(kind, theta)) for kind in (LOWER, BOUNDARY))
        # An empty set takes the other's mean, which leaves that mean as the centre.
        certain = lower.means(boundary.means(centres))
        moved = w * certain + (1 - w) * boundary.means(certain)
        return w * lower.cost + (1 - w) * boundary.cost, moved

    return step
