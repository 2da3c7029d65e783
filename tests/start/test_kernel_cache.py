"""On a copy of the installed core, with two tiny kernels added so that little is compiled."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import centroshare_core
from tests import samples
from tests.programs import require

KERNEL = "from centroshare_core.kernels.runtime import kernel\n{}\n@kernel\ndef {}(x): return {}\n"
CALLEE = KERNEL.format("", "inner", "x + 1")
CALLER = KERNEL.format("from .callee import inner", "outer", "10 * inner(x)")
SCRIPT = """
import sys
from centroshare.cli import main
from centroshare_core.kernels.caller import outer
assert main(sys.argv[1:] or ["--version"]) == 0
print(outer(1))
"""


@pytest.fixture
def kernels(tmp_path):
    core = tmp_path / "installed" / "centroshare_core"
    shutil.copytree(Path(centroshare_core.__file__).parent, core)
    (core / "kernels" / "callee.py").write_text(CALLEE)
    (core / "kernels" / "caller.py").write_text(CALLER)
    return core / "kernels"


def call(kernels, *arguments, prefix=()):
    """The kernel's result, and whether the user was told that it was being compiled."""
    installed = kernels.parents[1]
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "XDG_"))}
    ran = subprocess.run(
        [*prefix, sys.executable, "-c", SCRIPT, *arguments],
        cwd=installed,
        env=environment | {"HOME": str(installed)},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    return int(ran.stdout.split()[-1]), "Compiling" in ran.stderr


def test_an_upgrade_of_a_called_kernel_gives_the_new_result(kernels):
    assert call(kernels) == (20, True)
    assert call(kernels) == (20, False)
    (kernels / "callee.py").write_text(CALLEE.replace("x + 1", "x + 100"))
    assert call(kernels) == (1010, True)


def test_a_user_who_can_write_only_the_output(kernels, tmp_path):
    installed, table, output = kernels.parents[1], tmp_path / "rows.npy", tmp_path / "out.csv"
    np.save(table, samples.rows())
    for path in [installed, *installed.rglob("*")]:
        path.chmod(0o555)
    before = set(installed.rglob("*"))
    # Without this capability, root obeys file modes too.
    prefix = [require("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    assert call(kernels, "cluster", table, "-o", output, prefix=prefix) == (20, True)
    assert len(output.read_text().splitlines()) == 1 + len(samples.rows())
    assert set(installed.rglob("*")) == before
