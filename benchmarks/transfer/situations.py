"""The situations that a small site meets, and every method's score in them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from benchmarks.transfer.methods import BASELINES, Source, fit_auto, fit_baselines
from benchmarks.transfer.sets import COLLECTIONS, Collection, Pair, Table, load
from centroshare_core.utils.typing import Floats, Integers

MOST_SOURCE_ROWS = 2000
# In the source's standard deviations.
NOISE, DRIFT = 0.7, 0.5

Seeds = Sequence[tuple[int, int]]
"""A seed for each draw."""


class Case(NamedTuple):
    source: Source
    target: Floats
    truth: Integers


def split_cases(table: Table, rng: np.random.Generator) -> dict[str, Case]:
    """One random split into a large source and a small target, in each situation."""
    count, width = _count(table), table.rows.shape[1]
    ours, theirs = np.split(rng.permutation(len(table.rows)), [_target_size(count)])
    theirs = theirs[:MOST_SOURCE_ROWS]
    source, target, truth = Source(table.rows[theirs], count), table.rows[ours], table.labels[ours]
    few, unit = max(8, 2 * count), source.unit
    cases = {
        "scarce": Case(source, target, truth),
        "tiny": Case(source, target[:few], truth[:few]),
        "curated": Case(Source(source.rows, count, table.labels[theirs]), target, truth),
        "unrelated": Case(scrambled(source, rng), target, truth),
        "noisy": Case(source, target + NOISE * unit * rng.normal(size=target.shape), truth),
        "offset": Case(source, target + unit * rng.normal(size=width), truth),
        "drift": Case(
            source, target + DRIFT * unit * rng.normal(size=(count, width))[truth], truth
        ),
    }
    if count > 2:
        by_size = np.argsort(-np.bincount(truth), kind="stable")
        kept = np.isin(truth, by_size[: (count + 1) // 2])
        cases["groups absent"] = Case(source, target[kept], truth[kept])
    return cases


def scrambled(source: Source, rng: np.random.Generator) -> Source:
    """Columns swapped and mirrored. Each keeps its mean and spread, so only the groups differ."""
    mean, width = source.rows.mean(axis=0), len(source.unit)
    swapped = ((source.rows - mean) / source.unit)[:, rng.permutation(width)]
    return Source(mean + source.unit * swapped * rng.choice([-1, 1], width), source.count)


def site_cases(table: Table, pair: Pair, seeds: Seeds) -> Iterator[Case]:
    source = Source(table.rows[table.sites == pair.source], _count(table))
    for rng in map(np.random.default_rng, seeds):
        ours = rng.permutation(np.flatnonzero(table.sites == pair.target))
        ours = ours[: _target_size(source.count)]
        yield Case(source, table.rows[ours], table.labels[ours])


def score_all(folder: Path, seeds: Seeds) -> pd.DataFrame:
    """A row for each case."""
    return pd.DataFrame(
        {"collection": title, "set": name, "situation": situation, **_score(case)}
        for title, collection in COLLECTIONS.items()
        for name, situation, case in _cases(folder, collection, seeds)
    )


def by_situation(scores: pd.DataFrame) -> pd.DataFrame:
    table = scores.groupby("situation").mean(numeric_only=True)
    table.loc["mean"] = table.mean()
    return _with_lead(table)


def by_set(scores: pd.DataFrame) -> pd.DataFrame:
    return _with_lead(scores.groupby("set", sort=False).mean(numeric_only=True))


def _cases(folder: Path, collection: Collection, seeds: Seeds) -> Iterator[tuple[str, str, Case]]:
    for name in collection.split:
        table = load(folder, name)
        for rng in map(np.random.default_rng, seeds):
            for situation, case in split_cases(table, rng).items():
                yield name, situation, case
    for pair in collection.pairs:
        for case in site_cases(load(folder, pair.name), pair, seeds):
            yield f"{pair.name}, {pair.source} to {pair.target}", "real site", case


def _score(case: Case) -> dict[str, float]:
    model = fit_auto(case.target, case.source)
    found = {"auto": model.labels_, **fit_baselines(case.target, case.source)}
    scores = {name: adjusted_rand_score(case.truth, labels) for name, labels in found.items()}
    return {**scores, "used": float(model.knowledge_used_)}


def _with_lead(table: pd.DataFrame) -> pd.DataFrame:
    lead = table["auto"] - table[BASELINES].max(axis=1)
    return table.assign(lead=lead)[["auto", *BASELINES, "lead", "used"]]


def _count(table: Table) -> int:
    return int(table.labels.max()) + 1


def _target_size(count: int) -> int:
    return max(20, 5 * count)
