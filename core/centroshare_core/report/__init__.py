"""The HTML report."""

from typing import Any


def collect_report(fitted: Any, rows: Any, sources: Any) -> dict[str, Any]:
    return {}


def render_report(result: dict[str, Any], report: dict[str, Any]) -> str:
    raise NotImplementedError


def embed_report(page: str) -> str:
    raise NotImplementedError
