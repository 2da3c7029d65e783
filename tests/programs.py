"""Programs that only some tests need. CI installs them all, and sets NO_SKIPS."""

import os
import shutil

import pytest


def unavailable(reason):
    (pytest.fail if os.environ.get("NO_SKIPS") else pytest.skip)(reason)


def require(name):
    return shutil.which(name) or unavailable(f"{name} is not installed: see docs/development.md")
