"""The papers' claims, each turned into cases that a run passes or fails."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from benchmarks.papers.findings import Findings
from benchmarks.papers.protocols import AUTO, BAYES, Comparison
from benchmarks.papers.published import QIAN_NMI, ROUGH_RI

TIE = 0.005
COMPARABLE = 0.02
STABLE = 0.05
HOLDS, HOLDS_IN_PART = 0.8, 0.4

TI, TII = "TI-KT-CM", "TII-KT-CM"
TARGET_ONLY = ["FCM (m = 2)", "FCM", "MEC", "FC-QR", "QWGSD-FC", "PCM", "ECM"]
MULTI_TASK = ["LSSMTC", "CombKM"]
NOISY = ["T3", "T4"]


class Verdict(NamedTuple):
    share: float
    """How much of the claim the run bears out."""
    evidence: str

    @classmethod
    def of(cls, cases: pd.Series) -> "Verdict":
        return cls(float(cases.mean()), f"{cases.sum()} of {len(cases)}")

    @property
    def word(self) -> str:
        if self.share >= HOLDS:
            return "Holds"
        return "In part" if self.share >= HOLDS_IN_PART else "Does not hold"


class Claim(NamedTuple):
    statement: str
    papers_protocol: Verdict
    label_free: Verdict | None = None


def qian_claims(findings: Findings) -> list[Claim]:
    synthetic = [each.name for each in findings.qian_scenarios if each.synthetic]
    real = [each.name for each in findings.qian_scenarios if not each.synthetic]
    claim, published = _claims_on(findings.qian), QIAN_NMI[TII]
    tables = _contest(findings.qian)
    return [
        claim("TII-KT-CM is best or tied, synthetic data", lambda t: _leads(t, TII)[synthetic]),
        claim("TII-KT-CM is best or tied, real data", lambda t: _leads(t, TII)[real]),
        claim(
            "TI-KT-CM is in the top three, or tied with it",
            lambda t: t.gt(t[TI] + TIE, axis=0).sum(axis=1) < 3,
        ),
        claim("TII-KT-CM beats TI-KT-CM", lambda t: _beats(t, TII, [TI])),
        claim(
            "TII-KT-CM beats every method that ignores the source",
            lambda t: _beats(t, TII, TARGET_ONLY),
        ),
        claim("TII-KT-CM beats LSSMTC and CombKM", lambda t: _beats(t, TII, MULTI_TASK)),
        claim(
            "QWGSD-FC is comparable to the best method that ignores the source",
            lambda t: _leads(t[TARGET_ONLY], "QWGSD-FC", COMPARABLE),
        ),
        claim(
            "TII-KT-CM is comparable to its published NMI, or above it",
            lambda t: t[TII] >= published[t.index] - COMPARABLE,
        ),
        *(
            Claim(
                f"On real data {method}'s mean NMI is {_gain(QIAN_NMI.loc[real], method):.0%} "
                "above MEC's",
                *(_gain_verdict(table.loc[real], method) for table in tables),
            )
            for method in (TI, TII)
        ),
        Claim(
            f"Parameters matter little: most of a curve is within {STABLE} of its peak",
            Verdict.of(_flat_curves(findings.robustness)),
        ),
    ]


def rough_claims(findings: Findings) -> list[Claim]:
    claim, published = _claims_on(findings.rough), ROUGH_RI["DE-TRC"]
    deviations = findings.spread.pivot(index="scenario", columns="method", values="deviation")
    sweep = findings.sweep.pivot(index="scenario", columns="value", values="score")
    seconds = findings.rough.seconds
    return [
        claim(
            f"DE-TRC is perfect on {', '.join(published.index)}",
            lambda t: (t["DE-TRC"] - published).dropna() >= -TIE,
        ),
        claim("TRC beats RMCM2", lambda t: _beats(t, "TRC", ["RMCM2"])),
        claim("DE-TRC beats TRC", lambda t: _beats(t, "DE-TRC", ["TRC"])),
        claim("DE-TRC is best or tied", lambda t: _leads(t, "DE-TRC")),
        claim(
            "Under noise, E-TFCM or DE-TRC beats the methods without transfer",
            lambda t: _beats(
                t.assign(transfer=t[["E-TFCM", "DE-TRC"]].max(axis=1)),
                "transfer",
                ["FCM", "RCM", "RMCM2", "FCDE", "GARCM"],
            )[t.index.isin(NOISY)],
        ),
        Claim(
            "DE-TRC varies no more over seeds than TRC and RMCM2",
            Verdict.of(_leads(-deviations, "DE-TRC")),
        ),
        Claim("λ = 0.9 beats λ = 0", Verdict.of(_beats(sweep, 0.9, [0]))),
        Claim(
            "FCDE, GARCM and DE-TRC take longer than the other methods",
            Verdict.of(
                seconds[["FCDE", "GARCM", "DE-TRC"]].min(axis=1)
                > seconds[["FCM", "RCM", "RMCM2", "E-TFCM", "STC"]].max(axis=1)
            ),
        ),
    ]


def _contest(comparison: Comparison) -> list[pd.DataFrame]:
    """The tuned and label-free scores of the methods that the paper compares."""
    tables = comparison.tuned, comparison.label_free
    return [table.drop(columns=[AUTO, BAYES], errors="ignore") for table in tables]


def _claims_on(comparison: Comparison) -> Callable[..., Claim]:
    def claim(statement: str, cases: Callable[[pd.DataFrame], pd.Series]) -> Claim:
        return Claim(statement, *(Verdict.of(cases(table)) for table in _contest(comparison)))

    return claim


def _leads(table: pd.DataFrame, column: str, margin: float = TIE) -> pd.Series:
    return table[column] >= table.max(axis=1) - margin


def _beats(table: pd.DataFrame, column: str | float, rivals: list) -> pd.Series:
    return table[column] > table[rivals].max(axis=1) + TIE


def _gain(table: pd.DataFrame, method: str) -> float:
    # A ratio of means: a mean of ratios would be ruled by any scenario where MEC is near 0.
    return float(table[method].mean() / table["MEC"].mean() - 1)


def _gain_verdict(table: pd.DataFrame, method: str) -> Verdict:
    ours = _gain(table, method)
    return Verdict(ours / _gain(QIAN_NMI.loc[table.index], method), f"{ours:+.0%}")


def _flat_curves(points: pd.DataFrame) -> pd.Series:
    curves = points.groupby(["scenario", "method", "parameter"])["score"]
    return curves.apply(lambda scores: (scores >= scores.max() - STABLE).mean() > 0.5)
