"""Work done ahead, so that no job waits for the compiler or for its memory."""

from functools import cache

import numpy as np

from centroshare_core.kernels.neighbours import WIDEST_FOR_A_TREE
from centroshare_core.source import extract_knowledge
from centroshare_core.tables import as_table
from centroshare_core.task import Task
from centroshare_schemas.base import build_models
from centroshare_schemas.options import ClusterOptions


def warm_up() -> None:
    """The tables are too small to start threads, which would not survive a fork."""
    build_models()
    rng = np.random.default_rng(0)
    groups = np.arange(60) % 2
    values = rng.normal(size=(len(groups), WIDEST_FOR_A_TREE + 1)) + 4 * groups[:, None]
    sources = [extract_knowledge(values, labels=groups)]
    values[0, 0] = np.nan
    for algorithm, params in (("auto", {}), ("tii-kt-cm", {}), ("de-trc", {"generations": 1})):
        options = ClusterOptions(algorithm=algorithm, params=params, true_labels=groups, seed=0)
        Task.from_table(as_table(values), sources, options).run().to_bundle()
    Task.from_table(as_table(values), [], ClusterOptions(n_clusters=2, seed=0)).run()


@cache
def rehearsal() -> Task:
    """A tiny job. A fork that has run it has copied most of the pages that a real one writes to."""
    groups = np.arange(30) % 2
    values = np.random.default_rng(0).normal(size=(len(groups), 3)) + 4 * groups[:, None]
    options = ClusterOptions(algorithm="tii-kt-cm", seed=0)
    return Task.from_table(as_table(values), [extract_knowledge(values, labels=groups)], options)
