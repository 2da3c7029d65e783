"""Organisations, their API keys, and the publishers whose signatures they trust.

Everything refers to an organisation by its id, so a name that is used again inherits nothing.
Only the hashes of keys are stored. The keys are long and random, so they need no slow hash.
"""

import hashlib
import secrets
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from redis import Redis
from redis.client import Pipeline

from centroshare_core.signing import fingerprint
from centroshare_schemas.base import Page
from centroshare_schemas.organisations import ALL_SCOPES, Scope
from centroshare_schemas.problems import Code
from centroshare_storage import audit
from centroshare_storage.audit import OPERATOR, Actor
from centroshare_storage.errors import Refusal, not_found
from centroshare_storage.records import Index, Record, Window, key, new_id, transact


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


IssuedKey = tuple[KeyRecord, str]
"""A new key's record, and its secret."""


def _issue(
    pipe: Pipeline, actor: Actor, org_id: str, name: str | None, scopes: Sequence[Scope]
) -> IssuedKey:
    """Add a key in the caller's transaction."""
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
    Index(KeyRecord, "keys", org_id).add(pipe, record)
    audit.record(pipe, actor, "key.created", record.id, org_id, ", ".join(record.scopes))
    return record, secret


@dataclass(frozen=True)
class ApiKeys:
    redis: Redis

    def find(self, secret: str) -> KeyRecord | None:
        return KeyRecord.look_up(self.redis, key("key-digest", digest(secret)))

    def create(
        self, actor: Actor, org_id: str, name: str | None, scopes: Sequence[Scope]
    ) -> IssuedKey:
        return transact(self.redis, lambda pipe: _issue(pipe, actor, org_id, name, scopes))

    def page(self, org_id: str, window: Window) -> Page[KeyRecord]:
        return Index(KeyRecord, "keys", org_id).page(self.redis, window)

    def rotate(self, actor: Actor, org_id: str, key_id: str) -> IssuedKey:
        def replace(pipe: Pipeline) -> IssuedKey:
            old = _withdraw(pipe, actor, org_id, key_id)
            return _issue(pipe, actor, org_id, old.name, old.scopes)

        return transact(self.redis, replace, KeyRecord.key(key_id))

    def revoke(self, actor: Actor, org_id: str, key_id: str) -> None:
        transact(
            self.redis, lambda pipe: _withdraw(pipe, actor, org_id, key_id), KeyRecord.key(key_id)
        )

    def revoke_all(self, actor: Actor, org_id: str) -> None:
        for key_id in Index(KeyRecord, "keys", org_id).ids(self.redis):
            self.revoke(actor, org_id, key_id)


def _withdraw(pipe: Pipeline, actor: Actor, org_id: str, key_id: str) -> KeyRecord:
    record = KeyRecord.read(pipe, key_id)
    if record is None or record.org_id != org_id:
        raise not_found("key")
    pipe.multi()
    record.erase(pipe)
    pipe.delete(key("key-digest", record.digest))
    Index(KeyRecord, "keys", org_id).remove(pipe, record)
    audit.record(pipe, actor, "key.revoked", key_id, org_id)
    return record


class OrgRecord(Record):
    kind = "org"

    name: str
    disabled: bool = False


ORGANISATIONS = Index(OrgRecord, "orgs")


def _name_key(name: str) -> str:
    # Names that differ only in case or in Unicode form would invite sharing with the wrong one.
    return key("org-name", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Organisations:
    redis: Redis

    def create(self, name: str) -> tuple[OrgRecord, str]:
        """The new organisation and its first key."""

        def add(pipe: Pipeline) -> tuple[OrgRecord, str]:
            if pipe.exists(_name_key(name)):
                raise Refusal(Code.CONFLICT, "is taken. Choose another name.", "name")
            pipe.multi()
            org = OrgRecord(id=new_id("org"), name=name)
            org.write(pipe)
            pipe.set(_name_key(name), org.id)
            ORGANISATIONS.add(pipe, org)
            return org, _issue(pipe, OPERATOR, org.id, None, ALL_SCOPES)[1]

        return transact(self.redis, add, _name_key(name))

    def get(self, org_id: str) -> OrgRecord | None:
        return OrgRecord.read(self.redis, org_id)

    def find(self, name: str) -> OrgRecord | None:
        return OrgRecord.look_up(self.redis, _name_key(name))

    def named(self, name: str) -> OrgRecord:
        if org := self.find(name):
            return org
        raise not_found("organisation")

    def check_active(self, org_id: str) -> None:
        """Check again before writing: it may have been disabled since the request began."""
        org = self.get(org_id)
        if org is None or org.disabled:
            raise Refusal(Code.FORBIDDEN, "Your organisation is disabled. Ask the operator.")

    def page(self, window: Window) -> Page[OrgRecord]:
        return ORGANISATIONS.page(self.redis, window)

    def set_disabled(self, name: str, disabled: bool) -> OrgRecord:
        def change(pipe: Pipeline) -> OrgRecord:
            org = self.named(name).changed(disabled=disabled)
            pipe.multi()
            org.write(pipe)
            action = "org.disabled" if disabled else "org.enabled"
            audit.record(pipe, OPERATOR, action, org.id, org.id)
            return org

        return transact(self.redis, change, _name_key(name))

    def erase(self, org: OrgRecord, *other_keys: str) -> None:
        with self.redis.pipeline() as pipe:
            org.erase(pipe)
            ORGANISATIONS.remove(pipe, org)
            pipe.delete(_name_key(org.name), audit.log_key(org.id), *other_keys)
            pipe.execute()


class PublisherRecord(Record):
    kind = "publisher"

    name: str
    public_key: str

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.public_key)


def _publishers(org_id: str) -> Index[PublisherRecord]:
    return Index(PublisherRecord, "publishers", org_id)


@dataclass(frozen=True)
class TrustedPublishers:
    redis: Redis

    def add(self, actor: Actor, org_id: str, name: str, public_key: str) -> PublisherRecord:
        def add(pipe: Pipeline) -> PublisherRecord:
            if any(name == old.name or public_key == old.public_key for old in self.all(org_id)):
                raise Refusal(
                    Code.CONFLICT, "That name or key is trusted already. Remove it first."
                )
            pipe.multi()
            publisher = PublisherRecord(id=new_id("pub"), name=name, public_key=public_key)
            publisher.write(pipe)
            _publishers(org_id).add(pipe, publisher)
            audit.record(pipe, actor, "publisher.trusted", name, org_id, publisher.fingerprint)
            return publisher

        return transact(self.redis, add, _publishers(org_id).key)

    def all(self, org_id: str) -> list[PublisherRecord]:
        return _publishers(org_id).all(self.redis)

    def page(self, org_id: str, window: Window) -> Page[PublisherRecord]:
        return _publishers(org_id).page(self.redis, window)

    def holder_of(self, org_id: str, public_key: str) -> PublisherRecord:
        for publisher in self.all(org_id):
            if publisher.public_key == public_key:
                return publisher
        raise Refusal(
            Code.UNTRUSTED,
            f"The file is signed by the key {fingerprint(public_key)}, which you do not trust. "
            "Get the public key from the publisher, and add it with `centroshare trust add`.",
        )

    def remove(self, actor: Actor, org_id: str, name: str) -> None:
        publisher = next((found for found in self.all(org_id) if found.name == name), None)
        if publisher is None:
            raise not_found("publisher")
        with self.redis.pipeline() as pipe:
            publisher.erase(pipe)
            _publishers(org_id).remove(pipe, publisher)
            audit.record(pipe, actor, "publisher.removed", name, org_id, publisher.fingerprint)
            pipe.execute()
