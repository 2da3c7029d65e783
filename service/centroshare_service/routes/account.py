"""An organisation's own identity, keys and audit log."""

from typing import Annotated

from fastapi import APIRouter, Query

from centroshare_core import signing
from centroshare_schemas.base import Page
from centroshare_schemas.organisations import AuditEntry, CreatedKey, Identity, Key, NewKey
from centroshare_service.auth import Caller, Manager, Reader
from centroshare_service.dependencies import (
    DEFAULT_PAGE_SIZE,
    PageSize,
    Paging,
    StoresDep,
    json_body,
)
from centroshare_service.knowledge import signing_secret
from centroshare_service.openapi import takes
from centroshare_storage import audit
from centroshare_storage.records import Window

router = APIRouter(tags=["account"])


@router.get("/whoami")
def whoami(caller: Caller, stores: StoresDep) -> Identity:
    if caller is None:
        return Identity(admin=True)
    public_key = signing.public_key(signing_secret(stores, caller.org.id))
    return Identity(
        name=caller.org.name,
        id=caller.org.id,
        key_id=caller.key.id,
        scopes=caller.key.scopes,
        public_key=public_key,
        fingerprint=signing.fingerprint(public_key),
    )


@router.post(
    "/keys", status_code=201, openapi_extra=takes(NewKey, {"name": "nightly", "scopes": ["jobs"]})
)
def create_key(
    member: Manager, stores: StoresDep, body: Annotated[NewKey, json_body(NewKey)]
) -> CreatedKey:
    key, secret = stores.keys.create(member.actor, member.org.id, body.name, body.scopes)
    return CreatedKey(**key.model_dump(), api_key=secret)


@router.get("/keys")
def list_keys(member: Manager, stores: StoresDep, window: Paging) -> Page[Key]:
    return Page[Key].model_validate(stores.keys.page(member.org.id, window))


@router.post("/keys/{key_id}/rotate", status_code=201)
def rotate_key(member: Manager, stores: StoresDep, key_id: str) -> CreatedKey:
    """Revoke the key, and make one with the same name and scopes."""
    key, secret = stores.keys.rotate(member.actor, member.org.id, key_id)
    return CreatedKey(**key.model_dump(), api_key=secret)


@router.delete("/keys/{key_id}", status_code=204)
def revoke_key(member: Manager, stores: StoresDep, key_id: str) -> None:
    stores.keys.revoke(member.actor, member.org.id, key_id)


@router.get("/audit")
def read_audit_log(
    member: Reader,
    stores: StoresDep,
    limit: PageSize = DEFAULT_PAGE_SIZE,
    cursor: Annotated[str | None, Query(pattern=r"^[1-9][0-9]{0,14}-[0-9]{1,9}$")] = None,
) -> Page[AuditEntry]:
    """What your organisation did, and what others did with its knowledge."""
    return audit.read(stores.redis, member.org.id, Window(limit, cursor))
