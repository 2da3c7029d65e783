"""Make report.png for the README: `python docs/images/make_report_picture.py`."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright
from sklearn.datasets import load_wine

import centroshare

# The data set numbers its three cultivars. These are the names by which they usually go.
CULTIVARS = ["Barolo", "Grignolino", "Barbera"]
WIDTH = 1040


def wine_report() -> str:
    """Half of the wines are the source's. The others are measured by a laboratory of their own."""
    wine = load_wine(as_frame=True)
    table = wine.data.rename(columns={"od280/od315_of_diluted_wines": "OD280/OD315"})
    table = table.rename(columns=lambda name: name[0].upper() + name[1:].replace("_", " "))
    names = [CULTIVARS[number] for number in wine.target]
    knowledge = centroshare.extract_knowledge(table[::2], labels=names[::2])
    # A simulated bias, so that there is some movement to see.
    target = table[1::2] + 0.3 * table.std()
    return centroshare.cluster(target, knowledge, seed=0).report()


def main() -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 1200})
        page.set_content(wine_report())
        height = page.locator(".overview").evaluate("box => box.getBoundingClientRect().bottom")
        page.screenshot(
            path=Path(__file__).with_name("report.png"),
            clip={"x": 0, "y": 0, "width": WIDTH, "height": height + 24},
        )


if __name__ == "__main__":
    main()
