"""Read a multipart job's fields as the JSON body's fields of the same names."""

from typing import Any

from pydantic_core import from_json, to_json

from centroshare_schemas.base import LONGEST_FIELD_NAME
from centroshare_schemas.jobs import UploadOptions
from centroshare_schemas.problems import Code
from centroshare_service.bodies import parse
from centroshare_storage.errors import Refusal


def _json_type(schema: dict[str, Any]) -> str:
    return str(schema.get("anyOf", [schema])[0]["type"])


FIELD_TYPES = {
    name: _json_type(schema)
    for name, schema in UploadOptions.model_json_schema()["properties"].items()
}


def parse_form(fields: list[tuple[str, bytes]]) -> UploadOptions:
    """Text stands as it is; a list is JSON or a repeated field; the rest is JSON."""
    document: dict[str, Any] = {}
    for name, value in fields:
        kind = FIELD_TYPES.get(name, "string")
        if not value:
            continue  # As a form in a browser sends a field that was left empty.
        if name in document and not (kind == "array" and isinstance(document[name], list)):
            raise _invalid(name, "was sent twice.")
        try:
            if kind == "string":
                document[name] = value.decode()
            elif kind != "array":
                document[name] = from_json(value)
            else:
                is_json = value.lstrip().startswith(b"[")
                document.setdefault(name, []).extend(
                    from_json(value) if is_json else [value.decode()]
                )
        except ValueError:
            raise _invalid(name, f"must be a JSON {kind}, in UTF-8.") from None
    return parse(UploadOptions, to_json(document))


def _invalid(name: str, detail: str) -> Refusal:
    return Refusal(Code.INVALID_INPUT, detail, name[:LONGEST_FIELD_NAME])
