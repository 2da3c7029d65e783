"""Whole processes on a small table, where starting is most of the work."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.speed.measuring import seconds, show

RUNS = 7
SCRIPT = """
import sys
import pandas as pd
from sklearn.cluster import KMeans
table = pd.read_csv(sys.argv[1])
table["cluster"] = KMeans(3, n_init=10).fit_predict(table.drop(columns=["label", "site"]))
table.to_csv(sys.argv[2], index=False)
"""


def commands(data: Path | None, folder: Path) -> None:
    if data is None:
        print("start: needs --data")
        return
    table, knowledge, output = data / "penguins_island.csv", folder / "k.json", folder / "out.csv"
    extract = ("-m", "centroshare", "extract", table, "--labels", "label", "-o", knowledge)
    cluster = ("-m", "centroshare", "cluster", table, "--knowledge", knowledge, "-o", output)

    def first_use() -> None:
        empty = tempfile.mkdtemp(dir=folder)
        knowledge.unlink(missing_ok=True)
        _python(*extract, NUMBA_CACHE_DIR=empty)
        _python(*cluster, NUMBA_CACHE_DIR=empty)

    both, own, peer = _in_turns(
        first_use, lambda: _python(*cluster), lambda: _python("-c", SCRIPT, table, output)
    )
    show("cluster", seconds=own, times_the_scripts=own / peer)
    show("a first extract and cluster", seconds=both, times_the_scripts=both / peer)


def client_import() -> None:
    own, peer = _in_turns(
        lambda: _python("-c", "from centroshare import Client"),
        lambda: _python("-c", "import httpx, pydantic"),
    )
    show("importing Client", seconds=own, times_httpx_and_pydantic=own / peer)


def _in_turns(*actions: Callable[[], None]) -> list[float]:
    """The median time of each, after a round that writes the bytecode."""
    rounds = [[seconds(action) for action in actions] for _ in range(1 + RUNS)]
    return [median(times) for times in zip(*rounds[1:], strict=True)]


def _python(*arguments: str | Path, **variables: str) -> None:
    environment = os.environ | variables | {"PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, check=True)
