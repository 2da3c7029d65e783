"""One source fitted to the rows, and the reasons to doubt the names that it gives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from centroshare_core.assignment import NO_CLUSTER
from centroshare_core.columns import FeatureSpec
from centroshare_core.knowledge import Knowledge
from centroshare_core.mixture.calibration import calibrate, uncalibrated
from centroshare_core.mixture.fitted import is_disputed
from centroshare_core.mixture.placement import Placement, place
from centroshare_core.mixture.readings import Fit, fit_source
from centroshare_core.mixture.relatedness import Relatedness, relatedness
from centroshare_core.mixture.view import View
from centroshare_core.preprocessing.scaling import or_one
from centroshare_core.priors import LEAST_GROUP_ROWS, MATERIAL, POOR_FIT
from centroshare_core.utils.arcsinh import arcsinh_transform
from centroshare_core.utils.typing import Flags, Integers
from centroshare_core.utils.wording import list_names
from centroshare_schemas.notes import Note


@dataclass(frozen=True)
class Candidate:
    view: View
    fit: Fit
    """With every reading that was tried."""
    few: Fit
    """With the few that say as much."""
    groups: Integers
    """Those of the source that become clusters: the largest, if fewer were asked for."""
    relatedness: Relatedness

    @classmethod
    def of(cls, view: View, most_clusters: int) -> Self:
        fit = fit_source(view.sample, view.prior, most_clusters)
        sizes = fit.memberships[~fit.prior.free].sum(axis=1).round(6)
        groups = np.sort(np.argsort(-sizes, kind="stable")[:most_clusters])
        return cls(view, fit, fit.thinned(), groups, relatedness(fit))

    @cached_property
    def is_useful(self) -> bool:
        """A source that explains the rows poorly, and places few, would only spoil the grouping."""
        score, shortfall = self.relatedness
        if score <= 0 or shortfall <= POOR_FIT or not self.view.prior.has_scale:
            return score > 0
        view, every = self.view, np.ones_like(self.few.prior.free)
        mixture = calibrate(uncalibrated(view, self.few, every), view.sample, shortfall)
        centres = np.zeros((len(every), len(view.columns)))
        return bool(np.mean(mixture.predict(view.model_points, centres).labels != NO_CLUSTER) > 0.5)

    def placed(self, fit: Fit, source: Knowledge, alike: Flags) -> Placement:
        """With calibrated memberships. `fit` is one of its own, and `alike` is `confounded`."""
        placed = place(self.view, fit, source.centroids, self.groups)
        n_new = len(placed.centres) - len(self.groups)
        sample, alike = fit.sample, np.pad(alike, (0, n_new))
        groups_per_row = len(source.centroids) / sample.n_effective
        mixture = calibrate(
            placed.mixture, sample, self.relatedness.shortfall, groups_per_row, alike
        )
        return placed._replace(mixture=mixture)

    def confounded(self, source: Knowledge, places: Integers) -> Flags:
        """The pairs of groups that differ mostly in columns which cannot tell them apart here.

        `places` has the source's columns that the fit used. One that is faulty, or has moved by
        over a standard deviation with no second group to bear that out, may have any offset: it
        only tells apart groups that are present.
        """
        fit = self.fit
        points = arcsinh_transform(source.centroids, source.log_knees) / or_one(source.spread)

        def alike(columns: Integers) -> Flags:
            used = np.isin(np.arange(source.n_features), columns)
            parts = points[self.groups] * used, points[self.groups] * ~used
            kept, lost = (cdist(part, part, "sqeuclidean") for part in parts)
            return np.asarray((kept < 1) & (lost > np.maximum(kept, 1)))

        is_faulty = fit.prior.unanchored | (fit.weights @ fit.readings.faulty >= 0.5)
        is_present = (fit.memberships[self.groups] > 0.75).sum(axis=1) >= LEAST_GROUP_ROWS
        is_anchored = ~is_faulty & ((fit.moved <= 1) | (is_present.sum() > 1))
        is_alone = ~np.outer(is_present, is_present)
        return np.asarray(alike(places) | alike(places[is_anchored]) & is_alone)

    def doubts(self, spec: FeatureSpec, names: Sequence[str], alike: Flags) -> Iterator[Note]:
        """`names` are those of all the source's groups."""
        if faulty := [spec.name(column) for column in self._faulty_columns().tolist()]:
            message = (
                f"The values of {list_names(faulty)} do not go with the other columns as the "
                "source's do: they may be reversed, swapped or in another unit. Allowed for that."
            )
            yield Note("faulty_columns", message, "doubt", tuple(faulty))
        if confounded := [names[group] for group in self.groups[alike.any(axis=0)]]:
            message = f"The columns that could be used do not tell {list_names(confounded)} apart"
            yield Note("groups_alike", f"{message}, so those names need known rows.", "doubt")
        disputed = is_disputed(self.few.weights, self.few.readings.memberships).mean()
        if disputed > MATERIAL:
            message = (
                f"The rows can be read in more than one way, and about {disputed:.0%} of them "
                "change their name with it, which only known rows can settle."
            )
            yield Note("rival_readings", message, "doubt")
        others = np.delete(self.fit.memberships[: len(names)], self.groups, axis=0)
        if (left := others.sum(axis=0).mean()) > MATERIAL:
            message = f"About {left:.0%} of the rows are in other groups of the source's"
            yield Note("too_few_clusters", f"{message}, and get no name. Ask for more.", "doubt")
        if self.relatedness.shortfall > POOR_FIT:
            message = "The rows vary in ways that the source's groups do not explain."
            yield Note(
                "poor_fit", f"{message} Check the names against rows that you know.", "doubt"
            )

    def _faulty_columns(self) -> Integers:
        """Those that the readings take to be at fault, if they moved far or the names did."""
        fit, readings = self.fit, self.fit.readings
        odds = fit.weights @ (readings.faulty & ~fit.prior.unanchored)
        sound = np.where(readings.faulty[:, odds.argmax()], -1, fit.weights).argmax()
        changed = np.mean(readings.labels[sound] != fit.memberships.argmax(axis=0))
        matters = changed >= MATERIAL or fit.moved[odds.argmax()] >= 1.5
        return np.asarray(np.flatnonzero(self.view.columns)[(odds >= 0.5) & matters])
