"""Choose a model on a sample, then fit it to every row."""

import numpy as np

from centroshare_core.arrays import Flags, Floats, Integers
from centroshare_core.auto.classifier import Classifier
from centroshare_core.auto.hearing import Hearing
from centroshare_core.auto.mixture import Mixture, posterior
from centroshare_core.auto.scene import Scene
from centroshare_core.auto.weighing import blend, weigh
from centroshare_core.axes import principal_axes, standardise
from centroshare_core.blas import one_blas_thread
from centroshare_core.explanation import Transfer
from centroshare_core.iteration import Descent
from centroshare_core.kernels.tally import tally
from centroshare_core.knowledge import Knowledge
from centroshare_core.partitions import choose_count, sample_indices
from centroshare_core.problem import Problem, Solution

# Enough to choose a model. The other rows only sharpen it.
SAMPLE_ROWS = 1000
ROWS_PER_CLUSTER = 10
MOST_PASSES = 10
# The fit has settled once fewer than this share of the rows change cluster in a pass.
SETTLED = 0.002
# A column with less than this share of the average column's values is mostly filled in.
SPARSE = 0.5
ADAPTATIONS = {
    "same": "",
    "offset": ", allowing for this site's offset",
    "gain": ", allowing for this site's offset and scale",
}


@one_blas_thread()
def solve(problem: Problem, count: int | None) -> Solution:
    """With no `count`, each source has its own, and with no source either it is chosen."""
    values, rng = problem.values, problem.rng
    size = max(SAMPLE_ROWS, ROWS_PER_CLUSTER * problem.n_clusters)
    sample, seed = values[sample_indices(len(values), size, rng)], int(rng.integers(2**32))
    measured = _sideline_sparse_columns(problem)

    def scene(source: Knowledge | None, count: int) -> Scene:
        return Scene.of(sample, measured, source, count, problem.scaling, seed)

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
            points = standardise(sample) * measured
            count = choose_count(points @ principal_axes(points, rng), problem.n_clusters, rng)
        chosen = Hearing.without_source(scene(None, min(count, len(sample))))
    return _fit_every_row(problem, chosen, weights, len(sample) < len(values))


def _sideline_sparse_columns(problem: Problem) -> Flags:
    """Note them, and flag the rest. Cells filled from centres would only confirm those centres."""
    table = problem.table
    if problem.usable is None:
        return np.ones(table.values.shape[1], dtype=bool)
    counts = np.count_nonzero(~np.isnan(table.values), axis=0)
    measured: Flags = counts >= SPARSE * counts.mean()
    problem.table = table.noting(
        *(
            f"Did not use {table.label(column)} to find the groups: it has values in only "
            f"{counts[column]:,} of {len(table.values):,} rows."
            for column in np.flatnonzero(~measured).tolist()
        )
    )
    return measured


def _fit_every_row(problem: Problem, chosen: Hearing, weights: Floats, sampled: bool) -> Solution:
    scene, prior = chosen.scene, chosen.prior

    def refit(points: Floats, labels: Integers) -> tuple[Classifier, Floats, Floats, float]:
        mixture = Mixture(points @ scene.axes)
        fit = posterior(*tally(points, labels, scene.count), prior)
        cost = -float(mixture.evidence(labels, prior.on(scene.axes)))
        return Classifier.of(mixture, scene.axes, labels, prior), fit.centres, fit.pull, cost

    classifier, centres, pull, objective = refit(scene.points, chosen.found.labels)
    passes, settled, before = 0, chosen.found.settled and not sampled, None
    points = scene.space.project(problem.values) if sampled else scene.points
    while sampled and not settled and passes < MOST_PASSES:
        labels, _, distances = classifier.place(points, centres)
        near = distances <= classifier.far
        classifier, centres, pull, objective = refit(points[near], labels[near])
        settled = before is not None and bool((labels != before).mean() < SETTLED)
        passes, before = passes + 1, labels

    transfer = None
    if weights.any():
        anchors = scene.space.project(problem.sources[int(weights.argmax())].centroids)
        adaptation = ADAPTATIONS[chosen.found.account.site]
        transfer = Transfer(chosen.found.matches, pull, anchors, weights.tolist(), adaptation)
    descent = Descent(centres, [objective], passes or chosen.found.rounds, settled)
    return Solution(descent, classifier, transfer, space=scene.space)
