"""E-TFCM: fuzzy c-means with TRC's transfer term, J = Σ u^m D + λ Σ r^m E."""

from dataclasses import KW_ONLY
from typing import Any

from centroshare_core.estimators.base import KnowledgeClusterer, Problem, Solution, estimator
from centroshare_core.estimators.parameters import default_fuzzifier
from centroshare_core.estimators.rough import TransferTerm
from centroshare_core.kernels.rules import SHARE
from centroshare_core.kernels.sweep import Rule, sweep
from centroshare_core.prediction.predictors import RulePredictor
from centroshare_core.utils.typing import Floats

# A source centre counts as this many rows, as it does in TRC at λ = 0.9.
DEFAULT_LAMBDA = 9.0


@estimator
class ETFCM(KnowledgeClusterer):
    """Transfer fuzzy c-means. The target may have more or fewer clusters than the source.

    Minimises `Σ u_ic^m |x_i - v_c|² + λ Σ r_ck^m |v_c - s_k|²`, where r holds the fuzzy memberships
    of the centres v in the source's centroids s.

    It is a reconstruction: the transfer term is the DE-TRC paper's eq. 8, and the updates are those
    that minimise the objective.

    Parameters
    ----------
    knowledge : Knowledge
    n_clusters : int, optional
        The default is the source's. Extra clusters come last, and are named "new 1" and so on.
    lam : float, default=9
        λ ≥ 0, the number of rows that a source centroid counts as.
    m : float, optional
        The fuzzifier, above 1. The default is `1 + 2 / n_features`, and at most 2.
    {init}
    {common parameters}

    Attributes
    ----------
    {common attributes}

    Examples
    --------
    >>> from centroshare import ETFCM, Knowledge
    >>> knowledge = Knowledge([[0, 0], [5, 5], [9, 9]], cluster_names=["low", "middle", "high"])
    >>> ETFCM(knowledge, 2, random_state=0).fit([[0, 1], [1, 0], [8, 9], [9, 8]]).cluster_names_
    ['low', 'high']
    """

    algorithm = "e-tfcm"

    _: KW_ONLY
    lam: float | None = None
    m: float | None = None
    init: Any = None

    def _solve(self, problem: Problem) -> Solution:
        m = self._param("m", lambda: default_fuzzifier(problem.rows))
        lam = self._param("lam", DEFAULT_LAMBDA)
        rule, term = Rule(SHARE, m, power=m), TransferTerm(problem.source, m)

        def step(centres: Floats) -> tuple[float, Floats]:
            sums = term.added_to(sweep(problem.rows, centres, rule), centres, 1.0, lam)
            return sums.cost, sums.means(centres)

        descent = self._descend(problem, step, problem.source_start())
        own_weights = sweep(problem.rows, descent.centres, rule).weights
        order, transfer = term.pair(descent.centres, own_weights, lam)
        return Solution(
            descent._replace(centres=descent.centres[order]), RulePredictor(rule), transfer
        )
