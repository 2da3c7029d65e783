"""What is said about each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from centroshare_core.utils.sampling import even_sample
from centroshare_core.utils.typing import Flags, Floats, Integers

if TYPE_CHECKING:  # The SDK reads results without loading the kernels.
    from centroshare_core.model import Prediction

NO_CLUSTER = -1
# A row is borderline if another of its memberships reaches this share of its own cluster's.
BORDERLINE_RATIO = 0.5
FENCE_SAMPLE_ROWS = 20_000
# Few enough to stay in the processor's cache.
BLOCK_ROWS = 8192


@dataclass(frozen=True, eq=False)
class Assignment:
    labels: Integers
    """NO_CLUSTER for a row with no usable value."""
    memberships: Floats
    values_used: Integers
    borderline: Flags
    outliers: Flags
    cluster_names: Sequence[str]
    notes: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        prediction: "Prediction",
        values_used: Integers,
        outlier_distance: float,
        cluster_names: Sequence[str],
        notes: Sequence[str] = (),
    ) -> Self:
        labels, memberships, distances = prediction
        borderline = np.empty(len(labels), dtype=bool)
        for start in range(0, len(labels), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            borderline[block] = _has_rival(memberships[block], labels[block])
        empty = np.flatnonzero(values_used == 0)
        labels[empty], memberships[empty], borderline[empty] = NO_CLUSTER, 0.0, False
        outliers = distances > outlier_distance
        return cls(labels, memberships, values_used, borderline, outliers, cluster_names, notes)

    def columns(self) -> dict[str, Any]:
        """As they stand beside the user's table. A row with no cluster has empty cells."""
        empty = self.labels == NO_CLUSTER
        shares = np.where(empty[:, None], np.nan, self.memberships)
        return {
            "cluster": pd.arrays.IntegerArray(self.labels.astype(np.int64), empty),
            "cluster_name": pd.array(self.cluster_names, "str").take(self.labels, allow_fill=True),
            **{f"membership_{number}": column for number, column in enumerate(shares.T)},
            "values_used": self.values_used,
            "borderline": self.borderline,
            "outlier": self.outliers,
        }

    def to_records(self) -> NDArray[Any]:
        """One structured array, which can be stored and streamed a block of rows at a time."""
        layout = [
            ("memberships", "<f8", (len(self.cluster_names),)),
            ("labels", "<i4"),
            ("values_used", "<i4"),
            ("borderline", "?"),
            ("outliers", "?"),
        ]
        records = np.empty(len(self.labels), layout)
        for name in records.dtype.names or ():
            records[name] = getattr(self, name)
        return records

    @classmethod
    def from_records(cls, records: NDArray[Any], cluster_names: Sequence[str]) -> Self:
        labels, values_used = (records[name].astype(np.int64) for name in ("labels", "values_used"))
        flags = records["borderline"], records["outliers"]
        return cls(labels, records["memberships"], values_used, *flags, cluster_names)


def _has_rival(memberships: Floats, labels: Integers) -> Flags:
    own = memberships[np.arange(len(labels)), labels]
    # Clusters along the first axis, so that NumPy counts over long runs.
    strong = np.greater_equal(memberships.T, BORDERLINE_RATIO * own, order="C")
    has_rival: Flags = (strong.sum(axis=0, dtype=np.int32) > 1) & (own > 0)
    return has_rival


def outlier_fence(squared_distances: Floats) -> float:
    """Tukey's far fence on the distances, squared, and never under twice the upper quartile."""
    distances = np.sqrt(even_sample(squared_distances, FENCE_SAMPLE_ROWS))
    low, high = np.quantile(distances, [0.25, 0.75])
    # With rows that are mostly duplicates the quartiles are 0, which would flag all the others.
    return float(max(high + 3 * (high - low), 2 * high, 3 * distances.mean(), 1e-9) ** 2)
