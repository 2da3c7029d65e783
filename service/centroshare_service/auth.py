"""Who is calling, and whether they may."""

import hmac
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from centroshare_schemas.organisations import ALL_SCOPES, Scope
from centroshare_schemas.problems import Code
from centroshare_service.dependencies import Stores
from centroshare_storage.api_keys import KeyRecord, digest
from centroshare_storage.audit import Actor
from centroshare_storage.errors import Refusal
from centroshare_storage.organisations import OrgRecord

Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]


@dataclass(frozen=True)
class Member:
    """A caller with an organisation's key."""

    org: OrgRecord
    key: KeyRecord

    @property
    def actor(self) -> Actor:
        return Actor(self.org.id, self.org.name, self.key.id)

    @property
    def has_all_scopes(self) -> bool:
        return set(self.key.scopes) == set(ALL_SCOPES)


def identify(request: Request, stores: Stores, bearer: Bearer) -> Member | None:
    """None for the operator. Raises for anyone else who is not a member."""
    if bearer is None:
        raise Refusal(Code.UNAUTHENTICATED, "Send your key as `Authorization: Bearer KEY`.")
    key = stores.keys.find(bearer.credentials)
    org = key and stores.organisations.get(key.org_id)
    if not (key and org):
        if stores.is_admin_key(bearer.credentials):
            return None
        raise Refusal(Code.UNAUTHENTICATED, "That key is not known here, or was revoked.")
    request.state.org_id = org.id
    if org.disabled:
        raise Refusal(Code.FORBIDDEN, "Your organisation is disabled. Ask the operator.")
    request.app.state.rate_limiter.count(org.id)
    return Member(org, key)


Caller = Annotated[Member | None, Depends(identify)]


def _with_any(*scopes: Scope) -> Callable[[Member | None], object]:
    async def check(caller: Caller) -> Member:
        if caller is None:
            raise Refusal(Code.FORBIDDEN, "This needs an organisation's key, not the admin key.")
        if set(scopes).isdisjoint(caller.key.scopes):
            raise Refusal(Code.FORBIDDEN, f"This needs a key with the scope {' or '.join(scopes)}.")
        return caller

    return check


AnyMember = Annotated[Member, Depends(_with_any(*ALL_SCOPES))]
Publisher = Annotated[Member, Depends(_with_any("publish"))]
Submitter = Annotated[Member, Depends(_with_any("jobs"))]
JobReader = Annotated[Member, Depends(_with_any("jobs", "read"))]
Reader = Annotated[Member, Depends(_with_any("read"))]


async def _manager(member: AnyMember) -> Member:
    # Or a narrow key could make itself a wider one.
    if not member.has_all_scopes:
        raise Refusal(Code.FORBIDDEN, "Managing keys needs a key with every scope.")
    return member


Manager = Annotated[Member, Depends(_manager)]


async def require_admin(caller: Caller) -> None:
    if caller is not None:
        raise Refusal(Code.FORBIDDEN, "This needs the admin key.")


def require_scraper(request: Request, stores: Stores, bearer: Bearer) -> None:
    """The metrics key, which opens nothing else, or the admin key."""
    known = stores.settings.metrics_key
    if known and bearer:  # noqa: SIM102
        if hmac.compare_digest(digest(known.get_secret_value()), digest(bearer.credentials)):
            return
    if identify(request, stores, bearer) is not None:
        raise Refusal(Code.FORBIDDEN, "This needs the metrics key or the admin key.")
