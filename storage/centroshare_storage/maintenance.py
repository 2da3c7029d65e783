"""Backup, restoration and the rotation of the store key. The deployment need not stop.

A backup is a zip file: the deployment's Redis keys as they were at one instant, and its files as
they are stored, encrypted. It does not hold the store key.
"""

import json
import os
import time
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from zipfile import BadZipFile, ZipFile

from redis import Redis

from centroshare_storage.errors import FileLost, SetupError
from centroshare_storage.files.backend import CHUNK_BYTES
from centroshare_storage.files.directory import PARTIAL
from centroshare_storage.jobs import FILES_HELD, job_of
from centroshare_storage.records import await_redis, key, text
from centroshare_storage.stores import IDENTITY, Stores

BACKUP_VERSION = 1
MANIFEST, KEYS, FILES = "manifest.json", "redis.jsonl", "files/"
HOLD_SECONDS = 120
RESTORE_BATCH = 500
PATTERNS = (key("*"), "rq:job:job_*", "rq:queue:centroshare")
# Knowledge never changes and logs only grow. They are the bulk, so they are copied afterwards.
BULK = "^centroshare:knowledge%-content:", "^centroshare:audit"
SNAPSHOT = """
local found = {}
for i = 3, #ARGV do
  for _, name in ipairs(redis.call('KEYS', ARGV[i])) do
    local bulk = name:find(ARGV[1]) or name:find(ARGV[2])
    found[#found + 1] = {name, redis.call('PTTL', name), not bulk and redis.call('DUMP', name)}
  end
end
return found
"""


def back_up(stores: Stores, path: Path) -> int:
    """Returns the number of files. The archive appears only once it is whole."""
    stores.check_identity()
    copied = 0
    with _holding_files(stores.redis) as renew, NamedTemporaryFile(dir=path.parent) as draft:
        with ZipFile(draft, "w") as archive:
            manifest = {"format_version": BACKUP_VERSION, "identity": stores.identity()}
            archive.writestr(MANIFEST, json.dumps(manifest))
            with archive.open(KEYS, "w", force_zip64=True) as member:
                member.writelines(_snapshot(stores.redis))
            for name in _file_names(stores):
                chunks = stores.files.encrypted_chunks(name)
                with suppress(FileLost):  # It belonged to an upload that was not yet a job.
                    first = next(chunks, b"")
                    with archive.open(FILES + name, "w", force_zip64=True) as member:
                        member.write(first)
                        for chunk in chunks:
                            renew()
                            member.write(chunk)
                    copied += 1
                renew()
        draft.flush()
        os.fsync(draft.fileno())
        os.link(draft.name, path)
    return copied


def restore(stores: Stores, path: Path) -> None:
    """Into an empty Redis and file store. The identity comes last, so no half of one can start."""
    if stores.redis.exists(IDENTITY):
        raise SetupError("This Redis holds a deployment. Restore into an empty one.")
    try:
        with ZipFile(path) as archive:
            _restore(stores, archive)
    except (BadZipFile, KeyError):
        raise SetupError(f"{path} is damaged, or is not a centroshare backup.") from None


def _restore(stores: Stores, archive: ZipFile) -> None:
    manifest = json.loads(archive.read(MANIFEST))
    if manifest["format_version"] != BACKUP_VERSION:
        raise SetupError("The backup is in a newer format. Upgrade centroshare.")
    identity = manifest["identity"]
    try:
        stores.files.decrypt(identity, iter([archive.read(FILES + identity)]))
    except FileLost:
        raise SetupError("Give the store key that was in use when the backup was made.") from None
    names = [Path(entry).name for entry in archive.namelist() if entry.startswith(FILES)]
    if {name for name, _ in stores.files.list() if PARTIAL not in name} - {*names}:
        raise SetupError("The file store holds other files. Restore into an empty one.")
    for name in names:
        with archive.open(FILES + name) as member, stores.files.create_encrypted(name) as write:
            for chunk in iter(partial(member.read, CHUNK_BYTES), b""):
                write(chunk)
    with archive.open(KEYS) as lines, stores.redis.pipeline(transaction=False) as pipe:
        for name, lifetime, dump in map(json.loads, lines):
            pipe.restore(name, lifetime, b64decode(dump), replace=True)
            if len(pipe) >= RESTORE_BATCH:
                pipe.execute()
        pipe.execute()
    stores.redis.set(IDENTITY, identity)


def rotate_store_key(stores: Stores) -> tuple[int, list[str]]:
    """Encrypt anew each file that has the old key. Returns their number, and the unreadable."""
    stores.check_identity()
    files, identity, root_secret = stores.files, stores.identity(), stores.root_secret
    rotated, unreadable = 0, []
    with _holding_files(stores.redis) as renew:
        for name in _file_names(stores):
            renew()
            try:
                is_old, content = files.decrypt(name, files.encrypted_chunks(name))
                if is_old:
                    with files.replace(name) as file:
                        for chunk in [root_secret] if name == identity else content:
                            renew()
                            file.write(chunk)
                    rotated += 1
            except FileLost:
                unreadable.append(name)
    stores.audit.record_operator(stores.redis, "store_key.rotated", "deployment", str(rotated))
    return rotated, sorted({*unreadable} & {*_file_names(stores)})


def _file_names(stores: Stores) -> list[str]:
    names = (name for name, _ in stores.files.list() if PARTIAL not in name)
    return [stores.identity(), *filter(job_of, names)]


def _snapshot(redis: Redis) -> list[bytes]:
    """A line for each key. It starts again if something that it has yet to copy is deleted."""
    while True:
        lines = []
        for name, lifetime, dump in redis.eval(SNAPSHOT, 0, *BULK, *PATTERNS):
            if text(name) in (IDENTITY, FILES_HELD):
                continue
            if (dump := dump or redis.dump(name)) is None:
                break
            entry = [text(name), max(0, lifetime), b64encode(dump).decode()]
            lines.append(json.dumps(entry).encode() + b"\n")
        else:
            return lines


@contextmanager
def _holding_files(redis: Redis) -> Iterator[Callable[[], None]]:
    """Put off all deletions. The hold lapses if this process dies, so keep calling `renew`."""
    lock, renewed = redis.lock(FILES_HELD, HOLD_SECONDS), time.monotonic()
    if not lock.acquire(blocking=False):
        raise SetupError("A backup or a rotation is running, or died in the last two minutes.")

    def renew() -> None:
        nonlocal renewed
        if time.monotonic() - renewed > HOLD_SECONDS / 10:
            lock.reacquire()
            renewed = time.monotonic()

    try:
        yield renew
    finally:
        await_redis(redis.ping)
        lock.release()
