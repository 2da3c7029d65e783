"""Turn a source's rows into knowledge."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from centroshare_core.errors import InputError, WithheldWarning
from centroshare_core.kernels.runtime import one_blas_thread
from centroshare_core.knowledge import Knowledge
from centroshare_core.solvers.alternating import Progress, ignore_progress, progress_between
from centroshare_core.source.disclosure import Disclosure, check_disclosure
from centroshare_core.source.dp.release import check_private, noisy_release, read_bounded
from centroshare_core.source.guards import guarded_release
from centroshare_core.source.naming import Profile, arrange, describe
from centroshare_core.source.options import MIN_GROUP_SIZE, check_request
from centroshare_core.source.records import ParquetSource, is_large_parquet, read_records
from centroshare_core.source.release import Notes
from centroshare_core.tables import ColumnOptions, ReadOptions, open_table
from centroshare_core.utils.validation import Seed, as_generator, parse_options

# The share of the work that is done when the rows are read, and when they are averaged.
READ, AVERAGED = 0.2, 0.75


@dataclass(frozen=True)
class Extraction:
    """Only `knowledge` is fit to leave the source."""

    knowledge: Knowledge
    notes: tuple[str, ...]
    withheld: tuple[str, ...]
    """The notes which say that the knowledge holds less than was asked for."""
    disclosure: Disclosure
    profiles: tuple[Profile, ...]


@one_blas_thread()
def extract(
    data: Any,
    n_clusters: int | str | None = None,
    *,
    labels: Any = None,
    features: Sequence[str] | None = None,
    method: str = "kmeans",
    names: Sequence[str] | None = None,
    previous: Knowledge | None = None,
    log: bool = True,
    min_group_size: int = MIN_GROUP_SIZE,
    epsilon: float | None = None,
    delta: float | None = None,
    bounds: Any = None,
    random_state: Seed = None,
    column_options: ColumnOptions = ColumnOptions(),
    read_options: ReadOptions = ReadOptions(),
    progress: Progress = ignore_progress,
) -> Extraction:
    """Cluster the rows, or average their existing groups, and check what that discloses.

    Parameters
    ----------
    data : a path, a `Table`, a data frame or an array. Cells may be missing.
    n_clusters : a number, or "auto", which is the default without `labels`.
    labels : each row's group, or the name of the column that has it. Rows without one are skipped.
    features : the columns' names, in place of any that `data` has.
    method : "kmeans", "fcm", "mec" or "rmcm2".
    names : the clusters' names, in order. With `labels` and `epsilon`, the public list of groups.
    previous : an earlier version, whose order and names are kept.
    log : whether strongly skewed non-negative columns get a log transform.
    min_group_size : the fewest observed values behind any published number; at least 10.
    epsilon, delta : ask for differential privacy in place of the guards.
    bounds : with `epsilon`, public limits: {column: (low, high)}, d×2, or one pair for all.
    random_state : makes clustering repeatable. It has no effect with `epsilon`.
    """
    options, notes, rng = column_options, Notes(), as_generator(random_state)
    has_groups = labels is not None
    request = check_request(n_clusters, has_groups, method, names, previous, log, min_group_size)

    if epsilon is not None:
        check_private(request, bounds, options)
        table = open_table(data, read_options, features)
        records, limits = read_bounded(table, labels, bounds, request, options)
        progress(READ)
        release = noisy_release(records, limits, request, epsilon, delta, notes)
    elif bounds is not None or delta is not None:
        raise InputError("epsilon", "is needed with bounds or delta: without it there is no noise.")
    else:
        if isinstance(labels, str | None) and is_large_parquet(data):
            source = ParquetSource(Path(data).expanduser(), features, read_options, labels)
            records = source.records(options, rng, progress_between(progress, 0, READ))
        else:
            records = read_records(open_table(data, read_options, features), labels, options)
        progress(READ)
        release = guarded_release(
            records, request, rng, notes, progress_between(progress, READ, AVERAGED)
        )

    progress(AVERAGED)
    release = arrange(release, records, request, notes)
    disclosure = check_disclosure(release, records, progress_between(progress, AVERAGED, 1))
    progress(1.0)
    told = (*records.sample.notes, *notes.everything)
    return Extraction(release.knowledge, told, tuple(notes.withheld), disclosure, describe(release))


def extract_knowledge(
    data: Any,
    n_clusters: int | str | None = None,
    *,
    labels: Any = None,
    features: Sequence[str] | None = None,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    missing: Mapping[str, Sequence[float | str]] | None = None,
    categorical: Sequence[str] | None = None,
    method: str = "kmeans",
    names: Sequence[str] | None = None,
    previous: Knowledge | None = None,
    log: bool = True,
    min_group_size: int = MIN_GROUP_SIZE,
    epsilon: float | None = None,
    delta: float | None = None,
    bounds: Any = None,
    random_state: Seed = None,
    column_options: ColumnOptions = ColumnOptions(),
    read_options: ReadOptions = ReadOptions(),
    progress: Progress = ignore_progress,
) -> Knowledge:
    """The knowledge from `extract`, with a `WithheldWarning` if it holds less than was asked for.

    `columns`, `ignore`, `missing` and `categorical` set those fields of `column_options`.

    Examples
    --------
    >>> from centroshare import extract_knowledge
    >>> rows = [[size % 7, 20 * (size % 2) + size % 3] for size in range(60)]
    >>> extract_knowledge(rows, labels=["even", "odd"] * 30).cluster_names
    ('even', 'odd')
    """
    fields = {"columns": columns, "ignore": ignore, "missing": missing, "categorical": categorical}
    given: dict[str, Any] = {name: value for name, value in fields.items() if value is not None}
    extraction = extract(
        data,
        n_clusters,
        labels=labels,
        features=features,
        method=method,
        names=names,
        previous=previous,
        log=log,
        min_group_size=min_group_size,
        epsilon=epsilon,
        delta=delta,
        bounds=bounds,
        random_state=random_state,
        column_options=parse_options(ColumnOptions, dict(column_options) | given),
        read_options=read_options,
        progress=progress,
    )
    for note in extraction.withheld:
        warnings.warn(note, WithheldWarning, stacklevel=2)
    return extraction.knowledge
