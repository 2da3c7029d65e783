"""Run the code blocks of the docs, so that what they show is what happens."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.deployments import environment

ROOT = Path(__file__).parents[1]
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def code_blocks(page, heading=None, language="sh"):
    text = (ROOT / page).read_text(encoding="utf-8")
    if heading:
        text = text.split(f"## {heading}\n")[1].split("\n## ")[0]
    return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)


def run_shell(script, folder, **settings):
    command = ["bash", "-euo", "pipefail", "-c", script]
    env = environment(PATH=PATH, **settings)
    run = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout
