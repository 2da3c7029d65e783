"""Rows, results and keys are nowhere to be read on the deployment."""

import io
import json
import struct
import zlib
from contextlib import suppress
from pathlib import Path

import httpx
import numpy as np
import psutil
import pytest

from tests import samples
from tests.deployments import eventually

MARKER = 48213.59375
NEEDLES = (b"48213.59", struct.pack("<d", MARKER), b"secret-column")
FEATURES = ["secret-column", "b", "c"]


def everything_readable(deployment):
    """The data directory with Redis's own files, the temporary folder, the log and Redis."""
    paths = [*deployment.data_dir.rglob("*"), *deployment.temporary.rglob("*"), deployment.log]
    for process in deployment.descendants():  # A spooled file has no name, but is open.
        with suppress(psutil.Error, OSError):
            paths += [fd for fd in Path(f"/proc/{process.pid}/fd").iterdir() if _is_deleted(fd)]
    for path in paths:
        with suppress(OSError):
            yield path.read_bytes()


def _is_deleted(descriptor):
    return str(descriptor.readlink()).endswith("(deleted)")


def leaks(deployment, needles=NEEDLES):
    return {
        needle
        for content in everything_readable(deployment)
        for needle in needles
        if needle in content
    }


def marked_request(kind):
    rows = samples.rows(60_000)
    rows[:, 0] = MARKER
    if kind == "json":
        body = {"data": rows.tolist(), "features": FEATURES, "n_clusters": 3}
        return httpx.Request("POST", "/", json=body)
    file = io.BytesIO()
    if kind == "npy":
        np.save(file, rows)
    else:
        np.savetxt(file, rows, "%.5f", ",", header=",".join(FEATURES), comments="")
    form = {"n_clusters": "3", "features": json.dumps(FEATURES)}
    return httpx.Request("POST", "/", files={"file": file}, data=form)


def test_the_search_would_find_a_leak(deployment):
    deployment.redis.set("planted", "planted-in-redis")
    (deployment.temporary / "planted").write_bytes(b"planted-in-a-file")
    needles = {b"planted-in-redis", b"planted-in-a-file"}
    assert leaks(deployment, needles) == needles


@pytest.mark.parametrize("kind", ["json", "csv", "npy"])
def test_rows_are_unreadable_during_the_upload_and_after(deployment, org, kind):
    request = marked_request(kind)
    body, before, during = request.read(), set(deployment.files()), []
    assert any(needle in body for needle in NEEDLES[:2])

    def slowly():
        yield body[:-1000]
        eventually(lambda: any(n.endswith(".upload") for n in set(deployment.files()) - before))
        during.append(leaks(deployment))
        yield body[-1000:]

    headers = {"Content-Type": request.headers["Content-Type"], "Idempotency-Key": kind}
    job_id = org.http.post("/jobs", content=slowly(), headers=headers).json()["id"]
    assert during == [set()]
    assert leaks(deployment) == set()
    assert samples.ended(org, job_id)["status"] == "succeeded"
    assert org.client.result(job_id).centroids[0][0] == pytest.approx(MARKER)
    assert leaks(deployment) == set()
    org.client.delete_job(job_id)
    assert deployment.files(job_id) == []


def test_refused_rows_and_rows_sent_for_memberships_leave_no_trace(deployment, org):
    path = f"/knowledge/{samples.publish(org)['id']}/memberships"
    assert org.http.post(path, json={"data": [[MARKER, 1, 2]]}).status_code == 200
    assert org.http.post("/jobs", json={"data": [[MARKER], [1, 2]]}).status_code == 422
    assert org.http.get(f"/jobs/{MARKER}", params={"note": MARKER}).status_code == 404
    assert leaks(deployment) == set()


def test_an_abandoned_upload_is_removed(deployment, org):
    before = set(deployment.files())

    def uploads():
        return [name for name in set(deployment.files()) - before if name.endswith(".upload")]

    def broken():
        yield b" " * 3_000_000
        eventually(uploads)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        org.http.post("/jobs", content=broken(), headers={"Content-Type": "application/json"})
    eventually(lambda: not uploads())


def test_keys_are_stored_only_as_hashes_and_the_store_key_is_private(deployment, org):
    assert org.client.whoami().name == org.name
    assert leaks(deployment, [org.key.encode(), deployment.admin_key.encode()]) == set()
    assert (deployment.data_dir / "store.key").stat().st_mode & 0o777 == 0o600
    for folder in ("", "files", "redis"):
        assert (deployment.data_dir / folder).stat().st_mode & 0o777 == 0o700


def test_the_queue_holds_json_with_the_job_id_alone(deployment, org):
    job_id = samples.submit(org, samples.endless_job())
    stored = deployment.redis.hget(f"rq:job:{job_id}", "data")
    org.client.cancel(job_id)
    assert json.loads(zlib.decompress(stored))[1:] == [None, [job_id], {}]
    others = [key for key in deployment.redis.scan_iter() if key != b"planted"]
    assert all(key.startswith((b"centroshare:", b"rq:")) for key in others)
