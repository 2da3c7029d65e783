import gzip
import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from centroshare_core.errors import InputError
from centroshare_core.tables import ColumnOptions, ReadOptions, read_table, select
from centroshare_core.utils.validation import parse_options
from centroshare_schemas.notes import sentences

HEADER = "name,größe,mass\n"
BODY = "Ann,1.5,1200\nBéa,2.25,\nCy,-3,980.5\n"
CLEAN = HEADER + BODY
VALUES = [[1.5, 1200], [2.25, np.nan], [-3, 980.5]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def selected(content, **options):
    content = content.encode() if isinstance(content, str) else content
    return select(read_table(io.BytesIO(content), ReadOptions(**options)))


SAVED = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands spaces": EUROPEAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "quoted decimal commas": HEADER + 'Ann,"1,5",1200\nBéa,"2,25",\nCy,-3,"980,5"\n',
    "separator line": "sep=;\n" + EUROPEAN,
    "bars": CLEAN.replace(",", "|"),
    "aligned with spaces": "name größe  mass\nAnn  1.5  1200\nBéa  2.25 NA\nCy   -3   980.5\n",
    "spaces after commas": CLEAN.replace(",", ", "),
    "title": "Survey, spring\n\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "export details": "Rows:,3,\nSource:,Lab,\n" + CLEAN,
    "group names": "who,body,body\n" + CLEAN,
    "units": HEADER + ",cm,(g)\n" + BODY,
    "empty rows": CLEAN.replace("Cy", ",,\n  \nCy") + ",,\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "trailing commas in rows only": HEADER + BODY.replace("\n", ",\n"),
    "second block": CLEAN.replace("Cy", ",,\nNorth wing,,\n" + HEADER + "Cy"),
    "totals": CLEAN + "Total,0.75,2180.5\n",
    "footnote": CLEAN + "\nSource: the lab,,\n",
    "row names with no heading": "größe,mass\n" + BODY,
    "exported index": "," + HEADER + "4,Ann,1.5,1200\n7,Béa,2.25,\n9,Cy,-3,980.5\n",
    "typographic minus": CLEAN.replace("-3", "−3"),
    "currency": HEADER + 'Ann,1.5,"$1,200"\nBéa,2.25,\nCy,-3,$980.50\n',
    **{
        f"missing as {spelling}": CLEAN.replace("2.25,", f"2.25,{spelling}")
        for spelling in ("NA", "n/a", "#N/A", "?", "NULL", ".", "-", "NaN", "None")
    },
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_features(form):
    selection = selected(SAVED[form])
    assert selection.names == ("größe", "mass")
    assert_array_equal(selection.values, VALUES)


@pytest.mark.parametrize(
    ("form", "note"),
    [
        ("title", "names on line 3"),
        ("units", "line 2, between the column names"),
        ("totals", "line 5, which sums up"),
        ("second block", "lines 5 and 6"),
        ("windows", "encoding="),
    ],
)
def test_what_was_skipped_or_assumed_is_noted(form, note):
    assert note in " ".join(sentences(selected(SAVED[form]).notes))


@pytest.mark.parametrize(
    ("content", "values"),
    [
        (BODY, VALUES),
        ("A title\n" + BODY, VALUES),
        ("1,5;2,5\n3,5;4,5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("1,5\n3,5\n", [[1, 5], [3, 5]]),
        ("0,1\n1,0\n", [[0, 1], [1, 0]]),
        ("0,1\n1.5,2\n", [[1.5, 2]]),
        ("1.5e+00 2.0e+00\n", [[1.5, 2]]),
        ("Ann,NA,NA\nBo,1,2\n", [[np.nan, np.nan], [1, 2]]),
    ],
)
def test_a_file_with_no_names(content, values):
    selection = selected(content)
    assert selection.names is None
    assert_array_equal(selection.values, values)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("x\n1,5\n2,5\n", [[1.5], [2.5]]),
        ("mass, g;depth, mm\n1,5;2,5\n3,5;4,5\n", [[1.5, 2.5], [3.5, 4.5]]),
        ("x,y\n1,2\n", [[1, 2]]),
        ("x,y\n12%,TRUE\n50%,false\n", [[0.12, 1], [0.5, 0]]),
        ("x,y\nNA,NA\n1,2\n", [[np.nan, np.nan], [1, 2]]),
        ("who,x,y\nAnn,1,2\nBo,,\nCy,3,4\nDi,,\n", [[1, 2], [np.nan] * 2, [3, 4], [np.nan] * 2]),
        ("rating,x\naverage,1\ngood,2\naverage,3\n", [[1], [2], [3]]),
        (
            "rating,x,y\ngood,4,5\npoor,2,1\ngood,4,4\naverage,3,3\n",
            [[4, 5], [2, 1], [4, 4], [3, 3]],
        ),
        ("who,x\nAnn,1\nBo,2\nCy,2\nTotal,5\nMean,1.67\n", [[1], [2], [2]]),
        ("firm,x\nShell,1\nEni,2\nTotal,9\n", [[1], [2], [9]]),
        ('x,said\n1.554,"2,5"\n1.525,ok\n1.6,fine\n', [[1.554], [1.525], [1.6]]),
        ("x;y\n1,554;1\n1,525;2\n", [[1.554, 1], [1.525, 2]]),
        ("tags,x\na;b;c,1\nd;e;f,2\ng;h;i,3\n", [[1], [2], [3]]),
    ],
)
def test_small_and_sparse_tables(content, values):
    assert_array_equal(selected(content).values, values)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("who,Q1,Q2\nName,I like it,I trust it\n{a},{b},{c}\n", ("Q1", "Q2")),
        ("Sample,Total,Viable\n,cells,cells\n", ("Total", "Viable")),
        ("Sample,Cells,Cells,Size\n,total,viable,\n", ("Cells", "Cells (2)", "Size")),
    ],
)
def test_lines_above_the_first_numbers_continue_the_header(header, names):
    rows = "".join(f"S{n}" + f",{n}.5" * len(names) + "\n" for n in range(3))
    selection = selected(header + rows)
    assert selection.names == names
    assert "Skipped line 2" in str(selection.notes[0])
    assert selection.lines.tolist() == [header.count("\n") + n for n in (1, 2, 3)]


