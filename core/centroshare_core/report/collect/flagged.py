"""The rows that most deserve a second look, by their numbers from 0."""

from typing import Any

import numpy as np

from centroshare_core.assignment import NO_CLUSTER, Assignment
from centroshare_core.estimators.base import Clusterer
from centroshare_core.report.collect.sample import column_reference, points_at, some_rows
from centroshare_core.tables.features import Features

MOST_LISTED = 10
MOST_COMPARED = 10_000


def borderline_rows(assignment: Assignment) -> dict[str, Any]:
    """The closest calls first."""
    numbers = some_rows(assignment.borderline, MOST_COMPARED, len(assignment.cluster_names))
    shares, labels = assignment.memberships[numbers], assignment.labels[numbers]
    own_cells = np.arange(len(numbers)), labels
    own = shares[own_cells]
    shares[own_cells] = -1
    rivals, rival_shares = shares.argmax(axis=1), shares.max(axis=1)
    listed = [
        {
            "row": int(numbers[at]),
            "group": int(labels[at]),
            "share": round(float(own[at]), 3),
            "rival": int(rivals[at]),
            "rival_share": round(float(rival_shares[at]), 3),
        }
        for at in np.argsort(-rival_shares / own, kind="stable")[:MOST_LISTED]
    ]
    return {"count": int(np.count_nonzero(assignment.borderline)), "rows": listed}


def outlying_rows(fitted: Clusterer, rows: Features) -> dict[str, Any]:
    """The farthest first, each with the column that is most to blame, but not its value."""
    labels = fitted.assignment_.labels
    flags = fitted.assignment_.outliers & (labels != NO_CLUSTER)
    numbers = some_rows(flags, MOST_COMPARED, rows.values.shape[1])
    offsets = points_at(numbers, fitted, rows) - fitted.model_.centres[labels[numbers]]
    listed = []
    for at in np.argsort(-np.square(offsets).sum(axis=1), kind="stable")[:MOST_LISTED]:
        column = int(np.abs(offsets[at]).argmax())
        listed.append(
            {
                "row": int(numbers[at]),
                "group": int(labels[numbers[at]]),
                "column": column_reference(fitted, column),
                "high": bool(offsets[at, column] > 0),
            }
        )
    return {"count": int(np.count_nonzero(flags)), "rows": listed}
