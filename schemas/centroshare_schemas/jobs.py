"""Jobs: what is asked, and how it is going."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from centroshare_schemas.base import Cells, Heading, Headings, Reply, Request

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")
LONGEST_WAIT = 60
SEED_BOUND = 2**32

Reference = Annotated[str, Field(max_length=400)]
Label = str | int | float | bool | None


class JobOptions(Request):
    knowledge_id: Reference | None = None
    """An id, or `owner/name[@version]`."""
    knowledge_ids: Annotated[list[Reference], Field(fail_fast=True)] | None = None
    """Several sources, for `auto`."""
    algorithm: str = "auto"
    n_clusters: int | None = None
    """The default is the source's count."""
    params: dict[str, Any] = {}
    """The algorithm's own parameters. A list of values is searched."""
    scaling: Literal["auto", "none"] = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    """Drawn at submission if left out."""
    true_labels: Annotated[list[Label], Field(fail_fast=True)] | None = None
    """One for each row. They are scored against, and rank a search; no fit sees them."""
    features: Headings | None = None
    """Names for the columns of `data`, or of a file that has none."""
    columns: Headings | None = None
    """Use only these columns."""
    ignore: Headings = []
    truth: Heading | None = None
    """A column to take `true_labels` from."""
    rename: dict[Heading, Heading] = {}
    """From the table's names to the knowledge's."""
    missing: dict[Heading, list[float | Heading]] = {}
    """For a column, the values that mean "not measured"."""
    categorical: Headings = []
    allow_partial: bool = False
    """Go on although some of the knowledge's features and some columns found no partner."""

    @property
    def references(self) -> list[str]:
        return self.knowledge_ids or ([] if self.knowledge_id is None else [self.knowledge_id])

    def task_options(self) -> dict[str, Any]:
        """What decides the fit, once the table, the knowledge and the seed are at hand."""
        settled = {"knowledge_id", "knowledge_ids", "features", "seed"}
        return {name: getattr(self, name) for name in JobOptions.model_fields.keys() - settled}


class NewJob(JobOptions):
    data: Cells
    """One row for each record. Null is a missing value."""


class UploadOptions(JobOptions):
    """The fields beside `file` in a multipart job. Objects are written as JSON."""

    sheet: Heading | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, Field(max_length=40)] | None = None
    delimiter: Annotated[str, Field(max_length=3)] | None = None
    header_line: Annotated[int, Field(ge=0, le=10**9)] | None = None
    """The line of the column names; 0 if there is none."""


class Source(Reply):
    id: str | None = None
    reference: str | None = None
    hash: str


class Job(Reply):
    id: str
    status: Status
    progress: float
    """From 0 to 1. A fit that converges early jumps to 1."""
    error: str | None
    """Why a failed job failed."""
    algorithm: str
    n_rows: int
    n_features: int
    seed: int
    sources: list[Source]
    attempts: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    expires_at: datetime | None
    """When the result is deleted."""
