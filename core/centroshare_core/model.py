"""A fitted model: how new rows are read, scaled and labelled, and the file that keeps it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from centroshare_core.assignment import Assignment
from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from centroshare_core.predictors import PREDICTORS, MixturePredictor, Predictor
from centroshare_core.preprocessing.missing import blanked, impute, without_codes
from centroshare_core.preprocessing.scaling import Scaler
from centroshare_core.preprocessing.units import FEW, unit_mismatches
from centroshare_core.tables import ColumnOptions, Features, FeatureSpec, Table, as_table, select
from centroshare_core.utils.serialization import read_document, write_document
from centroshare_core.utils.typing import Floats, Integers

FORMAT_VERSION = 1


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
    """In the units of the fitted rows. New rows are checked against them, as those were."""
    scaler: Scaler
    centres: Floats
    """C×d, scaled."""
    predictor: Predictor
    outlier_distance: float

    @property
    def features(self) -> list[str] | None:
        return list(self.spec.names) if self.spec.names else None

    @property
    def centroids(self) -> Floats:
        return self.scaler.inverse_transform(self.centres)

    def assign(self, data: Any, options: ColumnOptions = ColumnOptions()) -> Assignment:
        """Label a frame or an array of any length. Its columns are matched as in a job."""
        features = self._checked(self._read(as_table(data), options))
        points, values_used = impute(self.scaler.transform(features.values), self.centres)
        return self.predictor.predict(points, self.centres).to_assignment(
            values_used, self.outlier_distance, self.cluster_names, features.notes
        )

    def _read(self, table: Table, options: ColumnOptions) -> Features:
        if self.spec.names and (table.named or options.rename):
            found = select(table, options, self.spec, owner="the model")
            position = {name: index for index, name in enumerate(self.spec.names)}
            values = np.full((table.n_rows, self.spec.n_features), np.nan)
            values[:, [position[name] for name in found.names or ()]] = found.values
        else:
            found = select(table, options, FeatureSpec(self.n_features_in), owner="the model")
            values = found.values.take(self.columns, axis=1)
        return Features(blanked(values, self.spec.missing_codes), self.spec, found.notes)

    def _checked(self, features: Features) -> Features:
        if isinstance(self.predictor, MixturePredictor):  # Only `auto` looks for missing codes.
            features = without_codes(features, self.sources)
        reference = self.sources[0] if self.sources else Knowledge(self.centroids)
        mismatches = unit_mismatches(features, reference, "the model's")
        if mismatches and len(features.values) >= FEW:  # Fewer rows may just be outliers.
            raise InputError("data", f"{mismatches[0]} Convert it.")
        return features.noting(*mismatches)

    def to_dict(self) -> dict[str, Any]:
        """The fields of the saved file."""
        return {
            "format_version": FORMAT_VERSION,
            "cluster_names": list(self.cluster_names),
            "features": self.features,
            "categories": {name: list(values) for name, values in self.spec.categories.items()},
            "missing_codes": [list(code) for code in self.spec.missing_codes],
            "width": self.n_features_in,
            "columns": self.columns.tolist(),
            "sources": [source.to_dict() for source in self.sources],
            "space": self.scaler.to_dict(),
            "centres": self.centres.tolist(),
            "assigner": {"kind": self.predictor.kind, **self.predictor.to_dict()},
            "outlier_distance": self.outlier_distance,
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        names = stored["features"] and tuple(stored["features"])
        return cls(
            stored["cluster_names"],
            FeatureSpec(
                len(stored["columns"]), names, stored["categories"], stored["missing_codes"]
            ),
            stored["width"],
            np.array(stored["columns"], dtype=np.int64),
            [Knowledge(**source) for source in stored["sources"]],
            Scaler.from_dict(stored["space"]),
            np.array(stored["centres"], dtype=np.float64),
            PREDICTORS[stored["assigner"]["kind"]].from_dict(stored["assigner"]),
            stored["outlier_distance"],
        )

    def save(self, path: str | Path) -> None:
        """Write a JSON file, which `load` and `centroshare assign` read."""
        write_document(path, FORMAT_VERSION, self.to_dict())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a file from `save`, `Result.save_model` or `cluster --save-model`."""
        with read_document(path, FORMAT_VERSION, "model") as document:
            model = cls.from_dict(document)
            # The kernels check no bounds.
            shape = (len(model.cluster_names), len(model.columns))
            if model.centres.shape != shape or not np.isfinite(model.centroids).all():
                raise InputError("model", "the file is damaged. Save the model again.")
            model.predictor.predict(model.centres, model.centres)
        return model