def test_a_note_has_its_lines_and_a_remedy_that_works():
    content = "Survey\nid,x,y\n,cm,kg\na,1.5,2\nb,2.5,4\nc,3.5,1\nTotal,99,99\n"
    notes = selected(content).notes
    assert [(note.code, note.lines, note.columns) for note in notes] == [
        ("title_skipped", (1,), ()),
        ("subheading_skipped", (3,), ()),
        ("total_kept", (7,), ()),
        ("columns_left_out", (), ("id",)),
    ]
    (remedy,) = notes[2].remedies
    assert selected(content, **{remedy.option: remedy.value}).lines.tolist() == [4, 5, 6]


def test_a_row_keeps_its_line_and_its_id():
    table = read_table(io.BytesIO(b"A title\n\nsite,bird_id,x\n1,N1,1.5\n\n1,N2,2.5\n"))
    assert select(table).lines.tolist() == [4, 6]
    assert table.row_ids([1]) == ("bird_id", ["N2"])


@pytest.mark.parametrize("mark", ",.")
def test_a_long_column_shows_that_its_mark_groups_thousands(mark):
    amounts = [214, *range(1001, 30_000, 1234)]
    content = "x;y\n" + "".join(f"{amount:,};1\n" for amount in amounts).replace(",", mark)
    assert selected(content).values[:, 0].tolist() == amounts


def test_numbers_parse_as_pythons_float_does():
    generator = np.random.default_rng(0)
    numbers = generator.normal(size=2000) * 10.0 ** generator.integers(-90, 90, 2000)
    texts = [f"{number:.20e}" for number in numbers] + ["9007199254740993", "5e-324"]
    exact = [[float(text)] for text in texts]
    assert_array_equal(selected("x\n" + "\n".join(texts)).values, exact)
    assert_array_equal(selected("x\n" + "\n".join(texts).replace(".", ",")).values, exact)


