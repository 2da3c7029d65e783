import json

import numpy as np
import pytest

from tests import samples
from tests.samples import problem

MARK = 73519.25
ROWS = samples.rows().tolist()
JSON = {"Content-Type": "application/json"}

BAD_JOBS = {
    "ragged": ({"data": [[MARK, 2, 3], [1, 2]]}, "data", "row 2 has 2 values"),
    "empty": ({"data": []}, "data", "empty"),
    "empty rows": ({"data": [[], []]}, "data", "empty"),
    "all missing": ({"data": [[None] * 3] * 5}, "data", "no values"),
    "text": ({"data": [[1, f"{MARK}", 3]]}, "data", "[0][1]"),
    "flat": ({"data": [MARK, 2, 3]}, "data", "array"),
    "infinite": ({"data": [[MARK, 2, float("inf")]]}, "data", "finite"),
    "NaN": ({"data": [[MARK, 2, float("nan")]]}, "data", "null"),
    "huge": ({"data": [[MARK, 2, 1e300]] * 3}, "data", "1e100"),
    "too wide": ({"data": [[MARK, 2, 3, 4]] * 5}, "data", "has 3"),
    "transposed": ({"data": samples.rows().T.tolist()}, "data", "transposed"),
    "other names": ({"features": ["width", "height", "colour"]}, "features", "'depth'"),
    "too few names": ({"features": ["width"]}, "features", "1 names"),
    "m of 1": ({"algorithm": "fcm", "params": {"m": 1}}, "params.m", "greater than 1"),
    "m as text": ({"algorithm": "fcm", "params": {"m": "2"}}, "params.m", "a number"),
    "m in a list": ({"algorithm": "fcm", "params": {"m": [2, 0.5]}}, "params.m", "greater than 1"),
    "beta of 0": ({"algorithm": "mec", "params": {"beta": [1, 0]}}, "params.beta", "greater"),
    "empty list": ({"algorithm": "fcm", "params": {"m": []}}, "params.m", "empty"),
    "lam of 2": ({"algorithm": "trc", "params": {"lam": 2}}, "params.lam", "at most 1"),
    "foreign": ({"algorithm": "ti-kt-cm", "params": {"lam": 0.5}}, "params.lam", "belongs to trc"),
    "other rule": (
        {"algorithm": "tii-kt-cm", "params": {"rule_beta": 1}},
        "params.rule_beta",
        "mec",
    ),
    "few rows": ({"algorithm": "tii-kt-cm", "data": ROWS[:2]}, "n_clusters", "auto"),
    "tied count": ({"algorithm": "ti-kt-cm", "n_clusters": 2}, "n_clusters", "trc"),
    "no clusters": ({"n_clusters": 0}, "n_clusters", "at least 1"),
    "no knowledge": ({"algorithm": "trc", "knowledge_id": None}, "knowledge", "needs"),
    "algorithm": ({"algorithm": "kmeans"}, "algorithm", "tii-kt-cm"),
    "labels": ({"true_labels": [1, 2]}, "true_labels", "30 rows"),
    "seed": ({"seed": -1}, "seed", "0"),
    "unknown field": ({"clusters": 3}, "clusters", "not a known field"),
    "both sources": ({"knowledge_ids": []}, "knowledge_ids", "one of the two"),
    "other unit": (
        {"algorithm": "tii-kt-cm", "data": (samples.rows() * [1, 1000, 1]).tolist()},
        "data",
        "'height'",
    ),
}
BAD_KNOWLEDGE = {
    "ragged": ({"centroids": [[1, 2, 3], [1]]}, "centroids"),
    "empty": ({"centroids": []}, "centroids"),
    "NaN": ({"centroids": [[float("nan"), 1, 1]] * 3}, "centroids"),
    "features": ({"features": ["a", "a", "b"]}, "features"),
    "scale": ({"scale": [1, -1, 1]}, "scale"),
    "names": ({"cluster_names": ["one"]}, "cluster_names"),
    "reader": ({"shared_with": ["nobody at all"]}, "shared_with"),
    "expiry": ({"expires_at": "2001-01-01T00:00:00Z"}, "expires_at"),
    "name": ({"name": "shapes@2"}, "name"),
    "inner field": ({"privacy": {"epsilno": 1}}, "privacy.epsilno"),
    "knees": ({"log_knees": [5e-324, 0, 0]}, "log_knees"),
    "counts": ({"counts": [1, 2, 3]}, "counts"),
}


