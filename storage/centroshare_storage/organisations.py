"""Organisations. Everything else refers to them by id, so a reused name inherits nothing."""

import unicodedata
from dataclasses import dataclass

from redis import Redis
from redis.client import Pipeline

from centroshare_schemas.organisations import ALL_SCOPES
from centroshare_schemas.problems import Code
from centroshare_storage import api_keys, audit
from centroshare_storage.audit import OPERATOR
from centroshare_storage.connection import key, text, transact
from centroshare_storage.errors import Refusal, not_found
from centroshare_storage.records import Index, Record, Window, new_id

ALL = Index("orgs")


class OrgRecord(Record):
    kind = "org"

    name: str
    disabled: bool = False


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
            ALL.add(pipe, org.id)
            return org, api_keys.issue(pipe, OPERATOR, org.id, None, ALL_SCOPES)[1]

        return transact(self.redis, add, _name_key(name))

    def get(self, org_id: str) -> OrgRecord | None:
        return OrgRecord.read(self.redis, org_id)

    def find(self, name: str) -> OrgRecord | None:
        org_id = self.redis.get(_name_key(name))
        return None if org_id is None else self.get(text(org_id))

    def named(self, name: str) -> OrgRecord:
        if org := self.find(name):
            return org
        raise not_found("organisation")

    def check_active(self, org_id: str) -> None:
        """For a transaction that watches its record: a request can outlast its authentication."""
        org = self.get(org_id)
        if org is None or org.disabled:
            raise Refusal(Code.FORBIDDEN, "Your organisation is disabled. Ask the operator.")

    def page(self, window: Window) -> tuple[list[OrgRecord], str | None]:
        ids, cursor = ALL.page(self.redis, window)
        return OrgRecord.read_all(self.redis, ids), cursor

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
            ALL.remove(pipe, org.id)
            pipe.delete(_name_key(org.name), audit.log_key(org.id), *other_keys)
            pipe.execute()
