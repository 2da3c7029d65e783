"""Rough clustering: a row's memberships are the labels of its neighbours (the DE-TRC paper)."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from centroshare_core.errors import InputError
from centroshare_core.estimators import defaults
from centroshare_core.estimators.base import (
    Clusterer,
    KnowledgeClusterer,
    StandaloneClusterer,
    estimator,
)
from centroshare_core.estimators.explanation import Transfer
from centroshare_core.estimators.problem import Problem, Solution
from centroshare_core.kernels.neighbours import nearest_neighbours
from centroshare_core.kernels.population import nearest_costs, nearest_sums
from centroshare_core.kernels.rules import SHARE
from centroshare_core.kernels.seeding import seed_centres
from centroshare_core.kernels.sweep import Rule, Sums, memberships, nearest, sweep
from centroshare_core.model import RulePredictor
from centroshare_core.preprocessing.scaling import or_one
from centroshare_core.solvers.alternating import Descent, ignore_progress
from centroshare_core.solvers.evolution import evolve
from centroshare_core.solvers.matching import in_source_order
from centroshare_core.utils.typing import Flags, Floats, Integers
from centroshare_core.utils.validation import Number

POPULATION, GENERATIONS = 100, 500
FIRST_STEPS = 12
POLISHED_MEMBERS = 3
LAMBDA = Number("Here the rows weigh 1 - λ.", 0, 1)


MOST_DEFAULT_NEIGHBOURS = 10


def suitable_neighbours(n_rows: int, n_clusters: int) -> int:
    """The root of a typical cluster's size, so that a neighbourhood stays inside a cluster."""
    return min(round((n_rows / n_clusters) ** 0.5), MOST_DEFAULT_NEIGHBOURS)


class Neighbourhoods:
    """Centred rows, smoothed over their nearest neighbours."""

    def __init__(self, rows: Floats, size: int) -> None:
        self.indices = nearest_neighbours(rows, size)
        starts = np.arange(0, self.indices.size + 1, size)
        links = csr_array(
            (np.ones(self.indices.size), self.indices.ravel(), starts), (len(rows), len(rows))
        )
        counts = np.bincount(self.indices.ravel(), minlength=len(rows))
        self.weights: Floats = counts / size
        self.smoothed: Floats = np.ascontiguousarray(links.T @ rows) / counts[:, None]
        smoothed_energy = (self.weights * np.square(self.smoothed).sum(axis=1)).sum()
        self.constant = max(float(np.square(rows).sum() - smoothed_energy), 0.0)

    def assign(self, centres: Floats) -> tuple[Integers, Floats]:
        """Labels, and rough memberships: the share of a row's neighbours in each cluster."""
        labels, _ = nearest(self.smoothed, centres)
        n_rows, size = self.indices.shape
        cells = np.arange(n_rows)[:, None] * len(centres) + labels[self.indices]
        # Counted as integers, so that the lower approximation is exactly 1.
        counts = np.bincount(cells.ravel(), minlength=n_rows * len(centres))
        return labels, counts.reshape(n_rows, -1) / size


@dataclass(frozen=True)
class SourcePull:
    """The transfer term Σ r^m E, in which each centre follows the source centres near it."""

    source: Floats
    m: float

    def weights(self, centres: Floats) -> Floats:
        """r^m (C×K)."""
        return (
            memberships(np.ascontiguousarray(centres), self.source, Rule(SHARE, self.m)) ** self.m
        )

    def costs(self, centres: Floats) -> Floats:
        """The term's value for each centre."""
        costs: Floats = (self.weights(centres) * self._distances(centres)).sum(axis=1)
        return costs

    def _distances(self, centres: Floats) -> Floats:
        return np.asarray(cdist(centres, self.source, "sqeuclidean"), dtype=np.float64)

    def tie(self, centres: Floats, own_weights: Floats, lam: float) -> tuple[Integers, Transfer]:
        """The order that follows the source's, and the ties of the centres in that order."""
        order, matches = in_source_order(centres, self.source)
        pulls = lam * self.weights(centres).sum(axis=1)
        return order, Transfer(matches, (pulls / or_one(pulls + own_weights))[order], self.source)

    def added_to(self, sums: Sums, centres: Floats, own: float, lam: float) -> Sums:
        """`own` times the rows' sums plus `lam` times the source's."""
        weights = self.weights(centres)
        return Sums(
            own * sums.weights + lam * weights.sum(axis=1),
            own * sums.totals + lam * np.einsum("ck,kj->cj", weights, self.source),
            own * sums.cost + lam * float((weights * self._distances(centres)).sum()),
            sums.regulariser,
        )


