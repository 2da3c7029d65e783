"""A fitted model: all that is needed to label new rows.

It keeps no rows, but has none of the guards of knowledge: the centre of one row is that row.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import chdtri, softmax

from centroshare_core.assignment import Assignment
from centroshare_core.errors import InputError
from centroshare_core.kernels.rules import RULE_NAMES, TYPICAL
from centroshare_core.kernels.runtime import map_blocks, one_blas_thread
from centroshare_core.kernels.sweep import Rule, memberships, nearest, own_distances
from centroshare_core.knowledge import Knowledge
from centroshare_core.preprocessing.missing import blanked, filled, has_missing, without_codes
from centroshare_core.preprocessing.scaling import Scaler
from centroshare_core.preprocessing.units import FEW, unit_mismatches
from centroshare_core.tables import ColumnOptions, Expected, Table, as_table, select
from centroshare_core.tables.features import DEFAULT_COLUMNS, Rows, column_order
from centroshare_core.utils.serialization import as_arrays, read_document, write_document
from centroshare_core.utils.typing import Floats, Integers

FORMAT_VERSION = 1


class Prediction(NamedTuple):
    labels: Integers
    memberships: Floats
    distances: Floats
    """Squared, from each point to its own centre, in the assigner's own measure."""


class Predictor(Protocol):
    kind: ClassVar[str]

    def predict(self, points: Floats, centres: Floats) -> Prediction: ...

    def to_dict(self) -> dict[str, Any]: ...

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self: ...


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
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        kind, numbers = RULE_NAMES.index(fields.pop("rule")), as_arrays(fields)
        penalties = numbers.pop("penalties")
        return cls(Rule(kind, **numbers), penalties)


OUTLIER_LEVEL = 1e-4


@dataclass(frozen=True)
class MixturePredictor:
    kind: ClassVar[str] = "mixture"

    projection: Floats
    """d×r, onto axes along which a cluster has unit variance."""
    stretch: Floats
    """For each cluster: above 1 as far as its centre is itself uncertain."""
    sizes: Floats

    @property
    def far(self) -> float:
        """The squared distance beyond which a Gaussian cluster has hardly a row."""
        return float(chdtri(self.projection.shape[1], OUTLIER_LEVEL))

    @one_blas_thread()
    def predict(self, points: Floats, centres: Floats) -> Prediction:
        total, width, far = len(points), self.projection.shape[1], self.far
        placed = Prediction(
            np.empty(total, dtype=np.int64), np.empty((total, len(centres))), np.empty(total)
        )
        centres = centres @ self.projection
        base = np.log(self.sizes + CONCENTRATION) - width * np.log(self.stretch) / 2

        def place_block(block: slice) -> None:
            # Clusters along the first axis, so that NumPy reduces over long runs.
            distances = cdist(centres, points[block] @ self.projection, "sqeuclidean")
            distances /= self.stretch[:, None]
            odds = base[:, None] - distances / 2
            # An outlier does not revive an absent group.
            odds[np.ix_(self.sizes == 0, distances.min(axis=0) > far)] = -np.inf
            # Tempered: with every axis as fresh evidence, nearly all memberships would be 0 or 1.
            shares = softmax(odds / width**0.5, axis=0)
            placed.labels[block] = labels = shares.argmax(axis=0)
            placed.memberships[block] = shares.T
            placed.distances[block] = distances[labels, np.arange(len(labels))]

        map_blocks(place_block, total, self.projection.size + centres.size)
        return placed

    def to_dict(self) -> dict[str, Any]:
        return {name: value.tolist() for name, value in vars(self).items()}

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return cls(**as_arrays(fields))


# Jeffreys' prior on the proportions, which lets groups be absent.
CONCENTRATION = 0.5


PREDICTORS: dict[str, type[Predictor]] = {
    RulePredictor.kind: RulePredictor,
    MixturePredictor.kind: MixturePredictor,
}


