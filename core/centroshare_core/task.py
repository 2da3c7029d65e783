"""One request to cluster, run in the same way by a worker and on the user's own machine."""

import math
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np

from centroshare_core.errors import InputError, LimitError
from centroshare_core.estimators.base import Clusterer
from centroshare_core.estimators.parameters import PARAMETERS
from centroshare_core.estimators.registry import ALGORITHMS, find_algorithm
from centroshare_core.estimators.rough import RoughClusterer
from centroshare_core.knowledge import Knowledge
from centroshare_core.metrics import agreement
from centroshare_core.report.collect import collect_report
from centroshare_core.result import SOFTWARE_VERSION, Result
from centroshare_core.solvers.alternating import Progress, ignore_progress, progress_between
from centroshare_core.tables import Features, FeatureSpec, Table, as_features
from centroshare_core.tables.labels import UNLABELLED, Labels, true_groups
from centroshare_core.utils.serialization import Arrays
from centroshare_schemas.jobs import JobOptions, UploadOptions
from centroshare_schemas.options import ClusterOptions, FitOptions
from centroshare_schemas.results import ResultFacts, Search, Trial

MOST_TRIALS = 200
MOST_SOURCES = 10


class Demand(NamedTuple):
    n_rows: int
    n_clusters: int
    searches_neighbours: bool
    work: float
    """Multiplications, if every iteration runs."""
    notes: Sequence[str]
    """What would be done with columns, missing codes and units."""


