"""The page's figures."""

from io import BytesIO
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from benchmarks.papers.findings import Findings
from benchmarks.papers.protocols import AUTO, BAYES
from benchmarks.papers.published import QIAN_NMI
from benchmarks.papers.scenarios.scenario import UNSCORED, Scenario

SYMBOLS = {"beta": "β", "gamma": "γ", "eta": "η", "lam": "λ"}
DOTS_PER_INCH = 90
PALETTE_SIZE = 96


def save_plots(findings: Findings, folder: Path) -> None:
    scenarios = [*findings.qian_scenarios, *findings.rough_scenarios]
    figures = {
        "overview": _overview(findings),
        "targets": _targets([scenario for scenario in scenarios if scenario.synthetic]),
        "robustness": _robustness(findings.robustness),
        "lambda": _sweep(findings.sweep),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        buffer = BytesIO()
        figure.savefig(buffer, dpi=DOTS_PER_INCH)
        # A palette makes the files a third of the size.
        image = Image.open(buffer).convert("RGB").quantize(PALETTE_SIZE, Image.Quantize.MAXCOVERAGE)
        image.save(folder / f"papers-{name}.png", optimize=True)


def _overview(findings: Findings) -> Figure:
    figure = Figure((10, 4.4), layout="constrained")
    groups = {
        "Qian et al., synthetic": [s.name for s in findings.qian_scenarios if s.synthetic],
        "Qian et al., real": [s.name for s in findings.qian_scenarios if not s.synthetic],
    }
    series = {
        "published": (QIAN_NMI, "x"),
        "ours, tuned on labels": (findings.qian.tuned, "o"),
        "ours, no labels": (findings.qian.label_free, "."),
    }
    methods = [*QIAN_NMI.columns, AUTO, BAYES]
    for axes, (title, names) in zip(
        figure.subplots(1, 2, sharey=True), groups.items(), strict=True
    ):
        for label, (table, marker) in series.items():
            means = table.loc[names].mean().reindex(methods)
            axes.plot(means.to_numpy(), range(len(methods)), marker, label=label, markersize=7)
        axes.set_yticks(range(len(methods)), methods)
        axes.set(title=title, xlabel="mean NMI over the scenarios", ylim=(len(methods) - 0.5, -0.5))
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _targets(scenarios: list[Scenario]) -> Figure:
    figure = Figure((10, 4), layout="constrained")
    for number, scenario in enumerate(scenarios, 1):
        axes, draw = figure.add_subplot(2, (len(scenarios) + 1) // 2, number), scenario.draws[0]
        colours = ["black" if label == UNSCORED else f"C{label}" for label in draw.truth]
        axes.scatter(*draw.source.T, s=4, color="0.85")
        axes.scatter(*draw.target.T, s=5, color=colours)
        axes.set(title=scenario.name, xticks=[], yticks=[])
    return figure


def _robustness(points: pd.DataFrame) -> Figure:
    figure = Figure((10, 4.8), layout="constrained")
    methods, parameters = list(points["method"].unique()), list(points["parameter"].unique())
    for (method, parameter), panel in points.groupby(["method", "parameter"], sort=False):
        place = methods.index(method) * len(parameters) + parameters.index(parameter) + 1
        axes = figure.add_subplot(len(methods), len(parameters), place)
        for name, curve in panel.groupby("scenario", sort=False):
            axes.plot(curve["score"].to_numpy(), ".-", label=name)
        values = panel["value"].unique()
        axes.set_xticks(np.arange(len(values)), [f"{value:g}" for value in values], fontsize=8)
        axes.set(title=f"{method}, {SYMBOLS[parameter]}", ylabel="NMI", ylim=(0, 1))
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="center", bbox_to_anchor=(0.85, 0.75))
    return figure


def _sweep(points: pd.DataFrame) -> Figure:
    figure = Figure((7, 3.2), layout="constrained")
    axes = figure.subplots()
    # Open markers of different shapes show curves that lie on each other.
    for marker, (name, curve) in zip(cycle("os^vDx"), points.groupby("scenario", sort=False)):
        axes.plot(curve["value"], curve["score"], marker=marker, fillstyle="none", label=name)
    axes.set(xlabel=SYMBOLS["lam"], ylabel="Rand index of DE-TRC")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center")
    return figure
