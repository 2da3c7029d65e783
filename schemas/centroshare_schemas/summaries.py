"""What a site may choose to release about its groups, for a comparison with other sites."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from centroshare_schemas.base import Heading, Headings, Name, Reply, RequestBody
from centroshare_schemas.knowledge import Hash

Fraction = Annotated[float, Field(ge=0, le=1)]


class GroupSummary(RequestBody):
    name: Heading | None
    """Null for all the site's groups that the knowledge lacks, taken together."""
    share: Fraction | None = None
    """Null if it is suppressed, as are all the fields below."""
    share_low: Fraction | None = None
    share_high: Fraction | None = None
    means: Annotated[list[float | None], Field(fail_fast=True)] | None = None
    """In the knowledge's columns and units. Null where too few rows have a value."""

    @model_validator(mode="after")
    def _check_interval(self) -> Self:
        ends = [self.share_low, self.share, self.share_high]
        given = [end for end in ends if end is not None]
        if given and sorted(given) != ends:
            raise ValueError("needs share_low, share and share_high in rising order, or none")
        return self


class SiteSummary(RequestBody):
    """Shares and group means. It holds no row and no count."""

    format_version: Literal[1] = 1
    site: Name
    period: Name | None = None
    """Such as 2026-03. Periods are put in the order of their text."""
    knowledge: Hash
    """The hash of the knowledge that named the rows."""
    features: Headings | None = None
    has_doubts: bool = False
    """Whether the site's result had notes that cast doubt on the names."""
    groups: Annotated[list[GroupSummary], Field(min_length=1, fail_fast=True)]

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        widths = {len(each.means) for each in self.groups if each.means is not None}
        if len(widths | ({len(self.features)} if self.features else set())) > 1:
            raise ValueError("needs one mean, or null, for each feature")
        if len({each.name for each in self.groups}) < len(self.groups):
            raise ValueError("has a group twice")
        return self


class SentSummary(Reply):
    id: str
    knowledge_id: str
    sender: str
    """The organisation that sent it."""
    site: str
    period: str | None
    created_at: datetime


class ReceivedSummary(SentSummary):
    summary: SiteSummary

    def attributed(self) -> SiteSummary:
        """With the sender beside the site's name, so that none can pass as another."""
        site = self.sender if self.site == self.sender else f"{self.sender}/{self.site}"
        return self.summary.model_copy(update={"site": site})
