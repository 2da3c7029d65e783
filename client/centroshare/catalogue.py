"""The half of `Client` that deals with knowledge."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from centroshare.transport import Transport, segment
from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from centroshare_core.tables import open_table
from centroshare_core.tables.features import as_features
from centroshare_core.utils.typing import Floats
from centroshare_core.utils.validation import parse_options
from centroshare_schemas.knowledge import (
    KnowledgeContent,
    KnowledgeDetail,
    KnowledgeSummary,
    Memberships,
)
from centroshare_schemas.options import TableOptions

Reference = str | KnowledgeSummary
"""An id, `owner/name[@version]`, or what `publish` returned."""


def as_knowledge(detail: KnowledgeDetail) -> Knowledge:
    return Knowledge(**detail.model_dump(include=set(KnowledgeContent.model_fields)))


class Catalogue:
    _transport: Transport

    def publish(
        self,
        knowledge: Knowledge,
        name: str,
        *,
        shared_with: Sequence[str] = (),
        description: str | None = None,
        expires_at: datetime | None = None,
    ) -> KnowledgeSummary:
        """Send the centroids. `shared_with` lists organisations, or is "*" for all."""
        if not isinstance(knowledge, Knowledge):
            raise InputError("knowledge", "must be a Knowledge, never rows. See extract_knowledge.")
        body = knowledge.to_dict() | {
            "name": name,
            "shared_with": [shared_with] if isinstance(shared_with, str) else list(shared_with),
            "description": description,
            "expires_at": expires_at and expires_at.astimezone().isoformat(),
        }
        return self._transport.call(KnowledgeSummary, "POST", "/knowledge", json=body, keyed=True)

    def list_knowledge(self) -> Iterator[KnowledgeSummary]:
        return self._transport.list(KnowledgeSummary, "/knowledge")

    def find_knowledge(self, reference: str) -> KnowledgeSummary:
        """By id or `owner/name[@version]`, without reading its content."""
        return next(self._transport.list(KnowledgeSummary, "/knowledge", reference=reference))

    def describe_knowledge(self, knowledge: Reference) -> KnowledgeDetail:
        return self._transport.call(KnowledgeDetail, "GET", self._path(knowledge))

    def knowledge(self, knowledge: Reference) -> Knowledge:
        """Fetch it, to use with the estimators on this machine."""
        return as_knowledge(self.describe_knowledge(knowledge))

    def delete_knowledge(self, knowledge: Reference) -> None:
        self._transport.send("DELETE", self._path(knowledge))

    def grant(self, knowledge: Reference, org: str) -> KnowledgeSummary:
        path, body = f"{self._path(knowledge)}/grants", {"org": org}
        return self._transport.call(KnowledgeSummary, "POST", path, json=body, repeatable=True)

    def revoke(self, knowledge: Reference, org: str) -> None:
        """From every version under its name."""
        path = f"{self._path(knowledge)}/grants/{segment(org)}"
        self._transport.send("DELETE", path, repeatable=True)

    def export_knowledge(self, knowledge: Reference, path: str | Path) -> None:
        """Write a file signed with your organisation's key."""
        Path(path).write_bytes(
            self._transport.send("GET", f"{self._path(knowledge)}/export").content
        )

    def import_knowledge(self, path: str | Path) -> KnowledgeSummary:
        Knowledge.load(path)  # So that a table named by mistake never leaves this machine.
        content, headers = Path(path).read_bytes(), {"Content-Type": "application/json"}
        return self._transport.call(
            KnowledgeSummary, "POST", "/imports", content=content, headers=headers
        )

    def memberships(
        self,
        knowledge: Reference,
        data: Any,
        *,
        rule: str = "fcm",
        m: float | None = None,
        beta: float | None = None,
        scaling: str = "auto",
        **options: Any,
    ) -> Floats:
        """Ũ (N×K): the rows' memberships in the source's centroids."""
        detail = self.describe_knowledge(knowledge)
        parsed = parse_options(TableOptions, options)
        rows = as_features(open_table(data, parsed, parsed.features), as_knowledge(detail), parsed)
        cells = np.where(np.isnan(rows.values), np.array(None), rows.values).tolist()
        body = {"data": cells, "features": rows.names, "rule": rule, "m": m, "beta": beta}
        path = f"{self._path(detail)}/memberships"
        body["scaling"] = scaling
        reply = self._transport.call(Memberships, "POST", path, json=body, repeatable=True)
        return np.array(reply.memberships)

    def _id(self, knowledge: Reference) -> str:
        if isinstance(knowledge, KnowledgeSummary):
            return knowledge.id
        if not isinstance(knowledge, str):
            raise InputError("knowledge", "must be published first. Or use centroshare.cluster.")
        return self.find_knowledge(knowledge).id if "/" in knowledge else knowledge

    def _path(self, knowledge: Reference) -> str:
        return f"/knowledge/{segment(self._id(knowledge))}"
