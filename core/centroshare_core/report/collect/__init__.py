"""What the report needs from the rows, gathered before they are deleted.

The result is stored, and later releases must still render it: add keys freely, but change the
meaning of one only with a new `FORMAT_VERSION`. It holds no row's values, and its size is bounded.
Groups and columns are positions in the result's `clusters` and `centroids`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from centroshare_core.estimators.base import Clusterer
from centroshare_core.knowledge import Knowledge
from centroshare_core.report.collect.flagged import borderline_rows, outlying_rows
from centroshare_core.report.collect.plane import collect_map
from centroshare_core.report.collect.profiles import collect_profiles
from centroshare_core.report.collect.quality import contested_share, source_gap
from centroshare_core.report.collect.sample import Sample
from centroshare_core.report.stored import FORMAT_VERSION
from centroshare_core.tables.features import Features

MOST_GROUPS = 400
MOST_HISTORY = 60


def collect_report(
    fitted: Clusterer, rows: Features, sources: Sequence[Knowledge]
) -> dict[str, Any]:
    sample = Sample.of(fitted, rows)
    sizes = np.array([cluster["size"] for cluster in fitted.clusters_])
    groups = np.sort(np.argsort(-sizes, kind="stable")[:MOST_GROUPS])
    return {
        "format_version": FORMAT_VERSION,
        "n_rows": len(rows.values),
        "n_sampled": len(sample.points),
        "map": collect_map(fitted, sample, groups, sources),
        "profiles": collect_profiles(fitted, sample, groups),
        "borderline": borderline_rows(fitted.assignment_),
        "outliers": outlying_rows(fitted, rows),
        "source_gap": source_gap(sample, fitted.transfer_),
        "contested_share": contested_share(sample),
        "history": _thinned(fitted.objective_history_),
    }


def _thinned(history: Sequence[float]) -> list[list[float]]:
    """Pairs of iteration and objective, from the first to the last."""
    steps = np.linspace(0, len(history) - 1, min(len(history), MOST_HISTORY)).round().astype(int)
    return [[step, float(history[step])] for step in steps.tolist() if np.isfinite(history[step])]
