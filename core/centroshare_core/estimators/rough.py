"""Rough membership clustering: RMCM2, TRC and DE-TRC (the DE-TRC paper, eqs 1-15).

A row's rough membership μ_ic is the share of its nearest neighbours whose label is c. With
D_ic = |x_i - v_c|², E_ck = |v_c - s_k|², and r the centres' fuzzy memberships in the source's:

    J = (1 - λ) Σ μ_ic D_ic + λ Σ r_ck^m E_ck

RMCM2 is λ = 0. Let P be the row-normalised neighbour matrix, w_t = Σ_i P_it and
z_t = Σ_i P_it x_i / w_t. The first sum is then weighted k-means on z plus a constant, so after one
neighbour search an evaluation of J costs O(N C d).
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from centroshare_core.assignment import approximations
from centroshare_core.errors import InputError
from centroshare_core.estimators.base import (
    Clusterer,
    KnowledgeClusterer,
    Problem,
    Solution,
    StandaloneClusterer,
    estimator,
)
from centroshare_core.estimators.parameters import default_fuzzifier
from centroshare_core.estimators.transfer import Transfer
from centroshare_core.kernels.neighbours import nearest_neighbours
from centroshare_core.kernels.population import nearest_costs, nearest_sums
from centroshare_core.kernels.rules import SHARE
from centroshare_core.kernels.seeding import seed_centres
from centroshare_core.kernels.sweep import Rule, Sums, memberships, nearest, sweep
from centroshare_core.prediction.predictors import RulePredictor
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


def default_n_neighbors(n_rows: int, n_clusters: int) -> int:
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
class TransferTerm:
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

    def pair(self, centres: Floats, own_weights: Floats, lam: float) -> tuple[Integers, Transfer]:
        """The order that follows the source's, and the `Transfer` of the centres in that order."""
        order, matches = in_source_order(cdist(centres, self.source, "sqeuclidean"))
        borrowed = lam * self.weights(centres).sum(axis=1)
        shares = borrowed / or_one(borrowed + own_weights)
        return order, Transfer(matches, shares[order], self.source)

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
    transfer_term: TransferTerm | None = None
    lam: float = 0.0

    def step(self, centres: Floats) -> tuple[float, Floats]:
        near = self.neighbourhoods
        sums = sweep(near.smoothed, centres, Rule(), near.weights)
        sums = sums._replace(cost=sums.cost + near.constant)
        if self.transfer_term is not None:
            sums = self.transfer_term.added_to(sums, centres, 1 - self.lam, self.lam)
        return sums.cost, sums.means(centres)

    def improve(self, population: Floats) -> Floats:
        """`step` for each member of `population` (P×C×d)."""
        near, centres = self.neighbourhoods, population.reshape(-1, population.shape[2])
        sums = nearest_sums(near.smoothed, near.weights, population)
        if self.transfer_term is not None:
            sums = self.transfer_term.added_to(sums, centres, 1 - self.lam, self.lam)
        return sums.means(centres).reshape(population.shape)

    def fitness(self, population: Floats) -> Floats:
        """J for each member of `population` (P×C×d)."""
        near = self.neighbourhoods
        data = nearest_costs(near.smoothed, near.weights, population) + near.constant
        if self.transfer_term is None:
            return data
        transfer = self.transfer_term.costs(population.reshape(-1, population.shape[2]))
        fitness: Floats = (1 - self.lam) * data + self.lam * transfer.reshape(len(data), -1).sum(1)
        return fitness


class RoughClusterer(Clusterer):
    """Adds `lower_`, `upper_` and `boundary_`, each N×C flags."""

    @property
    def lower_(self) -> Flags:
        return approximations(self.memberships_)["lower"]

    @property
    def upper_(self) -> Flags:
        return approximations(self.memberships_)["upper"]

    @property
    def boundary_(self) -> Flags:
        return approximations(self.memberships_)["boundary"]


