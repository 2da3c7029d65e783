"""The commands that run a deployment. They alone reach the service and the worker."""

import platform
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from centroshare.cli.terminal import Terminal
from centroshare_core.errors import CentroshareError

if TYPE_CHECKING:
    from centroshare_service.supervisor import Started


INTEL_MAC = ("Darwin", "x86_64")

DataDir = Annotated[
    Path | None,
    Option(help="Holds the private Redis, the files and their key.", show_default="~/.centroshare"),
]
RedisUrl = Annotated[
    str | None, Option(help="Use this Redis. Give one with a password as CENTROSHARE_REDIS_URL.")
]
StoreUrl = Annotated[str | None, Option(help="The file store: a directory, or s3://bucket/prefix.")]
AllowLostFiles = Annotated[
    bool, Option("--allow-lost-files", help="Go on without jobs' files that are lost for good.")
]
DrainSeconds = Annotated[
    float | None, Option(help="On a stop, let running jobs go on for this long.", show_default="0")
]


def serve(
    host: Annotated[str | None, Option(help="Listen here.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, Option(help="0 takes a free one.", show_default="8000")] = None,
    data_dir: DataDir = None,
    workers: Annotated[
        int | None, Option(help="Jobs at once; 0 runs the API alone.", show_default="1")
    ] = None,
    redis_url: RedisUrl = None,
    store_url: StoreUrl = None,
    drain_seconds: DrainSeconds = None,
    tls_cert: Annotated[Path | None, Option(help="Serve HTTPS with this PEM file.")] = None,
    tls_key: Annotated[Path | None, Option(help="The certificate's private key.")] = None,
) -> None:
    """Run a deployment: Redis, the API and the workers."""
    flags = dict(locals())
    check_platform("serve")
    from centroshare_service import supervisor
    from centroshare_storage.settings import Settings

    supervisor.serve(Settings.load(**flags), _announce)


def worker(
    data_dir: DataDir = None,
    redis_url: RedisUrl = None,
    store_url: StoreUrl = None,
    drain_seconds: DrainSeconds = None,
    check: Annotated[
        bool, Option("--check", help="Only check that a worker on this host is alive.")
    ] = False,
) -> None:
    """Run one more worker for a deployment."""
    check_platform("worker")
    from centroshare_storage.settings import Settings

    settings = Settings.load(
        data_dir=data_dir, redis_url=redis_url, store_url=store_url, drain_seconds=drain_seconds
    )
    if check:
        from centroshare_worker.health import check_worker

        return check_worker(settings)
    from centroshare_worker.worker import run_worker

    return run_worker(settings)


def check_platform(command: str) -> None:
    """Windows has neither Redis nor `fork`, and Intel Macs lack the file store's cipher."""
    if (system := platform.system()) == "Windows" or (system, platform.machine()) == INTEL_MAC:
        raise CentroshareError(
            f"`{command}` needs Linux or a Mac with Apple silicon. Run it in Docker, or in WSL. "
            "`extract`, `cluster` and the commands that talk to a deployment work here."
        )


def backup(
    file: Annotated[Path, Argument(help="The zip file to make.")],
    data_dir: DataDir = None,
    redis_url: RedisUrl = None,
    store_url: StoreUrl = None,
    allow_lost_files: AllowLostFiles = False,
) -> None:
    """Back up a deployment, while it runs or while it is stopped."""
    check_platform("backup")
    from centroshare_service.supervisor import open_stores
    from centroshare_storage.errors import SetupError
    from centroshare_storage.maintenance import back_up

    if file.exists():
        raise SetupError(f"{file} exists. Choose another name.")
    with (
        open_stores(data_dir=data_dir, redis_url=redis_url, store_url=store_url) as stores,
        Terminal().progress("Backing up"),
    ):
        copied, lost = back_up(stores, file, allow_lost_files)
    _list_lost(lost)
    echo(
        f"Wrote {file}, with {copied:,} files. It is useless without the store key: keep that too."
    )


def restore(
    file: Annotated[Path, Argument(help="From `backup`.")],
    data_dir: DataDir = None,
    redis_url: RedisUrl = None,
    store_url: StoreUrl = None,
    allow_lost_files: AllowLostFiles = False,
) -> None:
    """Restore a backup into an empty deployment, all or nothing."""
    check_platform("restore")
    from centroshare_service.supervisor import open_stores
    from centroshare_storage import maintenance

    with (
        open_stores(data_dir=data_dir, redis_url=redis_url, store_url=store_url) as stores,
        Terminal().progress("Restoring"),
    ):
        lost = maintenance.restore(stores, file, allow_lost_files)
    _list_lost(lost)
    echo("Restored. Keys that were revoked after the backup work again: revoke them anew.")


def _list_lost(names: list[str]) -> None:
    for name in names:
        echo(f"Lost: {name}", err=True)


def rotate_store_key(
    data_dir: DataDir = None, redis_url: RedisUrl = None, store_url: StoreUrl = None
) -> None:
    """Encrypt the stored files with the new store key."""
    check_platform("rotate-store-key")
    from centroshare_service.supervisor import open_stores
    from centroshare_storage import maintenance
    from centroshare_storage.errors import SetupError

    with (
        open_stores(data_dir=data_dir, redis_url=redis_url, store_url=store_url) as stores,
        Terminal().progress("Encrypting"),
    ):
        rotated, unreadable = maintenance.rotate_store_key(stores)
    if unreadable:
        raise SetupError(f"No key opens these files, so keep the old one: {', '.join(unreadable)}")
    echo(f"Encrypted {rotated:,} files anew. Only earlier backups still need the old key.")


def _announce(started: "Started") -> None:
    lines = [
        f"centroshare is ready at {started.url} (API docs: {started.url}/docs).",
        f"Open the console in a browser: {started.url}/",
    ]
    if started.admin_key:
        lines += ["", "Keep these keys: only their hashes are stored. To begin, paste:", ""]
        values = {"URL": started.url, "API_KEY": started.api_key, "ADMIN_KEY": started.admin_key}
        lines += [f"export CENTROSHARE_{n}={shlex.quote(v)}" for n, v in values.items() if v]
    print("\n".join(lines), flush=True)
