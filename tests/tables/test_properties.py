"""What must hold for every table. The examples are the same in every run."""

import csv
import io
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import centroshare
from centroshare_core.errors import InputError
from centroshare_core.source.dp.release import read_bounded
from centroshare_core.source.options import ExtractOptions
from centroshare_core.tables import ColumnOptions, read_table, select, write_table
from tests import samples


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


NUMBERS = st.floats(-1e9, 1e9, width=32).map(lambda x: float(f"{x:.7g}")) | st.integers(-999, 9999)
WORDS = st.text('abcé ,;"\t|0', max_size=6).map("n{}x".format)
AWKWARD = st.sampled_from(
    ["2,5", "1.554", "1,554", "1.234,5", "1,234.5", "0.5", "7", "1.0", "5%", "TRUE", "NA", "", "ok"]
)
DELIMITERS = st.sampled_from(",;\t")


@st.composite
def frames(draw):
    rows = draw(st.lists(st.tuples(WORDS, NUMBERS, NUMBERS | st.none()), min_size=2, max_size=9))
    frame = pd.DataFrame([("first", 0.5, 0.25), *rows], columns=["who", "größe", "mass"])
    return frame.astype({"größe": float, "mass": float})


def as_text(rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue().encode()


def written(frame, format):
    stream = io.BytesIO()
    write_table(frame, stream, format)
    return stream


@seeded(60)
@given(frames(), st.sampled_from(["csv", "tsv", "xlsx", "parquet", "json"]))
def test_writing_and_then_reading_changes_nothing(frame, format):
    table = read_table(written(frame, format))
    pd.testing.assert_frame_equal(table.to_frame(), frame, check_exact=True)
    assert_array_equal(select(table).values, frame[["größe", "mass"]])


def values_or_refusal(rows, delimiter):
    table = read_table(io.BytesIO(as_text(rows, delimiter)))
    try:
        return select(table, ColumnOptions(columns=["x", "y"])).values.tolist()
    except InputError as error:
        return error.message


@seeded(100)
@given(
    st.lists(
        st.tuples(st.sampled_from(["1.554", "1,554", "12", "0.5", "3,1"]), AWKWARD | WORDS),
        min_size=1,
        max_size=5,
    ),
    DELIMITERS,
)
def test_an_unused_column_changes_nothing(rows, delimiter):
    wide = [("x", "y", "comment"), *((x, 7 * n, said) for n, (x, said) in enumerate(rows))]
    narrow = [row[:2] for row in wide]
    assert values_or_refusal(wide, delimiter) == values_or_refusal(narrow, delimiter)


@pytest.fixture(scope="module")
def privately(tmp_path_factory):
    path = tmp_path_factory.mktemp("private") / "rows.csv"

    def read(rows, delimiter):
        path.write_bytes(as_text([("x", "kind", "comment"), *rows], delimiter))
        options = ExtractOptions(epsilon=1, bounds={"x": (0, 9)}, labels="kind", names=["1", "7"])
        sample = read_bounded(path, options)[0].sample
        return np.column_stack([sample.values, sample.labels.codes])

    return read


@seeded(150)
@given(
    st.sampled_from(["1.554", "1,554", "0.5", "2,5", "12"]),
    st.tuples(AWKWARD, AWKWARD, AWKWARD).filter(any),
    st.integers(0, 3),
    DELIMITERS,
)
def test_with_epsilon_an_added_row_changes_no_other(privately, cell, added, place, delimiter):
    rows = [(cell, "1.0", "ok"), (cell, "7", ""), ("3", "1", "ok")]
    with suppress(InputError):  # A refusal releases nothing.
        before = privately(rows, delimiter)
        after = privately([*rows[:place], added, *rows[place:]], delimiter)
        assert_array_equal(np.delete(after, place, axis=0), before)


@seeded(5)
@given(frames(), st.sampled_from(["csv", "xlsx", "parquet"]))
def test_a_file_a_frame_and_an_upload_agree(org, tmp_path, frame, format):
    options, path = {"algorithm": "fcm", "n_clusters": 2, "seed": 0}, tmp_path / f"rows.{format}"
    write_table(frame, path)
    job = org.http.post("/jobs", files={"file": path.read_bytes()}, data=options).json()
    uploaded = org.client.result(org.client.wait(job["id"]))
    for data in (frame, path):
        result = centroshare.cluster(data, **options)
        assert_array_equal(result.memberships, uploaded.memberships)
        assert result.notes == uploaded.notes


@seeded(8)
@given(st.permutations(range(3)), st.permutations(range(2)), st.integers(0, 99))
def test_the_order_of_columns_and_of_sources_changes_nothing(columns, order, seed):
    frame = pd.DataFrame(samples.rows(seed=seed), columns=samples.FEATURES)
    sources = [
        centroshare.Knowledge(samples.CENTRES + shift, samples.FEATURES, [4, 8, 5], samples.NAMES)
        for shift in (0, 0.7)
    ]
    first = centroshare.cluster(frame, sources, seed=0).to_frame()
    moved = centroshare.cluster(frame.iloc[:, columns], [sources[at] for at in order], seed=0)
    assert moved.to_frame()["cluster_name"].tolist() == first["cluster_name"].tolist()
