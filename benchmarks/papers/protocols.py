"""How each paper runs and scores a method, and the same without labels."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import normalized_mutual_info_score, rand_score
from sklearn.model_selection import ParameterGrid

from benchmarks.papers.methods import QIAN_METHODS, ROUGH_METHODS, Method, Trial, run_auto
from benchmarks.papers.scenarios.scenario import UNSCORED, Draw, Scenario
from centroshare import MEC, RMCM2, Knowledge
from centroshare_core.utils.typing import Integers

AUTO = "auto"
BAYES = "Bayes classifier"


def nmi(truth: Integers, labels: Integers) -> float:
    return float(normalized_mutual_info_score(truth, labels, average_method="geometric"))


@dataclass(frozen=True)
class Protocol:
    methods: Mapping[str, Method]
    metric: Callable[[Integers, Integers], float]
    extractor: type
    """Finds the source's centroids."""
    extractor_grid: Mapping[str, Any]
    random_starts: bool
    """If not, a method starts as it does by default, and its defaults end its grid."""

    def score(self, draw: Draw, labels: Integers) -> float:
        scored = draw.truth != UNSCORED
        return self.metric(draw.truth[scored], labels[scored])

    def settings(self, grid: Mapping[str, Any]) -> list[dict[str, Any]]:
        return [*ParameterGrid(grid), *([{}] if grid and not self.random_starts else [])]

    def label_free_trial(self, draw: Draw, seed: int) -> Trial:
        knowledge = _knowledge(self._extract(draw, seed))
        return Trial(draw.source, draw.target, draw.n_clusters, knowledge, seed)

    def papers_trial(self, draw: Draw, seed: int) -> Trial:
        trial = self.restarted(self.label_free_trial(draw, seed), seed)
        if not self.extractor_grid:
            return trial
        models = (self._extract(draw, seed, **each) for each in self.settings(self.extractor_grid))
        best = max(models, key=lambda model: self.metric(draw.source_truth, model.labels_))
        return replace(trial, tuned_knowledge=_knowledge(best))

    def restarted(self, trial: Trial, seed: int) -> Trial:
        trial = replace(trial, seed=seed, start=None)
        if self.random_starts:
            distinct = np.unique(trial.target, axis=0)
            start = np.random.default_rng(seed).choice(distinct, trial.n_clusters, replace=False)
        else:
            start = trial.own_start()
        return replace(trial, start=start)

    def _extract(self, draw: Draw, seed: int, **settings: Any) -> Any:
        model = self.extractor(
            draw.n_source_clusters, scaling="none", random_state=seed, **settings
        )
        return model.fit(draw.source)


QIAN = Protocol(QIAN_METHODS, nmi, MEC, QIAN_METHODS["MEC"].grid, random_starts=False)
ROUGH = Protocol(ROUGH_METHODS, rand_score, RMCM2, {}, random_starts=True)


def _knowledge(source_model: Any) -> Knowledge:
    centroids = source_model.cluster_centers_
    # The source measured plain distances, so its unit is 1 in every feature.
    return Knowledge(centroids=centroids, scale=np.ones(centroids.shape[1]))


class Comparison(NamedTuple):
    """Means over the draws, with a row for each scenario and a column for each method."""

    tuned: pd.DataFrame
    label_free: pd.DataFrame
    seconds: pd.DataFrame
    """Processor time of one fit under the paper's protocol."""
    standard_error: pd.Series
    """Of a label-free mean: the median over the methods."""


def compare(protocol: Protocol, scenarios: Iterable[Scenario]) -> Comparison:
    records = pd.DataFrame(
        {"scenario": scenario.name, **record}
        for scenario in scenarios
        for seed, draws in enumerate(zip(scenario.draws, scenario.prepared(), strict=True))
        for record in _score_draw(protocol, *draws, seed)
    )
    cells = records.groupby(["scenario", "method"])

    def table(values: pd.Series) -> pd.DataFrame:
        return values.unstack().reindex(records["scenario"].unique())

    return Comparison(
        *(table(cells[column].mean()) for column in ("tuned", "label_free", "seconds")),
        table(cells["label_free"].sem()).median(axis=1),
    )


def _score_draw(protocol: Protocol, raw: Draw, draw: Draw, seed: int) -> Iterator[dict[str, Any]]:
    papers, free = protocol.papers_trial(draw, seed), protocol.label_free_trial(draw, seed)
    for method in protocol.methods.values():
        if method.applies(papers):
            began = time.process_time()
            tried = [method.run(papers, **each) for each in protocol.settings(method.grid)]
            seconds = (time.process_time() - began) / len(tried)
            untuned = method.run(free) if protocol.random_starts else tried[-1]
            distinct = {labels.tobytes(): labels for labels in tried}.values()
            yield {
                "method": method.name,
                "tuned": max(protocol.score(draw, labels) for labels in distinct),
                "label_free": protocol.score(draw, untuned),
                "seconds": seconds,
            }
    labels = run_auto(raw.source, raw.n_source_clusters, raw.target, raw.n_clusters, seed)
    yield {"method": AUTO, "label_free": protocol.score(raw, labels)}
    if raw.bayes is not None:
        yield {"method": BAYES, "tuned": protocol.score(raw, raw.bayes)}
