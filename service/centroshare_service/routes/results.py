"""What a job produced: its result, its model and its report."""

from typing import Annotated, Any, BinaryIO

from fastapi import APIRouter, Depends, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from centroshare_core.report import render_report
from centroshare_core.utils import serialization
from centroshare_core.utils.serialization import readable_json
from centroshare_schemas.problems import Code
from centroshare_schemas.results import JobResult
from centroshare_service.auth import JobReader
from centroshare_service.dependencies import JSON, StoresDep
from centroshare_service.downloads import FORMATS, SUFFIXES, attachment, negotiating, stream_result
from centroshare_service.waiting import AwaitedJob
from centroshare_storage.errors import FileLost, Refusal
from centroshare_storage.jobs import result_file

router = APIRouter(tags=["results"])

REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def _open_result(member: JobReader, stores: StoresDep, job: AwaitedJob) -> BinaryIO:
    if job.unfinished:
        raise Refusal(Code.NO_RESULT, f"The job is {job.status}. Ask with `Prefer: wait=30`.")
    if job.status != "succeeded":
        ending = f"failed. {job.error}" if job.error else "was cancelled."
        raise Refusal(Code.NO_RESULT, f"The job {ending}")
    if not job.has_result:
        raise Refusal(Code.EXPIRED, "The result has expired. Submit the rows again.")
    file = stores.files.open(result_file(job.id, job.attempts))
    try:
        file.read(1)  # Any fault must show before the reply begins.
    except FileLost:
        raise Refusal(Code.EXPIRED, "The result is no longer stored. Submit it again.") from None
    file.seek(0)
    stores.audit.record_reading(member.actor, "result.read", job.id, job.org_id)
    return file


ResultFile = Annotated[BinaryIO, Depends(_open_result)]


def _stored_facts(file: ResultFile) -> dict[str, Any]:
    with file:
        return serialization.read_header(file)[0]


StoredFacts = Annotated[dict[str, Any], Depends(_stored_facts)]


@router.get(
    "/jobs/{job_id}/result",
    response_model=JobResult,
    responses={200: {"content": {name: {} for name in FORMATS if name != JSON}}},
)
async def read_result(
    member: JobReader,
    media_type: Annotated[str, negotiating(FORMATS)],
    job: AwaitedJob,
    file: ResultFile,
) -> Response:
    """409 until the job has succeeded. `Accept` chooses JSON, or a table of the rows' results."""
    headers = {} if media_type == JSON else attachment(f"{job.id}.{SUFFIXES[media_type]}")
    return StreamingResponse(stream_result(file, media_type), 200, headers, media_type)


@router.get("/jobs/{job_id}/model", response_model=dict[str, Any])
def read_model(job: AwaitedJob, facts: StoredFacts) -> Response:
    """The fitted model, for `centroshare assign`."""
    return Response(
        readable_json(facts["model"]) + "\n", 200, attachment(f"{job.id}-model.json"), JSON
    )


@router.get("/jobs/{job_id}/report", response_class=HTMLResponse)
def read_report(job: AwaitedJob, facts: StoredFacts) -> Response:
    """A self-contained page that explains the result."""
    return report_response(job.id, render_report(facts["result"], facts["report"]))


def report_response(job_id: str, page: str) -> Response:
    headers = attachment(f"{job_id}-report.html") | {"Content-Security-Policy": REPORT_POLICY}
    return HTMLResponse(page, headers=headers)
