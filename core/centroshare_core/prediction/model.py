"""A fitted model: how new rows are read, scaled and labelled, and the file that keeps it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from centroshare_core import migrations
from centroshare_core.assignment import Assignment
from centroshare_core.columns import align, position_name
from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from centroshare_core.mixture.fitted import FittedMixture
from centroshare_core.prediction.predictors import PREDICTORS, Predictor
from centroshare_core.prediction.second_opinion import LEAST_FITTED_ROWS, confirmed
from centroshare_core.prediction.shares import Share, estimate_shares
from centroshare_core.prediction.verdict import Baseline, Sample, Verdict
from centroshare_core.preprocessing.missing import blanked, count_observed
from centroshare_core.preprocessing.scaling import Scaler
from centroshare_core.preprocessing.units import Comparison
from centroshare_core.tables import ColumnOptions, Features, FeatureSpec, Table, select
from centroshare_core.tables.further import is_as_fitted, open_further, options_for
from centroshare_core.utils.serialization import read_document, write_document
from centroshare_core.utils.typing import Floats, Integers
from centroshare_schemas.notes import Note

FORMAT_VERSION = 4
JUDGED_ROWS = 5
"""With fewer, a far value is taken for an odd row, and not for an odd column."""
MISFIT_NATS = 2.0
"""The surprise at which a column is left out. A fit bears more, since it can allow for a shift."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Batch(Assignment):
    """What `Model.assign` gives: an `Assignment`, and what the rows say together.

    Attributes
    ----------
    shares : dict of str to (share, share_low, share_high)
        Each cluster's estimated share of the rows' population, with a 95% interval.
    verdict : Verdict or None
        Whether the rows are like the model's own. None if the model has seen no rows, or was saved
        by 0.1.0.
    """

    # Both are worked out at first use, since they take far longer than the labels of a few rows.
    _model: "Model" = field(repr=False)
    _points: Floats = field(repr=False)
    _distances: Floats = field(repr=False)
    _unconfirmed: Assignment = field(repr=False)

    @cached_property
    def shares(self) -> dict[str, Share]:
        shares = self._model.shares(self, self._points)
        return dict(zip(self.cluster_names, shares, strict=True))

    @cached_property
    def verdict(self) -> Verdict | None:
        model, rows = self._model, self._unconfirmed
        if model.baseline is None:
            return None
        sample = Sample.of(rows, self._points, self._distances, model.centres)
        doubts = (note for note in rows.details if note.severity == "doubt")
        doubted = {name for note in doubts for name in note.columns}
        return model.baseline.judge(sample, model._headings, self.cluster_names, doubted)


