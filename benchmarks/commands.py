"""Whole commands against the scripts that they replace: python -m benchmarks.commands [JOB ...]

Each side is a process of its own, and the two take turns. The last two jobs are calls in a running
program. To see how a job grows, give `--rows 0.1 1` or `--columns 0.1 1`.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

import centroshare
from benchmarks.speed.measuring import blobs, peak_bytes, seconds
from centroshare_core.tables import write_table

GROUPS = 8
SOURCE_ROWS = 2_000
CALLS = 200

# A process's peak memory starts at its parent's, so a small parent starts each one.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
seconds = time.perf_counter() - started
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print([seconds, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024])
"""
MEANS = """
import pandas as pd
pd.read_csv("{table}").groupby("group").mean().to_json("{out}.json")
"""
KMEANS = """
import pandas as pd
from sklearn.cluster import KMeans
fit = KMeans({groups}, n_init=10, random_state=0).fit(pd.read_csv("{table}"))
pd.DataFrame(fit.cluster_centers_).to_json("{out}.json")
"""
CLUSTER = """
import json
import pandas as pd
from sklearn.cluster import KMeans
centroids = json.load(open("{knowledge}"))["centroids"]
table = pd.read_{reads}("{table}")
table["cluster"] = KMeans(len(centroids), init=centroids, n_init=1).fit_predict(table{filled})
table.to_{writes}("{out}.{writes}", index=False)
"""
NEAREST = """
import json
import numpy as np
import pandas as pd
from scipy.cluster.vq import vq
centroids = np.array(json.load(open("{knowledge}"))["centroids"])
table = pd.read_parquet("{table}")
table["cluster"] = vq(table.to_numpy(), centroids)[0]
table.to_parquet("{out}.parquet", index=False)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: float


Sides = tuple[Callable[[], Cost], Callable[[], Cost]]


@dataclass(frozen=True)
class Input:
    """Overlapping groups, measured to four decimals."""

    n_rows: int
    width: int
    reads: str = "csv"
    missing: float = 0
    labelled: bool = False

    def frame(self, rows: slice) -> pd.DataFrame:
        """The first rows are the source's, and the rest are the table."""
        values, centres = blobs(SOURCE_ROWS + self.n_rows, self.width, GROUPS)
        frame = pd.DataFrame(values[rows].round(4)).add_prefix("gene")
        if self.missing:
            frame = frame.mask(np.random.default_rng(0).random(frame.shape) < self.missing)
        if self.labelled:
            nearest = ((centres**2).sum(axis=1) - 2 * values[rows] @ centres.T).argmin(axis=1)
            frame = frame.assign(group=np.array(list("ABCDEFGH"))[nearest])
        return frame

    def table(self, folder: Path) -> Path:
        name = f"{self.n_rows}x{self.width}{'-gaps' * bool(self.missing)}{'-named' * self.labelled}"
        path = folder / f"{name}.{self.reads}"
        if not path.exists():
            frame = self.frame(slice(SOURCE_ROWS, None))
            if self.reads == "parquet":  # Compressed throughout, as a user's file would be.
                frame.to_parquet(path, index=False)
            else:
                write_table(frame, path)
        return path

    def knowledge(self, folder: Path) -> Path:
        path = folder / f"{self.n_rows}x{self.width}.json"
        if not path.exists():
            source = replace(self, missing=0, labelled=True).frame(slice(SOURCE_ROWS))
            # The default cap would leave most of a wide table's columns out.
            centroshare.extract_knowledge(source, labels="group", max_auc=1).save(path)
        return path

    def model(self, folder: Path) -> Path:
        path = folder / f"{self.n_rows}x{self.width}.model"
        if not path.exists():
            rows = self.frame(slice(SOURCE_ROWS, 2 * SOURCE_ROWS))
            knowledge = centroshare.Knowledge.load(self.knowledge(folder))
            centroshare.cluster(rows, knowledge, seed=0).model.save(path)
        return path


@dataclass(frozen=True)
class Command:
    title: str
    target: float
    input: Input
    arguments: str
    script: str
    writes: str = "parquet"

    def lines(self, folder: Path) -> tuple[list[str], list[str]]:
        """The arguments of Python for the command, and for the script."""
        names = {
            "table": self.input.table(folder),
            "out": folder / "out",
            "reads": self.input.reads,
            "writes": self.writes,
            "groups": GROUPS,
            "filled": ".fillna(table.mean())" if self.input.missing else "",
        }
        for name in ("knowledge", "model"):
            if f"{{{name}}}" in self.arguments + self.script:
                names[name] = getattr(self.input, name)(folder)
        own = [word.format(**names) for word in self.arguments.split()]
        return ["-m", "centroshare", *own], ["-c", self.script.format(**names)]

    def sides(self, folder: Path) -> Sides:
        def run(arguments: list[str]) -> Cost:
            for written in folder.glob("out.*"):
                written.unlink()
            line = [sys.executable, "-c", LAUNCHER, sys.executable, *arguments]
            environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
            done = subprocess.run(line, env=environment, capture_output=True, text=True)
            if done.returncode:
                sys.exit(done.stderr)
            return Cost(*json.loads(done.stdout))

        own, script = self.lines(folder)
        return lambda: run(own), lambda: run(script)


