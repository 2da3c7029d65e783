"""Building blocks of requests and replies."""

from typing import Annotated, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

Item = TypeVar("Item")

PRINTABLE = r"^[^\x00-\x1f\x7f-\x9f]*$"
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=PRINTABLE)]
Heading = Annotated[str, Field(max_length=1000)]
"""The name of a column, a category or a cluster, as the user's table has it."""
# One error is enough: a report on each of a million bad cells would itself be a burden.
Numbers = Annotated[list[float], Field(fail_fast=True)]
Headings = Annotated[list[Heading], Field(fail_fast=True)]
Cells = Annotated[list[Annotated[list[float | None], Field(fail_fast=True)]], Field(fail_fast=True)]


class Request(BaseModel):
    """Strict, so that a misspelt field or a number in quotes is refused and never guessed at."""

    model_config = ConfigDict(
        extra="forbid",
        strict=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )


class Reply(BaseModel):
    """Ignores unknown fields, so that a client can talk to a newer server."""

    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class Page(Reply, Generic[Item]):
    """Newest first."""

    items: list[Item]
    next_cursor: str | None = None
    """Pass it as `cursor` for the next page. Null on the last."""
