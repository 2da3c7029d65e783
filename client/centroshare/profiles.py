"""Where a client's URL and key come from: arguments, the environment, or a saved profile."""

import json
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from centroshare_core.errors import InputError

FORMAT_VERSION = 1
DEFAULT_URL = "http://127.0.0.1:8000"
DEFAULT_PROFILE = "default"


class Login(NamedTuple):
    url: str
    api_key: str
    allow_http: bool = False
    ca_file: str | None = None


def find_login(
    url: str | None = None,
    api_key: str | None = None,
    profile: str | None = None,
    allow_http: bool = False,
    ca_file: str | Path | None = None,
) -> Login:
    """A named profile overrides the environment. A saved key goes only to its own URL."""
    profile = profile or setting("PROFILE")
    if profile is None:
        url, api_key = url or setting("URL"), api_key or setting("API_KEY")
    allow_http = allow_http or (setting("ALLOW_HTTP") or "").lower() in ("1", "true", "yes")
    ca_path = str(ca_file) if ca_file else setting("CA_FILE")
    saved = None if url and api_key else read_profiles().get(profile or DEFAULT_PROFILE)
    if profile and saved is None and not (url and api_key):
        raise InputError("profile", f"none is called {profile!r}. See `centroshare login`.")
    if saved and (url or saved.url).rstrip("/") == saved.url.rstrip("/"):
        url, api_key = saved.url, api_key or saved.api_key
        allow_http, ca_path = allow_http or saved.allow_http, ca_path or saved.ca_file
    if not api_key or not api_key.strip():
        raise InputError(
            "api_key", "is needed. Set CENTROSHARE_API_KEY, or run `centroshare login`."
        )
    return Login(url or DEFAULT_URL, api_key.strip(), allow_http, ca_path)


def profiles_path() -> Path:
    folder = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    return Path(folder) / "centroshare" / "profiles.json"


def read_profiles() -> dict[str, Login]:
    path = profiles_path()
    try:
        profiles = json.loads(path.read_bytes())["profiles"] if path.exists() else {}
        return {name: Login(**fields) for name, fields in profiles.items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError("profile", f"{path} is damaged. Delete it, and log in again.") from None


def write_profiles(profiles: dict[str, Login]) -> None:
    path = profiles_path()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    saved = {name: login._asdict() for name, login in profiles.items()}
    # A temporary file is made with mode 600, so the keys are never open to others.
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        json.dump({"format_version": FORMAT_VERSION, "profiles": saved}, draft, indent=2)
    Path(draft.name).replace(path)


def setting(name: str) -> str | None:
    """The environment variable CENTROSHARE_`name`, unless it is empty."""
    return os.environ.get(f"CENTROSHARE_{name}") or None
