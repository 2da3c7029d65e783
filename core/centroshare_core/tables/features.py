"""A table's features: the matrix that is clustered, and the ways to come by it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from centroshare_core.columns import NO_CODE, FeatureSpec, align
from centroshare_core.errors import InputError
from centroshare_core.moments import map_rows
from centroshare_core.tables.cells import MISSING_TEXT
from centroshare_core.tables.choices import Columns
from centroshare_core.tables.further import fitted_options
from centroshare_core.tables.labels import Labels, label_key
from centroshare_core.tables.matrix import gather
from centroshare_core.tables.orientation import oriented
from centroshare_core.tables.plan import Plan
from centroshare_core.tables.table import Table, TableLimits, as_table
from centroshare_core.utils.ranges import column_range
from centroshare_core.utils.sampling import canonical_order, evenly_spaced
from centroshare_core.utils.typing import Floats, Integers
from centroshare_core.utils.validation import as_list
from centroshare_core.utils.wording import list_names
from centroshare_schemas.notes import Note, Remedy
from centroshare_schemas.options import ColumnOptions, Preparation

if TYPE_CHECKING:
    from centroshare_core.knowledge import Knowledge
    from centroshare_schemas.jobs import UploadOptions


@dataclass(frozen=True, eq=False)
class Features:
    """The matrix that is clustered, with notes on how it was taken from the table."""

    values: Floats
    """N×d and C-contiguous, with NaN for a missing value. It may be the caller's own array."""
    spec: FeatureSpec
    """The names are in the table's order, and in the expected spelling."""
    notes: tuple[Note, ...] = ()
    labels: Labels | None = None
    truth: Labels | None = None
    lines: Integers | None = None
    """Each row's line in the user's text file or sheet."""
    percentages: Sequence[int] = ()
    """The features that were written as 12% and read as 0.12, for the report to show them so."""

    @property
    def names(self) -> tuple[str, ...] | None:
        return self.spec.names

    @cached_property
    def ends(self) -> tuple[Floats, Floats]:
        """Each column's lowest and highest value, or NaN if it has none."""
        lows, highs = zip(
            *map_rows(lambda at: column_range(self.values[at]), self.values), strict=True
        )
        return np.fmin.reduce(lows), np.fmax.reduce(highs)

    def sample(self, most: int) -> Integers:
        """As `canonical_sample`, for which the rows are put in order only once."""
        return evenly_spaced(self._order, most)

    @cached_property
    def _order(self) -> Integers:
        return canonical_order(self.values, *self.ends)

    def noting(self, *notes: Note) -> Self:
        """With further notes."""
        return replace(self, notes=(*self.notes, *notes)) if notes else self

    def select(self, positions: Integers) -> Self:
        """A copy with some of the features, in that order."""
        return replace(
            self, values=self.values.take(positions, axis=1), spec=self.spec.select(positions)
        )

    def preparation(self) -> Preparation:
        """What a deployment needs beside the matrix to give the result that this machine gives."""
        runs = None
        if self.lines is not None:
            steps = np.diff(self.lines, prepend=0)
            starts = np.flatnonzero(np.diff(steps, prepend=0))
            counts = np.diff(starts, append=len(steps))
            runs = list(zip(steps[starts].tolist(), counts.tolist(), strict=True))
        return Preparation(
            options=self.spec.options,
            n_columns=self.spec.n_columns,
            categories={name: list(values) for name, values in self.spec.categories.items()},
            notes=list(self.notes),
            lines=runs,
            percentages=list(self.percentages),
            value_labels={name: dict(its) for name, its in self.spec.value_labels.items()},
        )


def prepared_features(
    table: Table, sources: Sequence["Knowledge"], options: "UploadOptions"
) -> Features:
    """The inverse of `Features.preparation`: the client's choice of columns is only checked."""
    client, width, lines = options.preparation or Preparation(), len(table.names), None
    selects = options.ignore or options.rename or options.categorical or options.truth
    if table.matrix is None or selects or isinstance(options.known, str):
        raise InputError("preparation", "goes only with an npy file that holds just the features.")
    if client.lines:
        steps, counts = np.array(client.lines).T
        if counts.sum() != table.n_rows:
            raise InputError("preparation", "must give one line for each row.")
        lines = np.repeat(steps, counts).cumsum()
    columns, origins = Columns(table, options), range(width)
    plan = Plan(columns, used=dict(enumerate(table.names)))
    own = FeatureSpec(width, table.names if table.named else None)
    expected = _expected(sources, table.named) or own
    places = _places(own, expected)
    if not (own.names and expected.names) and width != expected.n_features:
        raise plan.wrong_width(width, expected.n_features)
    names = expected.select(places).names or own.names
    categories, codes = {**expected.categories, **client.categories}, columns.numeric_codes(origins)
    spec = FeatureSpec(
        width, names, categories, codes, client.options, client.n_columns, client.value_labels
    )
    values, _ = gather(plan, origins)
    return Features(values, spec, tuple(client.notes), lines=lines, percentages=client.percentages)


def _expected(sources: Sequence["Knowledge"], by_name: bool) -> FeatureSpec | None:
    """Columns with no names can only be in one order, which is taken to be the first source's."""
    if by_name and len(sources) > 1:
        return FeatureSpec.of_all(sources)
    return FeatureSpec.of(sources[0]) if sources else None


