"""A deployment's settings, from flags or CENTROSHARE_* variables."""

import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from centroshare_schemas.limits import Limits
from centroshare_storage.errors import SetupError

PREFIX = "CENTROSHARE_"
READ_ELSEWHERE = {"URL", "API_KEY", "PROFILE", "ALLOW_HTTP", "CA_FILE", "THREADS", "TEST_DATA"}
# Kubernetes sets these for every Service whose name begins with centroshare.
SERVICE_LINK = re.compile(
    r"(\w+_)?(SERVICE_(HOST|PORT\w*)=.*|PORT_\d+_(TCP|UDP|SCTP)\w*=.*|PORT=(tcp|udp|sctp)://.*)"
)
SHORTEST_KEY, FEWEST_DISTINCT_CHARACTERS = 16, 6


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_nested_delimiter="__", env_ignore_empty=True, frozen=True
    )

    data_dir: Path = Path("~/.centroshare")
    redis_url: SecretStr | None = None
    allow_redis_data_loss: bool = False
    store_url: str | None = None
    store_key: SecretStr | None = None
    old_store_key: SecretStr | None = None
    admin_key: SecretStr | None = None
    metrics_key: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    workers: int = Field(default=1, ge=0)
    helpers: int = Field(default=4, ge=1)
    drain_seconds: float = Field(default=0, ge=0)
    # Longer than most proxies keep a connection, so that they close it first.
    idle_seconds: float = Field(default=75, gt=0)
    tls_cert: Path | None = None
    tls_key: Path | None = None
    limits: Limits = Limits()

    @field_validator("limits", mode="before")
    @classmethod
    def _known_limits(cls, given: Any) -> Any:
        return Limits.model_validate(given, extra="forbid")

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @field_validator("store_key", "admin_key", "metrics_key")
    @classmethod
    def _strong(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and is_weak(key.get_secret_value()):
            raise ValueError("is too easy to guess. Make one with `openssl rand -hex 32`")
        return key

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """Flags go into the environment, where the processes started from here find them too."""
        given = {name: value for name, value in flags.items() if value is not None}
        os.environ.update({PREFIX + name.upper(): str(value) for name, value in given.items()})
        _check_names()
        try:
            return cls()
        except ValidationError as error:
            fault = error.errors()[0]
            name = PREFIX + "__".join(map(str, fault["loc"])).upper()
            raise SetupError(f"{name}: {fault['msg'].removeprefix('Value error, ')}.") from None

    @property
    def private_socket(self) -> Path:
        return self.data_dir / "redis" / "socket"


def is_weak(key: str) -> bool:
    return len(key.strip()) < SHORTEST_KEY or len(set(key)) < FEWEST_DISTINCT_CHARACTERS


def _check_names() -> None:
    """Refuse a misspelt setting, which would silently leave its default in force."""
    limits = {f"LIMITS__{name.upper()}" for name in Limits.model_fields}
    known = {name.upper() for name in Settings.model_fields} | limits | READ_ELSEWHERE
    for variable, value in list(os.environ.items()):
        name = variable.upper().removeprefix(PREFIX)
        if name == variable.upper():
            if name in limits:
                raise SetupError(f"{variable} has no effect. Write {PREFIX}{name}.")
        elif SERVICE_LINK.fullmatch(f"{name}={value}"):
            del os.environ[variable]
        elif name not in known:
            hints = [f" Did you mean {PREFIX}{near}?" for near in get_close_matches(name, known, 1)]
            raise SetupError(f"{variable} is not a setting.{''.join(hints)}")
