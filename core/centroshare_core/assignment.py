"""What is said about each row: its cluster, its memberships and its flags."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from centroshare_core.kernels.runtime import map_blocks
from centroshare_core.moments import map_rows
from centroshare_core.utils.typing import Flags, Floats, Integers
from centroshare_schemas.notes import Note, sentences

NO_CLUSTER = -1
# A row is borderline if another of its memberships reaches this share of its own cluster's.
BORDERLINE_RATIO = 0.5
# Few enough to stay in the processor's cache.
BLOCK_ROWS = 8192
DECIMALS_SHOWN = 4
BETWEEN, FAR, NO_VALUE = "between two groups", "far from every group", "no value"


@dataclass(frozen=True, eq=False)
class Assignment:
    """The clusters of some rows, as `Model.assign` gives them.

    Attributes
    ----------
    labels : ndarray of shape (n_samples,)
        Each row's cluster. It is -1 for a row with no usable value, and with `auto` for one that
        is in none of the groups (an outlier) or has no likely name (it is borderline).
    memberships : ndarray of shape (n_samples, n_clusters)
    values_used : ndarray of shape (n_samples,)
        How many of each row's features were not missing.
    borderline : ndarray of shape (n_samples,), bool
        Whether the row is between groups: a second membership is at least half its own.
    outliers : ndarray of shape (n_samples,), bool
        Whether the row is unusually far from every centre.
    cluster_names : list of str
    notes, doubts, details
        As in a `Result`.
    """

    labels: Integers
    memberships: Floats
    values_used: Integers
    borderline: Flags
    outliers: Flags
    cluster_names: Sequence[str]
    details: Sequence[Note] = ()

    @property
    def notes(self) -> list[str]:
        return sentences(self.details)

    @property
    def doubts(self) -> list[str]:
        return sentences(self.details, "doubt")

    def columns(self) -> dict[str, Any]:
        """As they stand beside the user's table, for people. A row with no cluster has no name."""
        unnamed = self.labels == NO_CLUSTER
        shares = np.empty(self.memberships.shape, order="F")  # Then no writer copies a column.
        map_rows(
            lambda at: np.copyto(shares[at], self.memberships[at].round(DECIMALS_SHOWN)), shares
        )
        shares[self.values_used == 0] = np.nan
        own = shares[np.arange(len(shares)), self.labels]
        return {
            "cluster_name": pd.array(self.cluster_names, "str").take(self.labels, allow_fill=True),
            "cluster_certainty": np.where(unnamed, np.nan, own),
            "cluster_note": self._remarks(),
            "cluster": pd.arrays.IntegerArray(self.labels.astype(np.int64), unnamed),
            **membership_columns(self.cluster_names, shares),
        }

    def _remarks(self) -> Any:
        """Why a row has no name, or why its name is worth a second look."""
        is_named = self.labels != NO_CLUSTER
        remarks = {  # The first that holds.
            NO_VALUE: self.values_used == 0,
            f"{BETWEEN} and {FAR}": self.borderline & self.outliers & is_named,
            FAR: self.outliers,
            BETWEEN: self.borderline,
        }
        first = np.select([*remarks.values()], range(len(remarks)), -1)
        return pd.array([*remarks], "str").take(first, allow_fill=True)

    def hold(self, known: Integers) -> None:
        """Put each row in its known cluster, unless that is NO_CLUSTER."""
        rows = np.flatnonzero((known != NO_CLUSTER) & (self.values_used > 0))
        self.labels[rows], self.borderline[rows] = known[rows], False
        self.memberships[rows] = np.eye(len(self.cluster_names))[known[rows]]

    def row_lists(self, rough: bool = False, first_row: int = 0) -> dict[str, Any]:
        """As the API lists them, but for the memberships. Flags become row numbers."""
        lists: dict[str, Any] = {
            "labels": self.labels,
            "values_used": self.values_used,
            "borderline": np.flatnonzero(self.borderline) + first_row,
            "outliers": np.flatnonzero(self.outliers) + first_row,
        }
        for name, flags in approximations(self.memberships).items() if rough else ():
            lists[name] = [np.flatnonzero(column) + first_row for column in flags.T]
        return lists

    def to_records(self, **further: NDArray[Any]) -> NDArray[Any]:
        """One structured array, which can be stored and streamed a block of rows at a time."""
        layout = [
            ("memberships", "<f8", (len(self.cluster_names),)),
            ("labels", "<i4"),
            ("values_used", "<i4"),
            ("borderline", "?"),
            ("outliers", "?"),
        ]
        layout += [(name, values.dtype.str) for name, values in further.items()]
        records = np.empty(len(self.labels), layout)
        for name in records.dtype.names or ():
            records[name] = further[name] if name in further else getattr(self, name)
        return records

    @classmethod
    def from_records(cls, records: NDArray[Any], cluster_names: Sequence[str]) -> Self:
        labels, values_used = (records[name].astype(np.int64) for name in ("labels", "values_used"))
        flags = records["borderline"], records["outliers"]
        return cls(labels, records["memberships"], values_used, *flags, cluster_names)


class Prediction(NamedTuple):
    labels: Integers
    memberships: Floats
    distances: Floats
    """Squared, from each point to its own centre, in the predictor's own metric."""

    @classmethod
    def empty(cls, n_rows: int, n_clusters: int) -> Self:
        """To be filled a block of rows at a time."""
        return cls(np.empty(n_rows, np.int64), np.empty((n_rows, n_clusters)), np.empty(n_rows))

    def to_assignment(
        self,
        values_used: Integers,
        outlier_distance: float,
        cluster_names: Sequence[str],
        notes: Sequence[Note] = (),
    ) -> Assignment:
        labels, shares, distances = self
        if (empty := values_used == 0).any():
            labels, shares = np.where(empty, NO_CLUSTER, labels), shares * ~empty[:, None]
        flags = find_borderline(shares, labels), (distances > outlier_distance) & ~empty
        return Assignment(labels, shares, values_used, *flags, cluster_names, notes)


def membership_columns(cluster_names: Sequence[str], memberships: Floats) -> dict[str, Floats]:
    # The name comes second, so that no spreadsheet takes a heading for a formula.
    headings = (f"belongs to ({name})" for name in cluster_names)
    return dict(zip(headings, memberships.T, strict=True))


def approximations(memberships: Floats) -> dict[str, Flags]:
    """The rough sets of each cluster: the rows certainly in it, possibly in it, and in between."""
    lower, upper = memberships == 1, memberships > 0
    return {"lower": lower, "upper": upper, "boundary": upper & ~lower}


def find_borderline(memberships: Floats, labels: Integers) -> Flags:
    borderline = np.empty(len(labels), dtype=bool)

    def flag(block: slice) -> None:
        shares = memberships[block]
        own = shares[np.arange(len(shares)), labels[block]]
        # Clusters along the first axis, so that NumPy counts over long runs.
        strong = np.greater_equal(shares.T, BORDERLINE_RATIO * own, order="C")
        borderline[block] = (strong.sum(axis=0, dtype=np.int32) > 1) & (own > 0)

    map_blocks(flag, len(labels), memberships.shape[1], most=BLOCK_ROWS)
    if len(unlabelled := (labels == NO_CLUSTER).nonzero()[0]):
        borderline[unlabelled] = memberships[unlabelled].any(axis=1)
    return borderline
