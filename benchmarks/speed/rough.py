"""TRC and DE-TRC: against the literal fitness, the paper's search, and ten times the rows."""

import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
from sklearn.neighbors import NearestNeighbors

from benchmarks.papers.scenarios.real import read_table
from benchmarks.speed.measuring import blobs, seconds, show, typical
from centroshare import DETRC, TRC, Knowledge
from centroshare_core.estimators.rough import Neighbourhoods, RoughObjective, TransferTerm
from centroshare_core.kernels.neighbours import nearest_neighbours
from centroshare_core.solvers.alternating import ignore_progress
from centroshare_core.solvers.evolution import evolve
from centroshare_core.solvers.kmeans import kmeans
from centroshare_core.utils.typing import Floats
from tests.maths import literal

POPULATION, GENERATIONS, NEIGHBOURS = 100, 500, 8
DATA_SETS = ("iris", "wine", "haberman", "seeds", "ecoli", "wdbc", "segment")
SEEDS = range(10)
TIE = 1e-9


def against_the_literal_fitness() -> None:
    rows, source = blobs(2000, 5, 4)
    search = {"population": POPULATION, "generations": GENERATIONS, "tol": 0, "max_iter": 0}
    model = DETRC(
        Knowledge(source), n_neighbors=NEIGHBOURS, scaling="none", random_state=0, **search
    )
    own, dense = typical(lambda: model.fit(rows)), literal.neighbour_matrix(rows, NEIGHBOURS)
    each = typical(lambda: literal.de_trc_fitness(rows, dense, source + 1, source, 0.9, 2), 100)
    show(
        "DE-TRC, 100x500 on 2000x5, C=4",
        seconds=own,
        literal_ms_each=1e3 * each,
        times_faster=POPULATION * GENERATIONS * each / own,
    )


def defaults(folder: Path | None) -> None:
    for name, rows, count in _tables(folder):
        _compare_searches(name, rows, count)


def _tables(folder: Path | None) -> Iterator[tuple[str, Floats, int]]:
    yield "blobs", blobs(2000, 5, 4)[0], 4
    for name in DATA_SETS if folder else ():
        table = read_table(folder / f"{name}.csv")
        yield name, table.rows, int(table.labels.max()) + 1


def _compare_searches(name: str, rows: Floats, count: int) -> None:
    """Every other row is the source's."""
    rows = (rows - rows.mean(axis=0)) / np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1)
    source, target = (
        kmeans(rows[::2].copy(), count, np.random.default_rng(0)).centres,
        rows[1::2].copy(),
    )
    model = DETRC(Knowledge(source), n_neighbors=NEIGHBOURS, scaling="none").fit(target)
    wins, own, theirs = 0, 0.0, 0.0
    for seed in SEEDS:
        own += seconds(lambda seed=seed: model.set_params(random_state=seed).fit(target))
        started = time.perf_counter()
        reached = _the_papers_search(target, source, np.random.default_rng(seed))
        theirs += time.perf_counter() - started
        wins += model.objective_ <= reached * (1 + TIE)
    show(f"DE-TRC's defaults, {name}", seeds_at_least_as_low=wins, share_of_time=own / theirs)


def _the_papers_search(rows: Floats, source: Floats, rng: np.random.Generator) -> float:
    """On our fast fitness: a random first population, every generation, and no polish."""
    objective = RoughObjective(Neighbourhoods(rows, NEIGHBOURS), TransferTerm(source, 2), 0.9)
    box = rows.min(axis=0), rows.max(axis=0)
    population = rng.uniform(*box, (POPULATION, *source.shape))
    options = {"generations": GENERATIONS, "f": 0.5, "cr": 0.3, "tol": 0}
    return evolve(
        objective.fitness, population, box, **options, rng=rng, progress=ignore_progress
    ).history[-1]


def growth() -> None:
    small, large = (_beyond_the_search(n_rows) for n_rows in (10_000, 100_000))
    for name in small:
        show(f"{name}, 100000x16 over 10000x16, search aside", times=large[name] / small[name])


def _beyond_the_search(n_rows: int) -> dict[str, float]:
    """Compare the search with scikit-learn's, and time each fit with its answer handed in."""
    rows, source = blobs(n_rows, 16, 8)
    found = nearest_neighbours(rows, NEIGHBOURS)
    own = seconds(lambda: nearest_neighbours(rows, NEIGHBOURS))
    peers = {
        name: seconds(lambda name=name: _peer_search(rows, name)) for name in (("brute", "kd_tree"))
    }
    show(
        f"neighbour search, {n_rows}x16", seconds=own, times_sklearns_best=own / min(peers.values())
    )
    with mock.patch("centroshare_core.estimators.rough.nearest_neighbours", return_value=found):
        models = (
            cls(Knowledge(source), n_neighbors=NEIGHBOURS, random_state=0) for cls in (TRC, DETRC)
        )
        return {model.algorithm: typical(lambda model=model: model.fit(rows)) for model in models}


def _peer_search(rows: Floats, algorithm: str) -> None:
    search = NearestNeighbors(n_neighbors=NEIGHBOURS, algorithm=algorithm, n_jobs=-1)
    search.fit(rows).kneighbors(rows, return_distance=False)