@dataclass(frozen=True)
class Task:
    features: Features
    options: FitOptions
    seed: int
    sources: Sequence[Knowledge] = ()
    origins: Sequence[Mapping[str, Any]] = ()
    """Where each source came from, to be recorded in the result."""
    truth: Labels | None = None
    """Each row's true group. No fit sees it."""
    file: Mapping[str, Any] = field(default_factory=dict)
    """For an uploaded file: its name, its hash and how it was read, to be kept with the report."""

    @classmethod
    def from_table(
        cls,
        table: Table,
        sources: Sequence[Knowledge],
        options: ClusterOptions | JobOptions,
        origins: Sequence[Mapping[str, Any]] = (),
    ) -> Self:
        features = as_features(table, sources, options)
        if isinstance(options, UploadOptions) and options.preparation:
            features = features.prepared_by(options.preparation)
        truth = true_groups(options.true_labels, features.truth, table)
        seed = secrets.randbits(32) if options.seed is None else options.seed
        return cls(features, options, seed, sources, origins, truth)

    def demand(self) -> Demand:
        """Refuse what `run` would refuse, without fitting, and say what running would take."""
        with _naming_params():
            n_trials = len(self._trials())
            # An algorithm's own rules are bounds, so the two ends of each list stand for all of it.
            for end in (min, max) if n_trials > 1 else (max,):
                estimator = self._estimator({name: end(v) for name, v in self._grid.items()})
                problem = estimator.prepare(self.features)
        n_rows, n_features = self.features.values.shape
        neighbours = estimator.searches_neighbours
        comparisons = estimator.most_passes() * problem.n_clusters + n_rows * neighbours
        work = n_trials * comparisons * n_rows * n_features
        return Demand(n_rows, problem.n_clusters, neighbours, work, problem.features.notes)

    def run(self, progress: Progress = ignore_progress) -> Result:
        with _naming_params():
            trials = self._trials()
            if self._grid:
                return self._result(*self._search(trials, progress))
            return self._result(self._fit({}, progress), None)

    def to_bundle(self) -> tuple[dict[str, Any], Arrays]:
        header = self.options.model_dump(include=set(FitOptions.model_fields)) | {
            "seed": self.seed,
            "rows": self.features.spec.to_dict()
            | {"notes": self.features.notes, "percentages": self.features.percentages},
            "sources": [source.to_dict() for source in self.sources],
            "origins": self.origins,
            "file": self.file,
            "truth_names": self.truth and self.truth.names,
        }
        arrays: Arrays = {} if self.truth is None else {"truth": self.truth.codes}
        if self.features.lines is not None:
            arrays["lines"] = self.features.lines
        return header, arrays | {"rows": self.features.values}

    @classmethod
    def from_bundle(cls, header: Mapping[str, Any], arrays: Arrays) -> Self:
        values, about = arrays["rows"], header["rows"]
        spec = FeatureSpec.from_dict(about, values.shape[1])
        return cls(
            Features(
                values,
                spec,
                tuple(about["notes"]),
                lines=arrays.get("lines"),
                percentages=about.get("percentages", ()),
            ),
            FitOptions.model_validate(header, extra="ignore"),
            header["seed"],
            [Knowledge(**source) for source in header["sources"]],
            header["origins"],
            Labels(arrays["truth"], header.get("truth_names", [])) if "truth" in arrays else None,
            header.get("file", {}),
        )

    @property
    def _grid(self) -> dict[str, Sequence[Any]]:
        """The parameters that were given as lists, to be searched."""
        return {name: v for name, v in self.options.params.items() if isinstance(v, list | tuple)}

    def _trials(self) -> list[dict[str, Any]]:
        """Every combination of the grid's values, once they are checked."""
        _check_parameter_names(find_algorithm(self.options.algorithm), self.options.params)
        grid = self._grid
        if math.prod(map(len, grid.values())) > MOST_TRIALS:
            raise LimitError("params", f"gives over {MOST_TRIALS} combinations. List fewer values.")
        for name, values in grid.items():
            if not values:
                raise InputError(name, "is an empty list. Give a value, or leave it out.")
            for value in values:
                PARAMETERS[name].check(name, value)
        return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]

    def _search(self, trials: list[dict[str, Any]], progress: Progress) -> tuple[Clusterer, Search]:
        """The papers' grid search: the best fit, and a table of all with the best first."""
        table: list[Trial] = []
        for number, trial in enumerate(trials):
            part = progress_between(progress, number / len(trials), (number + 1) / len(trials))
            fitted = self._fit(trial, part)
            score = self._scores(fitted).get("silhouette" if self.truth is None else "nmi")
            table.append(Trial(params=trial, score=score))
            if max(table, key=_rank) is table[-1]:
                best = fitted
        table.sort(key=_rank, reverse=True)
        return best, Search(ranked_by="silhouette" if self.truth is None else "nmi", table=table)

    def _fit(self, trial: Mapping[str, Any], progress: Progress) -> Clusterer:
        names = [at.get("reference") or f"source {n}" for n, at in enumerate(self.origins, 1)]
        return self._estimator(trial).fit(self.features, progress=progress, source_names=names)

    def _estimator(self, trial: Mapping[str, Any]) -> Clusterer:
        options, cls = self.options, find_algorithm(self.options.algorithm)
        arguments = {"n_clusters": options.n_clusters, **options.params, **trial}
        if "knowledge" in cls.argument_names():
            arguments["knowledge"] = self.sources
        elif self.sources and options.n_clusters is None:
            # Changing only the algorithm then compares a result with and without the source.
            arguments["n_clusters"] = self.sources[0].n_clusters
        return cls(**arguments | {"scaling": options.scaling, "random_state": self.seed})

    def _scores(self, fitted: Clusterer) -> dict[str, float | None]:
        if self.truth is None:
            return fitted.scores_
        # A row that was given no label counts, so that withholding it cannot raise a score.
        known = (self.truth.codes != UNLABELLED) & (fitted.assignment_.values_used > 0)
        if not known.any():
            return fitted.scores_
        truth, labels = self.truth.codes[known], fitted.labels_[known]
        scores = fitted.scores_ | agreement(truth, labels)
        names = [name for source in self.sources for name in source.cluster_names]
        right = self.truth.codes_in(names)[known] if self.truth.names else UNLABELLED
        if np.any(right != UNLABELLED):
            given = Labels(labels, fitted.cluster_names_).codes_in(names)
            scores["named"] = float(np.mean(given == right))
        return scores

    def _result(self, fitted: Clusterer, search: Search | None) -> Result:
        origins = self.origins or [{"hash": source.hash} for source in self.sources]
        weights = fitted.source_weights_ or [0.0] * len(origins)
        notes = fitted.notes_
        if search and self.truth is not None:
            notes = [*notes, "The true labels chose the parameters, so the scores flatter the fit."]
        facts = ResultFacts(
            summary=fitted.summary_,
            notes=notes,
            doubts=fitted.doubts_,
            knowledge_used=fitted.knowledge_used_,
            sources=[{**at, "weight": w} for at, w in zip(origins, weights, strict=True)],
            clusters=fitted.clusters_,
            cluster_names=fitted.cluster_names_,
            features=fitted.model_.features,
            centroids=fitted.cluster_centers_.tolist(),
            scores=self._scores(fitted),
            algorithm=self.options.algorithm,
            params=fitted.params_,
            scaling=self.options.scaling,
            seed=self.seed,
            software_version=SOFTWARE_VERSION,
            objective=fitted.objective_,
            n_iter=fitted.n_iter_,
            converged=fitted.converged_,
            search=search,
        )
        report = collect_report(fitted, self.features, fitted.model_.sources) | {"file": self.file}
        rough = isinstance(fitted, RoughClusterer)
        return Result.of(facts, fitted.assignment_, fitted.model_.to_dict(), report, rough)


def _rank(trial: Trial) -> float:
    return -math.inf if trial.score is None else trial.score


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
