"""One request to cluster, run in the same way by a worker and on the user's own machine."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from centroshare_core.arrays import Integers
from centroshare_core.errors import InputError
from centroshare_core.estimators.base import Clusterer
from centroshare_core.iteration import Progress, ignore_progress
from centroshare_core.knowledge import Knowledge
from centroshare_core.outcome import Outcome
from centroshare_core.parameters import PARAMETERS
from centroshare_core.registry import ALGORITHMS, find_algorithm
from centroshare_core.rows import Rows
from centroshare_core.scores import agreement


@dataclass(frozen=True)
class Task:
    rows: Rows
    seed: int
    sources: Sequence[Knowledge] = ()
    algorithm: str = "auto"
    n_clusters: int | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    scaling: str = "auto"
    truth: Integers | None = None
    """Each row's true group, used for the scores alone."""

    def check(self) -> int:
        """Refuse what `run` would refuse, without fitting. Returns the number of clusters."""
        with _naming_params():
            return self._estimator().prepare(self.rows).n_clusters

    def run(self, progress: Progress = ignore_progress) -> Outcome:
        with _naming_params():
            model = self._estimator().fit(self.rows, progress=progress)
        scores = {} if self.truth is None else agreement(self.truth, model.labels_)
        return Outcome.of(model, self.seed, scores)

    def _estimator(self) -> Clusterer:
        cls = find_algorithm(self.algorithm)
        _check_parameter_names(cls, self.params)
        if len(self.sources) > 1:
            raise InputError("knowledge_ids", "takes one source. Choose one.")
        knowledge = self.sources[0] if self.sources else None
        options = {"n_clusters": self.n_clusters, "scaling": self.scaling, **self.params}
        if "knowledge" in inspect.signature(cls).parameters:
            options["knowledge"] = knowledge
        elif knowledge is not None:
            # Changing only the algorithm then compares a result with and without the source.
            options["n_clusters"] = self.n_clusters or knowledge.aligned_with(self.rows).n_clusters
        return cls(**options, random_state=self.seed)


def _check_parameter_names(cls: type[Clusterer], params: Mapping[str, Any]) -> None:
    own = cls.parameter_names()
    for name in params:
        if name not in own:
            users = [key for key, other in ALGORITHMS.items() if name in other.parameter_names()]
            hint = f" It belongs to {', '.join(users)}." if users else ""
            raise InputError(
                f"params.{name[:40]}",
                f"is not a parameter of {cls.algorithm}, which takes {', '.join(own)}.{hint}",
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
