"""How published knowledge is stored. The content stands apart, so that lists stay light."""

import hashlib
from datetime import UTC, datetime
from typing import Any

from centroshare_schemas.knowledge import EVERYONE, PrivacySpent
from centroshare_storage.records import Record


class KnowledgeRecord(Record):
    kind = "knowledge"

    org_id: str
    owner: str
    name: str
    version: int = 0
    hash: str
    description: str | None
    n_clusters: int
    n_features: int
    privacy: dict[str, int | float] | None
    readers: list[str]
    """Organisation ids, or EVERYONE."""
    expires_at: datetime | None
    publication: dict[str, Any] | None = None
    """For imported knowledge, the publisher's signed statement."""
    size: int

    @property
    def reference(self) -> str:
        return f"{self.owner}/{self.name}@{self.version}"

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= datetime.now(UTC)

    def is_shared_with(self, org_id: str) -> bool:
        return not self.expired and (org_id in self.readers or EVERYONE in self.readers)


class ContentRecord(Record):
    kind = "knowledge-content"

    content: dict[str, Any]


class SeriesRecord(Record):
    """The versions under one name. It outlives them: deleting gives no number or budget back."""

    kind = "knowledge-series"

    versions: list[str] = []
    budgets: dict[str, tuple[float, float] | None] = {}
    """(ε, δ) by content hash; None for a release without differential privacy."""

    @staticmethod
    def id_of(org_id: str, name: str) -> str:
        return f"{org_id}:{hashlib.sha256(name.encode()).hexdigest()}"

    def with_release(self, record: KnowledgeRecord) -> "SeriesRecord":
        privacy = record.privacy or {}
        budget = (privacy["epsilon"], privacy.get("delta", 0.0)) if "epsilon" in privacy else None
        return self.changed(
            versions=[*self.versions, record.id], budgets=self.budgets | {record.hash: budget}
        )

    def spent(self) -> PrivacySpent | None:
        budgets = [budget for budget in self.budgets.values() if budget]
        if not budgets:
            return None
        return PrivacySpent(
            epsilon=sum(epsilon for epsilon, _ in budgets),
            delta=sum(delta for _, delta in budgets),
            releases_without_guarantee=len(self.budgets) - len(budgets),
        )
