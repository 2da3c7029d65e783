"""The report in a real browser."""

from datetime import UTC, datetime

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe

import centroshare
from centroshare_core.report import embed_report

NAMED = {"algorithm": "tii-kt-cm", "seed": 5}


def cells(rows):
    return [row.locator("th, td").all_inner_texts() for row in rows.all()]


def test_markup_in_names_is_text_and_nothing_is_requested(page, source, table):
    columns = ['<img src="x.png">', "</style></svg><b>bold", "<script>document.write(1)</script>"]
    names = ["<u>a</u> & co", '"><iframe src=x>', "</title>{{ 7 * 7 }}"]
    table.columns = columns
    table.iloc[4, 0] = 30
    table["<marquee>extra"] = np.arange(90) % 7 / 3
    marked = centroshare.Knowledge(source.centroids, columns, source.scale, names)
    origins = [{"hash": marked.hash, "reference": "<em>them</em>"}]
    html = centroshare.cluster(table, marked, origins=origins, **NAMED).report()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    # The page's own policy must not be what hides a request.
    page.set_content(html.replace("Content-Security-Policy", "disabled"))

    assert page.locator("#groups .name").all_inner_texts() == names
    assert sorted(page.locator("#map text").all_text_contents()) == sorted(names)
    assert set(page.locator("#profiles tbody th").all_inner_texts()) == set(columns)
    assert columns[0] in page.inner_text("#outliers")
    assert "<marquee>extra" in page.inner_text("#notes")
    assert "<em>them</em>" in page.inner_text("#repeat")
    assert page.locator("img, script, iframe, u, em, marquee").count() == 0
    assert requests == []
    assert "default-src 'none'; style-src 'unsafe-inline'; img-src data:" in html


def test_profiles_and_flagged_rows_are_in_the_users_terms(page, source, table):
    table["Price"] += 40
    table.iloc[10] = [7, 565, 20]
    table.iloc[21, 0] = 2
    result = centroshare.cluster(table[["Age", "Dull", "Price"]], source, **NAMED)
    page.set_content(result.report())

    card = page.locator("#profiles article", has_text="dear")
    lines = {name: values for name, _, *values in cells(card.locator("tbody tr"))}
    centre = dict(zip(result.features, result.centroids[1], strict=True))
    assert lines["Price"] == [f"{centre['Price']:.0f}", "900"]
    assert lines["Age"] == [f"{centre['Age']:.1f}", "20.0"]
    assert list(lines)[-1] == "Dull"
    assert "High Price" in page.locator("#groups li", has_text="dear").inner_text()
    assert ["22", "cheap", "low Dull"] in cells(page.locator("#outliers tbody tr"))
    assert "11" in page.locator("#borderline .row").all_inner_texts()
    repeat = {name: text.split()[0] for name, text in cells(page.locator("#repeat tr"))}
    assert (repeat["Seed"], repeat["Knowledge"]) == ("5", source.hash)
    assert float(repeat["gamma"]) == result.params["gamma"]


def test_rows_are_given_by_line_and_id_and_the_page_reads_well_in_print(
    page, source, table, tmp_path
):
    table.iloc[10], table.iloc[21, 0], table.iloc[30] = [7, 525, 20], 2, np.nan
    table["Age"] = table["Age"].map(lambda age: f"{age:.1f}%", na_action="ignore")
    table.insert(0, "Patient ID", [f"<u>P{number}" for number in range(90)])
    (file := tmp_path / "<u>site.csv").write_text("Exported today\n\n" + table.to_csv(index=False))
    units = [1, 1, 0.01]
    source = centroshare.Knowledge(
        source.centroids * units, source.features, source.scale * units, source.cluster_names
    )
    page.set_content(centroshare.cluster(file, source, **NAMED).report())

    about = page.locator("#about bdi").all_inner_texts()
    assert about[:2] == ["<u>site.csv", source.hash[:12]]
    assert str(datetime.now(UTC).year) in about[2]
    for kind, row in (("borderline", 10), ("outliers", 21), ("empty", 30)):
        listed = [each[:2] for each in cells(page.locator(f"#{kind} tbody tr"))]
        assert [str(row + 4), f"<u>P{row}"] in listed
    old = page.locator("#profiles article", has_text="old").locator("tr", has_text="Age")
    assert cells(old)[0][-1] == "60.0%"

    violations = Axe().run(page).response["violations"]
    assert [each["id"] for each in violations if each["impact"] in ("serious", "critical")] == []
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4, within the margins.
    smallest = page.evaluate("""Math.min(...[...document.querySelectorAll("main *")]
        .filter(node => node.textContent.trim() && node.tagName != "title")
        .map(node => parseFloat(getComputedStyle(node).fontSize) * node.currentCSSZoom
            * (node.tagName == "text" ? node.getScreenCTM().a : 1)))""")
    assert smallest * 72 / 96 >= 9


def test_one_column_has_a_numbered_axis(page):
    rows = np.add.outer([100, 140, 200], np.linspace(-3, 3, 20)).reshape(-1, 1)
    page.set_content(centroshare.cluster(rows, algorithm="fcm", n_clusters=3, seed=0).report())
    ticks = {
        text.text_content(): float(text.get_attribute("x"))
        for text in page.locator(".tick text").all()
    }
    places = [centre.get_attribute("transform") for centre in page.locator(".plot .centre").all()]
    across = sorted(float(place.removeprefix("translate(").split()[0]) for place in places)
    assert across == pytest.approx([ticks["100"], ticks["140"], ticks["200"]], abs=1)


def test_the_search_and_the_scores_against_true_labels_are_shown(page, table):
    options = {"n_clusters": 3, "params": {"m": [1.5, 2.5]}, "true_labels": np.arange(90) % 3}
    result = centroshare.cluster(table, algorithm="fcm", seed=0, **options)
    page.set_content(result.report())

    assert cells(page.locator("#search tbody tr")) == [
        [str(rank), str(trial.params["m"]), f"{trial.score:.3f}"]
        for rank, trial in enumerate(result.search.table, 1)
    ]
    accuracy = page.locator("#scores tr", has_text="Accuracy").locator("td")
    assert accuracy.inner_text() == f"{result.scores.acc:.2f}"


@pytest.mark.parametrize(
    ("n_rows", "width", "n_clusters"), [(1, 1, 1), (40, 1, 3), (40, 2, 1), (120, 40, 40)]
)
def test_any_shape_fits_a_phone(page, n_rows, width, n_clusters):
    rows = np.random.default_rng(0).normal(size=(n_rows, width))
    features = [f"{'W' * 70}{column}" for column in range(width)]
    options = {"n_clusters": n_clusters, "features": features, "seed": 0}
    page.set_viewport_size({"width": 360, "height": 700})
    page.set_content(centroshare.cluster(rows, algorithm="fcm", **options).report())

    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("#profiles article").count() == n_clusters
    assert page.locator(".plot .centre").count() == n_clusters


def test_a_notebook_keeps_its_own_styles(page, source, table):
    report = centroshare.cluster(table, source, **NAMED).report()
    page.set_content(f"<h2 id=own>Mine</h2>{embed_report(report)}")

    assert page.frame_locator("iframe").locator("h1").inner_text() == "90 rows in 3 groups"
    assert page.locator("#own").evaluate("own => getComputedStyle(own).fontSize") == "24px"
    assert page.get_attribute("iframe", "sandbox") == ""
