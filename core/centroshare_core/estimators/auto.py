"""The default: no parameters to choose."""

from collections.abc import Sequence

from centroshare_core.estimators.base import KnowledgeClusterer, estimator
from centroshare_core.estimators.ktcm import TIIKTCM
from centroshare_core.estimators.rough import TRC
from centroshare_core.estimators.soft import MEC
from centroshare_core.knowledge import Knowledge
from centroshare_core.missing import without_codes
from centroshare_core.problem import Problem, Solution
from centroshare_core.rows import Rows
from centroshare_core.units import adapt_units


@estimator
class TransferClustering(KnowledgeClusterer):
    """TII-KT-CM with parameters from the data, TRC if the counts differ, MEC with no knowledge."""

    algorithm = "auto"
    needs_knowledge = False

    def _reconcile(
        self, rows: Rows, sources: Sequence[Knowledge]
    ) -> tuple[Rows, Sequence[Knowledge]]:
        adapted = [adapt_units(rows, source) for source in sources]
        sources = [source for source, _ in adapted]
        notes = dict.fromkeys(note for _, notes in adapted for note in notes)
        return without_codes(rows.noting(*notes), sources), sources

    def _count_clusters(self, problem: Problem) -> int:
        if problem.sources and self.n_clusters in (None, problem.sources[0].n_clusters):
            return problem.sources[0].n_clusters
        return super()._count_clusters(problem)

    def _solve(self, problem: Problem) -> Solution:
        if not problem.sources:
            return MEC()._solve(problem)
        if problem.n_clusters == problem.sources[0].n_clusters:
            return TIIKTCM()._solve(problem)
        return TRC()._solve(problem)
