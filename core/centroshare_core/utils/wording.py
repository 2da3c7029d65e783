"""Names and counts, as a message gives them."""

from collections.abc import Sequence

NAMES_IN_A_MESSAGE = 8


def list_names(names: Sequence[str]) -> str:
    shown = ", ".join(repr(name) for name in names[:NAMES_IN_A_MESSAGE])
    hidden = len(names) - NAMES_IN_A_MESSAGE
    return f"{shown} and {hidden} more" if hidden > 0 else shown
