"""Checks, the test for groups, outcomes, the merge and the workbook, through each interface."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import centroshare
from benchmarks.commands import GROUPS, SOURCE_ROWS, Input
from benchmarks.speed.measuring import typical
from benchmarks.speed.service import WAIT
from centroshare_core.tables import write_table
from tests.deployments import Org, Server

ROWS, WIDTH, SITES, SITE_ROWS, KNOWN_ROWS = 10_000, 20, 3, 1_000, 60
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

Ways = tuple[Callable[[], Any], list[Any], Callable[[], Any]]
"""In Python, the command's arguments, and over HTTP."""


def each_interface(folder: Path) -> None:
    print("| Work | Python | Command | Deployment |\n|---|--:|--:|--:|")
    with Server(folder / "server") as server:
        org = server.new_org()
        sizes = [_work(folder, org, times) for times in (1, 10)]
        for title in sizes[0]:
            each = [
                [typical(way, 1) for way in (python, lambda a=words: _command(a), http)]
                for python, words, http in (work[title] for work in sizes)
            ]
            cells = (f"{small:.2f}, {large:.2f}" for small, large in zip(*each, strict=True))
            print(f"| {title} | {' | '.join(cells)} |", flush=True)


def _command(words: list[Any]) -> None:
    subprocess.run(
        [sys.executable, "-m", "centroshare", *map(str, words)], capture_output=True, check=True
    )


def _work(folder: Path, org: Org, times: int) -> dict[str, Ways]:
    given, rng = Input(ROWS * times, WIDTH, labelled=True), np.random.default_rng(0)
    knowledge, frame = given.knowledge(folder), given.frame(slice(SOURCE_ROWS, None))
    published = org.client.publish(centroshare.Knowledge.load(knowledge), f"groups-{times}")
    frame["group"] = frame["group"].where(frame.index < KNOWN_ROWS)
    frame["age"], frame["died"] = (
        rng.normal(50, 9, len(frame)).round(),
        rng.choice(["y", "n"], len(frame)),
    )
    text, workbook, out = (folder / name for name in (f"{times}.csv", f"{times}.xlsx", "out.csv"))
    write_table(frame, text)
    write_table(frame, workbook)

    def local(table: Path = text, **options: Any) -> centroshare.Result:
        return centroshare.cluster(table, knowledge, ignore=["age"], **options)

    def command(*words: Any, table: Path = text) -> list[Any]:
        return ["cluster", table, "--knowledge", knowledge, "--ignore", "age", *words]

    def job(part: str, table: Path = text, accept: str = "*/*", **form: Any) -> None:
        file = {"file": (table.name, table.read_bytes())}
        form |= {"knowledge_id": published.id, "ignore": '["age"]'}
        path = org.http.post("/jobs", files=file, data=form).raise_for_status().headers["Location"]
        org.http.get(path, headers=WAIT).raise_for_status()
        org.http.post(f"{path}/{part}", files=file, headers={"Accept": accept}).raise_for_status()

    sites, ids = [], []
    for site in range(SITES * times):
        rows = frame.filter(like="gene")[site * SITE_ROWS :][:SITE_ROWS]
        sites.append(folder / f"site-{times}-{site}.json")
        centroshare.extract_knowledge(rows, GROUPS, random_state=0).save(sites[-1])
        ids.append(org.client.publish(centroshare.Knowledge.load(sites[-1]), sites[-1].stem).id)

    checks = {"known": "group", "to_check": 20, "spot_check": 40}
    return {
        "Naming the rows, CSV to CSV": (
            lambda: local().save_table(out),
            command("-o", out),
            lambda: job("table"),
        ),
        "A round of checks": (
            lambda: local(**checks).save_table(out),
            command("--known", "group", "--to-check", 20, "--spot-check", 40, "-o", out),
            lambda: job("table", **checks),
        ),
        "The report, with the test for groups": (
            lambda: local().report(),
            command("--test-groups", "--report", folder / "out.html"),
            lambda: job("report"),
        ),
        "Two outcomes": (
            lambda: write_table(local(outcomes=["age", "died"]).study.outcome_table, out),
            command("--outcomes", "age,died", "--outcome-table", out),
            lambda: job("table?outcomes=age&outcomes=died&part=outcomes"),
        ),
        "A workbook that comes back": (
            lambda: local(workbook).save_table(folder / "out.xlsx"),
            command("-o", folder / "out.xlsx", table=workbook),
            lambda: job("table", workbook, XLSX),
        ),
        "A merge of sites with no labels": (
            lambda: centroshare.merge_knowledge([*map(centroshare.Knowledge.load, sites)]),
            ["merge", *sites, "-o", folder / "out.json"],
            lambda: org.http.post("/merges", json={"knowledge_ids": ids}).raise_for_status(),
        ),
    }
