"""What a task produced."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from centroshare_core.estimators.base import Clusterer
from centroshare_core.estimators.rough import RoughClusterer


@dataclass(frozen=True)
class Outcome:
    facts: dict[str, Any]
    """Small values, ready for JSON."""
    arrays: dict[str, NDArray[Any]]
    """Values that grow with the rows."""

    @classmethod
    def of(cls, model: Clusterer, seed: int, scores: dict[str, float]) -> Self:
        features = getattr(model, "feature_names_in_", None)
        facts = {
            "algorithm": model.algorithm,
            "params": model.params_,
            "scaling": model.scaling,
            "seed": seed,
            "knowledge_used": model.knowledge_used_,
            "features": None if features is None else list(features),
            "cluster_names": model.cluster_names_,
            "centroids": model.cluster_centers_.tolist(),
            "objective": model.objective_,
            "n_iter": model.n_iter_,
            "converged": model.converged_,
            "scores": {"dbi": model.davies_bouldin_, **scores},
        }
        arrays: dict[str, NDArray[Any]] = {
            "labels": model.labels_,
            "memberships": model.memberships_,
        }
        if isinstance(model, RoughClusterer):
            arrays |= {"lower": model.lower_, "upper": model.upper_, "boundary": model.boundary_}
        return cls(facts, arrays)

    def to_dict(self) -> dict[str, Any]:
        return self.facts | {name: _as_lists(array) for name, array in self.arrays.items()}


def _as_lists(array: NDArray[Any]) -> Any:
    """Flags become row numbers: one list, or one for each cluster."""
    if array.dtype != bool:
        return array.tolist()
    if array.ndim == 1:
        return np.flatnonzero(array).tolist()
    return [_as_lists(column) for column in array.T]
