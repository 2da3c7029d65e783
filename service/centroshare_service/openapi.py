"""The parts of the OpenAPI document that FastAPI cannot work out from the routes."""

from typing import Any

from pydantic import BaseModel

from centroshare_core.estimators.parameters import PARAMETERS
from centroshare_core.estimators.registry import ALGORITHMS
from centroshare_schemas.jobs import NewJob, UploadOptions
from centroshare_schemas.problems import PROBLEM_MEDIA_TYPE, ProblemDocument
from centroshare_service.dependencies import JSON
from centroshare_service.uploads import MULTIPART

Schema = dict[str, Any]

DESCRIPTION = """Cluster together without sharing records.

Press **Authorize** and give your key. Then try the examples in this order: `POST /knowledge`,
`POST /jobs` (put the knowledge's `id` in `knowledge_id` to use it), `GET /jobs/{job_id}/result`.
"""

FEATURES = ["bill_length_mm", "body_mass_g"]
ROWS = [[38.5, 3650], [39.8, 3900], [37.9, 3500], [46.2, 4900], [48.1, 5250], [47.0, 5050]]
KNOWLEDGE_EXAMPLE = {
    "name": "birds",
    "centroids": [[39.0, 3700], [47.5, 5100]],
    "features": FEATURES,
    "scale": [5.5, 800],
    "cluster_names": ["small", "large"],
}
MEMBERSHIPS_EXAMPLE = {"data": ROWS, "features": FEATURES}
JOB_EXAMPLE = {**MEMBERSHIPS_EXAMPLE, "n_clusters": 2, "seed": 0}


def schema_of(model: type[BaseModel]) -> Schema:
    """With its definitions written out in place, so that it stands alone."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inline(definitions[node["$ref"].rpartition("/")[2]])
        return {name: inline(value) for name, value in node.items()}

    inlined: Schema = inline(schema)
    return inlined


def takes(model: type[BaseModel], example: Schema | None = None) -> Schema:
    """The `openapi_extra` of a route with a `json_body`."""
    content = {"schema": schema_of(model)} | ({"example": example} if example else {})
    return {"requestBody": {"required": True, "content": {JSON: content}}}


def takes_a_job() -> Schema:
    form = _with_registry(schema_of(UploadOptions))
    file = {"type": "string", "format": "binary", "description": "CSV, TSV, xlsx, Parquet or npy."}
    form |= {"properties": {"file": file, **form["properties"]}, "required": ["file"]}
    body = {"schema": _with_registry(schema_of(NewJob)), "example": JOB_EXAMPLE}
    return {"requestBody": {"required": True, "content": {JSON: body, MULTIPART: {"schema": form}}}}


def problems() -> dict[int | str, Schema]:
    """Naming "4XX" also keeps FastAPI from describing its own 422, which we never send."""
    content = {PROBLEM_MEDIA_TYPE: {"schema": schema_of(ProblemDocument)}}
    return {
        "4XX": {"description": "Refused. `detail` says why.", "content": content},
        503: {"description": "Storage is down or full. See Retry-After.", "content": content},
    }


def _with_registry(schema: Schema) -> Schema:
    fields = schema["properties"]
    fields["algorithm"]["enum"] = list(ALGORITHMS)
    fields["params"]["additionalProperties"] = False
    fields["params"]["properties"] = {
        name: {
            "description": parameter.meaning,
            "anyOf": [parameter.json_schema(), {"type": "array", "items": parameter.json_schema()}],
        }
        for name, parameter in PARAMETERS.items()
    }
    return schema
