"""Make console.png for the README: `python -m docs.images.make_console_picture`."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd
from playwright.sync_api import sync_playwright

import centroshare
from tests.deployments import Server

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins"
HEADINGS = {"bill_length_mm": "Bill length (mm)", "body_mass_g": "Weight"}


def write_workbook(path: Path) -> None:
    """The birds of Dream island, with a title and some headings of the team's own."""
    table = pd.read_csv(PENGUINS / "dream.csv").drop(columns="species").rename(columns=HEADINGS)
    with pd.ExcelWriter(path, engine="xlsxwriter") as workbook:
        table.to_excel(workbook, sheet_name="2009", startrow=2, index=False)
        workbook.sheets["2009"].write(0, 0, "Nests on Dream island")


def main(folder: Path) -> None:
    write_workbook(workbook := folder / "Dream 2009.xlsx")
    knowledge = centroshare.extract_knowledge(
        PENGUINS / "survey.csv", labels="species", ignore=["year"]
    )
    with Server(folder) as server, sync_playwright() as playwright:
        source, target = server.new_org("Palmer survey"), server.new_org("Dream team")
        source.client.publish(knowledge, "penguins", shared_with=[target.name])
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1040, "height": 800})
        page.goto(server.url)
        page.get_by_label("Your key").fill(target.key)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("link", name="Use on my table").click()
        page.locator("input[type=file]").set_input_files(workbook)
        page.get_by_label("Your column for body_mass_g").select_option("Weight")
        last_step = page.locator(".card", has_text="3. Run it").evaluate("card => card.offsetTop")
        page.screenshot(
            path=Path(__file__).with_name("console.png"),
            full_page=True,
            clip={"x": 0, "y": 0, "width": 1040, "height": last_step - 1},
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
