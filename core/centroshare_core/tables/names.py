"""Column names: making them distinct, and matching those that are spelled differently."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from centroshare_core.errors import InputError
from centroshare_core.utils.wording import list_names


def name_key(name: str) -> str:
    """A name without its case, spacing and punctuation. Letters of every script stay."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(sign for sign in folded if unicodedata.category(sign)[0] in "LMN") or folded


def position_name(position: int) -> str:
    return f"column {position + 1}"


def distinct_names(headings: Sequence[str]) -> tuple[str, ...]:
    """Name a blank heading by its position, and number the repeats of one: x, x (2)."""
    taken = set(headings)
    uses: dict[str, int] = {}
    names = []
    for position, heading in enumerate(headings):
        name = stem = heading or position_name(position)
        if stem in uses or not heading:
            while name in taken:
                uses[stem] = uses.get(stem, 1) + 1
                name = f"{stem} ({uses[stem]})"
        uses.setdefault(stem, 1)
        taken.add(name)
        names.append(name)
    return tuple(names)


def match_names(wanted: Iterable[str], available: Mapping[int, str], field: str) -> dict[int, str]:
    """The wanted name that each available column stands for. Exact matches are settled first."""
    unmatched = dict.fromkeys(wanted)
    matches = {}
    for position, name in available.items():
        if name in unmatched:
            matches[position] = name
            del unmatched[name]
    if not unmatched:
        return matches

    positions = defaultdict(list)
    for position, name in available.items():
        if position not in matches:
            positions[name_key(name)].append(position)
    for name in unmatched:
        found = positions[name_key(name)]
        if len(found) > 1:
            raise InputError(
                field,
                f"{name!r} could mean any of {list_names([available[at] for at in found])}. "
                "Spell one of them exactly so, with --rename if need be.",
            )
        if found and matches.setdefault(found[0], name) != name:
            raise InputError(
                field,
                f"column {available[found[0]]!r} could be {matches[found[0]]!r} or {name!r}. "
                "Say which with --rename.",
            )
    return matches
