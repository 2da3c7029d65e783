"""Small made-up inputs that many tests share."""

import numpy as np

CENTRES = np.array([[10.0, 50.0, 30.0], [20.0, 40.0, 30.0], [15.0, 60.0, 40.0]])
FEATURES = ["width", "height", "depth"]
NAMES = ["north", "south", "east"]
KNOWLEDGE = {
    "name": "shapes",
    "centroids": CENTRES.tolist(),
    "features": FEATURES,
    "scale": [4.2, 8.2, 4.8],
    "cluster_names": NAMES,
}


def groups(n_rows=30):
    return np.arange(n_rows) % len(CENTRES)


def rows(n_rows=30, seed=0):
    noise = np.random.default_rng(seed).normal(size=(n_rows, CENTRES.shape[1]))
    return CENTRES[groups(n_rows)] + noise


def job(**fields):
    return {"data": rows().tolist(), "n_clusters": 3, **fields}


def endless_job():
    """Runs for minutes unless it is stopped."""
    params = {"tol": 0, "max_iter": 1_000_000}
    return job(data=rows(3000).tolist(), algorithm="fcm", params=params)


def publish(org, **fields):
    return org.http.post("/knowledge", json=KNOWLEDGE | fields).raise_for_status().json()


def summary(published, **fields):
    group = {"name": "north", "share": 1, "share_low": 0.9, "share_high": 1, "means": [10, 50, 30]}
    about = {"site": "here", "knowledge": published["hash"], "features": FEATURES}
    return about | {"groups": [group]} | fields


def submit(org, body=None):
    return org.http.post("/jobs", json=body or job()).raise_for_status().json()["id"]


def ended(org, job_id):
    """The job, once it has ended."""
    reply = org.http.get(f"/jobs/{job_id}", headers={"Prefer": "wait=60"})
    return reply.raise_for_status().json()


def status(org, job_id):
    return org.http.get(f"/jobs/{job_id}").json().get("status")


def result(org, body=None):
    job_id = submit(org, body)
    reply = org.http.get(f"/jobs/{job_id}/result", headers={"Prefer": "wait=60"})
    assert reply.status_code == 200, reply.text
    return reply.json()


def problem(reply):
    """The status, code and field of an error, which must be a problem document."""
    assert reply.headers["content-type"] == "application/problem+json", reply.text
    body = reply.json()
    assert body["status"] == reply.status_code
    return reply.status_code, body["code"], body["field"]