@dataclass(frozen=True)
class RoughObjective:
    """J = (1 - λ) Σ μ D + λ Σ r^m E. Without a source it is RMCM2's."""

    neighbourhoods: Neighbourhoods
    pull: SourcePull | None = None
    lam: float = 0.0

    def step(self, centres: Floats) -> tuple[float, Floats]:
        near = self.neighbourhoods
        sums = sweep(near.smoothed, centres, Rule(), near.weights)
        sums = sums._replace(cost=sums.cost + near.constant)
        if self.pull is not None:
            sums = self.pull.added_to(sums, centres, 1 - self.lam, self.lam)
        return sums.cost, sums.means(centres)

    def improve(self, population: Floats) -> Floats:
        """`step` for each member of `population` (P×C×d)."""
        near, centres = self.neighbourhoods, population.reshape(-1, population.shape[2])
        sums = nearest_sums(near.smoothed, near.weights, population)
        if self.pull is not None:
            sums = self.pull.added_to(sums, centres, 1 - self.lam, self.lam)
        return sums.means(centres).reshape(population.shape)

    def fitness(self, population: Floats) -> Floats:
        """J for each member of `population` (P×C×d)."""
        near = self.neighbourhoods
        data = nearest_costs(near.smoothed, near.weights, population) + near.constant
        if self.pull is None:
            return data
        transfer = self.pull.costs(population.reshape(-1, population.shape[2]))
        fitness: Floats = (1 - self.lam) * data + self.lam * transfer.reshape(len(data), -1).sum(1)
        return fitness


class RoughClusterer(Clusterer):
    """Adds `lower_`, `upper_` and `boundary_`, each N×C flags.

    The model keeps no rows, so a new row has no neighbours: `predict` gives it the nearest centre,
    and `predict_proba` its FCM memberships. RCM uses no neighbours, and treats all rows alike.
    """

    @property
    def lower_(self) -> Flags:
        """Rows that are certainly in the cluster."""
        return np.equal(self.memberships_, 1)

    @property
    def upper_(self) -> Flags:
        """Rows that may be in the cluster."""
        return np.greater(self.memberships_, 0)

    @property
    def boundary_(self) -> Flags:
        return self.upper_ & ~self.lower_

    def _check(self, problem: Problem) -> None:
        if int(problem.params.get("n_neighbors", 1)) > problem.n_rows:
            raise InputError("n_neighbors", f"must be at most the {problem.n_rows} rows.")


def _neighbourhoods(problem: Problem) -> Neighbourhoods:
    default = suitable_neighbours(len(problem.rows), problem.n_clusters)
    return Neighbourhoods(problem.rows, problem.setting("n_neighbors", default))


def _solution(
    problem: Problem, objective: RoughObjective, descent: Descent, transfer: Transfer | None = None
) -> Solution:
    assignment = objective.neighbourhoods.assign(descent.centres)
    rule = Rule(SHARE, defaults.fuzzifier(problem.rows))
    return Solution(descent, RulePredictor(rule), transfer, assignment)


