"""Measure how well a record can be rebuilt from centroids, with and without the guards.

    python -m benchmarks.reconstruction

The tables are synthetic. Whoever rebuilds the record knows every group's size, which knowledge
does not hold. Errors are in standard deviations of an ordinary column.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans

from centroshare_core.source import extract
from centroshare_core.utils.typing import Floats, Integers

WIDTH = 4
GAP = 3.0
"""Between the two groups' centres, in every column."""
SPREAD = np.hypot(1, GAP / 2)
FAR = 50.0
CLOSE = 0.1


class Trial(NamedTuple):
    rows: Floats
    """The record to rebuild is the last row. It is in group 0, unless it is alone in group 2."""
    groups: Integers
    columns: slice = slice(None)
    """The part of the record that is wanted."""


Publish = Callable[[Floats, Integers | None], Floats]
"""From rows to centroids: of the given groups, or else of three clusters."""
Rebuild = Callable[[Trial, Publish], Floats]


def unguarded(rows: Floats, groups: Integers | None) -> Floats:
    if groups is None:
        groups = KMeans(3, n_init=3, random_state=0).fit_predict(rows)
    return np.array([rows[groups == group].mean(axis=0) for group in np.unique(groups)])


def guarded(rows: Floats, groups: Integers | None) -> Floats:
    count = 3 if groups is None else None
    return extract(rows, count, labels=groups, random_state=0).knowledge.centroids


def ordinary(size: int, rng: np.random.Generator) -> Trial:
    groups = np.repeat([1, 0], size)
    # A random origin, so that the grid falls differently each time.
    rows = rng.normal(size=(2 * size, WIDTH)) + GAP * groups[:, None] + rng.uniform(20, 30, WIDTH)
    return Trial(rows, groups)


def with_outlier(size: int, rng: np.random.Generator) -> Trial:
    trial = ordinary(size, rng)
    trial.rows[-1] += FAR * rng.uniform(1, 2, WIDTH)
    return trial


def with_mostly_zero_column(size: int, rng: np.random.Generator) -> Trial:
    trial = ordinary(size, rng)
    trial.rows[:, 0] = 0
    trial.rows[-1, 0] = SPREAD * rng.uniform(1, 10)
    return trial._replace(columns=slice(1))


def with_ten_values_among_zeros(size: int, rng: np.random.Generator) -> Trial:
    """The record has the least of the first column's ten values, all in its group."""
    trial = ordinary(size, rng)
    trial.rows[:] = 0
    values = np.r_[SPREAD * rng.uniform(1, 10), FAR * rng.uniform(1, 5, 9)]
    # Alike in every column, or else the first column's rows would be left out as outliers.
    for column in range(WIDTH):
        trial.rows[::-1][10 * column : 10 * column + 10, column] = values
    return trial._replace(columns=slice(1))


def with_group_of_one(size: int, rng: np.random.Generator) -> Trial:
    trial = ordinary(size, rng)
    trial.groups[-1] = 2
    return trial


def from_own_group(trial: Trial, publish: Publish) -> Floats:
    """The record's own centroid if there is one, and else that of the group it resembles."""
    centroids = publish(trial.rows, trial.groups)
    guess: Floats = centroids[2 if len(centroids) > 2 else 0]
    return guess


def from_own_cluster(trial: Trial, publish: Publish) -> Floats:
    """Generously, whichever centroid is closest to the record."""
    centroids = publish(trial.rows, None)
    guess: Floats = centroids[np.square(centroids - trial.rows[-1]).sum(axis=1).argmin()]
    return guess


def from_two_releases(trial: Trial, publish: Publish) -> Floats:
    size = np.count_nonzero(trial.groups == 0)
    after, before = publish(trial.rows, trial.groups), publish(trial.rows[:-1], trial.groups[:-1])
    guess: Floats = size * after[0] - (size - 1) * before[0]
    return guess


def from_known_zeros(trial: Trial, publish: Publish) -> Floats:
    guess: Floats = np.count_nonzero(trial.groups == 0) * publish(trial.rows, trial.groups)[0]
    return guess


def from_ten_copies(trial: Trial, publish: Publish) -> Floats:
    """Exact if a guard puts the record's value in place of the nine larger ones."""
    return from_known_zeros(trial, publish) / 10


def from_other_rows(trial: Trial, publish: Publish) -> Floats:
    """The mean of the rest of the group: a guess that owes nothing to the record."""
    return unguarded(trial.rows[:-1], trial.groups[:-1])[0, :]


class Scenario(NamedTuple):
    make: Callable[[int, np.random.Generator], Trial]
    size: int
    rebuild: Rebuild


SCENARIOS = {
    "A group of one row": Scenario(with_group_of_one, 100, from_own_group),
    "An outlier that takes a cluster": Scenario(with_outlier, 100, from_own_cluster),
    "A column that is zero for all but one": Scenario(
        with_mostly_zero_column, 100, from_known_zeros
    ),
    "Two releases, groups of 12": Scenario(ordinary, 12, from_two_releases),
    "Two releases, groups of 100": Scenario(ordinary, 100, from_two_releases),
    "Two releases, groups of 1,000": Scenario(ordinary, 1000, from_two_releases),
    "Two releases, an outlier apart": Scenario(with_outlier, 100, from_two_releases),
}
# Plain means do not give this record away, but pulling values in could.
TEN_VALUES = Scenario(with_ten_values_among_zeros, 200, from_ten_copies)


def errors(scenario: Scenario, publish: Publish, trials: int) -> Floats:
    """For each trial, the root-mean-square error over the wanted columns."""
    found = []
    for seed in range(trials):
        trial = scenario.make(scenario.size, np.random.default_rng(seed))
        error = (scenario.rebuild(trial, publish) - trial.rows[-1])[trial.columns]
        found.append(np.sqrt(np.mean(error**2)) / SPREAD)
    return np.array(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials = parser.parse_args().trials
    print(f"| Case | Unguarded | Guarded | Without the record | Guarded, within {CLOSE} |")
    print("|---|---|---|---|---|")
    cases = SCENARIOS | {"The least of ten values among zeros": TEN_VALUES}
    for name, scenario in cases.items():
        plain, safe = (errors(scenario, publish, trials) for publish in (unguarded, guarded))
        blind = errors(scenario._replace(rebuild=from_other_rows), unguarded, trials)
        medians = " | ".join(f"{np.median(each):.2g}" for each in (plain, safe, blind))
        print(f"| {name} | {medians} | {(safe < CLOSE).sum()} of {trials} |", flush=True)


if __name__ == "__main__":
    main()
