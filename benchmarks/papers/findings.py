"""Everything that one run measures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import pandas as pd

from benchmarks.papers.protocols import QIAN, ROUGH, Comparison, compare
from benchmarks.papers.scenarios.scenario import Scenario
from benchmarks.papers.studies import lambda_sweep, robustness_curves, seed_spread


@dataclass(frozen=True)
class Findings:
    qian_scenarios: list[Scenario]
    rough_scenarios: list[Scenario]
    qian: Comparison
    robustness: pd.DataFrame
    rough: Comparison
    sweep: pd.DataFrame
    spread: pd.DataFrame

    @classmethod
    def measure(
        cls, qian: list[Scenario], rough: list[Scenario], announce: Callable[[str], None]
    ) -> Self:
        def announced(study: str, scenarios: list[Scenario]) -> Iterator[Scenario]:
            for scenario in scenarios:
                announce(f"{study}: {scenario.name}")
                yield scenario

        return cls(
            qian,
            rough,
            compare(QIAN, announced("Qian et al.", qian)),
            robustness_curves(qian),
            compare(ROUGH, announced("DE-TRC", rough)),
            lambda_sweep(rough),
            seed_spread(announced("Spread over seeds", rough)),
        )
