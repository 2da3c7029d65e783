"""How often rows from another real site get their true name, or a wrong one."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import pairwise_distances_argmin

from benchmarks.transfer.methods import Source, fit_auto
from benchmarks.transfer.sets import SITE_SETS, Table, load
from benchmarks.transfer.situations import scrambled
from centroshare_core.utils.typing import Floats, Integers

NO_NAME = -1
LEAST_GROUP, MOST_TARGETS, TARGET_ROWS, FEW_ROWS = 10, 5, 200, 30


class Case(NamedTuple):
    situation: str
    source: Source
    target: Floats
    truth: Integers
    """`NO_NAME` for a row whose group the source lacks."""


def score_names(folder: Path) -> pd.DataFrame:
    """A row for each situation and set, in which each target site counts alike."""
    records = (
        {"situation": case.situation, "set": Path(name).name, **_score(case)}
        for name in SITE_SETS
        for case in _cases(load(folder, name), np.random.default_rng(0))
    )
    table = pd.DataFrame(records).groupby(["situation", "set"], sort=False).mean()
    return table.assign(miscalibration=table["miscalibration"].abs())


def _cases(table: Table, rng: np.random.Generator) -> Iterator[Case]:
    """The site with the most groups, and then the most rows, names the rows of the others."""
    sizes = pd.crosstab(table.sites, table.labels)
    is_large = sizes >= LEAST_GROUP
    ranks = pd.DataFrame({"groups": is_large.sum(axis=1), "rows": sizes.sum(axis=1)})
    home, *others = ranks.sort_values(["groups", "rows"], ascending=False).index
    groups = sizes.columns[is_large.loc[home]].to_numpy()

    def knowing(known: Integers) -> Source:
        chosen = (table.sites == home) & np.isin(table.labels, known)
        return Source(table.rows[chosen], len(known), table.labels[chosen])

    source = knowing(groups)
    for site in rng.permutation(others)[:MOST_TARGETS]:
        ours = rng.permutation(
            np.flatnonzero((table.sites == site) & np.isin(table.labels, groups))
        )
        target, truth = table.rows[ours[:TARGET_ROWS]], table.labels[ours[:TARGET_ROWS]]
        present = rng.permutation(np.unique(truth))
        kept = np.isin(truth, present[: max(len(present) // 2, 1)])
        yield Case("whole site", source, target, truth)
        yield Case("thirty rows", source, target[:FEW_ROWS], truth[:FEW_ROWS])
        yield Case("groups absent", source, target[kept], truth[kept])
        if len(groups) > 2:
            lacking = knowing(groups[groups != present[0]])
            yield Case("new group", lacking, target, np.where(truth == present[0], NO_NAME, truth))
        stranger = Source(scrambled(source, rng).rows, source.count, source.labels)
        yield Case("unrelated", stranger, target, np.full_like(truth, NO_NAME))


def _score(case: Case) -> dict[str, float]:
    source, target, truth = case.source, case.target, case.truth
    assert source.labels is not None
    model, groups = fit_auto(target, source), np.unique(source.labels)
    numbers = {str(group): group for group in groups}
    by_cluster = [numbers.get(name, NO_NAME) for name in model.cluster_names_]
    found = np.array([*by_cluster, NO_NAME])[model.labels_]
    is_right, is_named = found == truth, found != NO_NAME
    overconfidence = (model.memberships_.max(axis=1) - is_right)[is_named]
    nearest = groups[pairwise_distances_argmin(target / source.unit, source.plain_centroids)]
    trees = ExtraTreesClassifier(50, random_state=0).fit(source.rows, source.labels)
    return {
        "right": is_right.mean(),
        "wrong": (is_named & ~is_right).mean(),
        "miscalibration": overconfidence.mean() if is_named.any() else np.nan,
        "nearest": (nearest == truth).mean(),
        "records": (trees.predict(target) == truth).mean(),
    }
