"""Several sources in the same columns, units and transforms, and the way back to knowledge."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from centroshare_core.columns import FeatureSpec, align, categories_among, position_name
from centroshare_core.declarations import true_of_all
from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from centroshare_core.moments import group_means, within_variance
from centroshare_core.preprocessing.cofactors import two_digits
from centroshare_core.preprocessing.scaling import DECIMALS, or_one, quartiles
from centroshare_core.preprocessing.units import convert_units, near_power_of_ten, own_spread
from centroshare_core.solvers.hierarchy import Hierarchy
from centroshare_core.tables.features import Features
from centroshare_core.utils.arcsinh import arcsinh_transform, inverse_arcsinh
from centroshare_core.utils.typing import Flags, Floats, Integers
from centroshare_core.utils.wording import list_names
from centroshare_schemas.limits import Limits
from centroshare_schemas.notes import Note

UNNAMED = re.compile(r"cluster \d+")


def named_groups(source: Knowledge) -> dict[int, str]:
    return {g: name for g, name in enumerate(source.cluster_names) if not UNNAMED.fullmatch(name)}


@dataclass(frozen=True)
class Site:
    """A source in the coordinates that all share, with NaN in a column that it lacks."""

    name: str
    hash: str
    knowledge: Knowledge
    centroids: Floats
    parts: Floats
    """Each group's subcentroids, or its centroid if it has none."""
    owners: Integers
    """The group of each part."""
    within: Floats
    """Each column's variance within the groups."""
    total: Floats
    """And over all the rows."""

    @property
    def has(self) -> Flags:
        return np.asarray(~np.isnan(self.total))

    @property
    def named(self) -> dict[int, str]:
        return named_groups(self.knowledge)

    def mapped(self, gains: Floats | float, offset: Floats | float = 0.0) -> Self:
        """Rounded, so that ties break alike in any unit."""
        return replace(
            self,
            centroids=(self.centroids * gains + offset).round(DECIMALS),
            parts=(self.parts * gains + offset).round(DECIMALS),
            within=self.within * gains**2,
            total=self.total * gains**2,
        )


class Groups(NamedTuple):
    """The merged groups."""

    names: Sequence[str]
    sites: Sequence[Site]
    """With their shifts taken out."""
    labels: Sequence[Integers]
    """For each site, the merged group of each of its parts, or UNMATCHED."""
    centres: Floats
    """NaN where no site has a value."""
    variances: Floats
    """Of each column, over all the groups."""
    notes: Sequence[Note] = ()


@dataclass(frozen=True)
class Consortium:
    spec: FeatureSpec
    cofactors: Floats
    unit: Floats
    sites: list[Site]
    """The distinct sources, in an order that their content decides."""
    conversions: list[Note]

    @classmethod
    def of(cls, sources: Sequence[Knowledge], names: Sequence[str], convert: bool = True) -> Self:
        """Unless it may `convert` them, the columns are taken to have the same units."""
        distinct = {
            it.hash: (it, name) for it, name in zip(sources[::-1], names[::-1], strict=True)
        }
        hashes = sorted(distinct)
        given = [distinct[each][0] for each in hashes]
        spec = FeatureSpec.of_all(given)
        columns = [align(source, spec) for source in given]
        factors = [np.ones(source.n_features) for source in given]
        if convert:
            factors = _relative_units(given, columns, spec.n_features)
        converted = list(map(convert_units, given, factors))
        own_cofactors = np.full((len(given), spec.n_features), np.nan)
        for row, source, at in zip(own_cofactors, converted, columns, strict=True):
            row[at] = 0.0 if source.log_knees is None else source.log_knees
            row[at[source.blank]] = np.nan
        cofactors = np.nan_to_num(quartiles(own_cofactors)[1])

        sites, notes = [], []
        for digest, source, at, own in zip(hashes, converted, columns, factors, strict=True):
            sites.append(site := _site(distinct[digest][1], digest, source, at, cofactors))
            notes += [
                Note(
                    "source_unit_converted",
                    f"Converted {spec.describe(column)} of {site.name} to the others' unit: "
                    f"multiplied it by {factor:.3g}.",
                    columns=_column_names(spec, [column]),
                )
                for column, factor in zip(at[own != 1].tolist(), own[own != 1], strict=True)
            ]
        # Within the groups, so that the columns which tell groups apart count most. By the median,
        # so that a site with one wild group does not hide it.
        unit = or_one(np.sqrt(quartiles(np.array([site.within for site in sites]))[1]))
        return cls(spec, cofactors, unit, [site.mapped(1 / unit) for site in sites], notes)

    def knowledge(self, groups: Groups, measured_alike: bool) -> tuple[Knowledge, list[Note]]:
        """Each group keeps the sites' parts as its own, so a target sees how the sites differ."""
        known, notes = np.asarray(~np.isnan(groups.centres).any(axis=0)), []
        if not known.any():
            raise InputError("knowledge", "no column is known for all the sources' groups.")
        lost = ~known & np.any([site.has for site in self.sites], axis=0)
        if names := _column_names(self.spec, np.flatnonzero(lost).tolist()):
            message = (
                f"Left out {list_names(names)}: too few sources have that to place every group."
            )
            notes.append(Note("columns_not_merged", message, columns=names))
        # Without names, columns are matched by position, so one that is not known stays as a blank.
        columns = np.flatnonzero(known) if self.spec.names else np.arange(len(known))
        features = self.spec.select(columns).names

        def in_own_units(points: Floats) -> Floats:
            values = inverse_arcsinh(points * self.unit, self.cofactors)
            return _tidy(np.where(known, values, 0.0)[:, columns])

        sources = [site.knowledge for site in self.sites]
        scale = np.where(known, np.sqrt(groups.variances) * self.unit, 0.0)
        hashes = {it for site in self.sites for it in (site.hash, *site.knowledge.merged_from)}
        merged = Knowledge(
            in_own_units(groups.centres),
            features,
            _tidy(scale[columns]) if any(it.scale is not None for it in sources) else None,
            groups.names,
            self.cofactors[columns],
            categories_among(self.spec.categories, features),
            true_of_all([source.privacy for source in sources]),
            [in_own_units(each) if len(each) > 1 else [] for each in _pooled_parts(groups)],
            sorted(hashes),
            measured_alike=measured_alike,
            **self.spec.declared(),
        )
        return merged, notes


