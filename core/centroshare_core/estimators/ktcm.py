"""Knowledge-transfer c-means, TI-KT-CM and TII-KT-CM (Qian et al., eqs 14-21).

Cluster c is tied to the source's centroid s_c. With D_ic = |x_i - v_c|², E_c = |v_c - s_c|², and Ũ
the rows' fixed memberships in the source's centroids:

    J    = Σ w_ic (D_ic + γ E_c) + β Σ u_ic²,    w_ic = η u_ic² + (1 - η) ũ_ic²
    u_ic ∝ 1 / (η (D_ic + γ E_c) + β)
    v_c  = (Σ_i w_ic x_i / Σ_i w_ic + γ s_c) / (1 + γ)

TI-KT-CM is η = 1. U follows from the centres, so an iteration is one pass that keeps only sums.
"""

from dataclasses import KW_ONLY, dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.estimators.base import KnowledgeClusterer, Problem, Solution, estimator
from centroshare_core.estimators.parameters import (
    PARAMETERS,
    SCALING,
    default_diversity_weight,
    default_entropy_weight,
)
from centroshare_core.estimators.transfer import Transfer
from centroshare_core.kernels.rules import SHARE, SOFTMAX
from centroshare_core.kernels.sweep import Rule, Sums, memberships, sweep
from centroshare_core.knowledge import Knowledge
from centroshare_core.prediction.predictors import RulePredictor
from centroshare_core.preprocessing.missing import count_observed, impute
from centroshare_core.preprocessing.scaling import Scaler, column_std
from centroshare_core.solvers.alternating import Step
from centroshare_core.tables.features import aligned, as_features
from centroshare_core.utils.typing import Floats

DEFAULT_M = 2.0
FUZZY = Rule(SHARE, DEFAULT_M, power=2)
GAMMA_RANGE = (0.1, 10.0)


@estimator
class TIKTCM(KnowledgeClusterer):
    """Type-I knowledge-transfer c-means: each centre is pulled to its source centre.

    Minimises `Σ u_ic² (|x_i - v_c|² + γ |v_c - s_c|²) + β Σ u_ic²` over the memberships u and the
    centres v, where s_c is the source's centroid c. It starts from the source's centroids.

    Parameters
    ----------
    knowledge : Knowledge
    n_clusters : int, optional
        If given, it must be the source's.
    beta : float, optional
        β ≥ 0, which softens the memberships. The default is a tenth of the within-cluster variance.
    gamma : float, optional
        γ ≥ 0, how strongly each centre is pulled to its source centre. The default is the error of
        the target's own means over the source's, kept between 0.1 and 10.
    {common parameters}

    Attributes
    ----------
    {common attributes}

    References
    ----------
    Qian et al., "Cross-domain, soft-partition clustering with diversity measure and knowledge
    reference".

    Examples
    --------
    >>> from centroshare import Knowledge, TIKTCM
    >>> knowledge = Knowledge([[0, 0], [9, 9]], cluster_names=["low", "high"])
    >>> model = TIKTCM(knowledge, gamma=1).fit([[0, 2], [2, 0], [9, 9], [9, 9]])
    >>> model.labels_
    array([0, 0, 1, 1])
    >>> model.cluster_centers_.round(1)  # Halfway from the rows' means to the source's centroids.
    array([[0.5, 0.5],
           [9. , 9. ]])
    """

    algorithm = "ti-kt-cm"

    _: KW_ONLY
    beta: float | None = None
    gamma: float | None = None

    def _check(self, problem: Problem) -> None:
        if problem.n_clusters != len(problem.source):
            raise InputError(
                "n_clusters",
                f"{self.algorithm} keeps the source's {len(problem.source)} clusters. "
                "Leave it out, or use 'auto', 'trc' or 'de-trc'.",
            )

    def _solve(self, problem: Problem) -> Solution:
        return self._transfer(problem, eta=1.0, reference=Rule())

    def _transfer(self, problem: Problem, eta: float, reference: Rule) -> Solution:
        rows, source = problem.rows, problem.source
        # The defaults and Ũ often ask for the same sums, and each takes a pass over the rows.
        at_source = cache(partial(sweep, rows, source))
        beta = self._param("beta", lambda: default_diversity_weight(rows, at_source(Rule())))
        gamma = self._param(
            "gamma", lambda: default_gamma(source, at_source(Rule()), at_source(FUZZY))
        )
        fixed = at_source(reference) if eta < 1 else None
        objective = TransferObjective(source, beta, gamma, eta)
        # A random start could tie a cluster to the wrong source centre.
        descent = self._descend(problem, objective.step(rows, fixed), source)
        centres = descent.centres
        predictor = RulePredictor(objective.rule(centres), objective.penalties(centres))
        weights = np.full(len(source), gamma / (1 + gamma))
        return Solution(descent, predictor, Transfer(np.arange(len(source)), weights, source))


