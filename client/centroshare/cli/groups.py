"""Options that several commands share are declared once, as the fields of a dataclass."""

import functools
import inspect
import os
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

Command = Callable[..., None]


def flattened(command: Command) -> Command:
    """Show Typer each dataclass parameter as its fields, and put it together again for the call."""
    parameters = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: each.annotation for name, each in parameters.items() if is_dataclass(each.annotation)
    }
    flat = [
        each.replace(kind=each.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for each in (_members(groups[name]) if name in groups else [parameter])
    ]

    @functools.wraps(command)
    def call(**given: Any) -> None:
        given = {name: _expanded(value) for name, value in given.items()}
        built = {
            name: group(**{each.name: given.pop(each.name) for each in fields(group)})
            for name, group in groups.items()
        }
        command(**given, **built)

    call.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in flat}
    return call


def flags_given(*groups: Any) -> list[str]:
    """The options of these groups that the user has set."""
    return [
        "--" + each.name.replace("_", "-")
        for group in groups
        for each in fields(group)
        if getattr(group, each.name) != each.default
    ]


@functools.cache
def _members(group: Any) -> list[inspect.Parameter]:
    return list(inspect.signature(group).parameters.values())


def _expanded(value: Any) -> Any:
    # A shell leaves the tilde in --output=~/x. Path.expanduser would raise for Excel's ~$x.xlsx.
    return Path(os.path.expanduser(value)) if isinstance(value, Path) else value  # noqa: PTH111
