"""The whole exchange on real data, on a deployment that lasts as long as the demo."""

import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_wine

from centroshare.client import Client
from centroshare_core.errors import CentroshareError
from centroshare_core.source import extract_knowledge
from centroshare_core.utils.typing import Floats

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
STOP_SECONDS = 60
LOG_LINES_SHOWN = 5
SEEDS = range(10)
TARGET_ROWS = 15
CULTIVARS = 3


@contextmanager
def throwaway_deployment() -> Iterator[tuple[str, str]]:
    """Yields its URL and its admin key."""
    admin_key = secrets.token_urlsafe(32)
    environment = {k: v for k, v in os.environ.items() if not k.upper().startswith("CENTROSHARE_")}
    with ExitStack() as stack:
        for number in STOP_SIGNALS:
            stack.callback(signal.signal, number, signal.signal(number, _interrupt))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="centroshare-")))
        log = folder / "log"
        # -P keeps the working directory, which may hold anything, off the import path.
        command = [sys.executable, "-P", "-m", "centroshare", "serve", "--port", "0"]
        server = subprocess.Popen(
            [*command, "--data-dir", str(folder / "data")],
            env=environment | {"CENTROSHARE_ADMIN_KEY": admin_key},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stack.enter_context(log.open("wb")),
            text=True,
        )
        stack.enter_context(server)
        stack.callback(_stop, server)
        yield _await_url(server, log), admin_key


def _await_url(server: subprocess.Popen[str], log: Path) -> str:
    for line in server.stdout or ():
        if url := re.search(r"ready at (http://\S+)", line):
            return url[1]
    server.wait()
    reason = " ".join(log.read_text(errors="replace").splitlines()[-LOG_LINES_SHOWN:])
    raise CentroshareError(f"The deployment did not start. {reason.removeprefix('Error: ')}")


def _interrupt(*signal_and_frame: Any) -> None:
    _ignore_signals()
    raise KeyboardInterrupt


def _ignore_signals() -> None:
    """An impatient second Ctrl-C must not cut the cleaning short."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def _stop(server: subprocess.Popen[str]) -> None:
    _ignore_signals()
    server.terminate()
    try:
        server.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()


@dataclass
class Comparison:
    knowledge: str
    scores: list[float] = field(default_factory=list)
    summaries: list[str] = field(default_factory=list)
    times_used: int = 0

    @property
    def mean(self) -> float:
        return fmean(self.scores)


def run(
    url: str, admin_key: str, progress: Callable[[float], None]
) -> tuple[int, list[Comparison]]:
    """A source publishes twice; a target clusters small tables alone and with each publication.

    Returns the source's number of rows, and the comparisons, of which the first has no knowledge.
    """
    wines, cultivars = load_wine(return_X_y=True)
    # Alternate rows, so that no wine is at both sites.
    source_rows, target_rows, truth = wines[::2], wines[1::2], cultivars[1::2]
    with Client(url, admin_key) as operator:
        source_key, target_key = (operator.orgs.create(n).api_key for n in ("source", "target"))

    cases: list[tuple[Comparison, str | None]] = [(Comparison("none"), None)]
    tables = {"other wines": source_rows, "unrelated data": _unrelated(source_rows)}
    with Client(url, source_key) as source:
        for name, rows in tables.items():
            knowledge = extract_knowledge(rows, CULTIVARS, random_state=0)
            published = source.publish(knowledge, name, shared_with=["target"])
            cases.append((Comparison(name), published.id))

    with Client(url, target_key) as target:
        for done, seed in enumerate(SEEDS, 1):
            drawn = np.random.default_rng(seed).choice(len(target_rows), TARGET_ROWS, replace=False)
            options: dict[str, Any] = {
                "n_clusters": CULTIVARS,
                "seed": seed,
                "true_labels": truth[drawn],
            }
            for comparison, knowledge_id in cases:
                result = target.cluster(target_rows[drawn], knowledge_id, **options)
                assert result.scores.ari is not None
                comparison.scores.append(result.scores.ari)
                comparison.summaries.append(result.summary)
                comparison.times_used += result.knowledge_used
            progress(done / len(SEEDS))
    return len(source_rows), [comparison for comparison, _ in cases]


def _unrelated(wines: Floats) -> Floats:
    """Tumour measurements with the wines' means and standard deviations, and so in like units."""
    tumours = load_breast_cancer().data[:, : wines.shape[1]]
    standard = (tumours - tumours.mean(axis=0)) / tumours.std(axis=0)
    disguised: Floats = wines.mean(axis=0) + standard * wines.std(axis=0)
    return disguised
