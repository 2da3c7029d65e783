"""Choose a model on a sample, then refine it on the other rows."""

from centroshare_core.estimators.auto.hearing import Hearing
from centroshare_core.estimators.auto.mixture import Mixture, posterior
from centroshare_core.estimators.auto.sample import draw_sample
from centroshare_core.estimators.auto.scene import Scene
from centroshare_core.estimators.auto.weighing import blend, weigh
from centroshare_core.estimators.explanation import Transfer
from centroshare_core.estimators.problem import Problem, Solution
from centroshare_core.kernels.runtime import one_blas_thread
from centroshare_core.kernels.tally import tally
from centroshare_core.knowledge import Knowledge
from centroshare_core.model import MixturePredictor
from centroshare_core.preprocessing.pca import principal_axes
from centroshare_core.preprocessing.scaling import standardise
from centroshare_core.solvers.alternating import Descent
from centroshare_core.solvers.kmeans import choose_n_clusters
from centroshare_core.utils.sampling import even_sample
from centroshare_core.utils.typing import Floats, Integers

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

    def scene(source: Knowledge | None, count: int) -> Scene:
        return Scene.of(sample, source, count, problem.scaling, seed)

    hearings = []
    for source in problem.sources:
        hearings.append(Hearing.of_source(scene(source, count or source.n_clusters)))
        problem.progress(len(hearings) / (len(problem.sources) + 1))
    weights = weigh(hearings)
    if weights.any():
        chosen = blend(hearings, weights)
    else:
        if count is None and hearings:
            count = max(hearings, key=lambda hearing: hearing.support).scene.count
        elif count is None:
            points = standardise(sample.values) * sample.measured
            count = choose_n_clusters(points @ principal_axes(points, rng), problem.n_clusters, rng)
        chosen = Hearing.without_source(scene(None, min(count, size)))
    return _refine(problem, chosen, weights, size < problem.n_rows)


def _refine(problem: Problem, chosen: Hearing, weights: Floats, sampled: bool) -> Solution:
    scene, prior = chosen.scene, chosen.prior

    def refit(points: Floats, labels: Integers) -> tuple[MixturePredictor, Floats, Floats, float]:
        mixture = Mixture(points @ scene.axes, scene.mixture.rounding)
        fit = posterior(*tally(points, labels, scene.count), prior)
        cost = -float(mixture.evidence(labels, prior.on(scene.axes)))
        return mixture.predictor(scene.axes, labels, prior), fit.centres, fit.pull, cost

    classifier, centres, pull, objective = refit(scene.points, chosen.found.labels)
    passes, settled, before = 0, chosen.found.settled and not sampled, None
    if sampled:
        points = scene.scaler.transform(even_sample(problem.values, REFINING_ROWS))
        while not settled and passes < MOST_PASSES:
            labels, _, distances = classifier.predict(points, centres)
            near = distances <= classifier.far
            classifier, centres, pull, objective = refit(points[near], labels[near])
            settled = before is not None and bool((labels != before).mean() < SETTLED)
            passes, before = passes + 1, labels

    transfer = None
    if weights.any():
        anchors = scene.scaler.transform(problem.sources[int(weights.argmax())].centroids)
        adaptation = ADAPTATIONS[chosen.found.account.site]
        transfer = Transfer(chosen.found.matches, pull, anchors, weights.tolist(), adaptation)
    descent = Descent(centres, [objective], passes or chosen.found.rounds, settled)
    return Solution(descent, classifier, transfer, scaler=scene.scaler)
