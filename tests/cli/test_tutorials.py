import shutil

import pandas as pd
import pytest

from tests.documents import ROOT, code_blocks, run_shell


@pytest.fixture(autouse=True)
def penguins(tmp_path):
    shutil.copytree(ROOT / "examples" / "penguins", tmp_path, dirs_exist_ok=True)


def share_named_right(path):
    birds = pd.read_csv(path)
    return (birds["cluster_name"] == birds["species"]).mean()


def test_the_example(run):
    for line in "".join(code_blocks("examples/penguins/README.md")).splitlines():
        run(line.removeprefix("centroshare "))
    for island in ("biscoe", "dream", "torgersen"):
        assert share_named_right(f"{island}-groups.csv") > 0.8


def test_the_readme(run):
    for line in code_blocks("README.md")[0].splitlines()[1:]:
        run(line.removeprefix("centroshare "))
    assert share_named_right("groups.csv") > 0.8


def test_the_walkthrough(tmp_path):
    stop_on_failure = "trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n"
    shown = run_shell(stop_on_failure + "".join(code_blocks("docs/walkthrough.md")), tmp_path)
    assert share_named_right("groups.csv") > 0.8
    assert ["dream-team", "knowledge.used"] in [line.split()[2:4] for line in shown.splitlines()]
    assert "shared with nobody" in shown
    assert (tmp_path / "report.html").exists()
