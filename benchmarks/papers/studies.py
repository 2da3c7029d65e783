"""The papers' side studies: how scores vary with a parameter, and with the seed."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.papers.methods import PAPERS_EVOLUTION, PAPERS_TRANSFER
from benchmarks.papers.protocols import QIAN, ROUGH, Protocol
from benchmarks.papers.published import QIAN_OPTIMA
from benchmarks.papers.scenarios.scenario import Scenario

CURVE_DRAWS = 10
RANGES = {
    "beta": (0.05, 0.2, 0.5, 1, 10, 30, 60, 100),
    "gamma": (0, 0.05, 0.2, 0.5, 1, 3, 10, 50, 200),
    "eta": (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1),
}
LAMBDAS = (0, 0.2, 0.4, 0.6, 0.8, 0.9, 0.95, 1)
SWEPT_SCENARIOS = ("T2", "T5", "T6", "iris", "haberman", "wine")
SWEEP_SEARCH = {"population": 30, "generations": 100}
SEEDS = 10
SEEDED_SETTINGS = {
    "RMCM2": {},
    "TRC": PAPERS_TRANSFER,
    "DE-TRC": PAPERS_TRANSFER | PAPERS_EVOLUTION,
}


def robustness_curves(scenarios: Iterable[Scenario]) -> pd.DataFrame:
    """Vary one parameter of KT-CM at a time, around the optimum that the paper reports."""
    return pd.concat(
        _curves(QIAN, scenario, method, {"source": "tuned", **best}, {p: RANGES[p] for p in best})
        for scenario in scenarios
        for (method, name), best in QIAN_OPTIMA.items()
        if name == scenario.name
    )


def lambda_sweep(scenarios: Iterable[Scenario]) -> pd.DataFrame:
    return pd.concat(
        _curves(ROUGH, scenario, "DE-TRC", PAPERS_TRANSFER | SWEEP_SEARCH, {"lam": LAMBDAS})
        for scenario in scenarios
        if scenario.name in SWEPT_SCENARIOS
    )


def seed_spread(scenarios: Iterable[Scenario]) -> pd.DataFrame:
    """The mean and deviation of the score over seeds, with the draw and the knowledge fixed."""
    records = []
    for scenario in scenarios:
        draw = scenario.prepared()[0]
        fixed = ROUGH.papers_trial(draw, 0)
        trials = [ROUGH.restarted(fixed, seed) for seed in range(SEEDS)]
        for name, settings in SEEDED_SETTINGS.items():
            scores = [ROUGH.score(draw, ROUGH.methods[name].run(t, **settings)) for t in trials]
            records.append((scenario.name, name, np.mean(scores), np.std(scores)))
    return pd.DataFrame(records, columns=["scenario", "method", "mean", "deviation"])


def _curves(
    protocol: Protocol,
    scenario: Scenario,
    method: str,
    held: Mapping[str, Any],
    ranges: Mapping[str, Iterable[float]],
) -> pd.DataFrame:
    draws, run = scenario.prepared()[:CURVE_DRAWS], protocol.methods[method].run
    trials = [protocol.papers_trial(draw, seed) for seed, draw in enumerate(draws)]

    def mean_score(settings: Mapping[str, Any]) -> float:
        pairs = zip(draws, trials, strict=True)
        return float(np.mean([protocol.score(draw, run(t, **settings)) for draw, t in pairs]))

    return pd.DataFrame(
        [
            (scenario.name, method, parameter, value, mean_score({**held, parameter: value}))
            for parameter, values in ranges.items()
            for value in values
        ],
        columns=["scenario", "method", "parameter", "value", "score"],
    )
