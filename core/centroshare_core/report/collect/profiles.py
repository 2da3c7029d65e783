"""Which columns tell each group apart. The centres' own values are in the result."""

from typing import Any

import numpy as np

from centroshare_core.estimators.base import Clusterer
from centroshare_core.preprocessing.scaling import column_std, or_one
from centroshare_core.report.collect.sample import Sample, column_reference
from centroshare_core.solvers.matching import UNMATCHED
from centroshare_core.utils.typing import Floats, Integers

# Up to this many columns, every group lists them all in one order, so that they can be compared.
MOST_SHARED_COLUMNS = 16
MOST_OWN_COLUMNS = 10
FARTHEST_STANDING = 99


def collect_profiles(fitted: Clusterer, sample: Sample, groups: Integers) -> list[dict[str, Any]]:
    """Each line is a column's reference, its standing, its spread and the source's value.

    The standing is the centre's distance above the rows' mean, in standard deviations.
    """
    model, transfer = fitted.model_, fitted.transfer_
    points = sample.points[sample.ordinary]
    mean, deviation = points.mean(axis=0), column_std(points)
    standings = (model.centres[groups] - mean) / or_one(deviation) * (deviation > 0)
    standings = standings.clip(-FARTHEST_STANDING, FARTHEST_STANDING)
    low, high = model.scaler.inverse_transform(
        np.array([mean - deviation / 2, mean + deviation / 2])
    )
    spreads = high - low
    sizes = np.array([fitted.clusters_[group]["size"] for group in groups])
    source = None if transfer is None else model.scaler.inverse_transform(transfer.source_centres)
    profiles = []
    for group, own, columns in zip(groups, standings, _telling(standings, sizes), strict=True):
        match = UNMATCHED if transfer is None else transfer.matches[group]
        lines = [
            [
                column_reference(fitted, column),
                round(float(own[column]), 2),
                _rounded(spreads[column], 2),
                None if source is None or match == UNMATCHED else _rounded(source[match, column]),
            ]
            for column in columns.tolist()
        ]
        profiles.append({"group": int(group), "lines": lines})
    return profiles


def _telling(standings: Floats, sizes: Integers) -> Integers:
    """For each group, the columns to list, the most telling first."""
    if standings.shape[1] > MOST_SHARED_COLUMNS:
        return np.argsort(-np.abs(standings), axis=1, kind="stable")[:, :MOST_OWN_COLUMNS]
    between_groups = (np.square(standings) * sizes[:, None]).sum(axis=0)
    return np.broadcast_to(np.argsort(-between_groups, kind="stable"), standings.shape)


def _rounded(value: float, digits: int = 13) -> float | None:
    return float(f"{value:.{digits}g}") if np.isfinite(value) else None
