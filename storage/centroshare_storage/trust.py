"""The publishers whose signed knowledge an organisation accepts."""

from dataclasses import dataclass

from redis import Redis
from redis.client import Pipeline

from centroshare_core.signing import fingerprint
from centroshare_schemas.problems import Code
from centroshare_storage import audit
from centroshare_storage.audit import Actor
from centroshare_storage.connection import transact
from centroshare_storage.errors import Refusal, not_found
from centroshare_storage.records import Index, Record, Window, new_id


class PublisherRecord(Record):
    kind = "publisher"

    name: str
    public_key: str

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.public_key)


@dataclass(frozen=True)
class Trust:
    redis: Redis

    def add(self, actor: Actor, org_id: str, name: str, public_key: str) -> PublisherRecord:
        index = Index("publishers", org_id)

        def add(pipe: Pipeline) -> PublisherRecord:
            if any(name == old.name or public_key == old.public_key for old in self.all(org_id)):
                raise Refusal(
                    Code.CONFLICT, "That name or key is trusted already. Remove it first."
                )
            pipe.multi()
            publisher = PublisherRecord(id=new_id("pub"), name=name, public_key=public_key)
            publisher.write(pipe)
            index.add(pipe, publisher.id)
            audit.record(pipe, actor, "publisher.trusted", name, org_id, publisher.fingerprint)
            return publisher

        return transact(self.redis, add, index.key)

    def all(self, org_id: str) -> list[PublisherRecord]:
        return PublisherRecord.read_all(self.redis, Index("publishers", org_id).scan(self.redis))

    def page(self, org_id: str, window: Window) -> tuple[list[PublisherRecord], str | None]:
        ids, cursor = Index("publishers", org_id).page(self.redis, window)
        return PublisherRecord.read_all(self.redis, ids), cursor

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
            Index("publishers", org_id).remove(pipe, publisher.id)
            audit.record(pipe, actor, "publisher.removed", name, org_id, publisher.fingerprint)
            pipe.execute()
