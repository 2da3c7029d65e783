import os
import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets that docs/development.md lists. It is not in the repository."""
    folder = os.environ.get("CENTROSHARE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data")
    if not Path(folder).is_dir():
        pytest.skip("set CENTROSHARE_TEST_DATA to the folder of public data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        path = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(path).exists():
            give_up = pytest.fail if os.environ.get("CI") else pytest.skip
            give_up("no browser: install Chromium, or run `playwright install chromium`")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A browser tab with no cookies or history."""
    with browser.new_context() as context:
        yield context.new_page()
