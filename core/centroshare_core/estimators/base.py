"""What every estimator shares: input validation and the fitted attributes.

An algorithm subclasses `StandaloneClusterer` or `KnowledgeClusterer`, and implements `_solve`,
which takes a `Problem` and returns a `Solution`.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast, dataclass_transform

import numpy as np

from centroshare_core.columns import categories_among
from centroshare_core.errors import InputError
from centroshare_core.estimators.parameters import PARAMETERS, SCALING
from centroshare_core.estimators.transfer import (
    Transfer,
    describe_clusters,
    doubt_distance,
    name_clusters,
    summarise,
)
from centroshare_core.inference.existence import Existence, Witnesses
from centroshare_core.knowledge import Knowledge
from centroshare_core.metrics import davies_bouldin, own_distances, simplified_silhouette
from centroshare_core.prediction.model import Model
from centroshare_core.prediction.predictors import Predictor, RulePredictor
from centroshare_core.prediction.verdict import Baseline, Sample
from centroshare_core.preprocessing.missing import (
    count_observed,
    has_missing,
    impute,
    impute_for_fitting,
)
from centroshare_core.preprocessing.missing_codes import without_codes
from centroshare_core.preprocessing.outliers import outlier_distance
from centroshare_core.preprocessing.scaling import Scaler
from centroshare_core.preprocessing.units import Comparison
from centroshare_core.solvers.alternating import (
    Descent,
    Progress,
    Step,
    descend,
    ignore_progress,
    radius,
)
from centroshare_core.solvers.kmeans import kmeans
from centroshare_core.tables import Features
from centroshare_core.tables.features import aligned, numeric_features
from centroshare_core.tables.labels import Labels, as_labels
from centroshare_core.tables.table import as_table
from centroshare_core.utils.typing import Flags, Floats, Integers
from centroshare_core.utils.validation import N_CLUSTERS, Seed, as_generator, as_list, as_matrix
from centroshare_schemas.notes import Note

if TYPE_CHECKING:
    from centroshare_core.consortium.merging import Merge

DEFAULT_MAX_ITER = 300
DEFAULT_TOL = 1e-5

Estimator = TypeVar("Estimator")
Value = TypeVar("Value", float, int, str)


@dataclass(frozen=True)
class Problem:
    """Validated input. Whatever takes a pass over the rows is worked out when first asked for."""

    features: Features
    """In the data's own units, with missing values, but without columns that have no value."""
    columns: Integers
    """Where those columns stood in the rows that were given."""
    usable: Flags | None
    """The rows that have any value. None if no value is missing."""
    n_rows: int
    """How many rows are usable."""
    sources: Sequence[Knowledge]
    """With the same features."""
    n_clusters: int
    scaling: str
    init: Floats | None
    rng: np.random.Generator
    progress: Progress
    comparisons: Sequence[Comparison] = ()
    merges: Sequence["Merge"] = ()
    """If several sources were given: how each of `sources` was made from some of them."""

    known: Labels | None = None
    """The groups that the user knows, for some of the rows."""

    @cached_property
    def scaler(self) -> Scaler:
        only_source = self.sources[0] if len(self.sources) == 1 else None
        return Scaler.for_fitting(self.features.values, only_source, self.scaling)

    @cached_property
    def source(self) -> Floats:
        """The source's centroids, scaled."""
        return self.scaler.transform(self.sources[0].centroids)

    @cached_property
    def rows(self) -> Floats:
        """The usable rows, scaled and imputed."""
        if self.usable is None:
            return self.scaler.transform(self.features.values)
        points = self.scaler.transform(self.features.values[self.usable])
        start = self.source if len(self.sources) == 1 else None
        return impute_for_fitting(points, start, self.n_clusters, self.rng)

    @cached_property
    def radius(self) -> float:
        return radius(self.rows)

    def own_start(self) -> Floats:
        """`init`, or else the rows' own k-means centres."""
        if self.init is not None:
            return self.scaler.transform(self.init)
        return kmeans(self.rows, self.n_clusters, self.rng).centres

    def source_start(self) -> Floats:
        """The source's centres if the counts agree and no `init` was given, or else `own_start`."""
        same_count = len(self.source) == self.n_clusters
        return self.source if self.init is None and same_count else self.own_start()


