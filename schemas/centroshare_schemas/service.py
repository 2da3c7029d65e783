"""What a deployment says about itself."""

from typing import Literal

from centroshare_schemas.base import Reply


class Parameter(Reply):
    meaning: str
    allowed: str


class Algorithm(Reply):
    name: str
    summary: str
    needs_knowledge: bool
    params: dict[str, Parameter]


class Health(Reply):
    status: Literal["ok"] = "ok"
    version: str


class Readiness(Reply):
    status: Literal["ready"] = "ready"
    workers: int
    """With none, jobs are kept but wait."""
