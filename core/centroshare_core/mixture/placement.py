"""Where a fit has put the groups and the site, in terms that can be reported."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from centroshare_core.mixture.calibration import uncalibrated
from centroshare_core.mixture.em import Shift
from centroshare_core.mixture.fitted import FittedMixture
from centroshare_core.mixture.readings import Fit
from centroshare_core.mixture.view import View
from centroshare_core.priors import ROWS_PER_GROUP
from centroshare_core.utils.typing import Floats, Integers


class Placement(NamedTuple):
    mixture: FittedMixture
    centres: Floats
    """In the view's `model_scaler`."""
    source_weights: Floats
    """The source's share in each centre."""
    shift: Shift


def place(
    view: View, fit: Fit, centroids: Floats | None = None, groups: Integers | None = None
) -> Placement:
    """The clusters are these `groups` of the source's `centroids`, and free ones with rows."""
    prior, within, present = fit.prior, view.within, ~np.isnan(view.points)
    clusters = prior.free & np.isin(np.arange(len(prior.free)), fit.memberships.argmax(axis=0))
    if centroids is not None:
        clusters[groups], centroids = True, centroids[groups]
    mixture = uncalibrated(view, fit, clusters)
    _, distances = mixture.densities(view.model_points, np.zeros((1, len(within))))
    memberships = fit.memberships[clusters] * (distances <= mixture.far)
    sizes, sums = memberships @ present + 1e-12, memberships @ np.where(present, view.points, 0)
    if centroids is None:
        return Placement(mixture, sums / sizes / within, np.zeros(len(sizes)), Shift.NONE)

    lead, columns, axes, tied = fit.lead, view.columns, fit.sample.axes, slice(len(centroids))
    gains, offset = np.ones(len(columns)), np.zeros(len(columns))
    gains[columns] = lead.gains[0] * np.where(lead.slopes[0] < 0, -1, 1)
    theirs = view.source_scaler.transform(centroids).copy()
    theirs[:, columns] = gains[columns] * theirs[:, columns][:, lead.order[0]]
    if lead.shift[0] != Shift.NONE:  # On the axes as fitted, and off them as observed.
        offset = (sums[tied] - sizes[tied] * theirs).sum(axis=0) / sizes[tied].sum(axis=0)
    offset[columns] += axes @ (lead.offset[0] - offset[columns] @ axes)

    # The source's centroid counts as a few rows at most, and as none in an unrelated column.
    source_rows, counts = min(1 / lead.drift_variance[0], ROWS_PER_GROUP), np.ones(len(columns))
    counts[columns] = lead.slopes[0] != 0
    sums[tied] += source_rows * counts * (theirs + offset)
    sizes[tied] += source_rows * counts
    weights = source_rows / (memberships.sum(axis=1) + source_rows) * ~prior.free[clusters]

    # The part of the shift that the view took out before the fit.
    ours, source = view.scaler, view.source_scaler
    moved = gains * (ours.origin - source.origin) / source.unit
    shift = max(lead.shift[0], bool(moved.any()), Shift.GAIN * (ours.unit != source.unit).any())
    mixture = replace(
        mixture, gains=gains * ours.unit / source.unit, offset=(offset + moved) / within
    )
    return Placement(mixture, sums / sizes / within, weights, Shift(shift))
