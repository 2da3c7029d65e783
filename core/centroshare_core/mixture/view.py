"""A sample of the rows and one source, or none, in the same standardised coordinates."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from centroshare_core.knowledge import Knowledge
from centroshare_core.mixture.em import Prior
from centroshare_core.mixture.sample import Sample
from centroshare_core.moments import Moments
from centroshare_core.preprocessing.cofactors import choose_cofactors
from centroshare_core.preprocessing.outliers import a_few, core_range
from centroshare_core.preprocessing.scaling import Scaler, column_std, or_one
from centroshare_core.preprocessing.units import Comparison
from centroshare_core.priors import AXES
from centroshare_core.utils.arcsinh import arcsinh_transform
from centroshare_core.utils.typing import Flags, Floats


@dataclass(frozen=True)
class View:
    scaler: Scaler
    """Of the site's rows."""
    source_scaler: Scaler
    """Of the centroids. It differs where the columns' quantiles showed another way to measure."""
    columns: Flags
    """Those that the mixture models. The others have no say in any row's group."""
    points: Floats
    """The sampled rows, in all the columns, with their gaps."""
    sample: Sample
    prior: Prior

    @cached_property
    def within(self) -> Floats:
        """Each column's standard deviation within the source's groups: the model's own unit."""
        within = np.ones(len(self.columns))
        within[self.columns] = np.sqrt(
            self.prior.variances + np.square(self.prior.scatter).sum(axis=0)
        )
        return within

    @cached_property
    def model_points(self) -> Floats:
        """`points`, as the `model_scaler` gives them."""
        return self.points / self.within

    @property
    def model_scaler(self) -> Scaler:
        return replace(self.scaler, unit=self.scaler.unit * self.within)

    @classmethod
    def alone(cls, rows: Floats, is_raw: bool) -> Self:
        few = a_few(len(rows))
        cofactors = None if is_raw else choose_cofactors(rows, few)
        values = arcsinh_transform(rows, cofactors)
        origin, unit = _moments(values)
        unit = np.where(unit > 0, unit, column_std(values))
        scaler = Scaler(origin, _units(unit, is_raw), cofactors)
        nowhere = np.zeros(len(unit), dtype=bool)
        return cls._of(rows, scaler, scaler, unit > 0, None, nowhere, is_raw)

    @classmethod
    def of(cls, rows: Floats, source: Knowledge, found: Comparison | None, is_raw: bool) -> Self:
        cofactors = None if is_raw else source.log_knees
        centroids = arcsinh_transform(source.centroids, cofactors)
        mean, std = _moments(arcsinh_transform(rows, cofactors))
        gain, offset, misfits, ratios = 1.0, 0.0, std < 0, np.ones_like(std)
        if found is not None:
            gain, offset, misfits, ratios = found.gain, found.offset, found.misfits, found.ratios
        is_linear = np.ones_like(misfits) if cofactors is None else cofactors == 0
        gains, offsets = np.where(is_linear, gain, 1.0), offset * is_linear
        if source.scale is not None and cofactors is source.log_knees:
            unit = source.scale
        else:
            unit = np.maximum(std / gains * ~misfits, Knowledge(centroids).spread)
        theirs = Scaler(centroids.mean(axis=0), _units(unit, is_raw), cofactors)
        # A misfit still tells the groups apart: rescaled by its size, or else by its spread.
        rescaled = np.where(
            ratios == 1, or_one(std), theirs.unit * np.where(is_linear, ratios * gain, 1)
        )
        origin = np.where(misfits, mean, theirs.origin * gains + offsets)
        ours = Scaler(origin, np.where(misfits, rescaled, theirs.unit * gains), cofactors)
        columns = (unit > 0) & ~(misfits & (std == 0))
        return cls._of(rows, ours, theirs, columns, source, misfits, is_raw)

    @classmethod
    def _of(
        cls,
        rows: Floats,
        ours: Scaler,
        theirs: Scaler,
        columns: Flags,
        source: Knowledge | None,
        misfits: Flags,
        is_raw: bool,
    ) -> Self:
        points, columns = ours.transform(rows), columns | (not columns.any())
        means, groups = np.zeros((1, len(columns))), np.zeros(1, dtype=np.int64)
        if source:
            means, groups = source.components()
            means = theirs.transform(means)
        prior = Prior.of_centroids(means[:, columns], groups, misfits[columns])
        n_groups = source.n_clusters if source else 0
        sample = Sample.of(points[:, columns], prior.means, n_groups, is_raw)
        if source:
            swap = _likeliest_swap(sample, ours.origin[columns], ours.unit[columns])
            may_shift, has_scale = not source.measured_alike, source.scale is not None
            prior = replace(prior, swap=swap, may_shift=may_shift, has_scale=has_scale)
        return cls(ours, theirs, columns, points, sample, prior)


def _likeliest_swap(sample: Sample, origin: Floats, unit: Floats) -> tuple[int, ...]:
    """The pair of columns whose means and spreads gain most from changing places, if any does."""
    odd = np.argsort(-(sample.mean**2 + np.log(sample.std) ** 2).round(6), kind="stable")[:AXES]
    means, stds = (origin + sample.mean * unit)[odd, None], (sample.std * unit)[odd, None]
    costs = ((means - origin[odd]) / unit[odd]) ** 2 + np.log(stds / unit[odd]) ** 2
    gains = costs.diagonal()[:, None] - costs
    gains = (gains + gains.T).round(6)
    return tuple(odd[list(divmod(gains.argmax(), len(odd)))].tolist()) if gains.max() > 0 else ()


def _moments(values: Floats) -> tuple[Floats, Floats]:
    core = Moments.of_table(values, core_range(values, a_few(len(values))))
    return core.means()[0], core.column_std()


def _units(spreads: Floats, is_raw: bool) -> Floats:
    return or_one(np.full_like(spreads, np.sqrt(np.square(spreads).mean())) if is_raw else spreads)