@dataclass(frozen=True, eq=False)
class Model:
    cluster_names: Sequence[str]
    features: Sequence[str] | None
    categories: Mapping[str, Sequence[str]]
    missing_codes: Sequence[tuple[int, float]]
    width: int
    """Of the rows that it takes when they have no names."""
    columns: Integers
    """Those that it uses: the others had no values when it was fitted."""
    sources: Sequence[Knowledge]
    """In the units of the fitted rows. New rows are checked against them, as those were."""
    scaler: Scaler
    centres: Floats
    """C×d, in `scaler`."""
    predictor: Predictor
    outlier_distance: float

    @property
    def centroids(self) -> Floats:
        """C×d, in the data's own units."""
        return self.scaler.inverse_transform(self.centres)

    def assign(self, data: Any, options: ColumnOptions = DEFAULT_COLUMNS) -> Assignment:
        """Label a table of any length, whose columns are matched as they are in a job."""
        rows = self._checked(self._take(as_table(data), options))
        prediction, values_used, _ = predict(
            self.scaler.transform(rows.values), self.centres, self.predictor
        )
        return Assignment.of(
            prediction, values_used, self.outlier_distance, self.cluster_names, rows.notes
        )

    def _take(self, table: Table, options: ColumnOptions) -> Rows:
        if self.features and (table.named or options.rename):
            expected = Expected(len(self.features), self.features, self.categories, "the model")
            selection = select(table, options, expected)
            values = np.full((table.n_rows, len(self.features)), np.nan)
            values[:, column_order(self.features, selection.features or ())] = selection.values
        else:
            selection = select(table, options, Expected(self.width, owner="the model"))
            values = selection.values.take(self.columns, axis=1)
        features = tuple(self.features) if self.features else None
        return Rows(blanked(values, self.missing_codes), features, notes=selection.notes)

    def _checked(self, rows: Rows) -> Rows:
        if isinstance(
            self.predictor, MixturePredictor
        ):  # As in the fit, only `auto` looks for codes.
            rows = without_codes(rows, self.sources)
        reference = self.sources[0] if self.sources else Knowledge(self.centroids)
        mismatches = unit_mismatches(rows, reference, "the model's")
        if mismatches and len(rows.values) >= FEW:  # Fewer rows may just be outliers.
            raise InputError("data", f"{mismatches[0]} Convert it.")
        return rows.noting(*mismatches)

    def to_dict(self) -> dict[str, Any]:
        scaler = {name: v.tolist() for name, v in vars(self.scaler).items() if v is not None}
        return {
            "format_version": FORMAT_VERSION,
            "cluster_names": list(self.cluster_names),
            "features": self.features and list(self.features),
            "categories": {name: list(values) for name, values in self.categories.items()},
            "missing_codes": [list(code) for code in self.missing_codes],
            "width": self.width,
            "columns": self.columns.tolist(),
            "sources": [source.to_dict() for source in self.sources],
            "space": scaler,
            "centres": self.centres.tolist(),
            "assigner": {"kind": self.predictor.kind, **self.predictor.to_dict()},
            "outlier_distance": self.outlier_distance,
        }

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        fields = {name: value for name, value in document.items() if name != "format_version"}
        predictor = dict(fields.pop("assigner"))
        fields |= {
            "columns": np.array(fields["columns"], dtype=np.int64),
            "sources": [Knowledge(**source) for source in fields["sources"]],
            "scaler": Scaler(**as_arrays(fields.pop("space"))),
            "centres": np.array(fields["centres"], dtype=np.float64),
            "predictor": PREDICTORS[predictor.pop("kind")].from_dict(predictor),
        }
        return cls(**fields)

    def save(self, path: str | Path) -> None:
        write_document(path, FORMAT_VERSION, self.to_dict())

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with read_document(path, FORMAT_VERSION, "model") as document:
            model = cls.from_dict(document)
            # The kernels check no bounds.
            shape = (len(model.cluster_names), len(model.columns))
            if model.centres.shape != shape or not np.isfinite(model.centroids).all():
                raise InputError("model", "the file is damaged. Save the model again.")
            model.predictor.predict(model.centres, model.centres)
        return model


def predict(
    points: Floats, centres: Floats, predictor: Predictor
) -> tuple[Prediction, Integers, Floats]:
    """Place points that may have gaps. Also gives each one's count of values, and them filled."""
    values_used = np.full(len(points), points.shape[1])
    if has_missing(points):
        values_used -= np.isnan(points).sum(axis=1)
        points = filled(points, centres)
    return predictor.predict(points, centres), values_used, points
