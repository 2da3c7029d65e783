"""Publishing, finding and sharing knowledge."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from centroshare_core.errors import LimitError
from centroshare_core.intake import aligned, take_rows
from centroshare_core.reference import source_memberships
from centroshare_core.tables import as_table
from centroshare_core.units import unit_mismatches
from centroshare_schemas.base import Page
from centroshare_schemas.knowledge import (
    Grant,
    KnowledgeDetail,
    KnowledgeSummary,
    Memberships,
    MembershipsRequest,
    NewKnowledge,
)
from centroshare_service import publishing
from centroshare_service.auth import AnyMember, Publisher, Submitter
from centroshare_service.bodies import json_body
from centroshare_service.dependencies import IdempotencyKey, Paging, Stores
from centroshare_service.openapi import KNOWLEDGE_EXAMPLE, MEMBERSHIPS_EXAMPLE, takes
from centroshare_service.publishing import summarise

router = APIRouter(tags=["knowledge"])


@router.post("/knowledge", status_code=201, openapi_extra=takes(NewKnowledge, KNOWLEDGE_EXAMPLE))
def publish(
    member: Publisher,
    stores: Stores,
    body: Annotated[NewKnowledge, Depends(json_body(NewKnowledge))],
    response: Response,
    token: IdempotencyKey = None,
) -> KnowledgeSummary:
    """Publish centroids. They never change: the same name again makes the next version."""
    record = publishing.publish(stores, member, body, token)
    response.headers["Location"] = f"/knowledge/{record.id}"
    return summarise(stores, member, record)


@router.get("/knowledge")
def list_knowledge(
    member: AnyMember,
    stores: Stores,
    window: Paging,
    reference: Annotated[
        str | None, Query(max_length=400, description="Find only `owner/name[@version]`.")
    ] = None,
) -> Page[KnowledgeSummary]:
    """Your own, and what is shared with you."""
    if reference is None:
        records, cursor = stores.library.page(member.org.id, window)
    else:
        records, cursor = [stores.library.visible(member.org.id, reference)], None
    return Page(items=[summarise(stores, member, record) for record in records], next_cursor=cursor)


@router.get("/knowledge/{knowledge_id}")
def read_knowledge(member: AnyMember, stores: Stores, knowledge_id: str) -> KnowledgeDetail:
    record = stores.library.visible(member.org.id, knowledge_id)
    content = stores.library.content(record).to_dict()
    stores.library.log(stores.redis, member.actor, "read", record)
    return KnowledgeDetail(**content | summarise(stores, member, record).model_dump())


@router.delete("/knowledge/{knowledge_id}", status_code=204)
def delete_knowledge(member: Publisher, stores: Stores, knowledge_id: str) -> None:
    """Delete one version. Jobs that were accepted with it still run."""
    stores.library.delete(member.actor, member.org.id, knowledge_id)


@router.post("/knowledge/{knowledge_id}/grants", openapi_extra=takes(Grant, {"org": "*"}))
def grant(
    member: Publisher,
    stores: Stores,
    knowledge_id: str,
    body: Annotated[Grant, Depends(json_body(Grant))],
) -> KnowledgeSummary:
    """Share this version."""
    record = stores.library.grant(member.actor, member.org.id, knowledge_id, body.org)
    return summarise(stores, member, record)


@router.delete("/knowledge/{knowledge_id}/grants/{org}", status_code=204)
def revoke(member: Publisher, stores: Stores, knowledge_id: str, org: str) -> None:
    """Stop sharing every version under this name, at once."""
    stores.library.revoke(member.actor, member.org.id, knowledge_id, org)


@router.post(
    "/knowledge/{knowledge_id}/memberships",
    openapi_extra=takes(MembershipsRequest, MEMBERSHIPS_EXAMPLE),
)
def memberships(
    member: Submitter,
    stores: Stores,
    knowledge_id: str,
    body: Annotated[MembershipsRequest, Depends(json_body(MembershipsRequest))],
) -> Memberships:
    """Ũ: your rows' memberships in the source's centroids. The rows are not stored."""
    record = stores.library.usable(member.org.id, knowledge_id)
    if len(body.data) * record.n_clusters > (limit := stores.limits.membership_cells):
        raise LimitError("data", f"rows × clusters is past {limit:,}. Send the rows in batches.")
    knowledge = stores.library.content(record)
    rows = take_rows(as_table(body.data, body.features), knowledge)
    shares = source_memberships(knowledge, rows, **body.model_dump(exclude={"data", "features"}))
    stores.library.log(stores.redis, member.actor, "used", record, " for memberships")
    # Told, not refused: that verdict rests on all the rows, and a row's answer must not.
    notes = [*rows.notes, *unit_mismatches(rows, aligned(knowledge, rows))]
    names = list(knowledge.cluster_names)
    return Memberships(memberships=shares.tolist(), cluster_names=names, notes=notes)
