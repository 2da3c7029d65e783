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

N_FEATURES = 4
GAP = 3.0
"""Between the two groups' centres, in every column."""
STD = np.hypot(1, GAP / 2)
FAR = 50.0
CLOSE = 0.1


class Example(NamedTuple):
    rows: Floats
    """The record to rebuild is the last row. It is in group 0, unless it is alone in group 2."""
    groups: Integers
    columns: slice = slice(None)
    """The part of the record that is wanted."""


Publish = Callable[[Floats, Integers | None], Floats]
"""From rows to centroids: of the given groups, or else of three clusters."""
Rebuild = Callable[[Example, Publish], Floats]


def unguarded(rows: Floats, groups: Integers | None) -> Floats:
    if groups is None:
        groups = KMeans(3, n_init=3, random_state=0).fit_predict(rows)
    return np.array([rows[groups == group].mean(axis=0) for group in np.unique(groups)])


def guarded(rows: Floats, groups: Integers | None) -> Floats:
    n_clusters = 3 if groups is None else None
    options = {"labels": groups, "subcentroids": False, "random_state": 0}
    return extract(rows, n_clusters, **options).knowledge.centroids


def with_subcentroids(rows: Floats, groups: Integers | None) -> Floats:
    """They round a group's mean a second time, so the two are averaged. Of clusters, all count."""
    knowledge = extract(
        rows, 3 if groups is None else None, labels=groups, random_state=0
    ).knowledge
    parts, owners = knowledge.components()
    if groups is None:
        return np.vstack([knowledge.centroids, parts])
    return (knowledge.centroids + unguarded(parts, owners)) / 2


def ordinary(size: int, rng: np.random.Generator) -> Example:
    groups = np.repeat([1, 0], size)
    # A random origin, so that the grid falls differently each time.
    rows = (
        rng.normal(size=(2 * size, N_FEATURES))
        + GAP * groups[:, None]
        + rng.uniform(20, 30, N_FEATURES)
    )
    return Example(rows, groups)


def with_outlier(size: int, rng: np.random.Generator) -> Example:
    example = ordinary(size, rng)
    example.rows[-1] += FAR * rng.uniform(1, 2, N_FEATURES)
    return example


def with_mostly_zero_column(size: int, rng: np.random.Generator) -> Example:
    example = ordinary(size, rng)
    example.rows[:, 0] = 0
    example.rows[-1, 0] = STD * rng.uniform(1, 10)
    return example._replace(columns=slice(1))


def with_ten_values_among_zeros(size: int, rng: np.random.Generator) -> Example:
    """The record has the least of the first column's ten values, all in its group."""
    example = ordinary(size, rng)
    example.rows[:] = 0
    values = np.r_[STD * rng.uniform(1, 10), FAR * rng.uniform(1, 5, 9)]
    # Alike in every column, or else the first column's rows would be left out as outliers.
    for column in range(N_FEATURES):
        example.rows[::-1][10 * column : 10 * column + 10, column] = values
    return example._replace(columns=slice(1))


def with_group_of_one(size: int, rng: np.random.Generator) -> Example:
    example = ordinary(size, rng)
    example.groups[-1] = 2
    return example


def from_own_group(example: Example, publish: Publish) -> Floats:
    """The record's own centroid if there is one, and else that of the group it resembles."""
    centroids = publish(example.rows, example.groups)
    guess: Floats = centroids[2 if len(centroids) > 2 else 0]
    return guess


def from_own_cluster(example: Example, publish: Publish) -> Floats:
    """Generously, whichever centroid is closest to the record."""
    centroids = publish(example.rows, None)
    guess: Floats = centroids[np.square(centroids - example.rows[-1]).sum(axis=1).argmin()]
    return guess


def from_two_releases(example: Example, publish: Publish) -> Floats:
    size = np.count_nonzero(example.groups == 0)
    after, before = (
        publish(example.rows, example.groups),
        publish(example.rows[:-1], example.groups[:-1]),
    )
    guess: Floats = size * after[0] - (size - 1) * before[0]
    return guess


def from_known_zeros(example: Example, publish: Publish) -> Floats:
    guess: Floats = np.count_nonzero(example.groups == 0) * publish(example.rows, example.groups)[0]
    return guess


def from_ten_copies(example: Example, publish: Publish) -> Floats:
    """Exact if a guard puts the record's value in place of the nine larger ones."""
    return from_known_zeros(example, publish) / 10


def from_other_rows(example: Example, publish: Publish) -> Floats:
    """The mean of the rest of the group: a guess that owes nothing to the record."""
    return unguarded(example.rows[:-1], example.groups[:-1])[0, :]


class Reconstruction(NamedTuple):
    make: Callable[[int, np.random.Generator], Example]
    size: int
    rebuild: Rebuild


SCENARIOS = {
    "A group of one row": Reconstruction(with_group_of_one, 100, from_own_group),
    "An outlier that takes a cluster": Reconstruction(with_outlier, 100, from_own_cluster),
    "A column that is zero for all but one": Reconstruction(
        with_mostly_zero_column, 100, from_known_zeros
    ),
    "Two releases, groups of 12": Reconstruction(ordinary, 12, from_two_releases),
    "Two releases, groups of 100": Reconstruction(ordinary, 100, from_two_releases),
    "Two releases, groups of 1,000": Reconstruction(ordinary, 1000, from_two_releases),
    "Two releases, an outlier apart": Reconstruction(with_outlier, 100, from_two_releases),
}
# Plain means do not give this record away, but winsorising could.
TEN_VALUES = Reconstruction(with_ten_values_among_zeros, 200, from_ten_copies)


def errors(scenario: Reconstruction, publish: Publish, trials: int) -> Floats:
    """For each example, the root-mean-square error over the wanted columns."""
    found = []
    for seed in range(trials):
        example = scenario.make(scenario.size, np.random.default_rng(seed))
        error = (scenario.rebuild(example, publish) - example.rows[-1])[example.columns]
        found.append(np.sqrt(np.mean(error**2)) / STD)
    return np.array(found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials = parser.parse_args().trials
    print(f"| Case | Unguarded | One centroid | Several | Without the record | Within {CLOSE} |")
    print("|---|---|---|---|---|---|")
    cases = SCENARIOS | {"The least of ten values among zeros": TEN_VALUES}
    for name, scenario in cases.items():
        ways = (unguarded, guarded, with_subcentroids)
        plain, one, several = (errors(scenario, publish, trials) for publish in ways)
        blind = errors(scenario._replace(rebuild=from_other_rows), unguarded, trials)
        medians = " | ".join(f"{np.median(each):.2g}" for each in (plain, one, several, blind))
        close = (np.minimum(one, several) < CLOSE).sum()
        print(f"| {name} | {medians} | {close} of {trials} |", flush=True)


if __name__ == "__main__":
    main()
