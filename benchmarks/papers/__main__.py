"""Run the papers' experiments, and write papers.md with its plots."""

import argparse
import time
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

from benchmarks.papers.findings import Findings
from benchmarks.papers.page import render
from benchmarks.papers.peers.ecm import INSTALL
from benchmarks.papers.plots import save_plots
from benchmarks.papers.scenarios.real import qian_real, rough_real
from benchmarks.papers.scenarios.synthetic import qian_synthetic, rough_synthetic

DOCS = Path(__file__).parents[2] / "docs"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--output", type=Path, default=DOCS, help="the folder to write to")
    parser.add_argument("--draws", type=int, help="at most this many a scenario, for a quick run")
    options = parser.parse_args()
    if options.draws is not None and options.draws < 2:
        parser.error("--draws must be at least 2, to give a standard error.")
    if not (find_spec("evclust") and find_spec("seaborn")):
        parser.error(f"ECM needs evclust: {INSTALL}")
    try:
        papers = (
            qian_synthetic() + qian_real(options.data),
            rough_synthetic() + rough_real(options.data),
        )
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing. docs/papers.md lists the files under 'Data'.")
    qian, rough = ([replace(s, draws=s.draws[: options.draws]) for s in each] for each in papers)
    findings = Findings.measure(qian, rough, lambda step: print(step, flush=True))
    save_plots(findings, options.output / "images")
    page = options.output / "papers.md"
    page.write_text(render(findings, time.process_time() / 60), encoding="utf-8")
    print(f"Wrote {page}")


if __name__ == "__main__":
    main()
