import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from centroshare import Knowledge, extract_knowledge

BOUNDS = "--bounds sepal_length=4:8,petal_length=1:7"


def test_extract_writes_what_the_library_gives_and_shows_every_number(run, iris):
    shown = run("extract source.csv --clusters 3 --seed 1 --names a,b,c -o k.json").out
    knowledge = Knowledge.load("k.json")
    assert knowledge == extract_knowledge("source.csv", 3, names=["a", "b", "c"], random_state=1)
    tables = shown.split("What publishing sends")[1].split("Subcentroids of")
    sent = [[*knowledge.centroids, knowledge.scale], *filter(len, knowledge.subcentroids)]
    for table, numbers in zip(tables, sent, strict=True):
        rows = {line.split()[0]: line.split()[1:] for line in table.splitlines() if line}
        printed = np.array([rows[name] for name in knowledge.features], dtype=float)
        np.testing.assert_array_equal(printed.T, numbers)


def test_extract_shows_the_profiles_and_the_disclosure_check(run, iris):
    source = pd.read_csv("source.csv")
    source["spots"] = np.where(source["species"] == "setosa", 7, source.index % 5)
    source.to_csv("source.csv", index=False)
    shown = run("extract source.csv --labels species --no-subcentroids --dry-run -o k.json --json")
    assert not Path("k.json").exists()
    assert shown.json["disclosure"]["smallest_group"] == 40
    assert "smallest group     40 rows" in shown.err
    assert f"an AUC of about {shown.json['disclosure']['membership']['auc']:.2f}" in shown.err
    assert "all of setosa have spots = 7" in shown.err
    assert "lower petal_length" in shown.err


def test_publishing_a_table_sends_what_it_showed_and_no_row(run, iris, org, new_org, sent):
    reader = new_org()
    line = f"publish source.csv --labels species --share {reader.name} --description x --expires 2d"
    preview = run(f"{line} --dry-run --json").json
    sent.clear()
    shown = run(line, org).out

    (request,) = [request for request in sent if request.content]
    body = json.loads(request.content)
    assert body.pop("expires_at")
    listing = {"name": "source", "shared_with": [reader.name], "description": "x"}
    assert body == preview["knowledge"] | listing
    rows = pd.read_csv("source.csv").select_dtypes("number").to_numpy().tolist()
    assert len(body["centroids"]) == 3
    assert not [centroid for centroid in body["centroids"] if centroid in rows]
    (summary,) = reader.client.list_knowledge()
    assert {summary.id, f"{org.name}/source@1", summary.hash} <= set(shown.split())


def test_a_dry_run_sends_nothing_even_with_a_key(run, iris, org, sent):
    assert "nothing was sent" in run("publish source.csv --clusters auto --dry-run", org).out
    assert not sent


def test_a_knowledge_file_is_told_by_its_content(run, iris, org):
    Path("knowledge.json").rename("centres.csv")
    published = run("publish centres.csv --share '*' --json", org).json
    assert published["hash"] == Knowledge.load("centres.csv").hash
    assert (published["name"], published["shared_with"]) == ("centres", ["*"])
    org.client.delete_knowledge(published["id"])  # Every other test's organisation would see it.
    assert "--epsilon: is for a table" in run("publish centres.csv --epsilon 1", org, code=2).err


def test_a_new_version_keeps_the_previous_names(run, org, published):
    line = f"publish source.csv --name iris --clusters 3 --previous {org.name}/iris --json"
    second = run(line, org).json
    assert second["version"] == 2
    assert second["knowledge"]["cluster_names"] == ["setosa", "versicolor", "virginica"]


def test_the_epsilon_spent_under_a_name_adds_up(run, iris, org):
    pytest.importorskip("opendp")
    line = f"publish source.csv --clusters 1 {BOUNDS} --delta 0"
    run(f"{line} --epsilon 20", org)
    assert "epsilon 50 and delta 0 in total" in run(f"{line} --epsilon 30", org).out
    assert "bounds nothing" in run("publish source.csv --clusters 2", org).out


@pytest.mark.parametrize(
    ("flags", "fault"),
    [
        ("--clusters 3", "Give -o"),
        ("-o source.csv", "is an input"),
        ("--dry-run --clusters some", "--clusters: must be"),
        ("--dry-run --clusters 3 --labels species", "--clusters: cannot go with labels"),
        ("--dry-run --clusters 3 --epsilon 1", "--bounds: are needed"),
        ("--dry-run --clusters 3 --epsilon 1 --bounds sepal_length=4", "two numbers"),
        ("--dry-run --min-group-size 2", "--min-group-size: must be"),
        ("--dry-run --method other", "--method: must be"),
    ],
)
def test_mistakes_name_the_flag(run, iris, flags, fault):
    assert fault in run(f"extract source.csv {flags}", code=2).err


def test_skewed_columns_get_a_log_scale_unless_refused(run):
    spend = np.random.default_rng(0).lognormal(5, 2, (300, 2))
    pd.DataFrame(spend, columns=["milk", "fruit"]).to_csv("spend.csv", index=False)
    line = "extract spend.csv --clusters 2 --seed 0 --dry-run"
    assert "(log knee)" in run(line).out
    assert "(log knee)" not in run(f"{line} --no-log").out
