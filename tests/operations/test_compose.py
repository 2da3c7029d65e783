"""No Docker engine is needed: the file is validated, and its commands are run as processes."""

import json
import shlex
import shutil
import subprocess
from contextlib import ExitStack

import pytest

from centroshare import Client
from centroshare_service.supervisor import find_server
from tests import samples
from tests.deployments import Process, environment, eventually, free_port
from tests.documents import PATH, ROOT, code_blocks, run_shell
from tests.programs import require


@pytest.fixture
def services(tmp_path):
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    run_shell(code_blocks("docs/operations.md", "Docker Compose")[0], tmp_path)
    with (tmp_path / ".env").open("a") as file:
        file.write("CENTROSHARE_LIMITS__MAX_EPSILON=2\n")
    command = [require("docker-compose"), "config", "--format", "json"]
    run = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, check=True)
    return json.loads(run.stdout)["services"]


def test_the_image_does_not_run_as_root():
    users = [
        line for line in (ROOT / "Dockerfile").read_text().splitlines() if line.startswith("USER")
    ]
    assert users == ["USER centroshare"]


def test_the_services_run_a_job_and_their_health_checks_tell_the_truth(services, tmp_path):
    redis_port, api_port = free_port(), free_port()

    def here(text):
        """What containers and their network would provide."""
        for inside, outside in {
            "@redis:6379": f"@127.0.0.1:{redis_port}",
            "redis-server": f"{find_server()} --bind 127.0.0.1 --port {redis_port}",
            "redis-cli": f"{find_server().replace('-server', '-cli')} -p {redis_port}",
            "0.0.0.0": f"127.0.0.1 --port {api_port}",
            ":8000": f":{api_port}",
        }.items():
            text = text.replace(inside, outside)
        return text

    def env(name):
        given = {key: here(value) for key, value in services[name]["environment"].items()}
        return environment(data_dir=tmp_path / "volume", PATH=PATH, **given)

    def is_healthy(name):
        kind, *words = services[name]["healthcheck"]["test"]
        line = here(words[0] if kind == "CMD-SHELL" else shlex.join(words))
        return not subprocess.run(line, shell=True, env=env(name), capture_output=True).returncode

    with ExitStack() as stack:
        for name in ("redis", "api", "worker"):
            assert not is_healthy(name)
            command = shlex.split(here(shlex.join(services[name]["command"])))
            stack.enter_context(Process(command, tmp_path / f"{name}.log", env(name), tmp_path))
            eventually(lambda name=name: is_healthy(name), 120, pause=1)
        url = f"http://127.0.0.1:{api_port}"
        with Client(url, env("api")["CENTROSHARE_ADMIN_KEY"]) as admin:
            client = stack.enter_context(Client(url, admin.orgs.create("clinic").api_key))
        assert client.limits().max_epsilon == 2
        assert (
            client.cluster(samples.rows(), n_clusters=3, true_labels=samples.groups()).scores.ari
            == 1
        )
