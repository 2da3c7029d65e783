"""`client.orgs`, `client.keys` and `client.trust`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from centroshare.transport import Transport, segment
from centroshare_schemas.knowledge import Publisher
from centroshare_schemas.organisations import ALL_SCOPES, CreatedKey, CreatedOrg, Key, Org


@dataclass(frozen=True)
class Orgs:
    """For the admin key."""

    _transport: Transport

    def create(self, name: str) -> CreatedOrg:
        return self._transport.call(CreatedOrg, "POST", "/orgs", json={"name": name})

    def list(self) -> Iterator[Org]:
        return self._transport.list(Org, "/orgs")

    def set_disabled(self, name: str, disabled: bool) -> Org:
        path, body = f"/orgs/{segment(name)}", {"disabled": disabled}
        return self._transport.call(Org, "PATCH", path, json=body, repeatable=True)

    def remove(self, name: str) -> None:
        """With all its keys, knowledge and jobs."""
        self._transport.send("DELETE", f"/orgs/{segment(name)}")

    def issue_key(self, name: str) -> CreatedKey:
        return self._transport.call(CreatedKey, "POST", f"/orgs/{segment(name)}/keys")


@dataclass(frozen=True)
class Keys:
    _transport: Transport

    def create(self, name: str | None = None, scopes: Sequence[str] = ALL_SCOPES) -> CreatedKey:
        body = {"name": name, "scopes": [*scopes]}
        return self._transport.call(CreatedKey, "POST", "/keys", json=body)

    def list(self) -> Iterator[Key]:
        return self._transport.list(Key, "/keys")

    def rotate(self, key_id: str) -> CreatedKey:
        return self._transport.call(CreatedKey, "POST", f"/keys/{segment(key_id)}/rotate")

    def revoke(self, key_id: str) -> None:
        self._transport.send("DELETE", f"/keys/{segment(key_id)}")


@dataclass(frozen=True)
class Trust:
    """The publishers whose exported knowledge may be imported."""

    _transport: Transport

    def add(self, name: str, public_key: str) -> Publisher:
        body = {"name": name, "public_key": public_key}
        return self._transport.call(Publisher, "POST", "/trust", json=body)

    def list(self) -> Iterator[Publisher]:
        return self._transport.list(Publisher, "/trust")

    def remove(self, name: str) -> None:
        self._transport.send("DELETE", f"/trust/{segment(name)}")
