"""Knowledge-transfer c-means (Qian et al.): cluster c is tied to the source's centroid c."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from centroshare_core.errors import InputError
from centroshare_core.estimators import defaults
from centroshare_core.estimators.base import KnowledgeClusterer, estimator
from centroshare_core.estimators.explanation import Transfer
from centroshare_core.estimators.parameters import PARAMETERS, SCALING
from centroshare_core.estimators.problem import Problem, Solution
from centroshare_core.kernels.rules import SHARE, SOFTMAX
from centroshare_core.kernels.sweep import Rule, Sums, sweep
from centroshare_core.knowledge import Knowledge
from centroshare_core.model import RulePredictor, predict
from centroshare_core.preprocessing.scaling import Scaler, column_std
from centroshare_core.solvers.alternating import Step
from centroshare_core.tables.features import aligned, take_rows
from centroshare_core.utils.typing import Floats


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
        beta = problem.setting("beta", lambda: defaults.diversity_weight(rows, source))
        gamma = problem.setting("gamma", lambda: suitable_gamma(rows, source))
        transfer = KnowledgeTransfer(source, beta, gamma, eta)
        # A random start could tie a cluster to the wrong source centre.
        descent = problem.descend(transfer.step(rows, reference), source)
        centres = descent.centres
        predictor = RulePredictor(transfer.rule(centres), transfer.penalties(centres))
        weights = np.full(len(source), gamma / (1 + gamma))
        return Solution(descent, predictor, Transfer(np.arange(len(source)), weights, source))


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
                "rule_beta", lambda: defaults.entropy_weight(problem.rows, problem.source)
            )
        return self._transfer(problem, problem.setting("eta", 0.5), reference_rule(rule, sharpness))


GAMMA_RANGE = (0.1, 10.0)


@dataclass(frozen=True)
class KnowledgeTransfer:
    source: Floats
    beta: float
    gamma: float
    eta: float

    def penalties(self, centres: Floats) -> Floats:
        """γ E for each cluster."""
        penalties: Floats = self.gamma * np.square(centres - self.source).sum(axis=1)
        return penalties

    def rule(self, centres: Floats) -> Rule:
        offsets = self.eta * self.penalties(centres) + self.beta
        return Rule(SHARE, 2, power=2, gain=self.eta, offsets=offsets)

    def step(self, rows: Floats, reference: Rule) -> Step:
        source, gamma, eta = self.source, self.gamma, self.eta
        # Ũ never changes, so its sums are taken once.
        fixed = sweep(rows, source, reference) if eta < 1 else None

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
        pulls = fixed.totals - fixed.weights[:, None] * self.source
        moved = (fixed.weights * np.square(moves).sum(axis=1)).sum()
        return float(fixed.cost - 2 * (moves * pulls).sum() + (1 + self.gamma) * moved)


def suitable_gamma(rows: Floats, source: Floats) -> float:
    """The error of the target's own means over the source's, as a precision-weighted mean has it.

    It is never too weak to hold the centres apart: on wide data, squared memberships draw every
    mean towards the middle.
    """
    hard = sweep(rows, source, Rule())
    present = hard.weights > 0
    means = hard.means(source)[present]
    blurred = sweep(rows, source, Rule(SHARE, 2, power=2)).means(source)[present]
    sizes = hard.weights[present]
    displacement = (sizes * np.square(means - source[present]).sum(axis=1)).sum()
    noise = len(sizes) * (hard.cost - displacement) / max(len(rows) - len(sizes), 1)
    blur = (sizes * np.square(blurred - means).sum(axis=1)).sum()
    drift = displacement - noise
    weakest, strongest = GAMMA_RANGE
    if drift <= 0 or len(sizes) == len(rows):
        return strongest
    if (blurred_spread := blurred.var(axis=0).sum()) > 0:
        weakest = max(weakest, np.sqrt(means.var(axis=0).sum() / blurred_spread) - 1)
    return float(min(max((noise + blur) / drift, weakest), strongest))


DEFAULT_M = 2.0


def reference_rule(rule: str, softness: float) -> Rule:
    """The rule for Ũ, which enters TII-KT-CM squared. `softness` is m for FCM and β for MEC."""
    return Rule(SHARE if rule == "fcm" else SOFTMAX, softness, power=2)


def check_reference(rule: str | None, m: object, beta: object, beta_field: str) -> None:
    if rule == "mec" and m is not None:
        raise InputError("m", "belongs to the rule 'fcm'. Leave it out, or change the rule.")
    if rule != "mec" and beta is not None:
        raise InputError(beta_field, "belongs to the rule 'mec'. Leave it out, or set that rule.")


def source_memberships(
    knowledge: Knowledge,
    data: Any,
    *,
    rule: str = "fcm",
    m: float | None = None,
    beta: float | None = None,
    scaling: str = "auto",
) -> Floats:
    """Ũ (N×K). A row's answer depends on the knowledge alone, never on the other rows."""
    PARAMETERS["rule"].check("rule", rule)
    check_reference(rule, m, beta, "beta")
    rows = take_rows(data, knowledge)
    knowledge = aligned(knowledge, rows)
    scaler = Scaler.of_source(knowledge, SCALING.check("scaling", scaling))
    centres = scaler.transform(knowledge.centroids)
    if rule == "fcm":
        softness = PARAMETERS["m"].check("m", DEFAULT_M if m is None else m)
    else:
        default = float((column_std(centres) ** 2).mean()) or 1.0
        softness = PARAMETERS["rule_beta"].check("beta", default if beta is None else beta)
    predictor = RulePredictor(reference_rule(rule, float(softness)))
    prediction, values_used, _ = predict(scaler.transform(rows.values), centres, predictor)
    prediction.memberships[values_used == 0] = 0.0
    return prediction.memberships
