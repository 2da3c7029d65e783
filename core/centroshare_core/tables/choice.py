"""Decide which columns are the features, alone or against those that are expected."""

from collections import Counter
from dataclasses import dataclass, field

from centroshare_core.errors import InputError
from centroshare_core.tables.categories import SMALLEST_CATEGORY, common_categories, feature_name
from centroshare_core.tables.columns import EMPTY, Columns
from centroshare_core.tables.in_memory import width_advice
from centroshare_core.tables.names import match_names
from centroshare_core.tables.options import Expected
from centroshare_core.utils.wording import list_names


@dataclass
class Choice:
    """Each mapping is by position in the table."""

    used: dict[int, str] = field(default_factory=dict)
    """The name that a column's features go by."""
    categories: dict[int, tuple[str, ...]] = field(default_factory=dict)
    left_out: dict[int, str] = field(default_factory=dict)
    """The reason."""
    notes: list[str] = field(default_factory=list)

    def features(self) -> tuple[str, ...]:
        names: list[str] = []
        for position, name in sorted(self.used.items()):
            if position in self.categories:
                names += [feature_name(name, category) for category in self.categories[position]]
            else:
                names.append(name)
        return tuple(names)


def choose_alone(columns: Columns) -> Choice:
    choice = Choice(left_out=dict(columns.set_aside))
    for position in columns.offered:
        name = columns.names[position]
        reason = columns.why_not_a_feature(position)
        if position in columns.categorical:
            if kept := common_categories(columns.levels(position), name):
                choice.categories[position] = kept
            else:
                reason = f"no category has {SMALLEST_CATEGORY} rows"
        if reason:
            choice.left_out[position] = reason
        else:
            choice.used[position] = name
    if not choice.used:
        # By count, not by name: with no numbers, the first row may be data.
        counts = Counter(choice.left_out.values())
        reasons = "; ".join(f"{reason}: {count}" for reason, count in counts.items())
        raise InputError(
            columns.table.field_name,
            f"has no numeric column to use as a feature ({reasons}). "
            "Choose some with --columns or --categorical, or check the --delimiter.",
        )
    return choice


def choose_by_position(columns: Columns, expected: Expected) -> Choice:
    choice = choose_alone(columns)
    width = len(choice.features())
    empty = [position for position, reason in choice.left_out.items() if reason == EMPTY]
    if width + len(empty) == expected.width:
        for position in empty:
            choice.used[position] = columns.names[position]
            del choice.left_out[position]
    elif width != expected.width:
        table = columns.table
        advice = width_advice(table.n_rows, expected.width)
        if not table.is_bare_array:
            advice += " Without names on both sides, columns match by position: see --columns."
        raise InputError(
            table.field_name,
            f"each row has {width} features, but {expected.owner} has {expected.width}. {advice}",
        )
    if not columns.table.is_bare_array:
        choice.notes.append(f"Matched the columns to {expected.owner} by position, not by name.")
    return choice


def choose_by_name(columns: Columns, expected: Expected, allow_partial: bool) -> Choice:
    sources = _source_columns(expected)
    offered = {position: columns.names[position] for position in columns.offered}
    used = match_names(sources, offered, "features")
    if unmatched := [name for name in sources if sources[name] and name not in used.values()]:
        # A table that is already encoded has a column for each category.
        encoded = [feature_name(name, value) for name in unmatched for value in sources[name]]
        rest = {position: name for position, name in offered.items() if position not in used}
        used |= match_names(encoded, rest, "features")
    choice = Choice(used, left_out=dict(columns.set_aside))
    for position, name in used.items():
        if sources.get(name):
            choice.categories[position] = sources[name]
        elif position in columns.categorical:
            raise InputError(
                "categorical", f"{expected.owner} has {name!r} as a number, not as categories."
            )

    spare = []
    for position in sorted(offered.keys() - used.keys()):
        reason = columns.why_not_a_feature(position)
        choice.left_out[position] = reason or f"not in {expected.owner}"
        if reason is None:
            spare.append(columns.names[position])
    _refuse_repeats(columns, choice)

    found = set(choice.features())
    lacking = [
        name
        for name, values in sources.items()
        if found.isdisjoint([feature_name(name, value) for value in values] or [name])
    ]
    if not used:
        has = f"; the table has {list_names(spare)}" if spare else ""
        raise InputError(
            "features",
            f"the table shares no feature with {expected.owner}, which has {list_names(lacking)}"
            f"{has}. Match them with --rename OLD=NEW.",
        )
    if lacking:
        withheld = {columns.names[position] for position in columns.set_aside}
        if spare and not allow_partial and not withheld.issuperset(lacking):
            raise InputError(
                "features",
                f"the table lacks {list_names(lacking)}, but has {list_names(spare)}, which "
                f"{expected.owner} does not. If they are the same, match them with --rename "
                "OLD=NEW; if not, go on with --allow-partial.",
            )
        choice.notes.append(
            f"The table lacks {list_names(lacking)}, so it shares only {len(found)} of the "
            f"{expected.width} features of {expected.owner}."
        )
    return choice


def _source_columns(expected: Expected) -> dict[str, tuple[str, ...]]:
    """The columns behind the expected features, each with its categories if it has any."""
    origins = {
        feature_name(column, value): (column, (value,))
        for column, values in expected.categories.items()
        for value in values
    }
    sources: dict[str, tuple[str, ...]] = {}
    for feature in expected.features or ():
        column, values = origins.get(feature, (feature, ()))
        sources[column] = sources.get(column, ()) + values
    return sources


def _refuse_repeats(columns: Columns, choice: Choice) -> None:
    headings, names = columns.table.headings, columns.table.names
    used = {headings[at]: names[at] for at in choice.used if columns.names[at] == headings[at]}
    for position in choice.left_out.keys() - columns.set_aside.keys():
        if headings[position] in used and columns.names[position] == names[position]:
            raise InputError(
                "features",
                f"more than one column is named {headings[position]!r}. Leave out "
                f"{used[headings[position]]!r} or {names[position]!r} with --ignore.",
            )
