"""A fitted model, and the predictors by which it labels any row."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import chdtri, softmax

from centroshare_core.assignment import NO_CLUSTER, Assignment, find_borderline
from centroshare_core.errors import InputError
from centroshare_core.kernels.rules import RULE_NAMES, TYPICAL
from centroshare_core.kernels.runtime import map_blocks, one_blas_thread
from centroshare_core.kernels.sweep import Rule, memberships, nearest, own_distances
from centroshare_core.knowledge import Knowledge
from centroshare_core.preprocessing.missing import blanked, impute, without_codes
from centroshare_core.preprocessing.scaling import Scaler
from centroshare_core.preprocessing.units import FEW, unit_mismatches
from centroshare_core.tables import ColumnOptions, Features, FeatureSpec, Table, as_table, select
from centroshare_core.utils.serialization import as_arrays, read_document, write_document
from centroshare_core.utils.typing import Floats, Integers

FORMAT_VERSION = 1
# Jeffreys' prior on a mixture's proportions, which lets groups be absent.
CONCENTRATION = 0.5
OUTLIER_LEVEL = 1e-4


class Prediction(NamedTuple):
    labels: Integers
    memberships: Floats
    distances: Floats
    """Squared, from each point to its own centre, in the predictor's own metric."""

    def to_assignment(
        self,
        values_used: Integers,
        outlier_distance: float,
        cluster_names: Sequence[str],
        notes: Sequence[str] = (),
    ) -> Assignment:
        labels, shares, distances = self
        if (empty := values_used == 0).any():
            labels, shares = np.where(empty, NO_CLUSTER, labels), shares * ~empty[:, None]
        flags = find_borderline(shares, labels), distances > outlier_distance
        return Assignment(labels, shares, values_used, *flags, cluster_names, notes)


class Predictor(Protocol):
    """Labels scaled points that have no missing values."""

    kind: ClassVar[str]

    def predict(self, points: Floats, centres: Floats) -> Prediction: ...

    def to_dict(self) -> dict[str, Any]: ...

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self: ...


@dataclass(frozen=True)
class RulePredictor:
    """The named algorithms: memberships by their rule, labels by distance."""

    kind: ClassVar[str] = "rule"

    rule: Rule
    penalties: Floats | float = 0.0
    """Added to the squared distances for the label. Memberships may be too even to rank by."""

    def predict(self, points: Floats, centres: Floats) -> Prediction:
        if self.rule.kind == TYPICAL:
            # Every m ranks the clusters alike, but near 1 the typicalities round to 0 or 1.
            ranking = Rule(TYPICAL, 2, reach=self.rule.reach)
            labels = memberships(points, centres, ranking).argmax(axis=1)
        else:
            labels, _ = nearest(points, centres, self.penalties)
        shares = memberships(points, centres, self.rule)
        return Prediction(labels, shares, own_distances(points, centres, labels))

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self.rule) | {"penalties": self.penalties}
        numbers = {name: np.asarray(v).tolist() for name, v in fields.items() if name != "kind"}
        return {"rule": RULE_NAMES[self.rule.kind], **numbers}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        numbers = as_arrays(fields, without=("kind", "rule"))
        penalties = numbers.pop("penalties")
        return cls(Rule(RULE_NAMES.index(fields["rule"]), **numbers), penalties)


@dataclass(frozen=True)
class MixturePredictor:
    """A Gaussian mixture with one shared covariance."""

    kind: ClassVar[str] = "mixture"

    projection: Floats
    """d×r, onto axes along which a cluster has unit variance."""
    stretch: Floats
    """Each cluster's predictive variance: above 1 as far as its centre is itself uncertain."""
    sizes: Floats

    @property
    def far(self) -> float:
        """The squared distance beyond which a Gaussian cluster has hardly a row."""
        return float(chdtri(self.projection.shape[1], OUTLIER_LEVEL))

    @one_blas_thread()
    def predict(self, points: Floats, centres: Floats) -> Prediction:
        n_rows, n_axes, far = len(points), self.projection.shape[1], self.far
        found = Prediction(
            np.empty(n_rows, dtype=np.int64), np.empty((n_rows, len(centres))), np.empty(n_rows)
        )
        centres = centres @ self.projection
        base = np.log(self.sizes + CONCENTRATION) - n_axes * np.log(self.stretch) / 2

        def predict_block(block: slice) -> None:
            # Clusters along the first axis, so that NumPy reduces over long runs.
            distances = cdist(centres, points[block] @ self.projection, "sqeuclidean")
            distances /= self.stretch[:, None]
            odds = base[:, None] - distances / 2
            # An outlier is never put in a group that had no rows.
            odds[np.ix_(self.sizes == 0, distances.min(axis=0) > far)] = -np.inf
            # Tempered: with every axis as fresh evidence, nearly all memberships would be 0 or 1.
            shares = softmax(odds / n_axes**0.5, axis=0)
            found.labels[block] = labels = shares.argmax(axis=0)
            found.memberships[block] = shares.T
            found.distances[block] = distances[labels, np.arange(len(labels))]

        map_blocks(predict_block, n_rows, self.projection.size + centres.size)
        return found

    def to_dict(self) -> dict[str, Any]:
        return {name: value.tolist() for name, value in vars(self).items()}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        return cls(**as_arrays(fields, without=("kind",)))


PREDICTORS: dict[str, type[Predictor]] = {"rule": RulePredictor, "mixture": MixturePredictor}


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
