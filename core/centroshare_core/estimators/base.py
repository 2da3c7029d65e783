"""What every estimator shares: checking input, the fitted attributes, and prediction."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from centroshare_core.assignment import Assignment
from centroshare_core.errors import InputError
from centroshare_core.estimators.fitted import Fitted, finish
from centroshare_core.estimators.parameters import PARAMETERS, SCALING
from centroshare_core.estimators.problem import DEFAULT_MAX_ITER, Problem, Solution
from centroshare_core.knowledge import Knowledge
from centroshare_core.preprocessing.missing import has_missing
from centroshare_core.preprocessing.units import check_same_units, far_columns
from centroshare_core.solvers.alternating import Progress, ignore_progress
from centroshare_core.tables import as_table
from centroshare_core.tables.features import Rows, aligned, take_rows
from centroshare_core.utils.typing import Floats, Integers
from centroshare_core.utils.validation import N_CLUSTERS, Seed, as_generator, as_list, as_matrix

Estimator = TypeVar("Estimator")


@dataclass_transform(eq_default=False)
def estimator(cls: type[Estimator]) -> type[Estimator]:
    """Write the `__init__` that scikit-learn expects, which only stores its arguments."""
    return dataclass(cls, eq=False, repr=False)


class Clusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Base of the estimators. A parameter left as None gets a value that suits the data.

    Attributes
    ----------
    labels_ : (N,) each row's cluster; -1 for a row with no usable value.
    memberships_ : (N, C) how much each row belongs to each cluster.
    borderline_, outliers_ : (N,) flags.
    cluster_centers_ : (C, d) in the data's own units.
    cluster_names_ : (C,) the source's names where clusters are tied to the source's.
    clusters_ : for each cluster, its name, size, status, source cluster, weight and drift.
    knowledge_used_, source_weights_ : whether, and how far, each source was trusted.
    summary_, notes_ : the result in a sentence, and what was done with the columns.
    objective_, objective_history_ : the final objective in scaled units, and its course.
    n_iter_, converged_ : how the iteration ended.
    params_ : every parameter as it was used.
    scores_ : the Davies-Bouldin index and the silhouette; None with fewer than two clusters.
    model_ : a `Model`, which can be saved.
    """

    algorithm: ClassVar[str]
    """The name in the API and the CLI."""
    needs_knowledge: ClassVar[bool] = False
    searches_neighbours: ClassVar[bool] = False

    n_clusters: Any
    scaling: str

    @classmethod
    def argument_names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @classmethod
    def parameter_names(cls) -> list[str]:
        return [name for name in cls.argument_names() if name in PARAMETERS]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: object = None, *, progress: Progress = ignore_progress) -> Self:
        """Cluster the rows of an array or a data frame. `y` is ignored."""
        rows = take_rows(X, next(iter(self._sources()), None))
        problem = self.prepare(rows)
        problem.progress = progress
        self._keep(finish(problem, self._solve(problem), rows.values.shape[1]), problem, rows)
        return self

    def predict(self, X: Any) -> Integers:
        """The cluster of each new row. The model does not change."""
        return self._assign(X).labels

    def predict_proba(self, X: Any) -> Floats:
        """The memberships (N×C) of new rows."""
        return self._assign(X).memberships

    def prepare(self, rows: Rows) -> Problem:
        """Check everything that `fit` would refuse, without fitting."""
        params = {
            name: PARAMETERS[name].check(name, getattr(self, name))
            for name in self.parameter_names()
            if getattr(self, name) is not None
        }
        scaling = SCALING.check("scaling", self.scaling)
        rows, sources = self._reconcile(rows, [aligned(each, rows) for each in self._sources()])
        columns, usable = np.arange(rows.values.shape[1]), None
        if has_missing(rows.values):
            rows, columns, usable = _without_empty_columns(rows)
            sources = [source.select(columns) for source in sources]
        rng = as_generator(getattr(self, "random_state", None))
        problem = Problem(rows, columns, usable, sources, 1, scaling, None, params, rng)
        problem.n_clusters = self._count_clusters(problem)
        if (init := getattr(self, "init", None)) is not None:
            problem.init = as_matrix(init, "init")
            if problem.init.shape != (problem.n_clusters, len(columns)):
                raise InputError("init", "must have one row for each cluster, as wide as the data.")
        self._check(problem)
        return problem

    def passes(self, problem: Problem) -> float:
        """The most times that a fit compares every row with every centre."""
        return float(problem.params.get("max_iter", DEFAULT_MAX_ITER)) + 1

    def _assign(self, data: Any) -> Assignment:
        check_is_fitted(self)
        table = as_table(data)
        if table.is_bare_array and len(table.names) != self.n_features_in_:
            raise InputError(  # In scikit-learn's words.
                "data",
                f"X has {len(table.names)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input.",
            )
        return self.model_.assign(table)

    def _check(self, problem: Problem) -> None:
        """Refuse what this algorithm alone cannot take."""

    def _solve(self, problem: Problem) -> Solution:
        raise NotImplementedError

    def _sources(self) -> list[Knowledge]:
        sources = as_list(getattr(self, "knowledge", None))
        if not all(isinstance(source, Knowledge) for source in sources):
            raise InputError("knowledge", "must be a Knowledge: try Knowledge(centroids=array).")
        if self.needs_knowledge and len(sources) != 1:
            raise InputError(
                "knowledge", f"{self.algorithm} needs exactly one source. Give one, or use 'auto'."
            )
        return sources

    def _reconcile(
        self, rows: Rows, sources: Sequence[Knowledge]
    ) -> tuple[Rows, Sequence[Knowledge]]:
        """Deal with rows that are not recorded as the source's were."""
        for source in sources:
            check_same_units(rows, source)
            rows = rows.noting(*far_columns(rows, source))
        return rows, sources

    def _count_clusters(self, problem: Problem) -> int:
        if self.n_clusters is not None:
            count = int(N_CLUSTERS.check("n_clusters", self.n_clusters))
        elif problem.sources:
            count = problem.sources[0].n_clusters
        else:
            raise InputError("n_clusters", "is needed without knowledge. Say how many to find.")
        if count > problem.n_rows:
            raise InputError(
                "n_clusters",
                f"{count} clusters need at least as many rows, but n_samples={problem.n_rows}. "
                "Ask for fewer, or use the algorithm 'auto' with knowledge.",
            )
        return count

    def _keep(self, fitted: Fitted, problem: Problem, given: Rows) -> None:
        model, assignment, descent = fitted.model, fitted.assignment, fitted.descent
        self.model_, self.fitted_ = model, fitted
        self.labels_, self.memberships_ = assignment.labels, assignment.memberships
        self.borderline_, self.outliers_ = assignment.borderline, assignment.outliers
        self.cluster_centers_, self.cluster_names_ = model.centroids, list(model.cluster_names)
        self.clusters_, self.scores_ = fitted.clusters, fitted.scores
        self.knowledge_used_ = fitted.transfer is not None
        self.source_weights_ = fitted.source_weights
        self.summary_, self.notes_ = fitted.summary, list(assignment.notes)
        self.objective_, self.objective_history_ = descent.objective, descent.history
        self.n_iter_, self.converged_ = descent.n_iter, descent.converged
        self.params_, self.n_features_in_ = problem.params, model.width
        self.__dict__.pop("feature_names_in_", None)
        if given.features:
            self.feature_names_in_ = np.array(given.features, dtype=object)