@estimator
class TIIKTCM(TIKTCM):
    """Type-II knowledge-transfer c-means: also follows the rows' memberships in the source.

    Minimises `Σ w_ic (|x_i - v_c|² + γ |v_c - s_c|²) + β Σ u_ic²`, with
    `w_ic = η u_ic² + (1 - η) ũ_ic²`. Ũ holds the rows' memberships in the source's centroids s,
    and stays fixed. With η = 1 it is `TIKTCM`.

    Parameters
    ----------
    knowledge : Knowledge
    n_clusters : int, optional
        If given, it must be the source's.
    beta : float, optional
        β ≥ 0, which softens the memberships. The default is a tenth of the within-cluster variance.
    gamma : float, optional
        γ ≥ 0, how strongly each centre is pulled to its source centre. The default is the error of
        the target's own means over the source's, kept between 0.1 and 10.
    eta : float, default=0.5
        η, from 0 to 1: the weight of the target's own memberships against Ũ.
    rule : {"fcm", "mec"}, default="fcm"
        The membership rule for Ũ.
    m : float, default=2
        The fuzzifier of the rule "fcm".
    rule_beta : float, optional
        β of the rule "mec". The default is twice the within-cluster variance.
    {common parameters}

    Attributes
    ----------
    {common attributes}

    References
    ----------
    Qian et al., "Cross-domain, soft-partition clustering with diversity measure and knowledge
    reference".

    Examples
    --------
    >>> from centroshare import Knowledge, TIIKTCM
    >>> knowledge = Knowledge([[0, 0], [9, 9]], cluster_names=["low", "high"])
    >>> model = TIIKTCM(knowledge, eta=0.3).fit([[8, 9], [0, 1], [1, 0]])
    >>> [model.cluster_names_[label] for label in model.labels_]
    ['high', 'low', 'low']
    """

    algorithm = "tii-kt-cm"

    _: KW_ONLY
    eta: float | None = None
    rule: str | None = None
    m: float | None = None
    rule_beta: float | None = None

    def _check(self, problem: Problem) -> None:
        super()._check(problem)
        _check_reference(self.rule, self.m, self.rule_beta, "rule_beta")

    def _solve(self, problem: Problem) -> Solution:
        rule = self._param("rule", "fcm")
        if rule == "fcm":
            softness = self._param("m", DEFAULT_M)
        else:
            softness = self._param(
                "rule_beta", lambda: default_entropy_weight(problem.rows, problem.source)
            )
        return self._transfer(problem, self._param("eta", 0.5), _reference_rule(rule, softness))


@dataclass(frozen=True)
class TransferObjective:
    """J and its two updates, as at the top of this module."""

    source: Floats
    beta: float
    gamma: float
    eta: float

    def penalties(self, centres: Floats) -> Floats:
        """γ E for each cluster."""
        penalties: Floats = self.gamma * np.square(centres - self.source).sum(axis=1)
        return penalties

    def rule(self, centres: Floats) -> Rule:
        """The update of U."""
        offsets = self.eta * self.penalties(centres) + self.beta
        return Rule(SHARE, 2, power=2, gain=self.eta, offsets=offsets)

    def step(self, rows: Floats, fixed: Sums | None) -> Step:
        """The update of the centres. `fixed` has the sums under Ũ, unless η is 1."""
        source, gamma, eta = self.source, self.gamma, self.eta

        def step(centres: Floats) -> tuple[float, Floats]:
            sums = sweep(rows, centres, self.rule(centres))
            objective = sums.cost
            if fixed is not None:
                objective += (1 - eta) * self._reference_cost(fixed, centres)
                sums = sums._replace(
                    weights=eta * sums.weights + (1 - eta) * fixed.weights,
                    totals=eta * sums.totals + (1 - eta) * fixed.totals,
                )
            return objective, (sums.means(source) + gamma * source) / (1 + gamma)

        return step

    def _reference_cost(self, fixed: Sums, centres: Floats) -> float:
        """Σ ũ² (D + γ E), expanded around the source centres, where `fixed` was measured."""
        moves = centres - self.source
        residuals = fixed.totals - fixed.weights[:, None] * self.source
        moved = (fixed.weights * np.square(moves).sum(axis=1)).sum()
        return float(fixed.cost - 2 * (moves * residuals).sum() + (1 + self.gamma) * moved)


