"""API keys. Only their hashes are stored; being random and long, they need no slow hash."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from redis import Redis
from redis.client import Pipeline

from centroshare_schemas.organisations import Scope
from centroshare_storage import audit
from centroshare_storage.audit import Actor
from centroshare_storage.connection import key, text, transact
from centroshare_storage.errors import not_found
from centroshare_storage.records import Index, Record, Window, new_id


class KeyRecord(Record):
    kind = "key"

    org_id: str
    name: str | None
    scopes: list[Scope]
    digest: str


def new_secret() -> str:
    return f"cs_{secrets.token_urlsafe(32)}"


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def issue(
    pipe: Pipeline, actor: Actor, org_id: str, name: str | None, scopes: Sequence[Scope]
) -> tuple[KeyRecord, str]:
    """Add a key in the caller's transaction; return it with its secret."""
    secret = new_secret()
    record = KeyRecord(
        id=new_id("key"),
        org_id=org_id,
        name=name,
        scopes=sorted(set(scopes)),
        digest=digest(secret),
    )
    record.write(pipe)
    pipe.set(key("key-digest", record.digest), record.id)
    Index("keys", org_id).add(pipe, record.id)
    audit.record(pipe, actor, "key.created", record.id, org_id, ", ".join(record.scopes))
    return record, secret


@dataclass(frozen=True)
class ApiKeys:
    redis: Redis

    def find(self, secret: str) -> KeyRecord | None:
        key_id = self.redis.get(key("key-digest", digest(secret)))
        return None if key_id is None else KeyRecord.read(self.redis, text(key_id))

    def create(
        self, actor: Actor, org_id: str, name: str | None, scopes: Sequence[Scope]
    ) -> tuple[KeyRecord, str]:
        with self.redis.pipeline() as pipe:
            issued = issue(pipe, actor, org_id, name, scopes)
            pipe.execute()
        return issued

    def page(self, org_id: str, window: Window) -> tuple[list[KeyRecord], str | None]:
        ids, cursor = Index("keys", org_id).page(self.redis, window)
        return KeyRecord.read_all(self.redis, ids), cursor

    def rotate(self, actor: Actor, org_id: str, key_id: str) -> tuple[KeyRecord, str]:
        def replace(pipe: Pipeline) -> tuple[KeyRecord, str]:
            old = _withdraw(pipe, actor, org_id, key_id)
            return issue(pipe, actor, org_id, old.name, old.scopes)

        return transact(self.redis, replace, KeyRecord.key(key_id))

    def revoke(self, actor: Actor, org_id: str, key_id: str) -> None:
        transact(
            self.redis, lambda pipe: _withdraw(pipe, actor, org_id, key_id), KeyRecord.key(key_id)
        )

    def revoke_all(self, actor: Actor, org_id: str) -> None:
        for key_id in Index("keys", org_id).scan(self.redis):
            self.revoke(actor, org_id, key_id)


def _withdraw(pipe: Pipeline, actor: Actor, org_id: str, key_id: str) -> KeyRecord:
    record = KeyRecord.read(pipe, key_id)
    if record is None or record.org_id != org_id:
        raise not_found("key")
    pipe.multi()
    record.erase(pipe)
    pipe.delete(key("key-digest", record.digest))
    Index("keys", org_id).remove(pipe, key_id)
    audit.record(pipe, actor, "key.revoked", key_id, org_id)
    return record
