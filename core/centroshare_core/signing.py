"""Ed25519 signatures on knowledge that moves between deployments.

A publication names the publisher and the release. Its signature covers those fields and the hash
of the content, so that the file may be reformatted but not changed.
"""

import hashlib
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from centroshare_core.errors import InputError
from centroshare_core.utils.serialization import canonical_json

CONTEXT = b"centroshare knowledge 1\n"


def public_key(secret: bytes) -> str:
    return Ed25519PrivateKey.from_private_bytes(secret).public_key().public_bytes_raw().hex()


def fingerprint(key: str) -> str:
    """Short enough to read out: 128 bits of the key's SHA-256."""
    return hashlib.sha256(bytes.fromhex(key)).digest()[:16].hex("-", 2)


def sign_publication(fields: Mapping[str, Any], content_hash: str, secret: bytes) -> dict[str, Any]:
    given = {name: value for name, value in fields.items() if value is not None}
    publication = given | {"public_key": public_key(secret)}
    signature = Ed25519PrivateKey.from_private_bytes(secret).sign(
        _message(publication, content_hash)
    )
    return publication | {"signature": signature.hex()}


def check_publication(publication: Mapping[str, Any], content_hash: str) -> None:
    """Whether the key in it may be trusted is for the caller to decide."""
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(publication["public_key"]))
        key.verify(bytes.fromhex(publication["signature"]), _message(publication, content_hash))
    except InvalidSignature:
        raise InputError(
            "knowledge", "the file was changed after it was signed. Ask for a fresh export."
        ) from None


def check_unexpired(publication: Mapping[str, Any]) -> datetime | None:
    """Return when the publication expires, unless that is past."""
    if not publication.get("expires_at"):
        return None
    try:
        expiry = datetime.fromisoformat(publication["expires_at"]).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError("knowledge", "its expiry is not a time. Ask for a new export.") from None
    if expiry <= datetime.now(UTC):
        raise InputError("knowledge", f"it expired on {expiry:%Y-%m-%d}. Ask for a new version.")
    return expiry


def _message(publication: Mapping[str, Any], content_hash: str) -> bytes:
    signed = {k: v for k, v in publication.items() if k != "signature" and v is not None}
    return CONTEXT + canonical_json(signed | {"hash": content_hash})
