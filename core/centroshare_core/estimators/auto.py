"""The default: no parameters to choose."""

from centroshare_core.estimators.base import KnowledgeClusterer, Problem, Solution, estimator
from centroshare_core.estimators.ktcm import TIIKTCM
from centroshare_core.estimators.rough import TRC
from centroshare_core.estimators.soft import MEC


@estimator
class TransferClustering(KnowledgeClusterer):
    """TII-KT-CM with parameters from the data, TRC if the counts differ, MEC with no knowledge."""

    algorithm = "auto"
    needs_knowledge = False
    needs_a_row_per_cluster = False

    def _solve(self, problem: Problem) -> Solution:
        if problem.knowledge is None:
            return MEC()._solve(problem)
        if problem.n_clusters == problem.knowledge.n_clusters:
            return TIIKTCM()._solve(problem)
        problem.setting("n_neighbors", 1)
        return TRC()._solve(problem)