@dataclass(frozen=True)
class Solution:
    descent: Descent
    predictor: Predictor
    transfer: Transfer | None = None
    """None if no knowledge was used."""
    own_rows: tuple[Integers, Floats] | None = None
    """The labels and memberships of `Problem.rows`, where they are not the predictor's."""
    scaler: Scaler | None = None
    """What scaled the centres, if not the problem's scaler."""
    notes: Sequence[Note] = ()
    sources: Sequence[Knowledge] | None = None
    """In the rows' units, if the problem's were not."""
    names: Sequence[str] = ()
    """Of the first clusters, if known rows gave any."""
    held: Integers | None = None
    """Each known row's cluster, or NO_CLUSTER."""
    outlier_distance: float | None = None
    """Squared. By default it is Tukey's fence on the fitted rows' distances."""


@dataclass_transform(eq_default=False)
def estimator(cls: type[Estimator]) -> type[Estimator]:
    """Write the `__init__` that scikit-learn expects, which only stores its arguments.

    The docstring gains the entries that all estimators share, so that `help` shows them.
    """
    cls.__doc__ = inspect.cleandoc(cls.__doc__ or "")
    for placeholder, text in SHARED_DOCS.items():
        cls.__doc__ = cls.__doc__.replace(placeholder, inspect.cleandoc(text))
    return dataclass(cls, eq=False, repr=False)


SHARED_DOCS = {
    "{init}": """
    init : array of shape (n_clusters, n_features), optional
        The starting centres, in the data's own units.
    """,
    "{common parameters}": """
    max_iter : int, default=300
        The most updates of the centres.
    tol : float, default=1e-5
        Stop once no centre moves this share of the data's radius. 0 runs every iteration.
    scaling : {"auto", "none"}, default="auto"
        "auto" measures each feature in the source's standard deviations, or else in its own.
        "none" uses raw distances.
    random_state : int, Generator, RandomState or None
        Makes the fit repeatable, at any number of threads.
    """,
    "{common attributes}": """
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster, or -1 for a row that gets none.
    memberships_ : ndarray of shape (n_samples, n_clusters)
    borderline_, outliers_ : ndarray of shape (n_samples,), bool
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        In the data's own units.
    cluster_names_ : list of str
        The source's names, for the clusters that are paired with the source's.
    clusters_ : list of dict
        Each cluster's name, size, status, source cluster, weight and drift; and its estimated
        `share` of the population, with a 95% interval from `share_low` to `share_high`.
    knowledge_used_ : bool
    source_weights_ : list of float
        Equal for the sources that were merged and used, and 0 for the others.
    summary_ : str
        The result in one sentence.
    notes_, doubts_, details_ : list
        As in a `Result`.
    objective_, objective_history_ : float, list of float
        The final objective in scaled units, and its course.
    n_iter_, converged_ : int, bool
    params_ : dict
        Every parameter as it was used, whether given or chosen.
    scores_ : dict
        The Davies-Bouldin index and the simplified silhouette; None with under two clusters.
    groups_shown_, existence_ : bool, Existence
        Whether the rows show groups, and the evidence. They are worked out at first use.
    model_ : Model
        Labels new rows, and can be saved.
    """,
}