@pytest.fixture(scope="module")
def source(deployment):
    org = deployment.new_org()
    return org, samples.publish(org)["id"]


@pytest.mark.parametrize(("change", "field", "advice"), BAD_JOBS.values(), ids=BAD_JOBS)
def test_a_bad_job_is_refused_with_its_field_and_without_its_data(source, change, field, advice):
    org, knowledge_id = source
    body = json.dumps({"data": ROWS, "knowledge_id": knowledge_id} | change)
    reply = org.http.post("/jobs", content=body, headers=JSON)
    assert problem(reply) == (422, "invalid_input", field)
    assert advice in reply.json()["detail"]
    assert str(int(MARK)) not in reply.text
    assert org.http.get("/jobs").json()["items"] == []


@pytest.mark.parametrize(("change", "field"), BAD_KNOWLEDGE.values(), ids=BAD_KNOWLEDGE)
def test_bad_knowledge_is_refused(org, change, field):
    reply = org.http.post(
        "/knowledge", content=json.dumps(samples.KNOWLEDGE | change), headers=JSON
    )
    assert problem(reply) == (422, "invalid_input", field)


def test_curls_default_content_type_is_explained(org):
    for path in ("/jobs", "/knowledge"):
        reply = org.http.post(path, data={"a": "b"})
        assert problem(reply) == (415, "unsupported_media_type", None)
        assert "curl" in reply.json()["detail"]


@pytest.mark.parametrize("body", [b"", b'{"data": [[73519', b"\xff", b'{"data":' + b"[" * 100_000])
def test_a_body_that_is_not_json_is_refused(org, body):
    reply = org.http.post("/jobs", content=body, headers=JSON)
    assert problem(reply) == (400, "malformed_body", None)
    assert "73519" not in reply.text


def test_a_bad_upload_is_refused_and_leaves_no_file(deployment, org):
    table = b"a,b\n" + b"1,2\n" * 100_000 + b"3,secret\n"
    reply = org.http.post("/jobs", files={"file": table}, data={"n_clusters": "2"})
    assert problem(reply) == (422, "invalid_input", "file")
    assert "line 100002" in reply.text
    assert "secret" not in reply.text
    assert not [name for name in deployment.files() if name.endswith(".upload")]


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([("n_clusters", (None, "2"))], (422, "invalid_input", "file")),
        ([("file", b"1,2"), ("file", b"3,4")], (422, "invalid_input", "file")),
        ([("file", b"1,2"), ("params", (None, "m=2"))], (422, "invalid_input", "params")),
        ([("file", b"1,2"), ("colour", (None, "red"))], (422, "invalid_input", "colour")),
    ],
)
def test_a_bad_form_is_refused(org, parts, expected):
    assert problem(org.http.post("/jobs", files=parts)) == expected


def test_a_form_that_is_cut_short_is_not_taken_for_a_smaller_table(org):
    body = b'--b\r\nContent-Disposition: form-data; name="file"\r\n\r\n1,2\n3,4\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    for content in (body, b"nonsense"):
        reply = org.http.post("/jobs", content=content, headers=headers)
        assert problem(reply) == (400, "malformed_body", None)


def test_a_grid_is_capped(org):
    values = np.linspace(0.1, 1, 15).tolist()
    body = samples.job(algorithm="mec", params={"beta": values, "tol": values})
    assert problem(org.http.post("/jobs", json=body)) == (413, "too_large", "params")


def test_unknown_paths_methods_and_cursors_get_problem_documents(org):
    assert problem(org.http.get("/nothing")) == (404, "not_found", None)
    assert problem(org.http.put("/jobs")) == (405, "method_not_allowed", None)
    assert problem(org.http.get("/jobs?cursor=x")) == (422, "invalid_input", "cursor")
