"""Rough c-means: a row about as near to several centres is in the boundary of each."""

from dataclasses import KW_ONLY

from centroshare_core.estimators import defaults
from centroshare_core.estimators.base import StandaloneClusterer, estimator
from centroshare_core.estimators.problem import Problem, Solution
from centroshare_core.estimators.rough import RoughClusterer
from centroshare_core.kernels.rules import BOUNDARY, LOWER, UPPER
from centroshare_core.kernels.sweep import Rule, sweep
from centroshare_core.model import RulePredictor
from centroshare_core.solvers.alternating import Step
from centroshare_core.utils.typing import Floats


@estimator
class RCM(RoughClusterer, StandaloneClusterer):
    """Rough c-means. A boundary row's memberships are equal among its clusters.

    It minimises nothing, and may cycle instead of converging. `objective_` is `w` times the squared
    distances in the lower approximations plus `1 - w` times those in the boundaries; it may rise.
    """

    algorithm = "rcm"

    _: KW_ONLY
    theta: float | None = None
    w: float | None = None

    def _solve(self, problem: Problem) -> Solution:
        theta = problem.setting("theta", lambda: defaults.boundary_ratio(problem.rows))
        step = _rough_step(problem.rows, theta, problem.setting("w", 0.7))
        return Solution(
            problem.descend(step, problem.own_start()), RulePredictor(Rule(UPPER, theta))
        )


def _rough_step(rows: Floats, theta: float, w: float) -> Step:
    def step(centres: Floats) -> tuple[float, Floats]:
        lower, boundary = (sweep(rows, centres, Rule(kind, theta)) for kind in (LOWER, BOUNDARY))
        # An empty set takes the other's mean, which leaves that mean as the centre.
        certain = lower.means(boundary.means(centres))
        moved = w * certain + (1 - w) * boundary.means(certain)
        return w * lower.cost + (1 - w) * boundary.cost, moved

    return step
