"""The default: no parameters to choose."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, replace

from centroshare_core.estimators.auto.mixture import Mixture, posterior
from centroshare_core.estimators.auto.sample import ROWS_PER_CLUSTER, ProjectedSample, draw_sample
from centroshare_core.estimators.auto.selection import SourceFit, blend, weigh
from centroshare_core.estimators.base import Clusterer, Problem, Solution, estimator
from centroshare_core.estimators.transfer import Transfer
from centroshare_core.kernels.groups import group_sums
from centroshare_core.kernels.runtime import one_blas_thread
from centroshare_core.knowledge import Knowledge
from centroshare_core.predictors import MixturePredictor
from centroshare_core.preprocessing.missing import without_codes
from centroshare_core.preprocessing.pca import principal_axes
from centroshare_core.preprocessing.scaling import standardise
from centroshare_core.preprocessing.units import adapt_units
from centroshare_core.solvers.alternating import Descent
from centroshare_core.solvers.kmeans import MOST_CLUSTERS, choose_n_clusters
from centroshare_core.tables.features import Features
from centroshare_core.utils.sampling import even_sample
from centroshare_core.utils.typing import Floats, Integers
from centroshare_core.utils.validation import N_CLUSTERS, Seed


@estimator
class TransferClustering(Clusterer):
    """Decides from the rows how far to trust each source, and clusters alone if none fits.

    Fits a Gaussian mixture with one shared covariance, whose centres have the source's centroids as
    their prior, and maximises its evidence over the labels and over the site's shift.

    Parameters
    ----------
    knowledge : Knowledge, list of Knowledge or None
    n_clusters : int, optional
        The default is the source's count. With no source, it is chosen from the rows.
    scaling : {"auto", "none"}, default="auto"
    random_state : int, Generator, RandomState or None

    Attributes
    ----------
    {common attributes}

    Examples
    --------
    >>> from centroshare import Knowledge, TransferClustering
    >>> knowledge = Knowledge([[0, 0], [9, 9]], cluster_names=["low", "high"])
    >>> TransferClustering(knowledge, random_state=0).fit_predict([[8, 9], [0, 1], [1, 0]])
    array([1, 0, 0])
    """

    algorithm = "auto"

    knowledge: Knowledge | Sequence[Knowledge] | None = None
    n_clusters: int | None = None
    _: KW_ONLY
    scaling: str = "auto"
    random_state: Seed = None

    def most_passes(self) -> float:
        return MOST_PASSES

    def _reconcile(
        self, rows: Features, sources: Sequence[Knowledge]
    ) -> tuple[Features, Sequence[Knowledge]]:
        adapted = [adapt_units(rows, source) for source in sources]
        sources = [source for source, _ in adapted]
        notes = dict.fromkeys(note for _, notes in adapted for note in notes)
        return without_codes(rows.noting(*notes), sources), sources

    def _choose_n_clusters(self, n_rows: int, sources: Sequence[Knowledge]) -> int:
        """The most that there can be. The source's groups need no rows: they may be absent."""
        most = max((source.n_clusters for source in sources), default=0)
        if self.n_clusters is None:
            return most or max(1, min(MOST_CLUSTERS, n_rows // ROWS_PER_CLUSTER))
        count = int(N_CLUSTERS.check("n_clusters", self.n_clusters))
        return (
            count
            if most and count <= most + n_rows
            else super()._choose_n_clusters(n_rows, sources)
        )

    def _solve(self, problem: Problem) -> Solution:
        return solve(problem, None if self.n_clusters is None else problem.n_clusters)


MOST_PASSES = 10
# More would move a centre by under a hundredth of a spread, at the price of copies of the table.
REFINING_ROWS = 250_000
# The fit has settled once fewer than this share of the rows change cluster in a pass.
SETTLED = 0.002
ADAPTATIONS = {
    "same": "",
    "offset": ", allowing for this site's offset",
    "gain": ", allowing for this site's offset and scale",
}


@one_blas_thread()
def solve(problem: Problem, count: int | None) -> Solution:
    """With no `count`, each source has its own, and with no source either it is chosen."""
    sample, rng = draw_sample(problem), problem.rng
    seed, size = int(rng.integers(2**32)), len(sample.values)

    def projected(source: Knowledge | None, count: int) -> ProjectedSample:
        return ProjectedSample.of(sample, source, count, problem.scaling, seed)

    fits = []
    for source in problem.sources:
        fits.append(SourceFit.of_source(projected(source, count or source.n_clusters)))
        problem.progress(len(fits) / (len(problem.sources) + 1))
    weights = weigh(fits)
    if weights.any():
        chosen = blend(fits, weights)
    else:
        if count is None and fits:
            count = max(fits, key=lambda fit: fit.log_bayes_factor).projected.count
        elif count is None:
            points = standardise(sample.values) * sample.measured
            count = choose_n_clusters(points @ principal_axes(points, rng), problem.n_clusters, rng)
        chosen = SourceFit.without_source(projected(None, min(count, size)))
    return replace(_refine(problem, chosen, weights, size < problem.n_rows), notes=sample.notes)


def _refine(problem: Problem, chosen: SourceFit, weights: Floats, sampled: bool) -> Solution:
    projected, prior = chosen.projected, chosen.prior

    def refit(points: Floats, labels: Integers) -> tuple[MixturePredictor, Floats, Floats, float]:
        mixture = Mixture(points @ projected.axes, projected.mixture.rounding)
        fit = posterior(*group_sums(points, labels, projected.count), prior)
        cost = -float(mixture.evidence(labels, prior.on(projected.axes)))
        return mixture.predictor(projected.axes, labels, prior), fit.centres, fit.shrinkage, cost

    predictor, centres, shrinkage, objective = refit(projected.points, chosen.found.labels)
    passes, settled, before = 0, chosen.found.settled and not sampled, None
    if sampled:
        points = projected.scaler.transform(even_sample(problem.values, REFINING_ROWS))
        while not settled and passes < MOST_PASSES:
            labels, _, distances = predictor.predict(points, centres)
            near = distances <= predictor.far
            predictor, centres, shrinkage, objective = refit(points[near], labels[near])
            settled = before is not None and bool((labels != before).mean() < SETTLED)
            passes, before = passes + 1, labels

    transfer = None
    if weights.any():
        prior_means = projected.scaler.transform(problem.sources[int(weights.argmax())].centroids)
        adaptation = ADAPTATIONS[chosen.found.hypothesis.site]
        transfer = Transfer(
            chosen.found.matches, shrinkage, prior_means, weights.tolist(), adaptation
        )
    descent = Descent(centres, [objective], passes or chosen.found.rounds, settled)
    return Solution(descent, predictor, transfer, scaler=projected.scaler)