def as_features(
    data: Any,
    knowledge: "Knowledge | Sequence[Knowledge] | None" = None,
    options: ColumnOptions = ColumnOptions(),
) -> Features:
    """Take the features out of data in memory.

    Parameters
    ----------
    data : Features, Table, data frame, array or list of rows
        `Features` are returned as they are.
    knowledge : Knowledge or list of Knowledge, optional
        If given, only the features that any of it shares with the data are taken.
    options : ColumnOptions, optional

    Returns
    -------
    Features
    """
    if isinstance(data, Features):
        return data
    sources = as_list(knowledge)
    table = laid_out_for(as_table(data), sources)
    by_name = bool(table.named or options.rename)
    expected = _expected(sources, by_name)
    if not (expected and by_name and len(sources) > 1):
        return select(table, options, expected)
    common = reduce(np.intersect1d, [align(source, expected) for source in sources])
    if len(common) == expected.n_features:
        return select(table, options, expected)
    # The table may lack a column that only some sources have. One that all have may be misnamed.
    if len(common):
        select(table, options, expected.select(common))
    return select(table, options.model_copy(update={"allow_partial": True}), expected)


def laid_out_for(
    table: Table, sources: Sequence["Knowledge"], limits: TableLimits = TableLimits()
) -> Table:
    """The table the way round that has the sources' names on top."""
    return oriented(table, {name for source in sources for name in source.features or ()}, limits)


def numeric_features(data: Any, sources: Sequence["Knowledge"] = ()) -> Features:
    """As an estimator takes them: every numeric column, unless the knowledge names its own."""
    if isinstance(data, Features):
        return data
    if hasattr(data, "toarray"):  # scikit-learn's checks allow it only to a classifier.
        raise InputError("data", "is a sparse matrix. Use `cluster`, or else .toarray().")
    table, options = as_table(data), ColumnOptions()
    if table.named and not any(source.features for source in sources):
        numeric = [name for at, name in enumerate(table.names) if table.numbers(at).is_numeric]
        options = ColumnOptions(columns=numeric)
    return as_features(table, sources, options)


def aligned(knowledge: "Knowledge", features: Features) -> "Knowledge":
    """The knowledge, cut down to the given features and put in their order."""
    if not (features.names and knowledge.features):
        if knowledge.n_features != features.spec.n_features:
            raise InputError("knowledge_ids", "the sources must have the same features.")
        return knowledge
    return knowledge.select(_places(features.spec, FeatureSpec.of(knowledge)))


def _places(ours: FeatureSpec, known: FeatureSpec) -> Integers:
    """As `align`, but a column that the knowledge does not name is refused."""
    places = align(ours, known)
    if ours.names and known.names and (places < 0).any():
        lacking = [ours.names[at] for at in np.flatnonzero(places < 0)]
        raise InputError("knowledge", f"lacks {list_names(lacking)}. Leave those columns out.")
    return places


def select(
    table: Table,
    options: ColumnOptions = ColumnOptions(),
    expected: FeatureSpec | None = None,
    *,
    owner: str = "the knowledge",
    labels: str | None = None,
) -> Features:
    """Take the features out of a table. No row is dropped or moved.

    Parameters
    ----------
    table : Table
    options : ColumnOptions, optional
        Which columns to use, ignore, rename or one-hot encode, and their missing value codes.
    expected : FeatureSpec, optional
        The features to look for: by name if both sides have names, and otherwise by position.
        Without it, every numeric column that looks like a measurement is a feature.
    owner : str, optional
        What expects those features, as messages should call it.
    labels : str, optional
        The name of a column of existing groups.

    Returns
    -------
    Features

    Examples
    --------
    >>> features = select(as_table([[7, 1.5], [9, 2.5]], ["id", "mass"]))
    >>> features.names, features.notes[0].message
    (('mass',), "Left out 'id': named like an identifier.")
    """
    columns = Columns(table, options, labels)
    plan = Plan(columns, owner)
    plan.make(expected, options.allow_partial)
    origins, all_names = zip(*plan.features(), strict=True)
    names = all_names if columns.are_named or plan.categories or plan.partners else None
    if names and len(set(names)) < len(names):
        raise InputError("categorical", "gives a feature the name of another column. Rename that.")

    values, encoding_notes = gather(plan, origins)
    codes = columns.numeric_codes(origins, {*plan.categories, *plan.recoded})
    # The expected ones too: the table may have come with its categories already encoded.
    categories = dict(expected.categories) if expected else {}
    categories |= {plan.used[at]: kept for at, kept in sorted(plan.categories.items())}
    fitted = fitted_options(plan, by_name=names is not None)
    n_columns = None if table.named else len(table.names)
    answers = {plan.used[at]: its for at, its in plan.answers.items()}
    groups = {
        at: columns.read_labels(at) for at in (columns.labels, columns.truth) if at is not None
    }
    label_notes = (
        note for at, read in groups.items() for note in _no_label(read, columns.names[at])
    )
    return Features(
        values,
        FeatureSpec(values.shape[1], names, categories, codes, fitted, n_columns, answers),
        notes=(*table.notes, *plan.notes(), *encoding_notes, *label_notes),
        labels=None if columns.labels is None else groups[columns.labels],
        truth=None if columns.truth is None else groups[columns.truth],
        lines=table.lines,
        percentages=[
            n
            for n, at in enumerate(origins)
            if at not in plan.categories and table.is_in_percent(at)
        ],
    )


def _no_label(labels: Labels, column: str) -> Iterator[Note]:
    """What became of the words that could mean "missing" in a column of groups."""
    if labels.taken_for_missing:
        message = f"Took {list_names(labels.taken_for_missing)} in {column!r} to mean no group."
        remedy = Remedy("If that is a group's name", "missing", {column: [NO_CODE]})
        yield Note("label_taken_for_missing", message, columns=(column,), remedies=(remedy,))
    if words := [name for name in labels.names if label_key(name) in MISSING_TEXT]:
        message = f"Took {list_names(words)} in {column!r} for the name of a group."
        remedy = Remedy("If that means no group", "missing", {column: words})
        yield Note("label_kept", message, columns=(column,), remedies=(remedy,))
