"""One request to cluster, run in the same way by a worker and on the user's own machine."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from centroshare_core.assignment import NO_CLUSTER
from centroshare_core.errors import InputError, LimitError
from centroshare_core.estimators.base import Clusterer
from centroshare_core.estimators.parameters import PARAMETERS
from centroshare_core.estimators.registry import ALGORITHMS, find_algorithm
from centroshare_core.estimators.rough import RoughClusterer
from centroshare_core.knowledge import Knowledge
from centroshare_core.metrics import agreement
from centroshare_core.report.collect import collect_report
from centroshare_core.result import SOFTWARE_VERSION, Outcome
from centroshare_core.solvers.alternating import Progress, ignore_progress
from centroshare_core.tables import ColumnOptions, Table
from centroshare_core.tables.features import Rows, select_rows
from centroshare_core.tables.labels import UNLABELLED, true_groups
from centroshare_core.utils.serialization import Arrays
from centroshare_core.utils.typing import Integers


class Demand(NamedTuple):
    n_rows: int
    n_clusters: int
    searches_neighbours: bool
    work: float
    """Multiplications, if every iteration runs."""


@dataclass(frozen=True)
class Task:
    rows: Rows
    seed: int
    sources: Sequence[Knowledge] = ()
    origins: Sequence[Mapping[str, Any]] = ()
    """Where each source came from, to be recorded in the result."""
    algorithm: str = "auto"
    n_clusters: int | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    scaling: str = "auto"
    truth: Integers | None = None
    """Each row's true group. No fit sees it."""

    @classmethod
    def from_table(
        cls, table: Table, sources: Sequence[Knowledge], *, true_labels: Any = None, **options: Any
    ) -> Self:
        """`options` are this class's fields and those of `ColumnOptions`."""
        names = options.keys() & {each.name for each in fields(ColumnOptions)}
        columns = ColumnOptions(**{name: options.pop(name) for name in names})
        rows, selection = select_rows(table, next(iter(sources), None), columns)
        truth = true_groups(true_labels, selection.truth, table)
        return cls(rows, sources=sources, truth=truth, **options)

    def demand(self) -> Demand:
        """Refuse what `run` would refuse, without fitting, and say what running would take."""
        with _naming_params():
            trials = self._trials()
            # An algorithm's own rules are bounds, so the two ends of each list stand for all of it.
            for end in (min, max) if len(trials) > 1 else (max,):
                ends = {name: end(self.params[name]) for name in searched(self.params)}
                model = self._estimator({**self.params, **ends})
                problem = model.prepare(self.rows)
        n_rows, width = self.rows.values.shape
        comparisons = (
            model.passes(problem) * problem.n_clusters + n_rows * model.searches_neighbours
        )
        work = len(trials) * comparisons * n_rows * width
        return Demand(n_rows, problem.n_clusters, model.searches_neighbours, work)

    def run(self, progress: Progress = ignore_progress) -> Outcome:
        def fit(params: Mapping[str, Any], progress: Progress) -> Clusterer:
            return self._estimator(params).fit(self.rows, progress=progress)

        with _naming_params():
            self._trials()
            if not searched(self.params):
                return self._outcome(fit(self.params, progress), None)
            index = "silhouette" if self.truth is None else "nmi"
            model, table = search(self.params, fit, lambda m: self._scores(m).get(index), progress)
        return self._outcome(model, {"ranked_by": index, "table": table})

    def to_bundle(self) -> tuple[dict[str, Any], Arrays]:
        facts = vars(self) | {
            "rows": {name: value for name, value in vars(self.rows).items() if name != "values"},
            "sources": [source.to_dict() for source in self.sources],
        }
        del facts["truth"]
        arrays: Arrays = {} if self.truth is None else {"truth": self.truth}
        return facts, arrays | {"rows": self.rows.values}

    @classmethod
    def from_bundle(cls, facts: dict[str, Any], arrays: Arrays) -> Self:
        about = facts["rows"]
        about |= {
            name: tuple(about[name]) for name in ("features", "notes") if about[name] is not None
        }
        facts |= {
            "rows": Rows(arrays["rows"], **about),
            "sources": [Knowledge(**source) for source in facts["sources"]],
        }
        return cls(**facts, truth=arrays.get("truth"))

    def _trials(self) -> list[dict[str, Any]]:
        _check_parameter_names(find_algorithm(self.algorithm), self.params)
        return combinations(self.params)

    def _estimator(self, params: Mapping[str, Any]) -> Clusterer:
        cls = find_algorithm(self.algorithm)
        options = {"n_clusters": self.n_clusters, "scaling": self.scaling, **params}
        if "knowledge" in cls.argument_names():
            options["knowledge"] = self.sources
        elif self.sources and self.n_clusters is None:
            # Changing only the algorithm then compares a result with and without the source.
            options["n_clusters"] = self.sources[0].n_clusters
        return cls(**options, random_state=self.seed)

    def _scores(self, model: Clusterer) -> dict[str, float | None]:
        if self.truth is None:
            return model.scores_
        known = (self.truth != UNLABELLED) & (model.labels_ != NO_CLUSTER)
        return model.scores_ | (
            agreement(self.truth[known], model.labels_[known]) if known.any() else {}
        )

    def _outcome(self, model: Clusterer, searching: dict[str, Any] | None) -> Outcome:
        origins = self.origins or [{"hash": source.hash} for source in self.sources]
        weights = model.source_weights_ or [0.0] * len(origins)
        notes = model.notes_
        if searching and self.truth is not None:
            notes = [*notes, "The true labels chose the parameters, so the scores flatter the fit."]
        facts = {
            "summary": model.summary_,
            "notes": notes,
            "knowledge_used": model.knowledge_used_,
            "sources": [{**at, "weight": w} for at, w in zip(origins, weights, strict=True)],
            "clusters": model.clusters_,
            "cluster_names": model.cluster_names_,
            "features": model.model_.features and list(model.model_.features),
            "centroids": model.cluster_centers_.tolist(),
            "scores": self._scores(model),
            "algorithm": self.algorithm,
            "params": model.params_,
            "scaling": self.scaling,
            "seed": self.seed,
            "software_version": SOFTWARE_VERSION,
            "objective": model.objective_,
            "n_iter": model.n_iter_,
            "converged": model.converged_,
            "search": searching,
        }
        return Outcome(
            facts,
            model.fitted_.assignment,
            model.model_.to_dict(),
            collect_report(model.fitted_, self.rows, self.sources),
            rough=isinstance(model, RoughClusterer),
        )


