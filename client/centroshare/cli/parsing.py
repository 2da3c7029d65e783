"""Values as people type them: lists, NAME=VALUE pairs, ranges and times."""

import csv
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from centroshare_core.errors import InputError

DURATION = re.compile(r"(\d+) ?([hdw])")
UNITS = {"h": "hours", "d": "days", "w": "weeks"}

Typed = Sequence[str] | None


def as_items(typed: Typed) -> list[str]:
    """Commas and repeats both add items. Double quotes keep a comma inside one."""
    lines = (" ".join(text.splitlines()) for text in typed or ())
    items = (item for line in lines for item in next(csv.reader([line], skipinitialspace=True), []))
    return [item.strip() for item in items if item.strip()]


def as_pairs(typed: Typed, field: str, form: str) -> dict[str, list[str]]:
    """`a=1,2,b=3` gives `a` two values and `b` one."""
    pairs: dict[str, list[str]] = {}
    for text in typed or ():
        name = ""
        for item in as_items([text]):
            before, equals, value = item.rpartition("=")
            name = before.strip() if equals else name
            if not name or not value:
                raise InputError(field, f"write it as {form}, in double quotes if it has a comma.")
            pairs.setdefault(name, []).append(value.strip())
    return pairs


def as_mapping(typed: Typed, field: str, form: str) -> dict[str, str]:
    pairs = as_pairs(typed, field, form)
    for name, values in pairs.items():
        if len(values) > 1:
            raise InputError(field, f"gives {name!r} several values. Write it as {form}.")
    return {name: value for name, (value,) in pairs.items()}


def as_value(text: str) -> int | float | str:
    """A finite number if it reads as one."""
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return int(text) if text.lstrip("+-").isdecimal() else number
    return text


def as_bounds(typed: Typed) -> dict[str, tuple[float, float]]:
    bounds = {}
    for name, span in as_mapping(typed, "bounds", "COL=LOW:HIGH").items():
        try:
            low, high = map(float, span.split(":"))
        except ValueError:
            raise InputError("bounds", f"give {name!r} two numbers, as in age=18:90.") from None
        bounds[name] = low, high
    return bounds


def as_time(text: str) -> datetime:
    """A duration from now, or an ISO 8601 date or time, which is local unless it has an offset."""
    now = datetime.now(UTC)
    try:
        if duration := DURATION.fullmatch(text):
            time = now + timedelta(**{UNITS[duration[2]]: int(duration[1])})
        else:
            time = datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise InputError("expires_at", "must be like 2031-06-30, 12h, 90d or 4w.") from None
    if time <= now:
        raise InputError("expires_at", "must be in the future.")
    return time.replace(microsecond=0)
