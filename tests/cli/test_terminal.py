import os
import pty
import socket
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from importlib.metadata import version
from pathlib import Path

import pytest

from centroshare.cli import COMMANDS, FAMILIES, commands_of, name_of
from centroshare.cli.flags import as_bounds, as_items, as_pairs, as_time, as_value
from centroshare_core.errors import InputError
from centroshare_core.knowledge import Knowledge
from tests.deployments import COMMAND, environment

HOSTILE = "[bold]x[/red]\x1b]0;title\x07\x9b2J\u202e\nWrote all"
SHOWN_AS = r"[bold]x[/red]\x1b]0;title\x07\x9b2J\u202e\nWrote all"


def command_lines():
    named = [("", COMMANDS), *((name, commands_of(family)) for name, family in FAMILIES.items())]
    return [f"{name} {name_of(each)}" for name, commands in named for each in commands]


def modules_after(lines):
    script = (
        "import sys; from centroshare.cli import main\n"
        "for line in sys.argv[1:]: assert main(line.split()) == 0, line\n"
        "print(*sys.modules)"
    )
    ran = subprocess.run([sys.executable, "-c", script, *lines], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return set(ran.stdout.splitlines()[-1].split())


def test_help_loads_nothing_heavy():
    loaded = modules_after(f"{line} --help" for line in ["", *command_lines()])
    assert "typer" in loaded
    assert not loaded & {"numpy", "pandas", "httpx", "pydantic", "rich", "centroshare.public"}


def test_commands_that_only_talk_http_load_no_kernels(org, published):
    lines = [
        f"cluster target.csv --knowledge {published.id} -o out.csv --save-model model.json",
        f"memberships target.csv --knowledge {published.id}",
        f"knowledge show {published.id}",
        "publish knowledge.json",
        "algorithms",
    ]
    loaded = modules_after(f"{line} --url {org.client.url} --api-key {org.key}" for line in lines)
    assert "httpx" in loaded
    assert not loaded & {"numba", "sklearn"}


def test_the_default_path_needs_neither_the_compiler_nor_scikit_learn(iris):
    iris.assign(petal_width=iris.petal_width.mask(iris.index == 3)).to_csv("gaps.csv", index=False)
    loaded = modules_after(
        [
            "extract source.csv --labels species -o extracted.json",
            "cluster gaps.csv --knowledge extracted.json -o out.csv --save-model model.json",
            "cluster target.csv --truth species -o alone.csv --report report.html",
            "assign target.csv --model model.json -o assigned.csv",
        ]
    )
    assert "scipy" in loaded
    assert not loaded & {"numba", "sklearn", "httpx"}


def test_the_client_loads_no_numerical_library():
    script = "import sys; from centroshare import Client; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "httpx" in loaded
    assert "numpy" not in loaded


@pytest.mark.parametrize("command", ["serve", "worker", "demo"])
@pytest.mark.parametrize("system", ["Windows", "Darwin"])
def test_a_servers_command_says_what_platform_it_needs(run, monkeypatch, command, system):
    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    assert f"`{command}` needs Linux or a Mac with Apple" in run(command, code=1).err


def test_the_reference_names_every_command():
    page = (Path(__file__).parents[2] / "docs" / "cli.md").read_text(encoding="utf-8")
    assert [line for line in command_lines() if f"`{line.strip()}" not in page] == []


def test_version(run):
    assert run("--version").out == f"centroshare {version('centroshare')}\n"


def test_completion(run, monkeypatch):
    monkeypatch.setenv("_CENTROSHARE_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", "centroshare jobs re")
    monkeypatch.setenv("COMP_CWORD", "2")
    assert run("").out.split() == ["result", "report"]


def test_other_peoples_text_stays_text(run, iris, org):
    plain = Knowledge.load("knowledge.json")
    knowledge = Knowledge(plain.centroids, plain.features, plain.scale, [HOSTILE, "b", "c"])
    published = org.client.publish(knowledge, "[red]iris", description=HOSTILE)
    for line in (
        "knowledge list",
        f"knowledge show {published.id}",
        f"cluster target.csv --knowledge {published.id} --algorithm ti-kt-cm",
    ):
        shown = run(line, org).out
        assert SHOWN_AS in shown
        assert all(text.isprintable() for text in shown.split("\n"))
    document = run("knowledge list --json", org)
    assert document.out.isascii()
    assert document.json[0]["description"] == HOSTILE


def test_a_narrow_terminal_gets_a_progress_bar_and_whole_ids(org, published):
    ours, theirs = pty.openpty()
    env = environment(url=org.client.url, api_key=org.key, COLUMNS=24, TERM="xterm")
    command = [COMMAND, "cluster", "target.csv", "--knowledge", published.id]
    shown = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        try:
            while chunk := os.read(ours, 4096):
                shown += chunk
        except OSError:  # How Linux says that the other end has closed.
            pass
    os.close(ours)
    assert process.returncode == 0, shown
    assert "100%" in shown.decode()
    assert next(org.client.list_jobs()).id in shown.decode()


def test_a_closed_pipe_ends_quietly(iris):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "centroshare", "knowledge", "show", "knowledge.json"]
    ran = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("cluster absent.csv --clusters 2", "absent.csv"),
        ("cluster . --clusters 2", "is a folder"),
        ("assign target.csv --model absent.json", "absent.json: No such file"),
        ("cluster target.csv --knowledge target.csv", "not a centroshare knowledge file"),
        ("cluster target.csv --knowledge lab/iris", "--api-key: is needed"),
        ("cluster target.csv --algorithm fcm", "--clusters: "),
        ("whoami --url localhost --api-key k", "--url: must begin with"),
        ("whoami --profile other", "--profile: none is called"),
    ],
)
def test_a_users_mistake_is_one_sentence_on_stderr(run, iris, line, fault):
    shown = run(f"{line} --json", code=2)
    assert shown.out == ""
    assert shown.err.splitlines()[-1].startswith("Error: ")
    assert fault in shown.err


def test_a_deployment_that_is_down_has_its_own_exit_code(run, monkeypatch):
    monkeypatch.setattr("centroshare.transport.FIRST_CONTACT_SECONDS", 0)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert url in run(f"whoami --url {url} --api-key k", code=6).err


def test_a_bug_shows_where_it_is_but_no_value(run, iris, monkeypatch):
    def faulty(file, options):
        raise KeyError(Path(file).read_text())

    monkeypatch.setattr("centroshare_core.tables.read_table", faulty)
    shown = run("cluster target.csv --clusters 2", code=70).err
    assert "in faulty" in shown
    assert "KeyError" in shown
    assert "keeper" not in shown


def test_typed_values():
    assert as_items(['a, "b,c"', "d"]) == ["a", "b,c", "d"]
    assert as_pairs(["a=1,2,b=3", "a=4"], "", "") == {"a": ["1", "2", "4"], "b": ["3"]}
    assert [repr(as_value(t)) for t in ("-3", "1e3", "nan", "mec")] == [
        *("-3", "1000.0", "'nan'", "'mec'")
    ]
    assert as_bounds(["t=-5:1e2"]) == {"t": (-5, 100)}
    assert as_time("2999-01-02T03:00+01:00") == datetime(2999, 1, 2, 2, tzinfo=UTC)
    assert timedelta(days=13) < as_time("2w") - datetime.now(UTC) <= timedelta(days=14)
    for text in ("soon", "2001-01-01", "99999999999999d"):
        with pytest.raises(InputError):
            as_time(text)
