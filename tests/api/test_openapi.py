import subprocess
import sys
from pathlib import Path

from tests import samples

TEMPLATES = {"/knowledge/{knowledge_id}/grants", "/knowledge/{knowledge_id}/memberships"}


def test_the_examples_work(deployment, org):
    paths = deployment.http().get("/openapi.json").json()["paths"]

    def post(http, path, **ids):
        example = paths[path]["post"]["requestBody"]["content"]["application/json"]["example"]
        return http.post(path.format(**ids), json=example).raise_for_status().json()

    post(deployment.http(deployment.admin_key), "/orgs")
    post(org.http, "/keys")
    knowledge_id = post(org.http, "/knowledge")["id"]
    for path in TEMPLATES:
        post(org.http, path, knowledge_id=knowledge_id)
    org.client.delete_knowledge(knowledge_id)
    assert samples.ended(org, post(org.http, "/jobs")["id"])["status"] == "succeeded"


def test_the_docs_page_needs_no_internet(deployment, page):
    outside = []

    def keep_local(route):
        if route.request.url.startswith(deployment.url):
            route.continue_()
        else:
            outside.append(route.request.url)
            route.abort()

    page.route("**/*", keep_local)
    page.goto(deployment.url)
    page.locator('[data-path="/jobs"]').first.click()
    page.get_by_text("Idempotency-Key").first.wait_for()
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
            *("--header", f"Authorization: Bearer {org.key}", "--seed", "1", "--max-examples", "8"),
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
