"""Verdicts and the page, on made-up findings whose right answers are known."""

import re
from dataclasses import replace

import pandas as pd
import pytest

from benchmarks.papers.claims import Verdict, qian_claims, rough_claims
from benchmarks.papers.findings import Findings
from benchmarks.papers.page import render
from benchmarks.papers.plots import save_plots
from benchmarks.papers.protocols import AUTO, BAYES, QIAN, ROUGH, Comparison
from benchmarks.papers.scenarios.synthetic import qian_synthetic, rough_synthetic


def comparison(protocol, scenarios, scores, seconds):
    names = [scenario.name for scenario in scenarios]
    level = pd.DataFrame(0.5, index=names, columns=[*protocol.methods, AUTO])
    errors = pd.Series(0.01, index=names)
    return Comparison(level.assign(**scores), level, level.assign(**seconds), errors)


def curve(scenario, method, parameter, points):
    return pd.DataFrame(
        [(scenario, method, parameter, *point) for point in points.items()],
        columns=["scenario", "method", "parameter", "value", "score"],
    )


def findings(as_claimed):
    """With tuning, either all is as the papers say or all is the reverse. Without, all tie."""

    def either(claimed, otherwise):
        return claimed if as_claimed else otherwise

    qian, rough = qian_synthetic(), rough_synthetic()
    qian.append(replace(qian[0], name="ORL", synthetic=False))
    rough.append(replace(rough[0], name="iris", synthetic=False))
    leaders = either(
        {"TII-KT-CM": 1.0, "TI-KT-CM": 0.9, "MEC": 0.3},
        {"TII-KT-CM": 0.1, "TI-KT-CM": 0.2, "QWGSD-FC": 0.3},
    )
    rough_leaders = either({"DE-TRC": 1.0, "TRC": 0.9}, {"DE-TRC": 0.1, "TRC": 0.2})
    seconds = dict.fromkeys(["FCDE", "GARCM", "DE-TRC"], either(9.0, 0.1))
    deviations = {"RMCM2": 0.1, "TRC": 0.1, "DE-TRC": either(0.0, 0.2)}
    return Findings(
        qian,
        rough,
        comparison(QIAN, qian, leaders | {BAYES: 0.88}, {}),
        curve("I", "TI-KT-CM", "beta", {1: 0.9, 2: either(0.89, 0.5), 3: 0.2}),
        comparison(ROUGH, rough, rough_leaders, seconds),
        curve("T2", "DE-TRC", "lam", {0: 0.7, 0.9: either(0.8, 0.6)}),
        pd.DataFrame(
            [("T2", method, 0.9, deviation) for method, deviation in deviations.items()],
            columns=["scenario", "method", "mean", "deviation"],
        ),
    )


@pytest.mark.parametrize("judge", [qian_claims, rough_claims])
@pytest.mark.parametrize(("as_claimed", "word"), [(True, "Holds"), (False, "Does not hold")])
def test_verdicts_follow_the_figures(judge, as_claimed, word):
    assert {claim.papers_protocol.word for claim in judge(findings(as_claimed))} == {word}


def test_a_tie_is_not_a_win():
    words = {c.statement: c.label_free.word for c in rough_claims(findings(True)) if c.label_free}
    assert words["DE-TRC beats TRC"] == "Does not hold"
    assert words["DE-TRC is best or tied"] == "Holds"


def test_auto_is_no_rival_in_the_papers_claims():
    found = findings(True)
    before = qian_claims(found)
    found.qian.label_free[AUTO] = 1.0
    assert qian_claims(found) == before


def test_half_the_cases_is_in_part():
    verdict = Verdict.of(pd.Series([True, False]))
    assert (verdict.word, verdict.evidence) == ("In part", "1 of 2")


def test_the_page_has_every_method_and_every_plot_it_links(tmp_path):
    found = findings(True)
    page = render(found, minutes=1)
    assert "| TII-KT-CM | 0.91 / 1.00 / 0.50 |" in page
    assert "mean on 2 of 5 targets" in page
    for method in [*QIAN.methods, *ROUGH.methods]:
        assert re.search(rf"^\| {re.escape(method)}( †)? \| \S+ / ", page, re.MULTILINE)
    save_plots(found, tmp_path / "images")
    saved = {f"images/{path.name}" for path in (tmp_path / "images").iterdir()}
    assert set(re.findall(r"\((images/.*?)\)", page)) == saved
