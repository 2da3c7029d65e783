"""Soft clustering of a table on its own (Qian et al., eqs 1-12)."""

from dataclasses import KW_ONLY

from centroshare_core.estimators import defaults
from centroshare_core.estimators.base import StandaloneClusterer, estimator
from centroshare_core.estimators.parameters import PARAMETERS
from centroshare_core.estimators.problem import DEFAULT_MAX_ITER, Problem, Solution
from centroshare_core.kernels.rules import SHARE, SIMPLEX, SOFTMAX
from centroshare_core.kernels.sweep import Rule
from centroshare_core.model import RulePredictor
from centroshare_core.solvers.alternating import averaging_step, iterations_apart
from centroshare_core.utils.typing import Floats

# Centres that have lost this share of their variance are on their way to a single point.
MERGING = 0.75


class SoftClusterer(StandaloneClusterer):
    """Centres are weighted means of the rows. Subclasses differ in the membership rule."""

    def _choose_rule(self, problem: Problem, start: Floats) -> Rule:
        raise NotImplementedError

    def _solve(self, problem: Problem) -> Solution:
        start = problem.own_start()
        rule = self._choose_rule(problem, start)
        return Solution(
            problem.descend(averaging_step(problem.rows, rule), start), RulePredictor(rule)
        )


@estimator
class FCM(SoftClusterer):
    """Fuzzy c-means."""

    algorithm = "fcm"

    _: KW_ONLY
    m: float | None = None

    def _choose_rule(self, problem: Problem, start: Floats) -> Rule:
        m = problem.setting("m", lambda: defaults.fuzzifier(problem.rows))
        return Rule(SHARE, m, power=m)


@estimator
class MEC(SoftClusterer):
    """Maximum-entropy clustering."""

    algorithm = "mec"

    _: KW_ONLY
    beta: float | None = None

    def _check(self, problem: Problem) -> None:
        if self.beta is not None:
            PARAMETERS["rule_beta"].check("beta", self.beta)  # Here β divides, so 0 is out.

    def _choose_rule(self, problem: Problem, start: Floats) -> Rule:
        beta = problem.setting("beta", lambda: defaults.entropy_weight(problem.rows, start))
        return Rule(SOFTMAX, beta)


@estimator
class FCQR(SoftClusterer):
    """Fuzzy clustering with quadratic regularisation; far clusters get exactly 0."""

    algorithm = "fc-qr"

    _: KW_ONLY
    tau: float | None = None

    def _choose_rule(self, problem: Problem, start: Floats) -> Rule:
        tau = problem.setting("tau", lambda: defaults.quadratic_weight(problem.rows, start))
        return Rule(SIMPLEX, tau)


@estimator
class QWGSDFC(SoftClusterer):
    """Fuzzy clustering with quadratic weights and Gini-Simpson diversity.

    On wide data its optimum puts every centre at the mean, whatever β is. With neither `beta` nor
    `max_iter` given, it stops before the centres merge, and reports that it has not converged.
    """

    algorithm = "qwgsd-fc"

    _: KW_ONLY
    beta: float | None = None

    def _choose_rule(self, problem: Problem, start: Floats) -> Rule:
        beta = problem.setting("beta", lambda: defaults.diversity_weight(problem.rows, start))
        rule = Rule(SHARE, 2, power=2, offsets=beta)
        if self.beta is None:
            problem.setting("max_iter", lambda: _iterations_apart(problem, start, rule))
        return rule


def _iterations_apart(problem: Problem, start: Floats, rule: Rule) -> int:
    least_variance = (1 - MERGING) * start.var(axis=0).sum()
    return iterations_apart(
        averaging_step(problem.rows, rule),
        start,
        DEFAULT_MAX_ITER,
        least_move=1e-3 * least_variance**0.5,
        are_merging=lambda centres: centres.var(axis=0).sum() < least_variance,
    )
