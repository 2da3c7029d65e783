"""Which group each of the source's rows counts towards, and which rows count towards none."""

import numpy as np

from centroshare_core.columns import feature_name
from centroshare_core.errors import InputError
from centroshare_core.moments import Moments, map_rows, sort_columns, take_rows
from centroshare_core.preprocessing.cofactors import cofactors_in_core, two_digits
from centroshare_core.preprocessing.outliers import (
    OutlierRule,
    Winsoriser,
    a_few,
    core_of_sorted,
)
from centroshare_core.source.column_noise import cofactor_factors
from centroshare_core.source.options import ExtractOptions
from centroshare_core.source.secret import Digests, column_keys, row_digests
from centroshare_core.tables.features import Features
from centroshare_core.tables.labels import UNLABELLED
from centroshare_core.utils.arcsinh import arcsinh_transform
from centroshare_core.utils.typing import Flags, Floats, Integers
from centroshare_core.utils.validation import Seed, as_generator

OUTLIER = UNLABELLED - 1


class Grouping:
    """Which group each row is in: that of its label, or else the nearest cluster."""

    def __init__(self, sample: Features, options: ExtractOptions, seed: Seed) -> None:
        minimum = options.min_group_size
        rows, self.columns = _usable(sample, options.n_clusters or 1, minimum)
        # Any more outliers could be a group to publish.
        few = min(a_few(len(rows)), minimum - 1)
        values = take_rows(sample.values, rows)
        if len(self.columns) < sample.spec.n_features:
            values = values[:, self.columns]
        # The transform keeps the order of values, so one sort serves for every limit.
        ordered, self.cofactors = sort_columns(values), np.zeros(sample.spec.n_features)
        if options.log:
            keys = column_keys(sample.names, sample.spec.n_features)[self.columns]
            own = _guarded_cofactors(values, ordered, keys, few, options)
            self.cofactors[self.columns] = own
            for table in (values, ordered):
                table[:, own > 0] = arcsinh_transform(table[:, own > 0], own[own > 0])
        # A column that counts as constant is published as one, so it makes no row an outlier.
        limits, core = Winsoriser.of_sorted(ordered, minimum), core_of_sorted(ordered, few)
        del ordered
        self.outliers = OutlierRule.around(values, core, few, ignored=limits.high <= limits.low)
        inliers = ~np.concatenate(map_rows(lambda at: self.outliers.predict(values[at]), values))
        if sample.labels:
            self.names, self.n_groups = sample.labels.names, len(sample.labels.names)
            # A small group's own rows may be what lies far out. They are winsorised, but not lost.
            self.large = np.flatnonzero(np.bincount(sample.labels.codes[rows], inliers) >= minimum)
        else:
            from centroshare_core.source.clustering import find_partition  # And all the estimators.

            values = take_rows(values, np.flatnonzero(inliers))
            self.winsoriser = Winsoriser.of_columns(values, minimum)
            values = self.winsoriser.transform(values)
            self.partition = find_partition(
                values, category_columns(sample)[self.columns], options, as_generator(seed)
            )
            self.n_groups = len(self.partition.centres)

    def predict(self, batch: Features) -> Integers:
        """Each row's group; or OUTLIER; or UNLABELLED if it has no label or no value."""
        groups = batch.labels.codes_in(self.names) if batch.labels else np.empty(0, np.int64)
        values = batch.values
        return np.concatenate(
            map_rows(lambda at: self._predict(take_rows(values, at), groups[at]), values)
        )

    def _predict(self, raw: Floats, groups: Integers) -> Integers:
        values = arcsinh_transform(raw, self.cofactors)
        if len(self.columns) < len(self.cofactors):
            values = values[:, self.columns]
        is_outlier = self.outliers.predict(values)
        if len(groups):
            is_outlier[is_outlier] = np.isin(groups[is_outlier], self.large)
        else:
            groups = self.partition.predict(self.winsoriser.transform(values))
        return np.where(is_outlier, OUTLIER, np.where(_has_values(values), groups, UNLABELLED))


def _usable(sample: Features, n_clusters: int, minimum: int) -> tuple[Integers, Integers]:
    """The rows and the columns that may have a say in anything published."""
    present = ~np.isnan(sample.values)
    used = np.asarray(present.any(axis=1))
    if sample.labels:
        groups = sample.labels.codes
        used &= groups != UNLABELLED
        used[used] = np.bincount(groups[used])[groups[used]] >= minimum
        if not used.any():
            raise InputError("labels", f"no group has {minimum} rows. Merge some groups.")
    columns = np.flatnonzero(present[used].sum(axis=0) >= minimum)
    if not len(columns):
        raise InputError("data", f"no column has {minimum} values, too few to publish. Add rows.")
    rows = np.flatnonzero(used & present.take(columns, axis=1).any(axis=1))
    if n_clusters * minimum > len(rows):
        raise InputError(
            "n_clusters",
            f"each centroid needs {minimum} rows, and there are {len(rows)}. "
            "Ask for fewer clusters, or add rows.",
        )
    return rows, columns


def _has_values(values: Floats) -> Flags:
    return np.asarray(~np.isnan(values).all(axis=1))


def _guarded_cofactors(
    values: Floats, ordered: Floats, keys: Digests, few: int, options: ExtractOptions
) -> Floats:
    """Not the clipped mean of `choose_cofactors`, where one value stands in for those beyond it."""
    minimum = options.min_group_size

    def choose(columns: slice) -> Floats:
        own = ordered[:, columns]
        return cofactors_in_core(own, *core_of_sorted(own, few), minimum)

    cofactors = np.concatenate(map_rows(choose, ordered.T))
    if (logged := cofactors > 0).any():
        skewed = ordered[:, logged]
        moments = Moments.of_rows(Winsoriser.of_sorted(skewed, minimum).transform(skewed))
        secret = int(row_digests(values, keys).sum())
        factors = cofactor_factors(moments, options.max_auc, secret, keys[logged])
        cofactors[logged] = two_digits(moments.means()[0] * factors)
    return cofactors


def category_columns(sample: Features) -> Flags:
    categories = sample.spec.categories.items()
    encoded = {feature_name(name, value) for name, values in categories for value in values}
    return np.array([name in encoded for name in sample.names or [""] * sample.spec.n_features])
