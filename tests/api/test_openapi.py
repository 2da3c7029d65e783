import json
import subprocess
import sys
from pathlib import Path

from centroshare_service.openapi import KNOWLEDGE_EXAMPLE
from tests import samples


def test_every_example_runs_as_given(deployment, org):
    document = deployment.http().get("/openapi.json")
    paths, admin = document.json()["paths"], deployment.http(deployment.admin_key)
    bodies = {
        (method, path): content["application/json"]["example"]
        for path in sorted(
            paths, key=lambda path: (path != "/orgs", path != "/knowledge", path != "/trust")
        )
        for method, operation in paths[path].items()
        if "application/json" in (content := operation.get("requestBody", {}).get("content", {}))
    }
    replies = {}
    for (method, path), body in bodies.items():
        parts = {p["name"]: p.get("example") for p in paths[path][method].get("parameters", ())}
        http = admin if path.startswith("/orgs") else org.http
        replies[path] = (
            http.request(method, path.format(**parts), json=body).raise_for_status().json()
        )
    assert '"*"' not in json.dumps(list(bodies.values()))
    assert samples.ended(org, replies["/jobs"]["id"])["status"] == "succeeded"
    assert org.client.result(replies["/jobs"]["id"]).cluster_names == ["small", "large"]


def test_the_docs_page_uploads_and_downloads_with_no_internet(deployment, org, page):
    outside = []

    def keep_local(route):
        if route.request.url.startswith(deployment.url):
            route.continue_()
        else:
            outside.append(route.request.url)
            route.abort()

    def opened(name):
        operation = page.locator(f".opblock[id*='-{name}_']")
        operation.locator(".opblock-summary-control").click()
        operation.get_by_role("button", name="Try it out").click()
        return operation

    org.http.post("/knowledge", json=KNOWLEDGE_EXAMPLE).raise_for_status()
    page.route("**/*", keep_local)
    page.goto(f"{deployment.url}/docs")
    table = page.locator(".info pre code").inner_text().encode()
    page.get_by_role("button", name="Authorize").click()
    page.locator(".auth-container input").fill(org.key)
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close").last.click()

    submit = opened("submit")
    submit.get_by_label("Request content type").select_option("multipart/form-data")
    file = {"name": "birds.csv", "mimeType": "text/csv", "buffer": table}
    submit.locator("input[type=file]").set_input_files(file)
    with page.expect_response("**/jobs") as sent:
        submit.get_by_role("button", name="Execute").click()
    job = sent.value.json()
    assert sent.value.status == 202, job
    assert job["sources"][0]["reference"] == f"{org.name}/birds@1"
    samples.ended(org, job["id"])

    result, parquet = opened("read_result"), "application/vnd.apache.parquet"
    result.get_by_placeholder("job_id").fill(job["id"])
    result.get_by_label("Media Type").first.select_option(parquet)
    result.get_by_role("button", name="Execute").click()
    with page.expect_download() as started:
        result.get_by_role("link", name="Download file").click()
    whole = org.http.get(f"/jobs/{job['id']}/result", headers={"Accept": parquet}).content
    assert started.value.suggested_filename == f"{job['id']}.parquet"
    assert Path(started.value.path()).read_bytes() == whole
    assert outside == []


def test_schemathesis_finds_no_server_error_and_no_reply_outside_the_schema(
    deployment, org, tmp_path
):
    knowledge_id, job_id = samples.publish(org)["id"], samples.submit(org)
    samples.ended(org, job_id)
    # Real ids, so that the replies are more than 404s. Nothing may end them, or our own key.
    (tmp_path / "schemathesis.toml").write_text(
        f'[parameters]\n"path.knowledge_id" = "{knowledge_id}"\n"path.job_id" = "{job_id}"\n'
        '"path.key_id" = "none"\n"header.Prefer" = "wait=0"\n'
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance"
    run = subprocess.run(
        [
            *(
                Path(sys.executable).with_name("schemathesis"),
                "run",
                f"{deployment.url}/openapi.json",
            ),
            *("--header", f"Authorization: Bearer {org.key}", "--seed", "1", "--max-examples", "5"),
            *("--checks", f"{checks},response_schema_conformance", "--phases", "examples,fuzzing"),
            *("--exclude-method", "DELETE", "--suppress-health-check", "all", "--no-color"),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-6000:] + run.stderr[-2000:]
    for knowledge in org.client.list_knowledge():
        if knowledge.owner == org.name:
            org.client.delete_knowledge(knowledge)
