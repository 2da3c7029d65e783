import io
import json
import shlex
from typing import NamedTuple

import httpx
import pytest
from sklearn.datasets import load_iris

from centroshare.cli import main
from centroshare_core.knowledge import Knowledge


class Run(NamedTuple):
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch, no_real_login):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.fixture
def run(capsys, monkeypatch):
    """Run a command line in this process, as `org` if given, and check its exit code."""

    def run(line, org=None, *, code=0, stdin="", at_terminal=False):
        keyboard = io.StringIO(stdin)
        keyboard.isatty = lambda: at_terminal
        monkeypatch.setattr("sys.stdin", keyboard)
        login = ["--url", org.client.url, "--api-key", org.key] if org else []
        actual = main([*shlex.split(line), *login])
        out, err = capsys.readouterr()
        assert actual == code, out + err
        return Run(out, err)

    return run


@pytest.fixture
def iris():
    """Also writes source.csv, target.csv and knowledge.json."""
    bunch = load_iris(as_frame=True)
    frame = bunch.data.set_axis(
        ["sepal_length", "sepal_width", "petal_length", "petal_width"], axis=1
    )
    frame["species"] = bunch.target_names[bunch.target]
    frame["keeper"] = [f"keeper-{number}" for number in frame.index]
    source, target = frame[frame.index % 5 > 0], frame[::5].sample(frac=1, random_state=0)
    source.to_csv("source.csv", index=False)
    target.to_csv("target.csv", index=False)
    means = source.groupby("species").mean(numeric_only=True)
    scale = source[means.columns].std().round(2)
    Knowledge(means, list(means.columns), scale, list(means.index)).save("knowledge.json")
    return target.reset_index(drop=True)


@pytest.fixture
def published(iris, org):
    return org.client.publish(Knowledge.load("knowledge.json"), "iris")


@pytest.fixture
def sent(monkeypatch):
    """Every request that this process makes from now on."""
    requests, send = [], httpx.Client.send

    def record(client, request, **options):
        request.read()
        requests.append(request)
        return send(client, request, **options)

    monkeypatch.setattr(httpx.Client, "send", record)
    return requests
