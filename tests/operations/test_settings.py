"""What a deployment refuses to start with."""

import os
import subprocess

import pytest

from centroshare_storage.errors import SetupError
from centroshare_storage.settings import Settings
from tests.deployments import COMMAND, environment
from tests.documents import ROOT
from tests.programs import require


@pytest.fixture
def load(monkeypatch):
    def load(**settings):
        monkeypatch.setattr(os, "environ", environment(**settings))
        return Settings.load()

    return load


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"limits__max_epsilom": 1}, "Did you mean CENTROSHARE_LIMITS__MAX_EPSILON"),
        ({"limits_max_epsilon": 1}, "Did you mean CENTROSHARE_LIMITS__MAX_EPSILON"),
        ({"LIMITS__MAX_EPSILON": 1}, "Write CENTROSHARE_LIMITS__MAX_EPSILON"),
        ({"limits": '{"max_epsilom": 1}'}, "MAX_EPSILOM"),
        ({"limits__rows": "many"}, "CENTROSHARE_LIMITS__ROWS"),
        ({"redis_port": 6379}, "not a setting"),
        ({"admin_key": "a"}, "ADMIN_KEY: is too easy"),
        ({"metrics_key": "ab" * 20}, "METRICS_KEY: is too easy"),
        ({"store_key": "0" * 64}, "STORE_KEY: is too easy"),
    ],
)
def test_an_unknown_setting_or_a_weak_key_is_refused(load, settings, message):
    with pytest.raises(SetupError, match=message):
        load(**settings)


def test_what_kubernetes_injects_and_what_clients_read_is_let_be(load):
    link = "tcp://10.0.0.1:80"
    settings = load(
        port=link,
        port_80_tcp=link,
        port_80_tcp_addr="10.0.0.1",
        service_host="10.0.0.1",
        service_port_http=80,
        redis_port=link,
        redis_service_port=6379,
        api_key="cs_key",
        threads=2,
        limits__max_epsilon=1,
    )
    assert (settings.port, settings.limits.max_epsilon) == (8000, 1)


def test_the_systemd_unit_is_valid_and_its_settings_are_known(load, tmp_path):
    text = (ROOT / "deploy" / "centroshare.service").read_text()
    unit = tmp_path / "centroshare.service"
    unit.write_text(text.replace("/opt/centroshare/bin/centroshare", COMMAND))
    command = [require("systemd-analyze"), "verify", unit]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, unit.name in run.stderr) == (0, False), run.stderr
    lines = [line.split("=") for line in text.splitlines()]
    settings = load(**dict(line[1:] for line in lines if line[0] == "Environment"))
    (stop_seconds,) = (line[1] for line in lines if line[0] == "TimeoutStopSec")
    assert 0 < settings.drain_seconds < int(stop_seconds)
