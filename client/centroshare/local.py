"""Cluster on this machine. It gives what a job gives, and sends nothing."""

import os
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from centroshare.options import Options, open_table
from centroshare.result import Result
from centroshare_core.knowledge import Knowledge
from centroshare_core.solvers.alternating import Progress, ignore_progress
from centroshare_core.task import Task
from centroshare_core.utils.validation import as_list
from centroshare_schemas.jobs import SEED_BOUND

KnowledgeOrFile = Knowledge | str | os.PathLike[str]


def cluster(
    data: Any,
    knowledge: KnowledgeOrFile | Sequence[KnowledgeOrFile] | None = None,
    *,
    progress: Progress = ignore_progress,
    origins: Sequence[Mapping[str, Any]] = (),
    **options: Unpack[Options],
) -> Result:
    """Cluster a file, a frame or an array, with knowledge given as objects or files."""
    given = as_list(knowledge)
    sources = [each if isinstance(each, Knowledge) else Knowledge.load(each) for each in given]
    table, rest = open_table(data, options)
    rest.setdefault("seed", secrets.randbelow(SEED_BOUND))
    return Result.of(Task.from_table(table, sources, origins=origins, **rest).run(progress), table)
