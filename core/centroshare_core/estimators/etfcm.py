"""E-TFCM: fuzzy c-means with TRC's transfer term, J = Σ u^m D + λ Σ r^m E."""

from dataclasses import KW_ONLY
from typing import Any

from centroshare_core.estimators import defaults
from centroshare_core.estimators.base import KnowledgeClusterer, estimator
from centroshare_core.estimators.problem import Problem, Solution
from centroshare_core.estimators.rough import SourcePull
from centroshare_core.kernels.rules import SHARE
from centroshare_core.kernels.sweep import Rule, sweep
from centroshare_core.model import RulePredictor
from centroshare_core.utils.typing import Floats

# A source centre counts as this many rows, as it does in TRC at λ = 0.9.
DEFAULT_LAMBDA = 9.0


@estimator
class ETFCM(KnowledgeClusterer):
    """Transfer fuzzy c-means. The target may have more or fewer clusters than the source.

    A reconstruction: the transfer term is the DE-TRC paper's eq. 8, and the updates are those that
    minimise the objective. `lam` is the number of rows that a source centre counts as.
    """

    algorithm = "e-tfcm"

    _: KW_ONLY
    lam: float | None = None
    m: float | None = None
    init: Any = None

    def _solve(self, problem: Problem) -> Solution:
        m = problem.setting("m", lambda: defaults.fuzzifier(problem.rows))
        lam = problem.setting("lam", DEFAULT_LAMBDA)
        rule, pull = Rule(SHARE, m, power=m), SourcePull(problem.source, m)

        def step(centres: Floats) -> tuple[float, Floats]:
            sums = pull.added_to(sweep(problem.rows, centres, rule), centres, 1.0, lam)
            return sums.cost, sums.means(centres)

        descent = problem.descend(step, problem.source_start())
        own_weights = sweep(problem.rows, descent.centres, rule).weights
        order, transfer = pull.tie(descent.centres, own_weights, lam)
        return Solution(
            descent._replace(centres=descent.centres[order]), RulePredictor(rule), transfer
        )
