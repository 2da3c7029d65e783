"""Moving signed knowledge between deployments. The server itself fetches nothing."""

from typing import Annotated

from fastapi import APIRouter, Response
from starlette.concurrency import run_in_threadpool

from centroshare_schemas import knowledge as wire
from centroshare_schemas.base import Page
from centroshare_schemas.knowledge import KnowledgeFile, KnowledgeSummary, NewPublisher
from centroshare_service import knowledge
from centroshare_service.auth import AnyMember, Publisher
from centroshare_service.dependencies import JSON, LargeJson, Paging, StoresDep, json_body
from centroshare_service.downloads import attachment
from centroshare_service.helpers import LIGHT_BYTES, Helpers
from centroshare_service.openapi import PUBLISHER_EXAMPLE, SIGNED_EXAMPLE, takes

router = APIRouter(tags=["exchange"])


@router.get("/knowledge/{knowledge_id}/export", response_model=KnowledgeFile)
async def export_knowledge(
    member: Publisher, stores: StoresDep, helpers: Helpers, knowledge_id: str
) -> Response:
    """A file signed with your organisation's key. Whoever holds it can use it."""
    record = await run_in_threadpool(stores.knowledge.owned, member.org.id, knowledge_id)
    reply = await helpers.run(record.size > LIGHT_BYTES, knowledge.export_file, member, record)
    return Response(reply, headers=attachment(f"{record.id}.json"), media_type=JSON)


@router.post("/imports", status_code=201, openapi_extra=takes(KnowledgeFile, SIGNED_EXAMPLE))
async def import_knowledge(
    member: Publisher, helpers: Helpers, body: LargeJson
) -> KnowledgeSummary:
    """Take in an exported file, if it is unaltered and you trust its publisher."""
    return await helpers.run(len(body) > LIGHT_BYTES, knowledge.import_file, member, body)


@router.post("/trust", status_code=201, openapi_extra=takes(NewPublisher, PUBLISHER_EXAMPLE))
def trust_publisher(
    member: Publisher, stores: StoresDep, body: Annotated[NewPublisher, json_body(NewPublisher)]
) -> wire.Publisher:
    added = stores.trust.add(member.actor, member.org.id, body.name, body.public_key)
    return wire.Publisher.model_validate(added)


@router.get("/trust")
def list_publishers(member: AnyMember, stores: StoresDep, window: Paging) -> Page[wire.Publisher]:
    return Page[wire.Publisher].model_validate(stores.trust.page(member.org.id, window))


@router.delete("/trust/{name}", status_code=204)
def distrust_publisher(member: Publisher, stores: StoresDep, name: str) -> None:
    """What was imported already stays."""
    stores.trust.remove(member.actor, member.org.id, name)