class Clusterer:
    """Base of the estimators. A parameter left as None gets a value that suits the data."""

    algorithm: ClassVar[str]
    """The name in the API and the CLI."""
    needs_knowledge: ClassVar[bool] = False
    searches_neighbours: ClassVar[bool] = False

    n_clusters: Any
    scaling: str

    @classmethod
    def argument_names(cls) -> list[str]:
        """Those of `__init__`."""
        return [field.name for field in fields(cls)]  # type: ignore[arg-type]

    @classmethod
    def parameter_names(cls) -> list[str]:
        """The arguments that a job takes in `params`."""
        return [name for name in cls.argument_names() if name in PARAMETERS]

    def fit(
        self,
        X: Any,
        y: object = None,
        *,
        progress: Progress = ignore_progress,
        source_names: Sequence[str] = (),
        known: Any = None,
    ) -> Self:
        """Cluster the rows of an array or a data frame. `y` is ignored.

        `source_names` are what the notes call several sources, in place of their numbers. `known`
        has a group's name for each row, or None where that is not known. Only `auto` takes it.
        """
        features = numeric_features(X, self._sources())
        if not isinstance(known, Labels | None):
            known = as_labels(known, as_table(features.values if X is features else X), "known")
        problem = self.prepare(features, progress, source_names, known)
        self.params_ = self._given_params()
        self._set_attributes(features, problem, self._solve(problem))
        return self

    def prepare(
        self,
        features: Features,
        progress: Progress = ignore_progress,
        source_names: Sequence[str] = (),
        known: Labels | None = None,
    ) -> Problem:
        """Check everything that `fit` would refuse, without fitting."""
        self._given_params()
        scaling = SCALING.check("scaling", self.scaling)
        sources, merges = self._align(features, source_names)
        features = without_codes(features, sources)
        columns, usable = np.arange(features.spec.n_features), None
        if has_missing(features.values):
            features, columns, usable = _without_empty_columns(features)
            sources = [source.select(columns) for source in sources]
        comparisons = [Comparison.of(features, source) for source in sources]
        features = features.noting(*self._remark(comparisons))
        n_rows = len(features.values) if usable is None else int(usable.sum())
        rng = as_generator(getattr(self, "random_state", None))
        n_clusters = self._choose_n_clusters(n_rows, sources)
        if (init := getattr(self, "init", None)) is not None:
            init = as_matrix(init, "init")
            if init.shape != (n_clusters, len(columns)):
                raise InputError("init", "must have one row for each cluster, as wide as the data.")
        problem = Problem(
            features,
            columns,
            usable,
            n_rows,
            sources,
            n_clusters,
            scaling,
            init,
            rng,
            progress,
            comparisons,
            merges,
            self._known(known, features, sources),
        )
        self._check(problem)
        return problem

    @property
    def existence_(self) -> Existence:
        """The test of whether the fitted rows show groups, which is made at first use."""
        return self._witnesses.existence

    @property
    def groups_shown_(self) -> bool:
        """Whether the fitted rows show groups, and not only cuts of one cloud."""
        return self.existence_.shown

    def most_passes(self) -> float:
        """The most times that a fit compares every row with every centre."""
        return float(self._given_params().get("max_iter", DEFAULT_MAX_ITER)) + 1

    def _solve(self, problem: Problem) -> Solution:
        raise NotImplementedError

    def _known(
        self, given: Labels | None, rows: Features, sources: Sequence[Knowledge]
    ) -> Labels | None:
        if given is not None:
            raise InputError("known", "can only be learnt from by the algorithm 'auto'.")
        return None

    def _check(self, problem: Problem) -> None:
        """Refuse what this algorithm alone cannot take."""

    def _param(self, name: str, default: Value | Callable[[], Value]) -> Value:
        """During a fit: the parameter as given, or else `default`, which `params_` then records."""
        if name not in self.params_:
            self.params_[name] = default() if callable(default) else default
        return cast(Value, self.params_[name])

    def _descend(
        self, problem: Problem, step: Step, start: Floats, progress: Progress | None = None
    ) -> Descent:
        least_move = self._param("tol", DEFAULT_TOL) * problem.radius
        max_iter = self._param("max_iter", DEFAULT_MAX_ITER)
        return descend(step, start, max_iter, least_move, progress or problem.progress)

    def _given_params(self) -> dict[str, Any]:
        given = {name: getattr(self, name) for name in self.parameter_names()}
        return {name: PARAMETERS[name].check(name, v) for name, v in given.items() if v is not None}

    def _sources(self) -> list[Knowledge]:
        sources = as_list(getattr(self, "knowledge", None))
        if not all(isinstance(source, Knowledge) for source in sources):
            raise InputError("knowledge", "must be a Knowledge: try Knowledge(centroids=array).")
        if self.needs_knowledge and len(sources) != 1:
            raise InputError(
                "knowledge", f"{self.algorithm} needs exactly one source. Give one, or use 'auto'."
            )
        return sources

    def _align(
        self, features: Features, source_names: Sequence[str]
    ) -> tuple[Sequence[Knowledge], Sequence["Merge"]]:
        """The `sources` and `merges` of the problem."""
        return [aligned(source, features) for source in self._sources()], ()

    def _remark(self, comparisons: Sequence[Comparison]) -> list[Note]:
        """On columns that are not measured as the source's were, before any fit."""
        for comparison in comparisons:
            comparison.refuse_other_units()
        return [note for comparison in comparisons for note in comparison.mismatches()]

    def _choose_n_clusters(self, n_rows: int, sources: Sequence[Knowledge]) -> int:
        if self.n_clusters is not None:
            n_clusters = int(N_CLUSTERS.check("n_clusters", self.n_clusters))
        elif sources:
            n_clusters = sources[0].n_clusters
        else:
            raise InputError("n_clusters", "is needed without knowledge. Say how many to find.")
        if n_clusters > n_rows:
            raise InputError(
                "n_clusters",
                f"{n_clusters} clusters need at least as many rows, but n_samples={n_rows}. "
                "Ask for fewer, or use the algorithm 'auto' with knowledge.",
            )
        return n_clusters

    def _set_attributes(self, given: Features, problem: Problem, solution: Solution) -> None:
        features, sources, descent = (
            problem.features,
            solution.sources or problem.sources,
            solution.descent,
        )
        centres, transfer = descent.centres, solution.transfer
        scaler = solution.scaler or problem.scaler
        is_scaled = problem.usable is None and solution.scaler is None
        points = problem.rows if is_scaled else scaler.transform(features.values)
        usable = slice(None) if problem.usable is None else problem.usable
        found = solution.predictor.predict(points, centres)
        observed, distances = points, found.distances
        values_used = np.full(len(points), points.shape[1])
        if problem.usable is not None:
            values_used, points = count_observed(points), impute(points, centres)
        if solution.own_rows is not None:
            found.labels[usable], found.memberships[usable] = solution.own_rows
            found = found._replace(distances=own_distances(points, centres, found.labels))

        self.cluster_names_ = name_clusters(len(centres), transfer, sources, solution.names)
        self.details_ = [*features.notes, *solution.notes]
        categories = categories_among(features.spec.categories, features.names)
        far = solution.outlier_distance or outlier_distance(found.distances[usable])
        rows = found.to_assignment(values_used, far, self.cluster_names_, self.details_)
        if solution.held is not None:
            rows.hold(solution.held)
        if transfer and self.needs_knowledge:
            self.details_ += doubt_distance(points, rows, transfer)
            rows = replace(rows, details=self.details_)
        self.assignment_, self.notes_, self.doubts_ = rows, rows.notes, rows.doubts
        self.model_ = Model(
            self.cluster_names_,
            replace(features.spec, categories=categories),
            given.spec.n_features,
            problem.columns,
            sources,
            scaler,
            centres,
            solution.predictor,
            far,
            Baseline.of(Sample.of(rows, observed, distances, centres), centres, far),
        )
        self._witnesses = Witnesses.of(observed, rows, centres)
        self.labels_, self.memberships_ = rows.labels, rows.memberships
        self.borderline_, self.outliers_ = rows.borderline, rows.outliers
        self.cluster_centers_ = self.model_.centroids
        self.transfer_, self.knowledge_used_ = transfer, transfer is not None
        unused = [0.0] * len(self._sources())
        self.source_weights_ = list(transfer.source_weights) if transfer else unused
        shares = self.model_.shares(rows, observed)
        self.clusters_ = describe_clusters(rows, shares, centres, transfer)
        self.summary_ = summarise(rows, self.clusters_, transfer, len(sources))
        is_euclidean = isinstance(solution.predictor, RulePredictor)
        squares = found.distances if is_euclidean else None
        self.scores_ = {
            "dbi": davies_bouldin(points, centres, rows.labels, squares),
            "silhouette": simplified_silhouette(points, rows.labels),
        }
        self.objective_, self.objective_history_ = descent.objective, descent.history
        self.n_iter_, self.converged_ = descent.n_iter, descent.converged
        self.n_features_in_ = given.spec.n_features
        self.__dict__.pop("feature_names_in_", None)
        if given.names:
            self.feature_names_in_ = np.array(given.names, dtype=object)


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


def _without_empty_columns(features: Features) -> tuple[Features, Integers, Any]:
    """Also gives the columns that remain, and the rows that have any value."""
    present, spec = ~np.isnan(features.values), features.spec
    has_values, usable = present.any(axis=0), present.any(axis=1)
    if not has_values.any():
        raise InputError("data", "has no values: every cell is missing.")
    columns, empty = np.flatnonzero(has_values), np.flatnonzero(~has_values).tolist()
    notes = [
        Note(
            "empty_column",
            f"Left out {spec.describe(at)}: it has no values.",
            columns=(spec.name(at),),
        )
        for at in empty
    ]
    if n_missing := int(np.count_nonzero(~present[usable][:, columns])):
        filled = (
            f"Placed each row by the values that it has, since some are missing ({n_missing:,})."
        )
        notes.append(Note("missing_values", filled))
    return (features.select(columns) if empty else features).noting(*notes), columns, usable
