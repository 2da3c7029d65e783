"""What older releases stored becomes the present format as it loads. The rest knows only that.

Each function takes the stored fields, of any version, and gives the present ones.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from centroshare_core.verdict import judge_fit

Fields = dict[str, Any]

# Release 0.1.0 kept nothing of how a table was read, and 0.2.0 no value labels.
_UNREAD: Fields = {"options": {}, "n_columns": None, "value_labels": {}}


def model(stored: Mapping[str, Any]) -> Fields:
    present: Fields = _UNREAD | {"baseline": None} | dict(stored)
    if (old := stored["assigner"])["kind"] == "student":  # Version 2 had one reading, whitened.
        kept = ("groups", "temperature", "confusion", "least_membership", "far", "gains", "offset")
        present["assigner"] = {name: old[name] for name in kept} | {
            "kind": "readings",
            "axes": old["projection"],
            "whitening": [np.eye(len(old["means"][0]))],
            "means": [old["means"]],
            "shares": [np.exp(old["log_shares"])],
            "weights": [1.0],
            "strays": 0.0,
            "gap_variance": 25.0,
        }
    assigner = present["assigner"]
    if assigner["kind"] == "readings":
        present["assigner"] = _with_usual(assigner)
    elif assigner["kind"] == "checked":
        mixtures = {name: _with_usual(assigner[name]) for name in ("mixture", "refitted")}
        present["assigner"] = assigner | mixtures
    return present


def _with_usual(mixture: Fields) -> Fields:
    """Before version 4, a row near the edge of its group was no less sure for that."""
    return {"usual": mixture["far"]} | mixture


def task(stored: Mapping[str, Any]) -> Fields:
    rows = _UNREAD | {"percentages": []} | stored["rows"]
    rows["notes"] = [_note(note) if isinstance(note, str) else note for note in rows["notes"]]
    return {"truth_names": [], "file": {}, **stored, "rows": rows}


def result(stored: Mapping[str, Any]) -> Fields:
    """A result's sections. Its model stays as it was saved, for `model` to read."""
    facts, report = stored["result"], stored["report"]
    doubts = facts.get("doubts", [])
    details = [_note(note, "doubt" if note in doubts else "info") for note in facts["notes"]]
    # Release 0.1.0 named each row that had a value.
    n_empty = report["n_rows"] - sum(cluster["size"] for cluster in facts["clusters"])
    added: Fields = {"date": None, "file": {}, "percentages": [], "closest": {"rows": []}}
    added |= {kind: {"count": 0, "rows": []} for kind in ("chosen", "drawn")}
    report = added | {"empty": {"count": n_empty, "rows": []}} | report
    report |= {kind: {"unnamed": 0} | report[kind] for kind in ("borderline", "outliers")}
    report["map"] = {"ticks": []} | report["map"]
    facts = {"doubts": doubts, "details": details} | facts
    if "verdict" not in facts:
        facts = _with_verdict(facts, report)
    return {**stored, "result": facts, "report": report}


def _with_verdict(facts: Fields, report: Fields) -> Fields:
    """Before release 0.3.0 only the report said that the groups lay far from the source's."""
    if facts["algorithm"] != "auto" and (report.get("source_gap") or 0) >= 1:
        far = "Your groups lie far from the source's, so check that their names still suit them."
        added = {"notes": far, "doubts": far, "details": _note(far, "doubt")}
        facts = facts | {name: [*facts[name], each] for name, each in added.items()}
    return facts | {"verdict": asdict(judge_fit(facts, report["n_rows"], None))}


def _note(sentence: str, severity: str = "info") -> Fields:
    """Before release 0.3.0 a note was only its sentence."""
    concerns: Fields = {"columns": [], "lines": [], "remedies": []}
    return {"code": "note", "message": sentence, "severity": severity} | concerns
