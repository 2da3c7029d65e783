"""What was asked for, checked before any row is read."""

from dataclasses import dataclass
from typing import Any

from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from centroshare_core.utils.validation import N_CLUSTERS, Choice, Number, as_names

MIN_GROUP_SIZE = 10
GROUP_SIZE = Number("The fewest values behind any published number.", MIN_GROUP_SIZE, whole=True)
METHOD = Choice("How the source is clustered.", ("kmeans", "fcm", "mec", "rmcm2"))


@dataclass(frozen=True)
class Request:
    count: int | None
    """None if the groups are given, or their number is to be chosen."""
    has_groups: bool
    method: str
    names: tuple[str, ...] | None
    previous: Knowledge | None
    log: bool
    minimum: int
    """The fewest observed values behind a published number."""

    @property
    def few(self) -> int:
        """The most rows that may count as outliers: any more could be a group to publish."""
        return self.minimum - 1


def check_request(
    n_clusters: Any,
    has_groups: bool,
    method: str,
    names: Any,
    previous: Knowledge | None,
    log: bool,
    min_group_size: int,
) -> Request:
    METHOD.check("method", method)
    is_auto = n_clusters is None or (isinstance(n_clusters, str) and n_clusters == "auto")
    if has_groups and n_clusters is not None:
        raise InputError("n_clusters", "cannot go with labels, which give the groups. Drop one.")
    if has_groups and method != "kmeans":
        raise InputError("method", "cannot go with labels: existing groups are only averaged.")
    if isinstance(n_clusters, str) and not is_auto:
        raise InputError("n_clusters", f"must be 'auto' or {N_CLUSTERS.allowed}.")
    count = None if is_auto else int(N_CLUSTERS.check("n_clusters", n_clusters))
    if names is not None:
        names = as_names(names, "names")
        if not names or count not in (None, len(names)):
            raise InputError("names", f"has {len(names)} names. Give one for each cluster.")
    if previous is not None and not isinstance(previous, Knowledge):
        raise InputError("previous", "must be a Knowledge: try Knowledge.load(path).")
    minimum = int(GROUP_SIZE.check("min_group_size", min_group_size))
    return Request(count, has_groups, method, names, previous, bool(log), minimum)