def _pooled_parts(groups: Groups) -> Iterable[Floats]:
    """If a deployment would not take so many, neighbouring ones are averaged."""
    parts, labels = np.vstack([it.parts for it in groups.sites]), np.concatenate(groups.labels)
    most = max(Limits().clusters // len(groups.names), 1)
    for group, centre in enumerate(np.nan_to_num(groups.centres)):
        own = parts[labels == group]
        own = np.where(np.isnan(own), centre, own)
        are_many = len(parts) > Limits().clusters and len(own) > most
        yield group_means(own, Hierarchy(own).cut(most)) if are_many else own


def _site(name: str, digest: str, source: Knowledge, columns: Integers, cofactors: Floats) -> Site:
    """Under the shared transform."""
    places = np.where(source.blank, -1, columns)
    widened = partial(_widened, places=places, width=len(cofactors), elsewhere=np.nan)

    def slopes(cofactors: Floats | None) -> Floats:
        knees = np.zeros(source.n_features) if cofactors is None else cofactors
        return np.where(knees > 0, 1 / or_one(np.hypot(source.centroids, knees)), 1.0)

    stretch = np.square(slopes(cofactors[columns]) / slopes(source.log_knees)).mean(axis=0)
    total, (components, owners) = source.spread**2, source.components()
    return Site(
        name,
        digest,
        source,
        arcsinh_transform(widened(source.centroids), cofactors),
        arcsinh_transform(widened(components), cofactors),
        owners,
        widened(within_variance(total, source.between**2) * stretch),
        widened(total * stretch),
    )


def _relative_units(sources: list[Knowledge], columns: list[Integers], width: int) -> list[Floats]:
    """For each source, the factors that bring its columns to the units of the median source.

    A unit changes a column's size and its spread alike, which neither a shift of the site nor
    another mix of groups does. `columns` has each source's places among all the features.
    """
    sizes, spreads = np.full((2, len(sources), width), np.nan)
    is_solid = np.ones(width, dtype=bool)
    for size, spread, source, at in zip(sizes, spreads, sources, columns, strict=True):
        scale, levels = own_spread(source), np.abs(source.centroids)
        spread[at] = np.where(scale > 0, scale, np.nan)
        size[at] = np.hypot(levels.mean(axis=0), spread[at])
        is_solid[at] &= levels.min(axis=0) > 2 * scale
    middle = np.maximum((~np.isnan(sizes)).sum(axis=0) - 1, 0) // 2
    median = np.argsort(sizes, axis=0, kind="stable")[middle, np.arange(width)][None]
    by_size, by_spread = (np.take_along_axis(each, median, 0) / each for each in (sizes, spreads))
    # Lengths and weights are far from 0 in every group. A site can have many times more of a count.
    differs = np.abs(np.log(by_size)) > np.log(np.where(is_solid, 1.8, 7.5))
    differs &= np.abs(np.log(by_spread / by_size)) < np.abs(np.log(by_size)) / 2
    factors, powers = np.ones_like(sizes), near_power_of_ten(by_size[differs])
    factors[differs] = np.where(powers == 1, two_digits(by_size[differs]), powers)
    return [own[at] for own, at in zip(factors, columns, strict=True)]


def on_features(knowledge: Knowledge, features: Features) -> Knowledge:
    """The knowledge in a table's columns. One that it lacks has no scale, and so has no say."""
    places, width = align(knowledge, features.spec), features.spec.n_features
    own = np.flatnonzero(places >= 0)
    if len(own) == width:
        return knowledge.select(own[places[own].argsort()])
    usual, cofactors = np.nan_to_num(quartiles(features.values)[1]), knowledge.log_knees
    return knowledge.mapped(
        lambda centroids: _widened(centroids, places, width, usual),
        features=features.names,
        scale=_widened(knowledge.spread, places, width, 0.0),
        log_knees=None if cofactors is None else _widened(cofactors, places, width, 0.0),
        categories={},
    )


def _widened(values: Floats, places: Integers, width: int, elsewhere: Floats | float) -> Floats:
    """Each column at its place among `width`, unless that is -1."""
    wide = np.full((*values.shape[:-1], width), elsewhere)
    wide[..., places[places >= 0]] = values[..., places >= 0]
    return wide


def _column_names(spec: FeatureSpec, positions: Iterable[int]) -> tuple[str, ...]:
    return tuple(spec.names[at] if spec.names else position_name(at) for at in positions)


def known_mean(values: Floats | Sequence[Floats]) -> Floats:
    """Over the first axis, of the values that are not NaN; NaN if there is none."""
    counts = (~np.isnan(values)).sum(axis=0)
    return np.where(counts > 0, np.nansum(values, axis=0) / np.maximum(counts, 1), np.nan)


def _tidy(values: Floats) -> Floats:
    """Without the digits that are only rounding errors, so that a person can read the file."""
    return np.array([float(f"{value:.12g}") for value in values.ravel()]).reshape(values.shape)
