"""Files as their authors published them, against twins cleaned here with pandas."""

import io

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from python_calamine import CalamineWorkbook

from centroshare_core.errors import InputError
from centroshare_core.tables import ColumnOptions, read_table, select

EUROPEAN = {"sep": ";", "decimal": ","}


def assert_same(selection, twin):
    assert selection.names == tuple(twin.columns)
    assert_array_equal(selection.values, twin.to_numpy(float))


@pytest.mark.parametrize(
    ("name", "dialect", "positions"),
    [
        ("crabs_pt.csv", EUROPEAN, range(2, 7)),
        ("iris_semicolon.csv", EUROPEAN, range(4)),
        ("hcvdat0.csv", {}, [1, *range(3, 13)]),
        ("penguins-raw.csv", {}, [9, 10, 11, 12, 14, 15]),
    ],
)
def test_text_files(shared_data, name, dialect, positions):
    path = shared_data / "as-saved" / name
    twin = pd.read_csv(path, usecols=positions, **dialect)
    assert_same(select(read_table(path)), twin)


def test_workbook(shared_data):
    path = shared_data / "as-saved" / "Raisin_Dataset.xlsx"
    with CalamineWorkbook.from_path(path) as workbook:
        names, *rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
    twin = pd.DataFrame(rows, columns=names).drop(columns="Class")
    assert_same(select(read_table(path)), twin)


def test_a_broken_row_is_named_and_the_mended_file_reads(shared_data):
    path = shared_data / "as-saved" / "Algerian_forest_fires.csv"
    with pytest.raises(InputError, match="line 171, column 'DC'"):
        select(read_table(path))

    mended = path.read_bytes().replace(b"14.6 9,12.5,10.4,,", b"14.6,9,12.5,10.4,")
    twin = pd.read_csv(io.BytesIO(mended), skiprows=[0, 124, 125, 126])
    assert len(twin) == 244
    assert_same(
        select(read_table(io.BytesIO(mended))), twin.rename(columns=str.strip).iloc[:, 3:13]
    )


def test_missing_cells_and_a_missing_code(shared_data):
    path = shared_data / "heart_hospitals.csv"
    twin = pd.read_csv(path, na_values={"chol": [0]})
    selection = select(read_table(path), ColumnOptions(missing={"chol": ["0"]}, truth="label"))
    assert_same(selection, twin.drop(columns=["label", "site"]))
    assert selection.truth.tolist() == twin["label"].astype(str).tolist()
