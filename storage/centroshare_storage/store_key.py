"""The deployment's one secret, and the keys that are derived from it."""

import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from centroshare_storage.settings import Settings


class StoreKey:
    def __init__(self, settings: Settings) -> None:
        given = settings.store_key
        secret = given.get_secret_value() if given else _from_file(settings.data_dir / "store.key")
        self._secret = secret.strip().encode()

    def derive(self, purpose: str) -> bytes:
        return hmac.digest(self._secret, purpose.encode(), "sha256")


def _from_file(path: Path) -> str:
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Linked into place, so that processes which start together agree on one whole key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(32) + "\n")
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text()