@dataclass(frozen=True, eq=False)
class Model:
    """All that is needed to label new rows without fitting again.

    A fit makes it: see an estimator's `model_`, or `Result.model`. It keeps no rows, but it has
    none of the guards of knowledge: the centre of a cluster of one row is that row.

    Attributes
    ----------
    cluster_names : list of str
    features : list of str or None
        The names of the features that it uses.
    centroids : ndarray of shape (n_clusters, n_features)
        In the data's own units.

    Examples
    --------
    >>> from centroshare import FCM
    >>> model = FCM(2, random_state=0).fit([[0, 1], [1, 0], [8, 9], [9, 8]]).model_
    >>> first, second, third = model.assign([[1, 1], [0, 2], [9, 9]]).labels.tolist()
    >>> first == second != third
    True
    """

    cluster_names: Sequence[str]
    spec: FeatureSpec
    n_features_in: int
    """The width of the rows that it takes when they have no names."""
    columns: Integers
    """Those of them that it uses: the others had no values when it was fitted."""
    sources: Sequence[Knowledge]
    """In the units of the fitted rows. New rows are compared with them for a change of unit."""
    scaler: Scaler
    centres: Floats
    """C×d, scaled."""
    predictor: Predictor
    outlier_distance: float
    baseline: Baseline | None = None

    @property
    def features(self) -> list[str] | None:
        return list(self.spec.names) if self.spec.names else None

    @property
    def centroids(self) -> Floats:
        return self.scaler.inverse_transform(self.centres)

    def assign(self, data: Any, options: ColumnOptions = ColumnOptions()) -> Batch:
        """Label a path, a frame or an array, and say whether it is like the model's own rows.

        The table is read as the fitted one was, except where `options` say otherwise. A column in
        another unit is converted or left out, with a doubt. If the rows may have shifted, and a fit
        to them would change many of the source's names, those names are withheld. Beyond that, no
        row's label depends on the other rows.
        """
        rows, points, distances = self._predict(data, options)
        batch = Batch(
            **vars(rows), _model=self, _points=points, _distances=distances, _unconfirmed=rows
        )
        can_be_fitted = self._gives_names and len(points) >= LEAST_FITTED_ROWS
        if can_be_fitted and (batch.verdict is None or batch.verdict.kind == "shifted_columns"):
            return replace(batch, **vars(confirmed(rows, points, self.scaler, self._reference)))
        return batch

    def label(self, data: Any, options: ColumnOptions = ColumnOptions()) -> Assignment:
        """What `assign` says of each row, without the shares and the verdict."""
        return self._predict(data, options)[0]

    def shares(self, rows: Assignment, points: Floats) -> list[Share]:
        """Each cluster's, from what was said of some rows and from their `transform`.

        A source's group that the fit found small, and these rows do not show to be present, may
        have moved: it may be the largest of those that are called new.
        """
        shares = estimate_shares(rows, points, self.centres, self.predictor)
        theirs = [name for source in self.sources for name in source.cluster_names]
        is_new = ~np.isin(self.cluster_names, theirs)
        if not (self._gives_names and self.baseline and is_new.any()):
            return shares
        sizes, (share, low, high) = self.baseline.sizes, np.array(shares).T
        new = np.where(is_new, sizes, -1).argmax()
        may_be_new = ~is_new & (sizes <= sizes[new]) & (low * sizes.sum() < 1)
        high = (high + may_be_new * share[new]).clip(max=1)
        return list(map(Share, share.tolist(), low.tolist(), high.tolist()))

    def _predict(self, data: Any, options: ColumnOptions) -> tuple[Assignment, Floats, Floats]:
        points, notes = self._as_fitted(self.read(data, options))
        found = self.predictor.predict(points, self.centres)
        rows = found.to_assignment(
            count_observed(points), self.outlier_distance, self.cluster_names, notes
        )
        return rows, points, found.distances

    def _as_fitted(self, features: Features) -> tuple[Floats, list[Note]]:
        """Scaled, with any other unit converted, and without columns that fit in no unit."""
        values, notes = features.values, list(features.notes)
        correlates = getattr(self.predictor, "metric", "euclidean") != "euclidean"
        if len(values) < JUDGED_ROWS or correlates:  # A correlation needs no common unit.
            return self.scaler.transform(values), notes
        found, whose = Comparison.of(features, self._reference, MISFIT_NATS), "the model's"
        if found.is_shifted or not found.is_comparable:
            message = "These rows are not measured as the model's were, so none is labelled."
            notes += [
                *found.mismatches(whose),
                Note("not_comparable", message, "doubt", tuple(self._headings)),
            ]
            return np.full_like(values, np.nan), notes
        if found.mismatches():
            values = found.restored(values)
            notes += found.swaps(" Used them so.", whose)
            notes += found.conversions(" Converted it.", whose)
            notes += found.unexplained(" Left out.", whose)
        return self.scaler.transform(values), notes

    @property
    def _gives_names(self) -> bool:
        """Whether its names are a source's, as `auto` gives them without known rows."""
        return isinstance(self.predictor, FittedMixture) and self.predictor.least_membership > 0

    @property
    def _reference(self) -> Knowledge:
        """The clusters as knowledge, to compare new rows with."""
        if self.baseline is None:
            return self.sources[0] if self.sources else Knowledge(self.centroids)
        # In scaled units a standard deviation within a cluster is about 1, however few rows it had.
        seen = np.hypot(self.baseline.std, 1 / np.sqrt(self.baseline.sizes.sum()))
        scale = np.hypot(seen, self.centres.std(axis=0)) * self.scaler.unit
        return Knowledge(self.centroids, scale=scale, log_knees=self.scaler.cofactors)

    @property
    def _headings(self) -> list[str]:
        return self.features or [position_name(position) for position in self.columns]

    def transform(self, data: Any, options: ColumnOptions = ColumnOptions()) -> Floats:
        """The rows in the scaled coordinates of `centres`. Missing values stay missing."""
        return self.scaler.transform(self.read(data, options).values)

    def read(self, data: Any, options: ColumnOptions = ColumnOptions()) -> Features:
        """The rows' features, in the data's own units."""
        notes: tuple[Note, ...]
        if is_as_fitted(self.spec, self.n_features_in, data, options):
            values, notes = data.take(self.columns, axis=1), ()
        else:
            values, notes = self._select(open_further(self.spec, data, options), options)
        return Features(blanked(values, self.spec.missing_codes), self.spec, notes)

    def correct(self, data: Any, options: ColumnOptions = ColumnOptions()) -> Floats:
        """The rows' `features` without this site's offset and scale, in the data's own units."""
        mixture = getattr(self.predictor, "refitted", self.predictor)
        if not isinstance(mixture, FittedMixture):
            raise InputError("corrected", "needs a fit by 'auto', which estimates a site's shift.")
        points = (self.transform(data, options) - mixture.offset) / mixture.gains
        return self.scaler.inverse_transform(points)

    def corrected_columns(
        self, data: Any, options: ColumnOptions = ColumnOptions()
    ) -> dict[str, Any]:
        """What `correct` gives, named as it stands beside the user's table."""
        names, values = self._headings, self.correct(data, options).T
        return {f"{name} (corrected)": column for name, column in zip(names, values, strict=True)}

    def _select(self, table: Table, options: ColumnOptions) -> tuple[Floats, tuple[Note, ...]]:
        options = options_for(self.spec, table, options)
        if self.spec.names and (table.named or options.rename):
            found = select(table, options, self.spec, owner="the model")
            values, places = found.values, align(found.spec, self.spec)
            if not np.array_equal(places, np.arange(self.spec.n_features)):
                values = np.full((table.n_rows, self.spec.n_features), np.nan)
                values[:, places] = found.values
        else:
            found = select(table, options, FeatureSpec(self.n_features_in), owner="the model")
            values = found.values.take(self.columns, axis=1)
        return values, found.notes

    def to_dict(self) -> dict[str, Any]:
        """The fields of the saved file."""
        return {
            "format_version": FORMAT_VERSION,
            "cluster_names": list(self.cluster_names),
            **self.spec.to_dict(),
            "width": self.n_features_in,
            "columns": self.columns.tolist(),
            "sources": [source.to_dict() for source in self.sources],
            "space": self.scaler.to_dict(),
            "centres": self.centres.tolist(),
            "assigner": {"kind": self.predictor.kind, **self.predictor.to_dict()},
            "outlier_distance": self.outlier_distance,
            "baseline": self.baseline and self.baseline.to_dict(),
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        stored = migrations.model(stored)
        return cls(
            stored["cluster_names"],
            FeatureSpec.from_dict(stored, len(stored["columns"])),
            stored["width"],
            np.array(stored["columns"], dtype=np.int64),
            [Knowledge(**source) for source in stored["sources"]],
            Scaler.from_dict(stored["space"]),
            np.array(stored["centres"], dtype=np.float64),
            PREDICTORS[stored["assigner"]["kind"]].from_dict(stored["assigner"]),
            stored["outlier_distance"],
            Baseline.from_dict(stored["baseline"]) if stored["baseline"] else None,
        )

    def save(self, path: str | Path) -> None:
        """Write a JSON file, which `load` and `centroshare assign` read."""
        write_document(path, FORMAT_VERSION, self.to_dict())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file from `save`, `Result.save_model` or the command line."""
        with read_document(path, FORMAT_VERSION, "model") as document:
            model = cls.from_dict(document)
            # The kernels check no bounds.
            shape = (len(model.cluster_names), len(model.columns))
            kept = model.baseline.means if model.baseline else model.centres
            is_sound = {model.centres.shape, kept.shape} == {shape}
            is_sound = is_sound and bool(np.isfinite(model.centroids).all())
            if not is_sound or np.isnan(model.predictor.predict(kept, model.centres)[1]).any():
                raise InputError("model", "the file is damaged. Save the model again.")
        return model
