"""The papers' grid search: fit every combination of the listed values, and keep the best."""

import math
from collections.abc import Callable, Mapping
from itertools import product
from typing import TYPE_CHECKING, Any

from centroshare_core.errors import InputError, LimitError
from centroshare_core.iteration import Progress
from centroshare_core.parameters import PARAMETERS

if TYPE_CHECKING:
    from centroshare_core.estimators.base import Clusterer

MOST_TRIALS = 200
MOST_SOURCES = 10

Params = dict[str, Any]


def searched(params: Mapping[str, Any]) -> list[str]:
    return [name for name, value in params.items() if isinstance(value, list | tuple)]


def combinations(params: Mapping[str, Any]) -> list[Params]:
    lists = {name: params[name] for name in searched(params)}
    if math.prod(map(len, lists.values())) > MOST_TRIALS:
        raise LimitError("params", f"gives over {MOST_TRIALS} combinations. List fewer values.")
    for name, values in lists.items():
        if not values:
            raise InputError(name, "is an empty list. Give a value, or leave it out.")
        for value in values:
            PARAMETERS[name].check(name, value)
    return [
        {**params, **dict(zip(lists, values, strict=True))} for values in product(*lists.values())
    ]


def search(
    params: Mapping[str, Any],
    fit: Callable[[Params, Progress], "Clusterer"],
    score: Callable[["Clusterer"], float | None],
    progress: Progress,
) -> tuple["Clusterer", list[Params]]:
    """The best fit, and a table of all the trials with the best first. Higher scores are better."""
    trials, table = combinations(params), []
    best: tuple[float, Clusterer] | None = None
    for number, trial in enumerate(trials):
        model = fit(trial, lambda done, number=number: progress((number + done) / len(trials)))  # type: ignore[misc]
        table.append(
            {"params": {name: trial[name] for name in searched(params)}, "score": score(model)}
        )
        if best is None or _rank(table[-1]) > best[0]:
            best = _rank(table[-1]), model
    assert best is not None
    return best[1], sorted(table, key=_rank, reverse=True)


def _rank(trial: Params) -> float:
    return -math.inf if trial["score"] is None else float(trial["score"])