def _check_parameter_names(cls: type[Clusterer], params: Mapping[str, Any]) -> None:
    own = cls.parameter_names()
    for name in params:
        if name not in own:
            users = [key for key, other in ALGORITHMS.items() if name in other.parameter_names()]
            hint = f" It belongs to {', '.join(users)}." if users else ""
            taken = ", ".join(own) or "none"
            raise InputError(
                f"params.{name[:40]}",
                f"is not a parameter of {cls.algorithm}, which takes {taken}.{hint}",
            )


@contextmanager
def _naming_params() -> Iterator[None]:
    """An estimator's `m` is a task's `params.m`."""
    try:
        yield
    except InputError as error:
        if error.field in PARAMETERS:
            raise InputError(f"params.{error.field}", error.message) from None
        raise


if TYPE_CHECKING:
    from centroshare_core.estimators.base import Clusterer

MOST_TRIALS = 200
MOST_SOURCES = 10

Params = dict[str, Any]


def searched(params: Mapping[str, Any]) -> list[str]:
    return [name for name, value in params.items() if isinstance(value, list | tuple)]


def combinations(params: Mapping[str, Any]) -> list[Params]:
    lists = {name: params[name] for name in searched(params)}
    if math.prod(map(len, lists.values())) > MOST_TRIALS:
        raise LimitError("params", f"gives over {MOST_TRIALS} combinations. List fewer values.")
    for name, values in lists.items():
        if not values:
            raise InputError(name, "is an empty list. Give a value, or leave it out.")
        for value in values:
            PARAMETERS[name].check(name, value)
    return [
        {**params, **dict(zip(lists, values, strict=True))} for values in product(*lists.values())
    ]


def search(
    params: Mapping[str, Any],
    fit: Callable[[Params, Progress], "Clusterer"],
    score: Callable[["Clusterer"], float | None],
    progress: Progress,
) -> tuple["Clusterer", list[Params]]:
    """The best fit, and a table of all the trials with the best first. Higher scores are better."""
    trials, table = combinations(params), []
    best: tuple[float, Clusterer] | None = None
    for number, trial in enumerate(trials):
        model = fit(trial, lambda done, number=number: progress((number + done) / len(trials)))  # type: ignore[misc]
        table.append(
            {"params": {name: trial[name] for name in searched(params)}, "score": score(model)}
        )
        if best is None or _rank(table[-1]) > best[0]:
            best = _rank(table[-1]), model
    assert best is not None
    return best[1], sorted(table, key=_rank, reverse=True)


def _rank(trial: Params) -> float:
    return -math.inf if trial["score"] is None else float(trial["score"])
