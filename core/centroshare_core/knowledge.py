"""What a source publishes: centroids, and how to read them."""

import json
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from centroshare_core.arrays import Floats, Integers
from centroshare_core.errors import InputError
from centroshare_core.rows import Rows, as_matrix, as_names, check_columns, column_order

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, init=False)
class Knowledge:
    """A source's centroids. It holds no rows, counts, minima or maxima.

    Parameters
    ----------
    centroids : K×d, in the data's own units.
    features : the d column names. With them, a target's columns may come in any order.
    scale : the source's spread in each feature; 0 for a column that did not vary.
    cluster_names : the K names that matching target clusters take.
    """

    centroids: Floats
    features: tuple[str, ...] | None
    scale: Floats | None
    cluster_names: tuple[str, ...]

    def __init__(
        self, centroids: Any, features: Any = None, scale: Any = None, cluster_names: Any = None
    ) -> None:
        centroids = as_matrix(centroids, "centroids").copy()
        count, width = centroids.shape
        if features is not None:
            features = as_names(features, "features")
            _check_length("features", features, width, "column of the centroids")
        if scale is not None:
            scale = _per_feature("scale", scale, width)
        if cluster_names is None:
            cluster_names = default_names(count)
        cluster_names = as_names(cluster_names, "cluster_names")
        _check_length("cluster_names", cluster_names, count, "centroid")
        vars(self).update(
            centroids=centroids, features=features, scale=scale, cluster_names=cluster_names
        )

    @property
    def n_clusters(self) -> int:
        return len(self.centroids)

    @property
    def n_features(self) -> int:
        return int(self.centroids.shape[1])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Knowledge) and self.to_dict() == other.to_dict()

    def aligned_with(self, rows: Rows) -> Self:
        """The same knowledge with its columns in the order of `rows`."""
        check_columns(rows, self.n_features, self.features, "the knowledge")
        if not (rows.features and self.features):
            return self
        return self.select(column_order(self.features, rows.features))

    def select(self, columns: Integers) -> Self:
        return replace(
            self,
            centroids=self.centroids[:, columns],
            features=self.features and tuple(self.features[column] for column in columns),
            scale=None if self.scale is None else self.scale[columns],
        )

    def to_dict(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            name: value.tolist() if isinstance(value, np.ndarray) else list(value)
            for name, value in values.items()
            if value is not None
        }

    def save(self, path: str | Path) -> None:
        document = {"format_version": FORMAT_VERSION, **self.to_dict()}
        Path(path).write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            document = json.loads(Path(path).read_bytes())
            if document.pop("format_version", FORMAT_VERSION) != FORMAT_VERSION:
                raise InputError("knowledge", "is in a newer format. Upgrade centroshare.")
            return cls(**document)
        except (json.JSONDecodeError, UnicodeDecodeError, AttributeError, TypeError):
            raise InputError(
                "knowledge", "is not a knowledge file. Make one with `centroshare extract`."
            ) from None


def default_names(count: int) -> tuple[str, ...]:
    return tuple(f"cluster {number}" for number in range(count))


def _check_length(field: str, values: Any, expected: int, unit: str) -> None:
    if len(values) != expected:
        raise InputError(field, f"has {len(values)} entries. Give {expected}, one for each {unit}.")


def _per_feature(field: str, values: Any, width: int) -> Floats:
    numbers: Floats = as_matrix([values], field)[0].copy()
    _check_length(field, numbers, width, "column of the centroids")
    if (numbers < 0).any():
        raise InputError(field, "must not be negative.")
    return numbers