@pytest.mark.parametrize(
    ("content", "flag", "options", "values"),
    [
        ("x;y\n1.234;2\n", "decimal=", {"decimal": ","}, [[1234, 2]]),
        ("x;y\n1.234;2\n", "decimal=", {"decimal": "."}, [[1.234, 2]]),
        ('x,y\n"1,234",2\n', "decimal=", {"decimal": "."}, [[1234, 2]]),
        ("town,2019,2020\nA,1,2\nB,3,5\n", "header_line=", {"header_line": 1}, [[1, 2], [3, 5]]),
        ("100,200,300\n1,2,4\n", "header_line=", {"header_line": 0}, [[100, 200, 300], [1, 2, 4]]),
        (
            "Mode:\tscan\nid\t220.0\t220.5\t221.0\na\t1\t2\t4\n",
            "header_line=",
            {"header_line": 2},
            [[1, 2, 4]],
        ),
        ("x,y\n1,2\n3,4\nNote,see above\n", "last_line=", {"last_line": 3}, [[1, 2], [3, 4]]),
        ("x,y\n1,2\nrun 2\n3,4\n", "skip_lines=", {"skip_lines": [3]}, [[1, 2], [3, 4]]),
        ("x\ty\n1.554\t1\n2,5\t2\n", "decimal=", {"decimal": ","}, [[1554, 1], [2.5, 2]]),
        ('x,y\n1.554,1\n"2,5",2\n', "decimal=", {"decimal": ","}, [[1554, 1], [2.5, 2]]),
        ('x,ticked\n1,2\n2,"1,3"\n', "'ticked'.*decimal=", {"decimal": ","}, [[1, 2], [2, 1.3]]),
        ("x:y\n1:2\n", "delimiter=", {"delimiter": ":"}, [[1, 2]]),
        ("x,y\n1,2\n".encode("utf-16-le"), "encoding=", {"encoding": "utf-16-le"}, [[1, 2]]),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(content, flag, options, values):
    with pytest.raises(InputError, match=flag):
        selected(content)
    assert_array_equal(selected(content, **options).values, values)


@pytest.mark.parametrize("encoding", ["cp1251", "windows-1251", "CP1251"])
def test_another_code_page(encoding):
    content = "рост;вес\n1,5;2\n".encode("cp1251")
    assert selected(content, encoding=encoding).names == ("рост", "вес")


@pytest.mark.parametrize("name", ["µg/l", "温度", "Größe ±", "naïve", "€", "ÄÖÜ", "😀"])
def test_utf_8_is_never_taken_for_windows_text(name):
    assert selected(f"{name},y\n1,2\n").names == (name, "y")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('n,x\n"two\nlines",1\n\nb,SECRET\nc,3\n', "line 5, column 'x' is not a number"),
        ("sex,x\nf,SECRET\nf,1\nm,2\n", "line 2, column 'x' is not a number"),
        ("x,y\nSECRET,2\n3,4\n5,6\n", "line 2, column 'x' is not a number"),
        ("x,y\n1.5,1\n2.5,2\n<SECRET,3\n<SECRET,3\n<SECRET,3\n", "line 4, column 'x'"),
        ("x;y\n1,5;1\n2,5;1\n3.5;1\n", "line 4, column 'x' is not a number"),
        ("x,y\n1,2\n5%,4\n", "line 3, column 'x' is not a number"),
        ("x,y\n1,2\n3,-inf\n", "line 3, column 'y' is infinite"),
        ("x,y\n1,2\n3,1e101\n", "line 3, column 'y' is infinite or beyond"),
        ("x,y\n1,2\n3,SECRET,5\n6,7\n", "line 3 has 3 cells, but the table has 2"),
        ("x,y,z\n1,2,3\n4,5\n", "line 3 has 2 cells"),
        ("x,y\n7,5,2\n3,5,4\n", "line 2 has 3 cells"),
        ('n,x\n"SECRET,1\nb,2\n', "line 2 has a quotation mark"),
        ("SECRET,red\nother,blue\n", "no numeric column"),
        ("SECRET,1\n2,3\n4,5\n", "line 1, column 1 is not a number.*header_line="),
        ("Ann,SECRET,SECRET\nBo,1,2\nCy,3,4\n", "line 1, column 2 is not a number"),
        ("x,y\n", "no data rows"),
        (" \n\n", "is empty"),
        ("", "is empty"),
        (b"SECRET\x81\x8d\xff", "not text in a known encoding"),
        (b"%PDF-1.7 SECRET", "is a PDF"),
        (gzip.compress(b"x,y\nSECRET,2\n")[:-6], "incomplete gzip"),
    ],
)
def test_a_fault_is_located_and_never_quoted(content, message):
    with pytest.raises(InputError, match=message) as caught:
        selected(content)
    assert "SECRET" not in repr(caught.value)
    assert caught.value.__context__ is None


def test_a_first_row_of_words_is_not_listed_as_names():
    table = read_table(io.BytesIO(b"SECRET,red\nother,blue\n"))
    with pytest.raises(InputError, match="no column 'colour'") as caught:
        select(table, ColumnOptions(categorical=["colour"]))
    assert "SECRET" not in str(caught.value)


def test_rows_keep_their_order_across_batches(monkeypatch):
    monkeypatch.setattr("centroshare_core.tables.text_grid.BLOCK_BYTES", 200)
    monkeypatch.setattr("centroshare_core.tables.text_grid.LEAST_BLOCK_ROWS", 7)
    values = np.arange(700).reshape(350, 2) + 0.5
    assert_array_equal(selected("x,y\n" + "".join(f"{x},{y}\n" for x, y in values)).values, values)


def test_a_path_is_a_file_whatever_it_looks_like(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "file:").mkdir()
    (tmp_path / "file:" / "table.xlsx").write_text(CLEAN, encoding="utf-8")
    assert read_table("file://table.xlsx").n_rows == 3
    with pytest.raises(InputError, match=r"cannot open absent\.csv"):
        read_table("absent.csv")


@pytest.mark.parametrize(
    "options", [{"decimal": ";"}, {"delimiter": ",,"}, {"encoding": "zip"}, {"header_line": -1}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError) as caught:
        parse_options(ReadOptions, options)
    assert [caught.value.field] == list(options)


def test_a_unit_in_every_cell_is_an_error_but_in_a_few_categories_is_text():
    lines = [f"{n / 2},{3000 + 7 * n} g,{36 + 24 * (n % 2)} months\n" for n in range(8)]
    content = "size,mass,term\n" + "".join(lines)
    with pytest.raises(InputError, match="line 2, column 'mass'"):
        selected(content)
    assert selected(content.replace(" g,", ",")).names == ("size", "mass")
