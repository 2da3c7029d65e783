import csv
import datetime
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook

from centroshare_core.assignment import Assignment
from centroshare_core.errors import InputError
from centroshare_core.tables import (
    as_table,
    check_writable,
    join,
    read_table,
    write_beside,
    write_table,
)
from tests import workbooks

SAVED = "code;card;land;größe;n\n007;12345678901234567890;NA;-1,5;3\n010;2;Côte, sud;2,25;\n"
FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "{=1}", "<r>a</r>"]


@pytest.fixture
def result():
    return join(read_table(io.BytesIO(SAVED.encode())), {"cluster": np.array([1, 0])})


def written(frame, format):
    stream = io.BytesIO()
    write_table(frame, stream, format)
    return stream.getvalue()


def test_csv_is_plain_and_keeps_cells_as_written(result):
    content = written(result, "csv")
    assert content.startswith(b"\xef\xbb\xbf")
    assert list(csv.reader(content.decode("utf-8-sig").splitlines())) == [
        ["code", "card", "land", "größe", "n", "cluster", "input_line"],
        ["007", "12345678901234567890", "NA", "-1.5", "3", "1", "2"],
        ["010", "2", "Côte, sud", "2.25", "", "0", "3"],
    ]
    assert written(pd.DataFrame({"a": ["x"], "b": [0.1]}), "tsv") == b"a\tb\nx\t0.1\n"


@pytest.mark.parametrize("suffix", ["csv", "tsv", "XLSX", "parquet"])
def test_a_result_reads_back_the_same(result, suffix, tmp_path):
    path = tmp_path / f"out.{suffix}"
    write_table(result, path)
    pd.testing.assert_frame_equal(read_table(path).to_frame(), result)


def test_json_is_exact_and_has_null_for_missing():
    frame = pd.DataFrame({"x": [0.1 + 0.2, np.nan], "id": [2**60 + 1, 1]})
    assert json.loads(written(frame, "json")) == [
        {"x": 0.1 + 0.2, "id": 2**60 + 1},
        {"x": None, "id": 1},
    ]


def test_formulas_stay_text_in_csv():
    frame = pd.DataFrame({"=head": pd.Categorical([*FORMULAS[:5], "-5", "a-b"]), "x": -1.5})
    rows = list(csv.reader(written(frame, "csv").decode().splitlines()))
    assert [row[0] for row in rows] == ["'=head", *(f"'{f}" for f in FORMULAS[:5]), "-5", "a-b"]
    assert rows[1][1] == "-1.5"


def test_formulas_and_long_ids_stay_text_in_xlsx():
    frame = pd.DataFrame({"=head": FORMULAS, "x": -1.5, "id": 2**60 + 1})
    stream = io.BytesIO(written(frame, "xlsx"))
    with zipfile.ZipFile(stream) as archive:
        assert b"<f" not in archive.read("xl/worksheets/sheet1.xml")
    stream.seek(0)
    sheet = CalamineWorkbook.from_filelike(stream).get_sheet_by_index(0, load_merged_cells=False)
    assert sheet.to_python() == [list(frame), *([text, -1.5, str(2**60 + 1)] for text in FORMULAS)]


def test_a_users_column_is_never_overwritten():
    frame = pd.DataFrame({"cluster": [7, 8], "cluster (original)": [5, 6]}, index=[1, 0])
    joined = join(as_table(frame), {"cluster": pd.Series([0, 1])})
    assert joined.to_dict("list") == {
        "cluster (original) (original)": [7, 8],
        "cluster (original)": [5, 6],
        "cluster": [0, 1],
    }
    assert list(frame) == ["cluster", "cluster (original)"]
    with pytest.raises(InputError, match="has 2 rows"):
        join(as_table(frame), {"cluster": [0]})


def test_a_named_index_is_written():
    frame = pd.DataFrame({"x": [1]}, index=pd.Index(["a"], name="who"))
    assert written(frame, "csv") == b"who,x\na,1\n"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.xlsx"
    path.write_text("old")
    with pytest.raises(InputError, match="at most 1,048,575 rows"):
        write_table(pd.DataFrame({"x": np.zeros(1_048_576)}), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_private_file_stays_private(result, tmp_path):
    path = tmp_path / "out.csv"
    path.touch(mode=0o600)
    write_table(result, path)
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent/out.csv", "folder does not exist"),
        ("out.doc", "must be csv, tsv"),
        ("folder.csv", "not an ordinary file"),
        ("out.xlsx", "at most"),
    ],
)
def test_an_unwritable_path_is_told_beforehand(name, message, tmp_path):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(InputError, match=message):
        check_writable(tmp_path / name, n_rows=2_000_000)


@pytest.mark.parametrize("format", ["csv", "xlsx", "json"])
def test_durations_periods_and_old_dates_come_back_as_they_came(format):
    frame = pd.DataFrame(
        {
            "took": pd.to_timedelta(["25:30:00"]),
            "month": pd.PeriodIndex(["2020-01"], freq="M"),
            "born": [datetime.date(1885, 3, 1)],
            "x": [1.5],
        }
    )
    table = read_table(io.BytesIO(frame.to_parquet()))
    again = read_table(io.BytesIO(written(table.to_frame(), format)))
    assert written(again.to_frame(), "csv").splitlines()[1] == b"25:30:00,2020-01,1885-03-01,1.5"


