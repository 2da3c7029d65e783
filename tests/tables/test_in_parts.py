"""Large tables are handled in parts, whose edges must not show."""

import io

import numpy as np
import pandas as pd
import pytest

from centroshare_core import moments
from centroshare_core.tables import read_table, select, text_grid, write, write_table
from centroshare_core.utils.ranges import column_range


@pytest.mark.parametrize("shape", [(1, 3), (341, 3), (342, 3), (2500, 2), (700, 7), (4, 1500)])
def test_the_range_of_each_column_passes_over_gaps(shape):
    rng = np.random.default_rng(0)
    rows = np.where(rng.random(shape) < 0.3, np.nan, rng.normal(size=shape))
    rows[-1, 0], rows[:, 1] = 99, np.nan
    frame = pd.DataFrame(rows)
    np.testing.assert_array_equal(column_range(rows), [frame.min(), frame.max()])


def test_text_that_is_printed_in_parts_has_one_header_and_every_row_in_order(monkeypatch):
    monkeypatch.setattr(write, "PRINTED_CELLS", 1)
    frame, stream = pd.DataFrame({"n": range(9_001), "word": "é"}), io.BytesIO()
    write_table(frame, stream, "csv")
    lines = stream.getvalue().decode("utf-8-sig").splitlines()
    assert lines == ["n,word", *(f"{n},é" for n in range(9_001))]


def test_a_word_for_missing_is_read_in_whichever_block_has_it(monkeypatch):
    monkeypatch.setattr(text_grid, "BLOCK_BYTES", 1)
    cells = [f"{n % 7}.5" for n in range(1_600)]
    cells[700], cells[-1] = "N/A", "null"
    text = "mass,depth\n" + "".join(f"{cell},2.5\n" for cell in cells)
    values = select(read_table(io.BytesIO(text.encode()))).values
    assert np.argwhere(np.isnan(values)).tolist() == [[700, 0], [1_599, 0]]


def test_the_moments_of_a_table_in_parts_are_those_of_the_whole(monkeypatch):
    monkeypatch.setattr(moments, "BLOCK_CELLS", 1)
    rows = np.random.default_rng(0).normal(1e9, 1, size=(300, 3))
    rows[:100, 0], rows[:, 1] = np.nan, 0.1
    found = moments.Moments.of_table(rows)
    assert (found.means()[0, 1], found.column_std()[1]) == (0.1, 0)
    np.testing.assert_allclose(found.column_std()[::2], np.nanstd(rows[:, ::2], axis=0), 1e-9)
