"""What every estimator shares: checking input, the fitted attributes, and prediction."""

import inspect
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Self, TypeVar, cast, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from centroshare_core.arrays import Floats, Integers
from centroshare_core.errors import InputError
from centroshare_core.iteration import Descent, Progress, Step, descend, ignore_progress, radius
from centroshare_core.kernels.sweep import Rule, memberships, nearest
from centroshare_core.kmeans import kmeans
from centroshare_core.knowledge import Knowledge, default_names
from centroshare_core.matching import UNMATCHED
from centroshare_core.parameters import N_CLUSTERS, PARAMETERS, SCALING, SEED, Value
from centroshare_core.rows import Rows, as_matrix, as_rows, check_columns, column_order
from centroshare_core.scores import davies_bouldin
from centroshare_core.space import Space

DEFAULT_MAX_ITER = 300
DEFAULT_TOL = 1e-5

Seed = int | np.random.Generator | np.random.RandomState | None
Setting = TypeVar("Setting", bound=Value)
Estimator = TypeVar("Estimator")


@dataclass_transform(eq_default=False)
def estimator(cls: type[Estimator]) -> type[Estimator]:
    """Write the `__init__` that scikit-learn expects, which only stores its arguments."""
    return dataclass(cls, eq=False, repr=False)


@dataclass
class Problem:
    """Checked input, in the coordinates in which distances are measured."""

    rows: Floats
    n_clusters: int
    space: Space
    knowledge: Knowledge | None
    init: Floats | None
    params: dict[str, Value]
    """The parameters that were given, joined by the others as they are chosen."""
    rng: np.random.Generator
    progress: Progress = ignore_progress

    @property
    def source(self) -> Floats:
        assert self.knowledge is not None
        return np.ascontiguousarray(self.space.project(self.knowledge.centroids))

    def setting(self, name: str, default: Setting | Callable[[], Setting]) -> Setting:
        """The parameter as given, or else `default`, which is then on record in `params`."""
        if name not in self.params:
            self.params[name] = default() if callable(default) else default
        return cast(Setting, self.params[name])

    def own_start(self) -> Floats:
        """`init`, or else the rows' own k-means centres."""
        if self.init is not None:
            return self.init
        return kmeans(self.rows, self.n_clusters, self.rng).centres

    def source_start(self) -> Floats:
        """The source's centres if the counts agree and no `init` was given, or else `own_start`."""
        source = self.source
        return source if self.init is None and len(source) == self.n_clusters else self.own_start()

    def descend(self, step: Step, start: Floats, progress: Progress | None = None) -> Descent:
        least_move = self.setting("tol", DEFAULT_TOL) * radius(self.rows)
        max_iter = self.setting("max_iter", DEFAULT_MAX_ITER)
        return descend(step, start, max_iter, least_move, progress or self.progress)


@dataclass
class Solution:
    descent: Descent
    rule: Rule
    """Gives the memberships of any row."""
    penalties: Floats | float = 0.0
    """Added to the squared distances when a row's label is chosen."""
    matches: Integers | None = None
    """The source cluster behind each cluster, or UNMATCHED. None if no knowledge was used."""
    assignment: tuple[Integers, Floats] | None = field(default=None, repr=False)
    """Labels and memberships, where those of the fitted rows do not follow from `rule`."""


