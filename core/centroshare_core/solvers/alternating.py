"""Alternating optimisation: repeat a step that updates memberships and centres until they rest."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from centroshare_core.kernels.sweep import Rule, sweep
from centroshare_core.utils.sampling import even_sample
from centroshare_core.utils.typing import Floats

RADIUS_SAMPLE_ROWS = 10_000

Step = Callable[[Floats], tuple[float, Floats]]
"""Given centres, returns the objective at them and the next centres."""

Progress = Callable[[float], None]
"""Told the share of the work that is done, from 0 to 1."""


class Descent(NamedTuple):
    centres: Floats
    history: list[float]
    """The objective at the start and after each iteration."""
    n_iter: int
    converged: bool

    @property
    def objective(self) -> float:
        return self.history[-1]


def ignore_progress(done: float) -> None:
    """The default `Progress`."""


def progress_between(progress: Progress, start: float, end: float) -> Progress:
    """For a stage that takes that part of the whole."""
    return lambda done: progress(start + done * (end - start))


def descend(
    step: Step,
    centres: Floats,
    max_iter: int,
    least_move: float,
    progress: Progress = ignore_progress,
) -> Descent:
    """Repeat `step` until no centre moves as far as `least_move`, or `max_iter` times."""
    objective, following = step(centres)
    history, converged = [objective], False
    while len(history) <= max_iter and not converged:
        converged = bool(np.square(following - centres).sum(axis=1).max() < least_move**2)
        centres = following
        objective, following = step(centres)
        history.append(objective)
        progress((len(history) - 1) / max_iter)
    return Descent(centres, history, len(history) - 1, converged)


def iterations_apart(
    step: Step,
    centres: Floats,
    max_iter: int,
    least_move: float,
    are_merging: Callable[[Floats], bool],
) -> int:
    """How often `step` can run before the centres begin to merge; `max_iter` if they never do."""
    for done in range(max_iter):
        previous, (_, centres) = centres, step(centres)
        if are_merging(centres):
            return done
        if abs(centres - previous).max() < least_move:
            break
    return max_iter


def averaging_step(rows: Floats, rule: Rule) -> Step:
    """Move each centre to the weighted mean of its rows: k-means, FCM, MEC, FC-QR, QWGSD-FC."""

    def step(centres: Floats) -> tuple[float, Floats]:
        sums = sweep(rows, centres, rule)
        return sums.cost + sums.regulariser, sums.means(centres)

    return step


def radius(points: Floats) -> float:
    """The points' root-mean-square distance from their mean, on a sample; 1 if they coincide."""
    return float(np.sqrt(even_sample(points, RADIUS_SAMPLE_ROWS).var(axis=0).sum())) or 1.0
