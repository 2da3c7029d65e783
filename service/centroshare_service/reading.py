"""What callers ask of published knowledge: its content, and their rows' memberships in it."""

from centroshare_core.errors import LimitError
from centroshare_core.estimators.ktcm import source_memberships
from centroshare_core.preprocessing.units import unit_mismatches
from centroshare_core.tables import as_table
from centroshare_core.tables.features import aligned, as_features
from centroshare_schemas.knowledge import KnowledgeDetail, Memberships, MembershipsRequest
from centroshare_service.auth import Member
from centroshare_service.bodies import parse
from centroshare_service.offloading import LIGHT_BYTES, LIGHT_CELLS, LIGHT_COLUMNS, offload_if
from centroshare_service.publishing import summarise
from centroshare_storage.deployment import Deployment


def detail_json(stores: Deployment, member: Member, knowledge_id: str) -> str:
    record = stores.library.visible(member.org.id, knowledge_id)
    offload_if(record.size > LIGHT_BYTES)
    content = stores.library.content(record).to_dict()
    stores.library.log_reading(member.actor, "read", record)
    return KnowledgeDetail(
        **content | summarise(stores, member, record).model_dump()
    ).model_dump_json()


def memberships_json(stores: Deployment, member: Member, knowledge_id: str, body: bytes) -> str:
    record = stores.library.usable(member.org.id, knowledge_id)
    offload_if(len(body) + record.size > LIGHT_BYTES or record.n_features > LIGHT_COLUMNS)
    asked, limit = parse(MembershipsRequest, body), stores.limits.membership_cells
    cells = len(asked.data) * max(record.n_clusters, record.n_features)
    if cells > limit:
        raise LimitError("data", f"is past the limit of {limit:,} cells. Send the rows in batches.")
    offload_if(cells > LIGHT_CELLS // 100)  # The reply is text, which is slow to write.
    knowledge = stores.library.content(record)
    rows = as_features(as_table(asked.data, asked.features), knowledge)
    shares = source_memberships(knowledge, rows, **asked.model_dump(exclude={"data", "features"}))
    stores.library.log_reading(member.actor, "used", record, " for memberships")
    # Told, not refused: that verdict rests on all the rows, and a row's answer must not.
    notes = [*rows.notes, *unit_mismatches(rows, aligned(knowledge, rows))]
    names = list(knowledge.cluster_names)
    return Memberships(
        memberships=shares.tolist(), cluster_names=names, notes=notes
    ).model_dump_json()
