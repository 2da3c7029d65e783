"""Differential evolution, DE/rand/1/bin, with the population as one array."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from centroshare_core.solvers.alternating import Progress
from centroshare_core.utils.typing import Flags, Floats, Integers

PATIENCE = 15


class Evolution(NamedTuple):
    population: Floats
    """The last generation, fittest first."""
    history: list[float]
    """The best fitness at the start and after each generation."""
    converged: bool


def evolve(
    fitness: Callable[[Floats], Floats],
    population: Floats,
    bounds: tuple[Floats, Floats],
    *,
    generations: int,
    f: float,
    cr: float,
    tol: float,
    rng: np.random.Generator,
    progress: Progress,
) -> Evolution:
    """Minimise `fitness`; stop once PATIENCE generations gain less than `tol` of the best."""
    population = population.copy()
    scores = fitness(population)
    history, converged = [float(scores.min())], False
    while len(history) <= generations and not converged:
        base, plus, minus = population[_three_others(len(population), rng)]
        mutants = np.clip(base + f * (plus - minus), *bounds)
        trials = np.where(_crossover(population.shape, cr, rng), mutants, population)
        trial_scores = fitness(trials)
        better = trial_scores <= scores
        population[better], scores[better] = trials[better], trial_scores[better]
        history.append(float(scores.min()))
        converged = (
            len(history) > PATIENCE and history[-1 - PATIENCE] - history[-1] < tol * history[-1]
        )
        progress((len(history) - 1) / generations)
    return Evolution(population[np.argsort(scores, kind="stable")], history, converged)


def _three_others(size: int, rng: np.random.Generator) -> Integers:
    """For each member, three others that differ from each other (3×size)."""
    # Distinct steps round a ring: each draw skips over the steps already taken.
    first, second, third = rng.integers(1, [[size], [size - 1], [size - 2]], (3, size))
    second += second >= first
    third += third >= np.minimum(first, second)
    third += third >= np.maximum(first, second)
    others: Integers = (np.arange(size) + np.array([first, second, third])) % size
    return others


def _crossover(shape: tuple[int, ...], cr: float, rng: np.random.Generator) -> Flags:
    """Which genes come from the mutant. One always does, as in standard DE."""
    taken = rng.random((shape[0], int(np.prod(shape[1:])))) < cr
    taken[np.arange(len(taken)), rng.integers(taken.shape[1], size=len(taken))] = True
    return taken.reshape(shape)