@estimator
class StandaloneClusterer(Clusterer):
    """Needs no knowledge. It starts from `init` (C×d), or else from k-means."""

    n_clusters: int | None = None
    _: KW_ONLY
    init: Any = None
    max_iter: int | None = None
    tol: float | None = None
    scaling: str = "auto"
    random_state: Seed = None


@estimator
class KnowledgeClusterer(Clusterer):
    """Clusters with a source's help. `n_clusters` defaults to the source's count."""

    needs_knowledge = True

    knowledge: Knowledge | None = None
    n_clusters: int | None = None
    _: KW_ONLY
    max_iter: int | None = None
    tol: float | None = None
    scaling: str = "auto"
    random_state: Seed = None


def _without_empty_columns(rows: Rows) -> tuple[Rows, Integers, Any]:
    """Also gives the columns that remain, and the rows that have any value."""
    present = ~np.isnan(rows.values)
    has_values = present.any(axis=0)
    if not has_values.any():
        raise InputError("data", "has no values: every cell is missing.")
    columns = np.flatnonzero(has_values)
    empty = np.flatnonzero(~has_values).tolist()
    notes = [f"Left out {rows.label(column)}: it has no values." for column in empty]
    if gaps := int(np.count_nonzero(~present[present.any(axis=1)][:, columns])):
        notes.append(f"Filled the missing values ({gaps:,}) from each row's nearest centre.")
    if not has_values.all():
        rows = rows.select(columns)
    return rows.noting(*notes), columns, present.any(axis=1)
