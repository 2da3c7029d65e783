"""Cluster on this machine. It gives what a job gives, and sends nothing."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from centroshare_core.knowledge import Knowledge
from centroshare_core.result import Result
from centroshare_core.solvers.alternating import Progress, ignore_progress
from centroshare_core.tables import open_table
from centroshare_core.task import Task
from centroshare_core.utils.validation import as_list, parse_options
from centroshare_schemas.options import ClusterOptions

KnowledgeOrFile = Knowledge | str | os.PathLike[str]


def cluster(
    data: Any,
    knowledge: KnowledgeOrFile | Sequence[KnowledgeOrFile] | None = None,
    *,
    progress: Progress = ignore_progress,
    origins: Sequence[Mapping[str, Any]] = (),
    **options: Any,
) -> Result:
    """Cluster a file, a frame or an array, with knowledge given as objects or files.

    Examples
    --------
    >>> from centroshare import Knowledge, cluster
    >>> knowledge = Knowledge([[0, 0], [9, 9]], cluster_names=["low", "high"])
    >>> cluster([[8, 9], [0, 1], [1, 0]], knowledge, seed=0).labels
    array([1, 0, 0])
    """
    given = as_list(knowledge)
    sources = [each if isinstance(each, Knowledge) else Knowledge.load(each) for each in given]
    parsed = parse_options(ClusterOptions, options)
    table = open_table(data, parsed, parsed.features)
    task = Task.from_table(table, sources, parsed, origins)
    return task.run(progress).with_table(table, task.features)
