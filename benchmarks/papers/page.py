"""Fill `page_template.md` with a run's figures."""

import math
import platform
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from string import Template
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.papers import claims, studies
from benchmarks.papers.claims import Claim, Verdict
from benchmarks.papers.findings import Findings
from benchmarks.papers.peers import ecm, fcde, garcm
from benchmarks.papers.protocols import AUTO, BAYES, QIAN, ROUGH, Comparison, Protocol
from benchmarks.papers.published import QIAN_NMI, ROUGH_RI
from benchmarks.papers.scenarios.scenario import Scenario

TEMPLATE = Path(__file__).with_name("page_template.md")
SCENARIOS_PER_TABLE = 5
RECONSTRUCTED = {"E-TFCM", "FCDE", "GARCM", "CombKM", "STC", "TSC", "LSSMTC"}


def render(findings: Findings, minutes: float) -> str:
    return Template(TEMPLATE.read_text(encoding="utf-8")).substitute(
        minutes=f"{minutes:.1f}",
        machine=f"{platform.machine()} {platform.system()}, Python {platform.python_version()}",
        install_ecm=ecm.INSTALL,
        tie=claims.TIE,
        comparable=claims.COMPARABLE,
        holds=f"{claims.HOLDS:.0%}",
        holds_in_part=f"{claims.HOLDS_IN_PART:.0%}",
        qian_claims=_claims(claims.qian_claims(findings)),
        rough_claims=_claims(claims.rough_claims(findings)),
        qian_auto=_auto(findings.qian, "NMI", "TII-KT-CM", "MEC"),
        rough_auto=_auto(findings.rough, "Rand index", "DE-TRC", "FCM"),
        qian_synthetic=_scores(QIAN, findings.qian, QIAN_NMI, findings.qian_scenarios, True),
        qian_real=_scores(QIAN, findings.qian, QIAN_NMI, findings.qian_scenarios, False),
        rough_synthetic=_scores(ROUGH, findings.rough, ROUGH_RI, findings.rough_scenarios, True),
        rough_real=_scores(ROUGH, findings.rough, ROUGH_RI, findings.rough_scenarios, False),
        above_bayes=_above_bayes(findings.qian),
        curve_draws=studies.CURVE_DRAWS,
        sweep_search="{population} members for at most {generations} generations".format(
            **studies.SWEEP_SEARCH
        ),
        seeds=studies.SEEDS,
        spread=_spread(findings.spread),
        qian_grids=_grids(QIAN),
        rough_grids=_grids(ROUGH),
        fcde_search=f"{fcde.POPULATION} members for at most {fcde.GENERATIONS} generations",
        garcm_search=f"{garcm.POPULATION} members for {garcm.GENERATIONS} generations",
        qian_scenarios=_scenarios(findings.qian_scenarios),
        rough_scenarios=_scenarios(findings.rough_scenarios),
    )


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def _claims(found: list[Claim]) -> str:
    def cell(verdict: Verdict | None) -> str:
        return "" if verdict is None else f"**{verdict.word}** ({verdict.evidence})"

    return _table(
        ["Claim", "Paper's protocol", "No labels"],
        ([each.statement, cell(each.papers_protocol), cell(each.label_free)] for each in found),
    )


def _auto(comparison: Comparison, metric: str, proposed: str, alone: str) -> str:
    tuned, free = comparison.tuned.mean(), comparison.label_free.mean()
    return (
        f"Over these {len(comparison.tuned)} scenarios, with no labels, the mean {metric} is "
        f"{free[AUTO]:.3f} for `auto`, {free[proposed]:.3f} for {proposed} and {free[alone]:.3f} "
        f"for {alone} on the target alone. Under the paper's protocol {proposed} has "
        f"{tuned[proposed]:.3f}."
    )


def _above_bayes(comparison: Comparison) -> str:
    bayes = comparison.tuned[BAYES].dropna()
    return Verdict.of(QIAN_NMI.loc[bayes.index, "TII-KT-CM"] > bayes).evidence


def _scores(
    protocol: Protocol,
    comparison: Comparison,
    published: pd.DataFrame,
    scenarios: list[Scenario],
    synthetic: bool,
) -> str:
    names = [scenario.name for scenario in scenarios if scenario.synthetic == synthetic]
    methods = [*protocol.methods, AUTO, BAYES]
    sources = [
        table.reindex(index=names, columns=methods)
        for table in (published, comparison.tuned, comparison.label_free)
    ]

    def cell(name: str, method: str) -> str:
        values = [source.loc[name, method] for source in sources]
        if pd.isna(values).all():
            return "–"
        return " / ".join("–" if pd.isna(value) else f"{value:.2f}" for value in values)

    def table(columns: list[str]) -> str:
        rows = [
            [_title(method), *(cell(name, method) for name in columns)]
            for method in methods
            if any(source[method].notna().any() for source in sources)
        ]
        errors = [f"{comparison.standard_error[name]:.3f}" for name in columns]
        return _table(["Paper / tuned / no labels", *columns], [*rows, ["Standard error", *errors]])

    parts = np.array_split(names, math.ceil(len(names) / SCENARIOS_PER_TABLE))
    return "\n\n".join(table(part.tolist()) for part in parts)


def _title(method: str) -> str:
    if method == AUTO:
        return f"`{AUTO}`"
    return f"{method} †" if method in RECONSTRUCTED else method


def _spread(spread: pd.DataFrame) -> str:
    return _table(
        ["Scenario", *spread["method"].unique()],
        (
            [name, *(f"{row.mean:.3f} ± {row.deviation:.3f}" for row in rows.itertuples())]
            for name, rows in spread.groupby("scenario", sort=False)
        ),
    )


def _grids(protocol: Protocol) -> str:
    def describe(grid: Mapping[str, Sequence[Any]]) -> str:
        return "; ".join(f"`{key}` {', '.join(map(str, values))}" for key, values in grid.items())

    return _table(
        ["Method", "Grid", "Settings tried"],
        (
            [method.name, describe(method.grid), len(protocol.settings(method.grid))]
            for method in protocol.methods.values()
            if method.grid
        ),
    )


def _scenarios(scenarios: list[Scenario]) -> str:
    def row(scenario: Scenario) -> list[Any]:
        draw = scenario.draws[0]
        shape = f"{len(draw.source)} → {len(draw.target)}"
        counts = draw.target.shape[1], draw.n_clusters, len(scenario.draws)
        return [scenario.name, shape, *counts, scenario.description]

    header = ["Scenario", "Rows", "Features", "Clusters", "Draws", "Data"]
    return _table(header, map(row, scenarios))
