"""Publishing, finding and sharing knowledge."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from centroshare_schemas.base import Page
from centroshare_schemas.knowledge import (
    Grant,
    KnowledgeDetail,
    KnowledgeSummary,
    Memberships,
    MembershipsRequest,
    NewKnowledge,
)
from centroshare_service import knowledge
from centroshare_service.auth import AnyMember, Publisher, Submitter
from centroshare_service.bodies import JSON, LargeJson, json_body
from centroshare_service.dependencies import IdempotencyKey, Paging, StoresDep
from centroshare_service.helpers import Helpers
from centroshare_service.knowledge import summarise
from centroshare_service.openapi import KNOWLEDGE_EXAMPLE, MEMBERSHIPS_EXAMPLE, takes

router = APIRouter(tags=["knowledge"])


@router.post("/knowledge", status_code=201, openapi_extra=takes(NewKnowledge, KNOWLEDGE_EXAMPLE))
async def publish(
    member: Publisher,
    helpers: Helpers,
    body: LargeJson,
    response: Response,
    token: IdempotencyKey = None,
) -> KnowledgeSummary:
    """Publish centroids. They never change: the same name again makes the next version."""
    published = await helpers.run(knowledge.publish, member, body, token)
    response.headers["Location"] = f"/knowledge/{published.id}"
    return published


@router.get("/knowledge")
def list_knowledge(
    member: AnyMember,
    stores: StoresDep,
    window: Paging,
    reference: Annotated[
        str | None, Query(max_length=400, description="Find only `owner/name[@version]`.")
    ] = None,
) -> Page[KnowledgeSummary]:
    """Your own, and what is shared with you."""
    if reference is None:
        records, cursor = stores.knowledge.page(member.org.id, window)
    else:
        records, cursor = [stores.knowledge.visible(member.org.id, reference)], None
    return Page(items=[summarise(stores, member, record) for record in records], next_cursor=cursor)


@router.get("/knowledge/{knowledge_id}", response_model=KnowledgeDetail)
async def read_knowledge(member: AnyMember, helpers: Helpers, knowledge_id: str) -> Response:
    return Response(await helpers.run(knowledge.detail_json, member, knowledge_id), media_type=JSON)


@router.delete("/knowledge/{knowledge_id}", status_code=204)
def delete_knowledge(member: Publisher, stores: StoresDep, knowledge_id: str) -> None:
    """Delete one version. Jobs that were accepted with it still run."""
    stores.knowledge.delete(member.actor, member.org.id, knowledge_id)


@router.post("/knowledge/{knowledge_id}/grants", openapi_extra=takes(Grant, {"org": "*"}))
def grant(
    member: Publisher,
    stores: StoresDep,
    knowledge_id: str,
    body: Annotated[Grant, Depends(json_body(Grant))],
) -> KnowledgeSummary:
    """Share this version."""
    record = stores.knowledge.grant(member.actor, member.org.id, knowledge_id, body.org)
    return summarise(stores, member, record)


@router.delete("/knowledge/{knowledge_id}/grants/{org}", status_code=204)
def revoke(member: Publisher, stores: StoresDep, knowledge_id: str, org: str) -> None:
    """Stop sharing every version under this name, at once."""
    stores.knowledge.revoke(member.actor, member.org.id, knowledge_id, org)


@router.post(
    "/knowledge/{knowledge_id}/memberships",
    response_model=Memberships,
    openapi_extra=takes(MembershipsRequest, MEMBERSHIPS_EXAMPLE),
)
async def memberships(
    member: Submitter, helpers: Helpers, knowledge_id: str, body: LargeJson
) -> Response:
    """Ũ: your rows' memberships in the source's centroids. The rows are not stored."""
    reply = await helpers.run(knowledge.memberships_json, member, knowledge_id, body)
    return Response(reply, media_type=JSON)
