"""The default: no parameters to choose."""

from collections.abc import Sequence
from dataclasses import KW_ONLY

from centroshare_core.estimators.auto.fitting import MOST_PASSES, solve
from centroshare_core.estimators.auto.sample import ROWS_PER_CLUSTER
from centroshare_core.estimators.base import Clusterer, estimator
from centroshare_core.estimators.problem import Problem, Solution
from centroshare_core.knowledge import Knowledge
from centroshare_core.preprocessing.missing import without_codes
from centroshare_core.preprocessing.units import adapt_units
from centroshare_core.solvers.kmeans import MOST_CLUSTERS
from centroshare_core.tables.features import Rows
from centroshare_core.utils.validation import N_CLUSTERS, Seed


@estimator
class TransferClustering(Clusterer):
    """Decides from the rows how far to trust each source, and clusters alone if none fits.

    `knowledge` is one source, several, or None. `n_clusters` defaults to the source's count, and
    with no source it is chosen from the rows.
    """

    algorithm = "auto"

    knowledge: Knowledge | Sequence[Knowledge] | None = None
    n_clusters: int | None = None
    _: KW_ONLY
    scaling: str = "auto"
    random_state: Seed = None

    def passes(self, problem: Problem) -> float:
        return MOST_PASSES

    def _reconcile(
        self, rows: Rows, sources: Sequence[Knowledge]
    ) -> tuple[Rows, Sequence[Knowledge]]:
        adapted = [adapt_units(rows, source) for source in sources]
        sources = [source for source, _ in adapted]
        notes = dict.fromkeys(note for _, notes in adapted for note in notes)
        return without_codes(rows.noting(*notes), sources), sources

    def _count_clusters(self, problem: Problem) -> int:
        """The most that there can be. The source's groups need no rows: they may be absent."""
        most = max((source.n_clusters for source in problem.sources), default=0)
        if self.n_clusters is None:
            return most or max(1, min(MOST_CLUSTERS, problem.n_rows // ROWS_PER_CLUSTER))
        count = int(N_CLUSTERS.check("n_clusters", self.n_clusters))
        return (
            count if most and count <= most + problem.n_rows else super()._count_clusters(problem)
        )

    def _solve(self, problem: Problem) -> Solution:
        return solve(problem, None if self.n_clusters is None else problem.n_clusters)
