"""Numbers and names as a reader wants them."""

import json
import math
from typing import Any

MOST_DIGITS = 13


def counted(total: int, noun: str) -> str:
    return f"{total:,} {noun}" + "s" * (total != 1)


def percent(share: float) -> str:
    """Never 0% for some, nor 100% for nearly all."""
    if 0 < share < 0.01:
        return "<1%"
    return ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def measurement(value: float, std: float | None, largest: float) -> str:
    """With the decimals that show differences in a column of this spread and largest value."""
    scale = min(std or math.inf, largest / 10) if largest else std or 1.0
    decimals = 1 - math.floor(math.log10(max(scale, largest * 10**-MOST_DIGITS, 1e-300)))
    if decimals > 7 or largest >= 1e15:
        return f"{value:.4g}"
    return f"{value:z,.{max(decimals, 0)}f}"


def setting(value: Any) -> str:
    """In full, since a rounded parameter would not repeat the run."""
    return value if isinstance(value, str) else json.dumps(value)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def column_name(result: dict[str, Any], reference: list[int]) -> str:
    position, number = reference
    return str(result["features"][position]) if result["features"] else f"column {number}"
