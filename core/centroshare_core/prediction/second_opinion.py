"""A model allows for no shift of a new batch. A fit to the batch shows where that matters."""

from dataclasses import replace

import numpy as np

from centroshare_core.assignment import NO_CLUSTER, Assignment
from centroshare_core.kernels.runtime import one_blas_thread
from centroshare_core.knowledge import Knowledge
from centroshare_core.mixture.candidate import Candidate
from centroshare_core.mixture.view import View
from centroshare_core.preprocessing.scaling import Scaler
from centroshare_core.priors import MATERIAL, ROWS_PER_GROUP, SAMPLE_ROWS
from centroshare_core.utils.sampling import canonical_sample
from centroshare_core.utils.typing import Floats, Integers
from centroshare_schemas.notes import Note

LEAST_FITTED_ROWS = 2 * ROWS_PER_GROUP


@one_blas_thread()
def confirmed(rows: Assignment, points: Floats, scaler: Scaler, clusters: Knowledge) -> Assignment:
    """Without the names that a fit would not give, if they are many. `scaler` made the points."""
    sampled = canonical_sample(points, SAMPLE_ROWS)
    sampled = sampled[rows.labels[sampled] != NO_CLUSTER]
    if len(sampled) < LEAST_FITTED_ROWS:
        return rows
    sample = scaler.inverse_transform(points[sampled])
    columns = np.flatnonzero(~np.isnan(sample).all(axis=0))
    source = clusters.select(columns)
    view = View.of(sample[:, columns], source, None, is_raw=False)
    chosen = Candidate.of(view, source.n_clusters)
    placed = chosen.placed(chosen.few, source, chosen.confounded(clusters, columns[view.columns]))

    def by_the_fit(values: Floats) -> Integers:
        if not chosen.is_useful:
            return np.full(len(values), NO_CLUSTER)
        scaled = view.model_scaler.transform(values[:, columns])
        return placed.mixture.predict(scaled, placed.centres).labels

    if (disputed := np.mean(by_the_fit(sample) != rows.labels[sampled])) <= MATERIAL:
        return rows
    is_disputed = by_the_fit(scaler.inverse_transform(points)) != rows.labels
    is_disputed &= rows.labels != NO_CLUSTER
    message = (
        f"A fit to these rows would not give about {disputed:.0%} of them the same name, so those "
        "get none. Cluster the rows instead, which allows for their shift and says what it is."
    )
    return replace(
        rows,
        labels=np.where(is_disputed, NO_CLUSTER, rows.labels),
        memberships=np.where(is_disputed[:, None], 1 / source.n_clusters, rows.memberships),
        borderline=rows.borderline | is_disputed,
        details=[*rows.details, Note("needs_a_fit", message, "doubt")],
    )
