"""Load every kernel, so that no job waits for the compiler."""

import numpy as np

from centroshare_core.kernels.neighbours import WIDEST_FOR_A_TREE
from centroshare_core.source import extract_knowledge
from centroshare_core.tables.features import Rows
from centroshare_core.task import Task


def warm_up() -> None:
    """The tables are too small to start threads, which would not survive a fork."""
    rng = np.random.default_rng(0)
    groups = np.arange(60) % 2
    values = rng.normal(size=(len(groups), WIDEST_FOR_A_TREE + 1)) + 4 * groups[:, None]
    sources = [extract_knowledge(values, labels=groups)]
    values[0, 0] = np.nan
    for algorithm, params in (("auto", {}), ("tii-kt-cm", {}), ("de-trc", {"generations": 1})):
        task = Task(Rows(values), 0, sources, (), algorithm, 2, params, truth=groups)
        task.run().to_bundle()
    Task(Rows(values), 0, n_clusters=2).run()