class Clusterer(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Base of the estimators. A parameter left as None gets a value that suits the data.

    Attributes
    ----------
    labels_ : (N,) each row's cluster.
    memberships_ : (N, C) how much each row belongs to each cluster.
    cluster_centers_ : (C, d) in the data's own units.
    cluster_names_ : (C,) the source's names where clusters match the source's.
    objective_, objective_history_ : the final objective in scaled units, and its course.
    n_iter_, converged_ : how the iteration ended.
    params_ : every parameter as it was used.
    davies_bouldin_ : the Davies-Bouldin index, or None with fewer than two clusters.
    """

    algorithm: ClassVar[str]
    """The name in the API and the CLI."""
    needs_knowledge: ClassVar[bool] = False
    needs_a_row_per_cluster: ClassVar[bool] = True

    n_clusters: int | None
    scaling: str

    @classmethod
    def parameter_names(cls) -> list[str]:
        return [name for name in inspect.signature(cls).parameters if name in PARAMETERS]

    def fit(self, X: Any, y: object = None, *, progress: Progress = ignore_progress) -> Self:
        """Cluster the rows of `X` (N×d). `y` is ignored."""
        rows = as_rows(X)
        problem = self.prepare(rows)
        problem.progress = progress
        solution = self._solve(problem)
        self._keep(rows, problem, solution)
        return self

    def predict(self, X: Any) -> Integers:
        """The cluster of each new row. The model does not change."""
        return nearest(self._project(X), self._centres, self._penalties)[0]

    def predict_proba(self, X: Any) -> Floats:
        """The memberships (N×C) of new rows."""
        return memberships(self._project(X), self._centres, self._rule)

    def prepare(self, rows: Rows) -> Problem:
        """Check everything that `fit` would refuse, without fitting."""
        given = self.get_params(deep=False)
        params = {
            name: PARAMETERS[name].check(name, given[name])
            for name in self.parameter_names()
            if given[name] is not None
        }
        knowledge = self._aligned_knowledge(given.get("knowledge"), rows)
        n_clusters = self._count_clusters(knowledge, len(rows.values))
        space = Space.for_fitting(rows.values, knowledge, SCALING.check("scaling", self.scaling))
        init = given.get("init")
        if init is not None:
            init = as_matrix(init, "init")
            if init.shape != (n_clusters, rows.values.shape[1]):
                raise InputError("init", "must have one row for each cluster, as wide as the data.")
            init = space.project(init)
        rng = as_generator(given.get("random_state"))
        problem = Problem(
            space.project(rows.values), n_clusters, space, knowledge, init, params, rng
        )
        self._check(problem)
        return problem

    def _check(self, problem: Problem) -> None:
        """Refuse what this algorithm alone cannot take."""

    def _solve(self, problem: Problem) -> Solution:
        raise NotImplementedError

    def _aligned_knowledge(self, knowledge: object, rows: Rows) -> Knowledge | None:
        if isinstance(knowledge, Knowledge):
            return knowledge.aligned_with(rows)
        if knowledge is not None:
            raise InputError("knowledge", "must be a Knowledge: try Knowledge(centroids=array).")
        if self.needs_knowledge:
            raise InputError(
                "knowledge", f"{self.algorithm} needs some. Give it, or choose another algorithm."
            )
        return None

    def _count_clusters(self, knowledge: Knowledge | None, n_rows: int) -> int:
        if self.n_clusters is not None:
            count = int(N_CLUSTERS.check("n_clusters", self.n_clusters))
        elif knowledge is not None:
            count = knowledge.n_clusters
        else:
            raise InputError("n_clusters", "is needed without knowledge. Say how many to find.")
        if count > n_rows and (self.needs_a_row_per_cluster or knowledge is None):
            raise InputError(
                "n_clusters",
                f"{count} clusters need at least as many rows, and there are {n_rows}. "
                "Ask for fewer, or use the algorithm 'auto' with knowledge.",
            )
        return count

    def _keep(self, rows: Rows, problem: Problem, solution: Solution) -> None:
        descent = solution.descent
        self._space, self._centres = problem.space, descent.centres
        self._rule, self._penalties = solution.rule, solution.penalties
        self._features = rows.features
        self.labels_, self.memberships_ = solution.assignment or (
            nearest(problem.rows, descent.centres, solution.penalties)[0],
            memberships(problem.rows, descent.centres, solution.rule),
        )
        self.cluster_centers_ = problem.space.restore(descent.centres)
        self.cluster_names_ = _name_clusters(problem, solution.matches)
        self.knowledge_used_ = solution.matches is not None
        self.objective_, self.objective_history_ = descent.objective, descent.history
        self.n_iter_, self.converged_ = descent.n_iter, descent.converged
        self.params_ = problem.params
        self.davies_bouldin_ = davies_bouldin(problem.rows, descent.centres, self.labels_)
        self.n_features_in_ = rows.values.shape[1]
        if rows.features:
            self.feature_names_in_ = np.array(rows.features, dtype=object)
        else:
            self.__dict__.pop("feature_names_in_", None)

    def _project(self, data: Any) -> Floats:
        check_is_fitted(self)
        rows = as_rows(data)
        check_columns(rows, self.n_features_in_, self._features, "the model")
        values = rows.values
        if rows.features and self._features:
            values = values.take(column_order(rows.features, self._features), axis=1)
        return self._space.project(values)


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


def as_generator(seed: object) -> np.random.Generator:
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31)
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(int(SEED.check("random_state", seed)))


def _name_clusters(problem: Problem, matches: Integers | None) -> list[str]:
    if matches is None or problem.knowledge is None:
        return list(default_names(problem.n_clusters))
    names = problem.knowledge.cluster_names
    fresh = (f"new {n}" for n in range(1, len(names) + len(matches)) if f"new {n}" not in names)
    return [next(fresh) if match == UNMATCHED else names[match] for match in matches]
