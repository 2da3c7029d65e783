"""Organisations, their keys and their audit log."""

from datetime import datetime
from typing import Annotated, Literal, get_args

from pydantic import Field

from centroshare_schemas.base import Name, Reply, RequestBody

Scope = Literal["publish", "jobs", "read"]
ALL_SCOPES: tuple[Scope, ...] = get_args(Scope)

# No "/" or "@", which structure a reference to knowledge, and no "*", which means everyone.
OrgName = Annotated[str, Field(max_length=64, pattern=r"^\w([\w .&'()-]*[\w.)])?$")]


class NewOrg(RequestBody):
    name: OrgName


class OrgChange(RequestBody):
    disabled: bool
    """While disabled, its keys are refused and others cannot use its knowledge."""


class Org(Reply):
    id: str
    name: str
    disabled: bool
    created_at: datetime


class CreatedOrg(Org):
    api_key: str
    """Shown once. Only its hash is stored."""


class NewKey(RequestBody):
    name: Name | None = None
    scopes: Annotated[list[Scope], Field(min_length=1, max_length=3)] = list(ALL_SCOPES)


class Key(Reply):
    id: str
    name: str | None
    scopes: list[Scope]
    created_at: datetime


class CreatedKey(Key):
    api_key: str
    """Shown once. Only its hash is stored."""


class Identity(Reply):
    name: str | None = None
    """The organisation. Null for the admin key."""
    id: str | None = None
    admin: bool = False
    key_id: str | None = None
    scopes: list[Scope] = []
    public_key: str | None = None
    """Checks this organisation's exported knowledge. Give it to those who will import."""
    fingerprint: str | None = None


class AuditEntry(Reply):
    id: str
    at: datetime
    actor: str | None
    """The organisation that acted. Null for the operator."""
    key_id: str | None = None
    """Given only in the actor's own log."""
    action: str
    subject: str
    detail: str | None = None
