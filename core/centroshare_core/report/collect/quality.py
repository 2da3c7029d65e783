"""How well the groups fit the source, and how far they stand apart."""

import numpy as np
from scipy.spatial.distance import cdist

from centroshare_core.estimators.transfer import Transfer
from centroshare_core.report.collect.sample import Sample
from centroshare_core.solvers.matching import UNMATCHED

LEAST_SPARE_ROWS = 5
# A row's margin is 0 on the border between two groups, and 1 level with its own group's mean.
NARROW_MARGIN = 0.25


def source_gap(sample: Sample, transfer: Transfer | None) -> float | None:
    """From the groups' means to the source's centres, in group radii. None with too few rows.

    The drift cannot stand in for this: it is 0 for any source that is given all the weight.
    """
    if transfer is None:
        return None
    matches = transfer.matches[sample.labels[sample.ordinary]]
    tied = matches != UNMATCHED
    points, groups = sample.points[sample.ordinary][tied], sample.means.of_row[tied]
    spare_rows = len(points) - len(np.unique(groups))
    if spare_rows < LEAST_SPARE_ROWS:
        return None
    within = np.square(points - sample.means.centres[groups]).sum() / spare_rows
    to_source = np.square(points - transfer.source_centres[matches[tied]]).sum() / len(points)
    if within <= 1e-12 * to_source:
        return None
    return round(float(np.sqrt(max(to_source / within - 1, 0))), 2)


def contested_share(sample: Sample) -> float | None:
    """The share of rows close to the border with the next group.

    The silhouette alone would call any cut through one narrow cloud well separated.
    """
    means, own = sample.means
    if len(means) < 2:
        return None
    distances = cdist(sample.points[sample.ordinary], means, "sqeuclidean")
    rows = np.arange(len(own))
    inside = distances[rows, own]
    distances[rows, own] = np.inf
    rival = distances.argmin(axis=1)
    gaps = np.square(means[own] - means[rival]).sum(axis=1)
    return round(float((distances[rows, rival] - inside <= NARROW_MARGIN * gaps).mean()), 3)