class NeighbourClusterer(RoughClusterer):
    """The model keeps no rows, so a new row has no neighbours.

    `predict` gives it the nearest centre, and `predict_proba` its FCM memberships.
    """

    searches_neighbours = True

    def _check(self, problem: Problem) -> None:
        if self._given_params().get("n_neighbors", 1) > problem.n_rows:
            raise InputError("n_neighbors", f"must be at most the {problem.n_rows} rows.")

    def _neighbourhoods(self, problem: Problem) -> Neighbourhoods:
        default = default_n_neighbors(len(problem.rows), problem.n_clusters)
        return Neighbourhoods(problem.rows, self._param("n_neighbors", default))

    def _solution(
        self, problem: Problem, near: Neighbourhoods, descent: Descent, transfer: Transfer | None
    ) -> Solution:
        predictor = RulePredictor(Rule(SHARE, default_fuzzifier(problem.rows)))
        return Solution(descent, predictor, transfer, near.assign(descent.centres))


@estimator
class RMCM2(NeighbourClusterer, StandaloneClusterer):
    """Rough membership c-means with k-nearest neighbourhoods.

    Minimises `Σ μ_ic |x_i - v_c|²`, where μ_ic is the share of row i's neighbours in cluster c.
    The model keeps no rows, so `predict` gives a new row its nearest centre.

    Parameters
    ----------
    n_clusters : int
    n_neighbors : int, optional
        The size of a row's neighbourhood, itself included. The default is
        `sqrt(n_samples / n_clusters)`, and at most 10.
    {init}
    {common parameters}

    Attributes
    ----------
    {common attributes}
    lower_, upper_, boundary_ : ndarray of shape (n_samples, n_clusters), bool
        The rows that are certainly in each cluster, possibly in it, and in between.

    References
    ----------
    "Differential evolution-based transfer rough clustering algorithm".

    Examples
    --------
    >>> from centroshare import RMCM2
    >>> RMCM2(2, n_neighbors=2, init=[[0], [9]]).fit([[0], [1], [8], [9]]).lower_[:, 0]
    array([ True,  True, False, False])
    """

    algorithm = "rmcm2"

    _: KW_ONLY
    n_neighbors: int | None = None

    def _solve(self, problem: Problem) -> Solution:
        near = self._neighbourhoods(problem)
        descent = self._descend(problem, RoughObjective(near).step, problem.own_start())
        return self._solution(problem, near, descent, None)


@estimator
class TRC(NeighbourClusterer, KnowledgeClusterer):
    """Transfer rough clustering. The target may have more or fewer clusters than the source.

    Minimises `(1 - λ) Σ μ_ic |x_i - v_c|² + λ Σ r_ck^m |v_c - s_k|²` by alternating updates. μ_ic
    is the share of row i's neighbours in cluster c, and r holds the fuzzy memberships of the
    centres v in the source's centroids s.
    The model keeps no rows, so `predict` gives a new row its nearest centre.

    Parameters
    ----------
    knowledge : Knowledge
    n_clusters : int, optional
        The default is the source's. Extra clusters come last, and are named "new 1" and so on.
    lam : float, default=0.9
        λ, from 0 to 1. A source centroid counts as at most `λ / (1 - λ)` rows.
    m : float, default=2
        The fuzzifier of r.
    n_neighbors : int, optional
        The size of a row's neighbourhood, itself included. The default is
        `sqrt(n_samples / n_clusters)`, and at most 10.
    {init}
    {common parameters}

    Attributes
    ----------
    {common attributes}
    lower_, upper_, boundary_ : ndarray of shape (n_samples, n_clusters), bool
        The rows that are certainly in each cluster, possibly in it, and in between.

    References
    ----------
    "Differential evolution-based transfer rough clustering algorithm".

    Examples
    --------
    >>> from centroshare import TRC, Knowledge
    >>> knowledge = Knowledge([[0, 0], [9, 9]], cluster_names=["low", "high"])
    >>> TRC(knowledge, n_neighbors=2).fit_predict([[8, 9], [9, 8], [0, 1], [1, 0]])
    array([1, 1, 0, 0])
    """

    algorithm = "trc"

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
        term = TransferTerm(problem.source, self._param("m", 2.0))
        near, lam = self._neighbourhoods(problem), self._param("lam", 0.9)
        descent = self._minimise(problem, RoughObjective(near, term, lam), problem.source_start())
        sizes = sweep(near.smoothed, descent.centres, Rule(), near.weights).weights
        order, transfer = term.pair(descent.centres, (1 - lam) * sizes, lam)
        descent = descent._replace(centres=descent.centres[order])
        return self._solution(problem, near, descent, transfer)

    def _minimise(self, problem: Problem, objective: RoughObjective, start: Floats) -> Descent:
        return self._descend(problem, objective.step, start)


