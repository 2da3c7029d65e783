"""The operator's routes."""

from typing import Annotated

from fastapi import APIRouter, Depends

from centroshare_schemas.base import Page
from centroshare_schemas.organisations import (
    ALL_SCOPES,
    CreatedKey,
    CreatedOrg,
    NewOrg,
    Org,
    OrgChange,
)
from centroshare_service.auth import require_admin
from centroshare_service.dependencies import Paging, StoresDep, json_body
from centroshare_service.openapi import takes
from centroshare_storage.audit import OPERATOR

router = APIRouter(tags=["organisations"], dependencies=[Depends(require_admin)])


@router.post("/orgs", status_code=201, openapi_extra=takes(NewOrg, {"name": "clinic"}))
def create_org(stores: StoresDep, body: Annotated[NewOrg, json_body(NewOrg)]) -> CreatedOrg:
    org, secret = stores.organisations.create(body.name)
    return CreatedOrg(**org.model_dump(), api_key=secret)


@router.get("/orgs")
def list_orgs(stores: StoresDep, window: Paging) -> Page[Org]:
    return Page[Org].model_validate(stores.organisations.page(window))


@router.patch("/orgs/{name}", openapi_extra=takes(OrgChange, {"disabled": False}))
def change_org(
    stores: StoresDep, name: str, body: Annotated[OrgChange, json_body(OrgChange)]
) -> Org:
    return Org.model_validate(stores.organisations.set_disabled(name, body.disabled))


@router.delete("/orgs/{name}", status_code=204)
def remove_org(stores: StoresDep, name: str) -> None:
    """Delete the organisation with its keys, knowledge, jobs and audit log."""
    stores.remove_organisation(name)


@router.post("/orgs/{name}/keys", status_code=201)
def issue_key(stores: StoresDep, name: str) -> CreatedKey:
    """For an organisation that has lost its keys. Its audit log shows that you did this."""
    org = stores.organisations.named(name)
    key, secret = stores.keys.create(OPERATOR, org.id, "issued by the operator", ALL_SCOPES)
    return CreatedKey(**key.model_dump(), api_key=secret)
