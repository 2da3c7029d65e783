"""A deployment's settings, from flags or CENTROSHARE_* variables."""

import os
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from centroshare_schemas.limits import Limits
from centroshare_storage.errors import SetupError

PREFIX = "CENTROSHARE_"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX, env_nested_delimiter="__", env_ignore_empty=True, frozen=True
    )

    data_dir: Path = Path("~/.centroshare")
    redis_url: SecretStr | None = None
    store_url: str | None = None
    store_key: SecretStr | None = Field(default=None, min_length=16)
    admin_key: SecretStr | None = None
    metrics_key: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    workers: int = Field(default=1, ge=0)
    tls_cert: Path | None = None
    tls_key: Path | None = None
    limits: Limits = Limits()

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """Flags go into the environment, where the processes started from here find them too."""
        given = {name: value for name, value in flags.items() if value is not None}
        os.environ.update({PREFIX + name.upper(): str(value) for name, value in given.items()})
        try:
            return cls()
        except ValidationError as error:
            fault = error.errors()[0]
            name = PREFIX + "__".join(map(str, fault["loc"])).upper()
            raise SetupError(f"{name}: {fault['msg']}.") from None

    @property
    def private_socket(self) -> Path:
        return self.data_dir / "redis" / "socket"