@estimator
class DETRC(TRC):
    """TRC's objective, searched by differential evolution.

    Minimises `(1 - λ) Σ μ_ic |x_i - v_c|² + λ Σ r_ck^m |v_c - s_k|²`, as `TRC` does, by
    DE/rand/1/bin over the centres. The first population is TRC's own solution, and centres drawn
    from the smoothed rows and given a few TRC steps. Mutants stay in the box that holds those rows
    and the source's centroids. TRC then polishes the fittest, for up to `max_iter` steps.

    `n_iter_` and `converged_` describe the evolution, which has converged once 15 generations gain
    less than `tol` of the objective.

    Parameters
    ----------
    knowledge : Knowledge
    n_clusters : int, optional
        The default is the source's. Extra clusters come last, and are named "new 1" and so on.
    lam : float, default=0.9
        λ, from 0 to 1. A source centroid counts as at most `λ / (1 - λ)` rows.
    m : float, default=2
        The fuzzifier of r.
    n_neighbors : int, optional
        The size of a row's neighbourhood, itself included. The default is
        `sqrt(n_samples / n_clusters)`, and at most 10.
    population : int, default=100
    generations : int, default=500
        The most generations to evolve.
    f : float, default=0.5
        F, the size of a mutation.
    cr : float, default=0.3
        CR, the chance that a coordinate comes from the mutant.
    {init}
    {common parameters}

    Attributes
    ----------
    {common attributes}
    lower_, upper_, boundary_ : ndarray of shape (n_samples, n_clusters), bool
        The rows that are certainly in each cluster, possibly in it, and in between.

    References
    ----------
    "Differential evolution-based transfer rough clustering algorithm".

    Examples
    --------
    >>> from centroshare import DETRC, Knowledge
    >>> knowledge = Knowledge([[0, 0], [9, 9]], cluster_names=["low", "high"])
    >>> DETRC(knowledge, random_state=0).fit_predict([[8, 9], [9, 8], [0, 1], [1, 0]])
    array([1, 1, 0, 0])
    """

    algorithm = "de-trc"

    _: KW_ONLY
    population: int | None = None
    generations: int | None = None
    f: float | None = None
    cr: float | None = None

    def most_passes(self) -> float:
        steps = (self.generations or GENERATIONS) + FIRST_STEPS
        polishing = (POLISHED_MEMBERS + 1) * super().most_passes()
        return (self.population or POPULATION) * steps + polishing

    def _minimise(self, problem: Problem, objective: RoughObjective, start: Floats) -> Descent:
        def polish(centres: Floats) -> Descent:
            return self._descend(problem, objective.step, centres, ignore_progress)

        points = objective.neighbourhoods.smoothed
        box = np.vstack([points.min(axis=0), points.max(axis=0), problem.source])
        evolution = evolve(
            objective.fitness,
            self._first_population(problem, objective, polish(start).centres),
            (box.min(axis=0), box.max(axis=0)),
            generations=self._param("generations", GENERATIONS),
            f=self._param("f", 0.5),
            cr=self._param("cr", 0.3),
            tol=self.params_["tol"],
            rng=problem.rng,
            progress=problem.progress,
        )
        fittest = evolution.population[:POLISHED_MEMBERS]
        best = min(map(polish, fittest), key=lambda descent: descent.objective)
        return Descent(
            best.centres,
            [*evolution.history, best.objective],
            len(evolution.history) - 1,
            evolution.converged,
        )

    def _first_population(self, problem: Problem, objective: RoughObjective, own: Floats) -> Floats:
        points, n_clusters, rng = objective.neighbourhoods.smoothed, problem.n_clusters, problem.rng
        size = self._param("population", POPULATION)
        population = points[rng.integers(len(points), size=(size, n_clusters))]
        # Rows drawn evenly give variety, and k-means++ finds the small, far groups that they miss.
        for member in population[::3]:
            member[:] = seed_centres(points, n_clusters, rng)
        for _ in range(min(FIRST_STEPS, self.params_["max_iter"])):
            population = objective.improve(population)
        population[-1] = own
        return population