def test_whole_seconds_are_written_without_a_fraction():
    frame = pd.DataFrame({"seen": pd.to_datetime(["2024-03-01 08:30"]), "x": [1]})
    assert written(frame, "csv") == b"seen,x\n2024-03-01 08:30:00,1\n"


def beside(text, format):
    table, stream = read_table(io.BytesIO(text.encode())), io.BytesIO()
    write_beside(table, {"sure": np.full(table.n_rows, 0.5)}, stream, format)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("text", "format", "line"),
    [
        ("a;b\n-1,50;NA\n2,5;3\n", "csv", "-1,50;NA;0,5;2"),
        ("a;b\n1;2\n4;3\n", "csv", "1;2;0,5;2"),
        ("a;b\n1.50;2\n2.5;3\n", "csv", "1.50;2;0.5;2"),
        ("a|b\n1.50|2\n2.5|3\n", "csv", "1.50|2|0.5|2"),
        ("a\tb\n1,50\t2\n2,5\t3\n", "tsv", "1,50\t2\t0,5\t2"),
        ("a\tb\n7,50\t2.0\n8,5\t3\n", "csv", "7.5,2.0,0.5,2"),
    ],
)
def test_text_keeps_its_own_separator_and_decimal_mark(text, format, line):
    assert beside(text, format).decode().splitlines()[1] == line


def test_a_word_among_numbers_leaves_them_numbers_in_a_new_workbook():
    rows = workbooks.values(beside("a;code\n1,5;007\nn.d.;010\n2,5;011\n", "xlsx"))
    assert [row[:2] for row in rows[1:]] == [[1.5, "007"], ["n.d.", "010"], [2.5, "011"]]


def test_the_name_comes_first_with_how_sure_it_is_and_why_there_is_none():
    rows = Assignment(
        labels=np.array([0, 1, 1, -1, -1, -1]),
        memberships=np.array([[1, 0], [0.4, 0.6], [1 / 3, 2 / 3], [0.5, 0.5], [0.5, 0.5], [0, 0]]),
        values_used=np.array([2, 2, 2, 2, 2, 0]),
        borderline=np.array([0, 1, 1, 1, 1, 0], bool),
        outliers=np.array([0, 0, 1, 0, 1, 0], bool),
        cluster_names=["a", "b"],
    )
    assert written(pd.DataFrame(rows.columns()), "csv").decode().splitlines() == [
        "cluster_name,cluster_certainty,cluster_note,cluster,belongs to (a),belongs to (b)",
        "a,1,,0,1,0",
        "b,0.6,between two groups,1,0.4,0.6",
        "b,0.6667,between two groups and far from every group,1,0.3333,0.6667",
        ",,between two groups,,0.5,0.5",
        ",,far from every group,,0.5,0.5",
        ",,no value,,,",
    ]


def test_a_signed_word_among_a_files_numbers_is_no_formula():
    stream = io.BytesIO()
    table = read_table(io.BytesIO(b"mass,depth\n-1.5,-2.5\n-2.5,NA\n-nan,+3.5\n"))
    write_beside(table, {}, stream, "csv")
    assert stream.getvalue().split()[1:] == [b"-1.5,-2.5,2", b"-2.5,NA,3", b"'-nan,+3.5,4"]


def test_parquet_packs_all_but_measurements():
    measured = np.random.default_rng(0).normal(size=3000)
    frame = pd.DataFrame({"mass": measured, "score": measured.round(1), "word": "a"})
    write_table(frame, stream := io.BytesIO(), "parquet")
    group = pq.read_metadata(stream).row_group(0)
    assert [group.column(at).has_dictionary_page for at in range(3)] == [False, True, True]
    pd.testing.assert_frame_equal(pd.read_parquet(stream), frame)


def test_a_new_workbook_keeps_each_kind_of_cell_or_spells_it():
    day, span = datetime.datetime(2020, 1, 2, 3, 4, 5), datetime.timedelta(hours=26)
    columns = {
        "seen": ([day, day.replace(year=1900)], [day, "1900-01-02 03:04:05"]),
        "zoned": ([day.replace(tzinfo=datetime.UTC), None], ["2020-01-02 03:04:05+00:00", ""]),
        "born": ([day.date(), None], [day.date(), ""]),
        "at": ([None, day.time()], ["", day.time()]),
        "took": ([span, -span], [span, "-26:00:00"]),
        "id": ([10**15 - 1, -(10**15)], [10**15 - 1, "-1000000000000000"]),
        "mass": ([0.1 + 0.2, np.inf], [0.1 + 0.2, "inf"]),
        "ok": ([True, False], [True, False]),
        "note": ([" a\r\n_x0041_ & <r>", None], [" a\r\n_x0041_ & <r>", ""]),
    }
    frame = pd.DataFrame({name: given for name, (given, _) in columns.items()})
    read = zip(*workbooks.values(written(frame, "xlsx")), strict=True)
    assert {name: cells for name, *cells in read} == {n: it[1] for n, it in columns.items()}
    with pytest.raises(InputError, match="row 2, column 1 is longer than"):
        written(pd.DataFrame({"note": ["a", "a" * 32_768]}), "xlsx")
