"""Rough clustering: a row's memberships are the labels of its neighbours (the DE-TRC paper)."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from centroshare_core import softness
from centroshare_core.arrays import Flags, Floats
from centroshare_core.assigners import ByRule
from centroshare_core.errors import InputError
from centroshare_core.estimators.base import (
    Clusterer,
    KnowledgeClusterer,
    StandaloneClusterer,
    estimator,
)
from centroshare_core.evolution import evolve
from centroshare_core.explanation import Transfer
from centroshare_core.iteration import Descent, ignore_progress
from centroshare_core.kernels.rules import SHARE
from centroshare_core.kernels.seeding import seed_centres
from centroshare_core.kernels.sweep import Rule, sweep
from centroshare_core.parameters import Number
from centroshare_core.problem import Problem, Solution
from centroshare_core.rough import Neighbourhoods, RoughObjective, SourcePull, suitable_neighbours

POPULATION, GENERATIONS = 100, 500
FIRST_STEPS = 12
POLISHED_MEMBERS = 3
LAMBDA = Number("Here the rows weigh 1 - λ.", 0, 1)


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
    rule = Rule(SHARE, softness.fuzzifier(problem.rows))
    return Solution(descent, ByRule(rule), transfer, assignment)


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
