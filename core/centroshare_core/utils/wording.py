"""Names and counts, as a message gives them."""

from collections.abc import Sequence

from centroshare_core.utils.typing import Integers

LINES_IN_A_MESSAGE = 8
MOST_LINES_OF_A_NOTE = 1000
NAMES_IN_A_MESSAGE = 8


def list_names(names: Sequence[str], most: int = NAMES_IN_A_MESSAGE) -> str:
    shown = ", ".join(map(repr, names[:most]))
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def counted(total: int, noun: str) -> str:
    return f"{total:,} {noun}" + "s" * (total != 1)


def percent(share: float) -> str:
    """Never 0% for some, nor 100% for nearly all."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def in_words(items: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def list_lines(lines: Sequence[int] | Integers, noun: str = "line") -> str:
    """Such as "lines 3, 7 and 12 more"."""
    shown, more = list(map(str, lines[:LINES_IN_A_MESSAGE])), len(lines) - LINES_IN_A_MESSAGE
    return f"{noun}{'s' * (len(lines) > 1)} {in_words(shown + [f'{more:,} more'] * (more > 0))}"