def default_gamma(source: Floats, hard: Sums, fuzzy: Sums) -> float:
    """The squared error of the target's own means over that of the source's centroids.

    That ratio makes the centre a precision-weighted mean of the two. The target's error is its
    sampling noise plus a bias: on wide data, squared memberships draw every mean towards the
    middle. γ is kept large enough to hold the centres apart against that.

    `hard` and `fuzzy` are the rows' sums at the source's centroids, under those rules.
    """
    present = hard.weights > 0
    means = hard.means(source)[present]
    fuzzy_means = fuzzy.means(source)[present]
    sizes, n_rows = hard.weights[present], hard.weights.sum()
    displacement = (sizes * np.square(means - source[present]).sum(axis=1)).sum()
    noise = len(sizes) * (hard.cost - displacement) / max(n_rows - len(sizes), 1)
    bias = (sizes * np.square(fuzzy_means - means).sum(axis=1)).sum()
    drift = displacement - noise
    weakest, strongest = GAMMA_RANGE
    if drift <= 0 or len(sizes) == n_rows:
        return strongest
    if (fuzzy_variance := fuzzy_means.var(axis=0).sum()) > 0:
        weakest = max(weakest, np.sqrt(means.var(axis=0).sum() / fuzzy_variance) - 1)
    return float(min(max((noise + bias) / drift, weakest), strongest))


def source_memberships(
    knowledge: Knowledge,
    data: Any,
    *,
    rule: str = "fcm",
    m: float | None = None,
    beta: float | None = None,
    scaling: str = "auto",
) -> Floats:
    """Ũ: the memberships of some rows in the source's centroids. Nothing is fitted.

    A row's answer depends on the knowledge alone, never on the other rows.

    Parameters
    ----------
    knowledge : Knowledge
    data : data frame or array of shape (n_samples, n_features)
    rule : {"fcm", "mec"}, default="fcm"
    m : float, default=2
        The fuzzifier of the rule "fcm".
    beta : float, optional
        β of the rule "mec". The default is the mean variance of the scaled centroids.
    scaling : {"auto", "none"}, default="auto"

    Returns
    -------
    ndarray of shape (n_samples, n_source_clusters)
        A row with no value is all 0.

    Examples
    --------
    >>> from centroshare import Knowledge, source_memberships
    >>> source_memberships(Knowledge([[0], [3]]), [[0], [1]])
    array([[1. , 0. ],
           [0.8, 0.2]])
    """
    PARAMETERS["rule"].check("rule", rule)
    _check_reference(rule, m, beta, "beta")
    features = as_features(data, knowledge)
    knowledge = aligned(knowledge, features)
    scaler = Scaler.of_source(knowledge, SCALING.check("scaling", scaling))
    centres = scaler.transform(knowledge.centroids)
    if rule == "fcm":
        softness = PARAMETERS["m"].check("m", DEFAULT_M if m is None else m)
    else:
        default = float((column_std(centres) ** 2).mean()) or 1.0
        softness = PARAMETERS["rule_beta"].check("beta", default if beta is None else beta)
    points = impute(scaler.transform(features.values), centres)
    shares = memberships(points, centres, _reference_rule(rule, float(softness)))
    shares[count_observed(features.values) == 0] = 0.0
    return shares


def _reference_rule(rule: str, softness: float) -> Rule:
    """The rule for Ũ, which enters J squared. `softness` is m for FCM and β for MEC."""
    return Rule(SHARE if rule == "fcm" else SOFTMAX, softness, power=2)


def _check_reference(rule: str | None, m: object, beta: object, beta_field: str) -> None:
    if rule == "mec" and m is not None:
        raise InputError("m", "belongs to the rule 'fcm'. Leave it out, or change the rule.")
    if rule != "mec" and beta is not None:
        raise InputError(beta_field, "belongs to the rule 'mec'. Leave it out, or set that rule.")
