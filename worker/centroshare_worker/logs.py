"""JSON logs, one object a line, on standard error."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

log = logging.getLogger("centroshare")
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "pid": record.process,
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            # Its type and place alone: a library's message may quote the rows.
            frames = traceback.extract_tb(error.__traceback__)
            entry["exception"] = type(error).__name__
            entry["frames"] = [f"{frame.filename}:{frame.lineno}" for frame in frames]
        return json.dumps({name: value for name, value in entry.items() if value is not None})


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)
    # Its warnings quote the bytes that it could not parse.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)


def event(message: str, level: int = logging.INFO, **fields: Any) -> None:
    log.log(level, message, exc_info=level >= logging.ERROR, extra={"fields": fields})