@dataclass(frozen=True)
class Call:
    title: str
    target: float
    input: Input
    calls: Callable[[Input, Path], tuple[Callable[[], Any], Callable[[], Any]]]
    times: int = 1

    def sides(self, folder: Path) -> Sides:
        def run(call: Callable[[], Any]) -> Cost:
            peak, cpu = peak_bytes(call), time.process_time()  # This also warms it up.
            clock = sum(seconds(call) for _ in range(self.times))
            return Cost(clock / self.times, (time.process_time() - cpu) / self.times, peak)

        own, peer = self.calls(self.input, folder)
        return lambda: run(own), lambda: run(peer)


def one_row(given: Input, folder: Path) -> tuple[Callable[[], Any], Callable[[], Any]]:
    rows = given.frame(slice(SOURCE_ROWS)).to_numpy()
    model, peer = centroshare.Model.load(given.model(folder)), KMeans(GROUPS).fit(rows)
    return lambda: model.assign(rows[:1]), lambda: peer.predict(rows[:1])


def whole_fit(given: Input, _: Path) -> tuple[Callable[[], Any], Callable[[], Any]]:
    rows, centres = blobs(given.n_rows, given.width, GROUPS)
    own = centroshare.TIIKTCM(knowledge=centroshare.Knowledge(centroids=centres))
    return lambda: own.fit(rows), lambda: KMeans(GROUPS, init=centres, n_init=1).fit(rows)


LONG, WIDE = Input(1_000_000, 20), Input(2_000, 5_000)
PARQUET = replace(LONG, reads="parquet")
EXTRACT = "extract {table} --seed 0 -o {out}.json"
BY_LABELS = EXTRACT + " --labels group"
NAME = "cluster {table} --knowledge {knowledge} --seed 0 -o {out}.{writes}"
ASSIGN = "assign {table} --model {model} -o {out}.parquet"
JOBS: dict[str, Command | Call] = {
    "labels": Command("`extract --labels`, CSV", 2, replace(LONG, labelled=True), BY_LABELS, MEANS),
    "labels-wide": Command(
        "`extract --labels`, CSV", 2, replace(WIDE, labelled=True), BY_LABELS, MEANS
    ),
    "extract": Command("`extract` with no labels, CSV", 0.5, LONG, EXTRACT, KMEANS),
    "csv": Command("`cluster`, CSV to CSV", 0.3, LONG, NAME, CLUSTER, writes="csv"),
    "parquet": Command("`cluster`, Parquet to Parquet", 0.5, PARQUET, NAME, CLUSTER),
    "gaps": Command(
        "`cluster`, 15% missing, CSV to Parquet", 1, Input(200_000, 20, missing=0.15), NAME, CLUSTER
    ),
    "wide": Command("`cluster`, CSV to Parquet", 0.6, WIDE, NAME, CLUSTER),
    "assign": Command("`assign`, Parquet to Parquet", 1, PARQUET, ASSIGN, NEAREST),
    "one-row": Call("`Model.assign`", 1, Input(1, 20), one_row, CALLS),
    "fit": Call("`TIIKTCM.fit`", 0.8, Input(500_000, 16), whole_fit),
}


def measure(job: Command | Call, folder: Path, repeats: int) -> str:
    sides = job.sides(folder)
    runs = [[side() for side in sides] for _ in range(repeats)]
    own, script = (Cost(*least) for least in np.min(runs, axis=0))
    clock, cpu, memory = np.divide(own, script)
    return (
        f"| {job.title} | {job.input.n_rows:,} × {job.input.width:,} | {own.seconds:.3g} "
        f"| {own.cpu_seconds:.3g} | {own.peak_bytes / 1e6:,.0f} "
        f"| {clock:.2f} | {job.target} | {cpu:.2f} | {memory:.2f} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    for name in ("rows", "columns"):
        parser.add_argument(f"--{name}", type=float, nargs="+", default=[1], metavar="FACTOR")
    parser.add_argument("--repeats", type=int, default=3, help="the least of these is shown")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the inputs between runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - JOBS.keys():
        parser.error(f"no such job: {', '.join(unknown)}")
    print("| Job | Table | Seconds | CPU seconds | MB | Time ratio | Target | CPU ratio ", end="")
    print("| Memory ratio |\n|---|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        asked = [JOBS[name] for name in arguments.jobs or JOBS]
        for job, rows, columns in itertools.product(asked, arguments.rows, arguments.columns):
            n_rows, width = job.input.n_rows * rows, job.input.width * columns
            sized = replace(job.input, n_rows=max(1, round(n_rows)), width=max(1, round(width)))
            print(measure(replace(job, input=sized), folder, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
