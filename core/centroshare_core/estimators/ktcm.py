"""Knowledge-transfer c-means (Qian et al.): cluster c is tied to the source's centroid c."""

from dataclasses import KW_ONLY

import numpy as np

from centroshare_core import softness
from centroshare_core.assigners import ByRule
from centroshare_core.errors import InputError
from centroshare_core.estimators.base import KnowledgeClusterer, estimator
from centroshare_core.explanation import Transfer
from centroshare_core.kernels.sweep import Rule
from centroshare_core.ktcm import KnowledgeTransfer, suitable_gamma
from centroshare_core.problem import Problem, Solution
from centroshare_core.reference import DEFAULT_M, check_reference, reference_rule


@estimator
class TIKTCM(KnowledgeClusterer):
    """Type-I knowledge-transfer c-means: each centre is pulled to its source centre."""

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
        return self._transfer(problem, 1.0, Rule())

    def _transfer(self, problem: Problem, eta: float, reference: Rule) -> Solution:
        rows, source = problem.rows, problem.source
        beta = problem.setting("beta", lambda: softness.diversity_weight(rows, source))
        gamma = problem.setting("gamma", lambda: suitable_gamma(rows, source))
        transfer = KnowledgeTransfer(source, beta, gamma, eta)
        # A random start could tie a cluster to the wrong source centre.
        descent = problem.descend(transfer.step(rows, reference), source)
        centres = descent.centres
        assigner = ByRule(transfer.rule(centres), transfer.penalties(centres))
        weights = np.full(len(source), gamma / (1 + gamma))
        return Solution(descent, assigner, Transfer(np.arange(len(source)), weights, source))


@estimator
class TIIKTCM(TIKTCM):
    """Type-II knowledge-transfer c-means: also follows the rows' memberships in the source."""

    algorithm = "tii-kt-cm"

    _: KW_ONLY
    eta: float | None = None
    rule: str | None = None
    m: float | None = None
    rule_beta: float | None = None

    def _check(self, problem: Problem) -> None:
        super()._check(problem)
        check_reference(self.rule, self.m, self.rule_beta, "rule_beta")

    def _solve(self, problem: Problem) -> Solution:
        rule = problem.setting("rule", "fcm")
        if rule == "fcm":
            sharpness = problem.setting("m", DEFAULT_M)
        else:
            sharpness = problem.setting(
                "rule_beta", lambda: softness.entropy_weight(problem.rows, problem.source)
            )
        return self._transfer(problem, problem.setting("eta", 0.5), reference_rule(rule, sharpness))
