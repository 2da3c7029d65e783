import csv
import datetime
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from centroshare_core.errors import InputError
from centroshare_core.tables import as_table, check_writable, join, read_table, write_table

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
        ["code", "card", "land", "größe", "n", "cluster"],
        ["007", "12345678901234567890", "NA", "-1.5", "3", "1"],
        ["010", "2", "Côte, sud", "2.25", "", "0"],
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