@estimator
class RMCM2(RoughClusterer, StandaloneClusterer):
    """Rough membership c-means with k-nearest neighbourhoods."""

    algorithm = "rmcm2"
    searches_neighbours = True

    _: KW_ONLY
    n_neighbors: int | None = None

    def _solve(self, problem: Problem) -> Solution:
        objective = RoughObjective(_neighbourhoods(problem))
        return _solution(problem, objective, problem.descend(objective.step, problem.own_start()))


@estimator
class TRC(RoughClusterer, KnowledgeClusterer):
    """Transfer rough clustering. The target may have more or fewer clusters than the source."""

    algorithm = "trc"
    searches_neighbours = True

    _: KW_ONLY
    lam: float | None = None
    m: float | None = None
    n_neighbors: int | None = None
    init: Any = None

    def _check(self, problem: Problem) -> None:
        super()._check(problem)
        if self.lam is not None:
            LAMBDA.check("lam", self.lam)

    def _solve(self, problem: Problem) -> Solution:
        pull = SourcePull(problem.source, problem.setting("m", 2.0))
        objective = RoughObjective(_neighbourhoods(problem), pull, problem.setting("lam", 0.9))
        descent = self._minimise(problem, objective, problem.source_start())
        near = objective.neighbourhoods
        sizes = sweep(near.smoothed, descent.centres, Rule(), near.weights).weights
        order, transfer = pull.tie(descent.centres, (1 - objective.lam) * sizes, objective.lam)
        descent = descent._replace(centres=descent.centres[order])
        return _solution(problem, objective, descent, transfer)

    def _minimise(self, problem: Problem, objective: RoughObjective, start: Floats) -> Descent:
        return problem.descend(objective.step, start)


@estimator
class DETRC(TRC):
    """TRC's objective, searched by differential evolution.

    The first population is TRC's own solution, and centres drawn from the smoothed rows and given
    a few TRC steps. Mutants stay in the box that holds those rows and the source's centroids.
    `tol` ends the search once it stalls. TRC then polishes the fittest, for up to `max_iter` steps.
    """

    algorithm = "de-trc"

    _: KW_ONLY
    population: int | None = None
    generations: int | None = None
    f: float | None = None
    cr: float | None = None

    def passes(self, problem: Problem) -> float:
        evolving = (self.population or POPULATION) * (
            (self.generations or GENERATIONS) + FIRST_STEPS
        )
        return evolving + (POLISHED_MEMBERS + 1) * super().passes(problem)

    def _minimise(self, problem: Problem, objective: RoughObjective, start: Floats) -> Descent:
        def polish(centres: Floats) -> Descent:
            return problem.descend(objective.step, centres, ignore_progress)

        points = objective.neighbourhoods.smoothed
        population = _first_population(problem, objective, polish(start).centres)
        box = np.vstack([points.min(axis=0), points.max(axis=0), problem.source])
        evolution = evolve(
            objective.fitness,
            population,
            (box.min(axis=0), box.max(axis=0)),
            generations=problem.setting("generations", GENERATIONS),
            f=problem.setting("f", 0.5),
            cr=problem.setting("cr", 0.3),
            tol=float(problem.params["tol"]),
            rng=problem.rng,
            progress=problem.progress,
        )
        fittest = evolution.population[:POLISHED_MEMBERS]
        best = min(map(polish, fittest), key=lambda descent: descent.objective)
        return Descent(
            best.centres,
            [*evolution.history, best.objective],
            len(evolution.history) - 1,
            evolution.converged or best.converged,
        )


def _first_population(problem: Problem, objective: RoughObjective, own: Floats) -> Floats:
    points, count, rng = objective.neighbourhoods.smoothed, problem.n_clusters, problem.rng
    population = points[
        rng.integers(len(points), size=(problem.setting("population", POPULATION), count))
    ]
    # Rows drawn evenly give variety, and k-means++ finds the small, far groups that they miss.
    for member in population[::3]:
        member[:] = seed_centres(points, count, rng)
    for _ in range(min(FIRST_STEPS, int(problem.params["max_iter"]))):
        population = objective.improve(population)
    population[-1] = own
    return population
