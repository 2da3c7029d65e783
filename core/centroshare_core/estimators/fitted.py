"""From an algorithm's solution to a model, an answer for every row, and an explanation."""

from dataclasses import dataclass
from typing import Any

from centroshare_core.assignment import Assignment, outlier_fence
from centroshare_core.estimators.explanation import (
    Transfer,
    describe_clusters,
    name_clusters,
    summarise,
)
from centroshare_core.estimators.problem import Problem, Solution
from centroshare_core.kernels.sweep import own_distances
from centroshare_core.metrics import davies_bouldin, silhouette
from centroshare_core.model import Model, Prediction, predict
from centroshare_core.solvers.alternating import Descent
from centroshare_core.tables.categories import categories_among
from centroshare_core.utils.typing import Floats, Integers


@dataclass(frozen=True)
class Fitted:
    model: Model
    assignment: Assignment
    descent: Descent
    transfer: Transfer | None
    source_weights: list[float]
    clusters: list[dict[str, Any]]
    summary: str
    scores: dict[str, float | None]


def finish(problem: Problem, solution: Solution, width: int) -> Fitted:
    """`width` is that of the rows as they were given."""
    table, centres, transfer = problem.table, solution.descent.centres, solution.transfer
    scaler = solution.scaler or problem.scaler
    is_projected = problem.usable is None and solution.scaler is None
    points = problem.rows if is_projected else scaler.transform(table.values)
    prediction, values_used, points = predict(points, centres, solution.predictor)
    usable = slice(None) if problem.usable is None else problem.usable
    if solution.own_rows is not None:
        prediction = _with_own_rows(prediction, solution.own_rows, usable, points, centres)
    points, labels = points[usable], prediction.labels[usable]
    scores = {
        "dbi": davies_bouldin(points, centres, labels),
        "silhouette": silhouette(points, labels),
    }
    names = name_clusters(len(centres), transfer, problem.sources)
    fence = outlier_fence(prediction.distances[usable])
    assignment = Assignment.of(prediction, values_used, fence, names, table.notes)
    model = Model(
        cluster_names=names,
        features=table.features,
        categories=categories_among(problem.table.categories, problem.table.features),
        missing_codes=table.missing_codes,
        width=width,
        columns=problem.columns,
        sources=problem.sources,
        scaler=scaler,
        centres=centres,
        predictor=solution.predictor,
        outlier_distance=fence,
    )
    clusters = describe_clusters(assignment, centres, transfer)
    weights = transfer.source_weights if transfer else [0.0] * len(problem.sources)
    summary = summarise(assignment, clusters, transfer, len(problem.sources))
    return Fitted(
        model, assignment, solution.descent, transfer, list(weights), clusters, summary, scores
    )


def _with_own_rows(
    prediction: Prediction,
    own: tuple[Integers, Floats],
    usable: Any,
    points: Floats,
    centres: Floats,
) -> Prediction:
    prediction.labels[usable], prediction.memberships[usable] = own
    return prediction._replace(distances=own_distances(points, centres, prediction.labels))
