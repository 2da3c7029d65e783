"""Soft clustering of a table on its own: FCM, MEC, FC-QR and QWGSD-FC (Qian et al., eqs 1-12).

Each alternates between its own membership rule and weighted means. D_ic = |x_i - v_c|².
"""

from dataclasses import KW_ONLY

from centroshare_core.estimators.base import (
    DEFAULT_MAX_ITER,
    Problem,
    Solution,
    StandaloneClusterer,
    estimator,
)
from centroshare_core.estimators.parameters import (
    PARAMETERS,
    default_diversity_weight,
    default_entropy_weight,
    default_fuzzifier,
)
from centroshare_core.kernels.rules import SHARE, SIMPLEX, SOFTMAX
from centroshare_core.kernels.sweep import Rule, sweep
from centroshare_core.prediction.predictors import RulePredictor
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
        descent = self._descend(problem, averaging_step(problem.rows, rule), start)
        return Solution(descent, RulePredictor(rule))


@estimator
class FCM(SoftClusterer):
    """Fuzzy c-means.

    Minimises `Σ u_ic^m D_ic`, which gives `u_ic ∝ D_ic^(-1 / (m - 1))`.

    Parameters
    ----------
    n_clusters : int
    m : float, optional
        The fuzzifier, above 1. The default is `1 + 2 / n_features`, and at most 2: with the
        customary 2, the centres of wide data merge at its mean.
    {init}
    {common parameters}

    Attributes
    ----------
    {common attributes}

    Examples
    --------
    >>> from centroshare import FCM
    >>> FCM(2, init=[[0], [9]]).fit([[0], [2], [8], [10]]).memberships_.round(2)
    array([[0.99, 0.01],
           [0.98, 0.02],
           [0.02, 0.98],
           [0.01, 0.99]])
    """

    algorithm = "fcm"

    _: KW_ONLY
    m: float | None = None

    def _choose_rule(self, problem: Problem, start: Floats) -> Rule:
        m = self._param("m", lambda: default_fuzzifier(problem.rows))
        return Rule(SHARE, m, power=m)


@estimator
class MEC(SoftClusterer):
    """Maximum-entropy clustering.

    Minimises `Σ u_ic D_ic + β Σ u_ic ln u_ic`, which gives `u_i = softmax(-D_i / β)`.

    Parameters
    ----------
    n_clusters : int
    beta : float, optional
        β > 0, a squared distance in scaled units. The default is twice the within-cluster
        variance, which makes the memberships a Gaussian mixture's posteriors.
    {init}
    {common parameters}

    Attributes
    ----------
    {common attributes}

    Examples
    --------
    >>> from centroshare import MEC
    >>> MEC(2, init=[[0], [9]]).fit_predict([[0], [2], [8], [10]])
    array([0, 0, 1, 1])
    """

    algorithm = "mec"

    _: KW_ONLY
    beta: float | None = None

    def _check(self, problem: Problem) -> None:
        if self.beta is not None:
            PARAMETERS["rule_beta"].check("beta", self.beta)  # Here β divides, so 0 is out.

    def _choose_rule(self, problem: Problem, start: Floats) -> Rule:
        beta = self._param("beta", lambda: default_entropy_weight(problem.rows, start))
        return Rule(SOFTMAX, beta)


@estimator
class FCQR(SoftClusterer):
    """Fuzzy clustering with quadratic regularisation; far clusters get exactly 0.

    Minimises `Σ u_ic D_ic + τ/2 Σ u_ic²`, so `u_i` is the projection of `-D_i / τ` on the simplex.

    Parameters
    ----------
    n_clusters : int
    tau : float, optional
        τ > 0, a squared distance in scaled units. The default is four times the within-cluster
        variance: at a border the memberships then have the slope of `MEC`'s.
    {init}
    {common parameters}

    Attributes
    ----------
    {common attributes}

    Examples
    --------
    >>> from centroshare import FCQR
    >>> FCQR(2, init=[[0], [9]]).fit([[0], [2], [8], [10]]).predict_proba([[2], [5]])
    array([[1. , 0. ],
           [0.5, 0.5]])
    """

    algorithm = "fc-qr"

    _: KW_ONLY
    tau: float | None = None

    def _choose_rule(self, problem: Problem, start: Floats) -> Rule:
        tau = self._param("tau", lambda: 2 * default_entropy_weight(problem.rows, start))
        return Rule(SIMPLEX, tau)


@estimator
class QWGSDFC(SoftClusterer):
    """Fuzzy clustering with quadratic weights and Gini-Simpson diversity.

    Minimises `Σ u_ic² (D_ic + β)`, which gives `u_ic ∝ 1 / (D_ic + β)`.

    On wide data its optimum puts every centre at the mean, whatever β is. With neither `beta` nor
    `max_iter` given, it stops before the centres merge, and reports that it has not converged.

    Parameters
    ----------
    n_clusters : int
    beta : float, optional
        β ≥ 0, which softens the memberships. The default is a tenth of the within-cluster variance.
    {init}
    {common parameters}

    Attributes
    ----------
    {common attributes}

    Examples
    --------
    >>> from centroshare import QWGSDFC
    >>> QWGSDFC(2, init=[[0], [9]]).fit_predict([[0], [2], [8], [10]])
    array([0, 0, 1, 1])
    """

    algorithm = "qwgsd-fc"

    _: KW_ONLY
    beta: float | None = None

    def _choose_rule(self, problem: Problem, start: Floats) -> Rule:
        rows = problem.rows
        beta = self._param(
            "beta", lambda: default_diversity_weight(rows, sweep(rows, start, Rule()))
        )
        rule = Rule(SHARE, 2, power=2, offsets=beta)
        if self.beta is None:
            self._param("max_iter", lambda: _iterations_apart(problem, start, rule))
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
