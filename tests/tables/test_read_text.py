"""Delimited text as people save it: the clean file's values, or a message that says why not."""

import csv
import io
import itertools
import warnings

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from glim_rs import GlimError, GlimWarning, read_table

# A notice that no test asks for is a failure.
pytestmark = pytest.mark.filterwarnings("error")

CLEAN = pl.DataFrame(
    {
        "id": ["007", "012", "345", "678"],
        "age": [34, None, 27, 45],
        "income": [52000.5, 1200.25, -350.75, 1234567.0],
        "city": ["Köln", "Lyon, FR", 'The "Hub"', "Köln"],
        "late": [True, False, None, True],
    }
)
MAX_COLUMNS = 10_000
LONG = 400  # More rows than are looked at to find the layout.


def render(separator=",", end="\n", number=str, quoting=csv.QUOTE_MINIMAL):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=separator, lineterminator=end, quoting=quoting)
    writer.writerow(CLEAN.columns)
    writer.writerows([number(v) if isinstance(v, float) else v for v in r] for r in CLEAN.rows())
    return out.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "d[1].csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


@pytest.fixture
def column(read):
    def column(cells, name="x", separator=";", **options):
        rows = "".join(f"{i}{separator}{cell}\n" for i, cell in enumerate(cells))
        return read(f"n{separator}{name}\n{rows}", **options)[name]

    return column


@pytest.mark.parametrize(
    ("separator", "end", "encoding"),
    list(
        itertools.product(
            ",;\t|", ["\n", "\r\n", "\r"], ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]
        )
    ),
)
def test_separators_line_ends_and_encodings(read, separator, end, encoding):
    assert_frame_equal(read(render(separator, end).encode(encoding)), CLEAN)


@pytest.mark.parametrize(
    "content",
    [
        render(quoting=csv.QUOTE_ALL),
        render().rstrip(),
        render() + "\n\n",
        render() + ",,,,\n,,,,\n",
        render().replace("\n", "\r\n", 2),
        render().replace("\n", "\r", 2),
        render().replace("\n", "\n\n"),
        render().replace("\n012", "\n   \n012"),
        render().replace("\n", ",\n"),
        render().replace("\n", ",\n").replace("late,", "late"),
        render(";").replace(";", "; "),
        render(";").replace(";", " ;").replace('"" "', '"""'),
        "Loans\n\n" + render(),
        "Loans, second quarter\n" + render(),
        "Loans,,,,\n,,,,\n" + render(),
        'Loans on 5" disks\r\n' + render(end="\r\n"),
        "Exported,2024-01-31\nRows,4\n\n" + render(),
        "Exported,2024-01-31,,,\nRows,4,,,\n" + render(),
        "Person,,Money,Place,\n" + render(),
        "Person,Person,Money,Other,Other\n" + render(),
        "# made by hand\n# twice\n" + render(),
        "sep=;\n" + render(";"),
        "\ufeffsep=;\r\n" + render(";", "\r\n"),
        "```csv\n" + render() + "```\n",
        render(";", number=lambda v: str(v).replace(".", ",")),
        render(",", number=lambda v: str(v).replace(".", ",")),
        render(",", number="{:,}".format),
        *(
            render(";", number=lambda v, g=g: f"{v:,}".translate({44: g, 46: ","}))
            for g in ". \xa0\u202f'"
        ),
        render(number="{:.10E}".format),
        render(number=lambda v: f"${v:,}" if v > 0 else f"(${-v:,})"),
        render(";", number=lambda v: f"{v} €".replace(".", ",").replace("-", "\u2212")),
        render(number=lambda v: f"{v}" if v > 0 else f"{-v}-"),
        render().replace("True", "TRUE ").replace("False", "false"),
        *(render().replace("012,,", f"012,{gap},") for gap in ("NA", " ? ", "#N/A", "-", "NaN")),
    ],
)
def test_spellings_of_the_clean_file(read, content):
    assert_frame_equal(read(content), CLEAN)


@pytest.mark.parametrize(
    ("content", "notice"),
    [
        (render().encode("cp1252"), "Windows-1252.*Köln"),
        (render() + "Total,106,1287417.0,,\n", "totals"),
        (render() + "\nSource: the bank\n", "note below"),
        (render() + ",,,,\nSource: the bank,,,,\n", "note below"),
        (render().replace("\n", "\n,(years),EUR,,\n", 1), "units"),
        (render().replace("\n", "\n,-,-,,\n", 1), "units"),
        (render().replace("\n345", "\nid,age,income,city,late\n345"), "repeat the header"),
    ],
)
def test_what_is_assumed_is_said(read, content, notice):
    with pytest.warns(GlimWarning, match=notice):
        assert_frame_equal(read(content), CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
@pytest.mark.parametrize("cells", [["€5 §", "£6 §"], ["ÅÄÖ", "SÃO JOÃO"], ["x"] * 2000 + ["é"]])
def test_text_that_is_unlike_prose_is_decoded(read, cells, encoding):
    content = "n;x\n" + "".join(f"{k};{cell}\n" for k, cell in enumerate(cells))
    with warnings.catch_warnings(action="ignore", category=GlimWarning):
        assert read(content.encode(encoding), text=["x"])["x"].to_list() == cells


def test_a_long_cell_is_read_and_the_csv_modules_limit_is_left_alone(read):
    before = csv.field_size_limit()
    assert read(f'a,b\n1,"{"x" * 200_000}"\n\n2,y\n')["b"].str.len_chars().to_list() == [200_000, 1]
    assert csv.field_size_limit() == before < 200_000


@pytest.mark.parametrize("rows", [6, LONG])
@pytest.mark.parametrize(
    "between",
    [
        "\nSouth office\nwho,debt,y",
        "\nSouth office\n\nwho,debt,y",
        "South office\nwho,debt,y",
        "\nSouth office",
        "\nSouth office, second quarter\nPrepared on Monday\nwho,debt,y",
        ",,\nSouth office,,\nwho,debt,y",
        ",,\nSouth,,",
        ",,\nSouth office,Q2,\nwho,debt,y",
        "South office,,\nwho,debt,y",
        "Subtotal,12,3\n\nSouth office\nwho,debt,y",
        "Total,12,3\n\nSouth office",
    ],
)
def test_sections_are_one_table(read, between, rows):
    expected = [(f"P{k}", k + 0.5, k % 2) for k in range(rows)]
    lines = [",".join(map(str, row)) for row in expected]
    lines.insert(rows * 2 // 3, between)
    with pytest.warns(GlimWarning) as heard:
        assert read("\n".join(["North office", "who,debt,y", *lines])).rows() == expected
    assert any("titles among the rows, such as 'South" in str(w.message) for w in heard)


@pytest.mark.parametrize("title", ["\n2024\nA,B,C", ",,\n2024,,\na,b,c"])
def test_a_year_above_the_header_is_a_title(read, title):
    with pytest.warns(GlimWarning):
        assert read(f"a,b,c\n1,2,3\n{title}\n4,5,6\n").rows() == [(1, 2, 3), (4, 5, 6)]


def test_a_sparse_row_is_no_title(read):
    assert read("who,a,b\nAnn,1,2\nBo Li,,\nCy,3,4\n")["who"].to_list() == ["Ann", "Bo Li", "Cy"]


def test_repeated_names(read):
    content = "score,n,score,n,score,score.1\n1,2,3,2,5,7\n4,5,6,5,8,9\n"
    with pytest.warns(GlimWarning, match="'score.2', 'n.1', 'score.3'"):
        found = read(content).to_dict(as_series=False)
    expected = {"score": [1, 4], "n": [2, 5], "score.2": [3, 6], "score.3": [5, 8]}
    assert found == expected | {"score.1": [7, 9]}
    with pytest.warns(GlimWarning):
        assert "n.1" not in read(content, text=["n"]).columns
    # A model that was trained with pandas may use the copy.
    with pytest.warns(GlimWarning):
        assert read(content, parse=["n.1"])["n.1"].to_list() == [2, 5]


def test_other_code_pages_are_read_when_named(read):
    content = "\n".join(["city", "Пермь", "Сочи"]).encode("cp1251")
    with pytest.warns(GlimWarning, match=r"Windows-1252.*'Ïåðìü'.*encoding="):
        read(content)
    assert read(content, encoding="cp1251")["city"].to_list() == ["Пермь", "Сочи"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1\n2\n", {"x": [1, 2]}),
        ("x\n1,5\n2,25\n3\n", {"x": [1.5, 2.25, 3.0]}),
        ("full name\nAnn Lee\nBo Li\n", {"full name": ["Ann Lee", "Bo Li"]}),
        ("a;b\n1,5;2,5\n3,5;4,5\n", {"a": [1.5, 3.5], "b": [2.5, 4.5]}),
        ("a, $;b\n1,5;2\n3,5;4\n", {"a, $": [1.5, 3.5], "b": [2, 4]}),
        ("a,tags\n1,x|y\n2,y|z\n", {"a": [1, 2], "tags": ["x|y", "y|z"]}),
        ("a  b\n 1 2.5\n30 4.5 \n", {"a": [1, 30], "b": [2.5, 4.5]}),
        ('a,b\n1,5" disk\n2,3" disk\n', {"a": [1, 2], "b": ['5" disk', '3" disk']}),
        ('a,b\n1,"x\ny"\n2,\n', {"a": [1, 2], "b": ["x\ny", None]}),
        (",a\n0,5\n1,6\n", {"column_1": [0, 1], "a": [5, 6]}),
        (",a,b,c\n0,5,x,1\n", {"column_1": [0], "a": [5], "b": ["x"], "c": [1]}),
        ("a,b\nx,y\nx,z\n", {"a": ["x", "x"], "b": ["y", "z"]}),
        ("a,b\nNA,NA\n1,2\n", {"a": [None, 1], "b": [None, 2]}),
        ("a,b,c\n1,,\n2,,\n", {"a": [1, 2], "b": [None, None], "c": [None, None]}),
        ("0,1\n0.5,1.5\n", {"0": [0.5], "1": [1.5]}),
        ("firm,2019,2020\nA,5,6\n", {"firm": ["A"], "2019": [5], "2020": [6]}),
        ("By,me\nOn,Monday\n\na,b\n1,2\n3,4\n5,6\n", {"a": [1, 3, 5], "b": [2, 4, 6]}),
        ("V1,V2,V3\na,b,c\n1,2,3\n4,5,6\n", {"a": [1, 4], "b": [2, 5], "c": [3, 6]}),
    ],
)
def test_small_and_odd_tables(read, content, expected):
    assert read(content).to_dict(as_series=False) == expected


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        ("1", "2.5", [1.0, 2.5]),
        ("1", "2,5", [1.0, 2.5]),
        ("1", "NA", [1, None]),
        ("1", "2 ", [1, 2]),
        ("1", "007", ["1", "007"]),
        ("1", '"007"', ["1", "007"]),
        ("1", "+4915112345678", ["1", "+4915112345678"]),
        ("1", "12345678901234567890", ["1", "12345678901234567890"]),
        ("1", "9007199254740993", [1, 9007199254740993]),
        ("1.5", "?", [1.5, None]),
        ("1.5", "nan", [1.5, None]),
        ("1.234", "1.5", [1.234, 1.5]),
        ("1.234", "1,5", [1234.0, 1.5]),
        ("1,234", "1,234,567", [1234, 1234567]),
        ("", "3", [None, 3]),
    ],
)
def test_the_last_row_counts(column, first, last, expected):
    found = column([first] * LONG + [last], name="id").gather([0, -1]).to_list()
    assert [(type(v), v) for v in found] == [(type(v), v) for v in expected]


def test_a_mark_that_can_be_read_two_ways(read, column):
    with pytest.raises(
        GlimError, match=r"'1.234'.* 1.234 with decimal='.'.* 1234 with decimal=','"
    ):
        column(["1.234", "12"])
    assert column(["1.234", "12"], decimal=",").to_list() == [1234, 12]
    assert column(["1.234", "12"], decimal=".").to_list() == [1.234, 12]
    assert column(["1.234", "12"], separator=",").to_list() == [1.234, 12]
    assert read("a;b\n1.234;0,5\n").row(0) == (1234, 0.5)
    assert read('a,b\n"1,234",0.5\n').row(0) == (1234, 0.5)
    with pytest.raises(GlimError, match=r"'1.5'.*does not fit decimal="):
        column(["1.5", "2.5"], decimal=",")


@pytest.mark.parametrize("floats", [1, 30])
@pytest.mark.parametrize(("last", "expected"), [("007", "007"), ("+49151123456",) * 2, ("7", 7)])
def test_a_late_code_survives_beside_few_or_many_floats(read, floats, last, expected):
    rows = "".join("1.5e+3," * floats + f"{cell}\n" for cell in ["1"] * LONG + [last])
    header = "".join(f"x{k}," for k in range(floats))
    assert read(f"{header}id\n{rows}").row(-1) == (*[1500.0] * floats, expected)


def test_percentages_are_fractions_as_in_a_workbook(column):
    with pytest.warns(GlimWarning, match="percentages"):
        assert column(["0.7%", "12 %", "0"]).to_list() == [0.007, 0.12, 0.0]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1"] * LONG + ["unknown"], r"'x'.*row 401 has 'unknown'.*missing=.'unknown.*text=.'x"),
        (["unknown", "1", "2"], r"row 1 has 'unknown'"),
        (["1.5", "#DIV/0!", "2"], r"row 2 has '#DIV/0!'"),
        (["refused"] * 30 + [str(i) for i in range(20)], "one of 30 such"),
        (["1.5", "2,5", "3.5"], r"row 2 has '2,5'"),
        (["1.5", "-inf"], r"'x' has an infinite value in data row 2"),
        (["1.5", "1e999"], "infinite"),
        (["1,5", "Infinity"], "infinite"),
        (["$5", "€5"], "mixes units"),
        (["5%", "0.05"], "mixes units"),
    ],
)
def test_numbers_never_become_categories_silently(column, cells, message):
    with pytest.raises(GlimError, match=message):
        column(cells)


def test_the_remedies_work(column):
    assert column(["1", "unknown", "2"], missing=["unknown"]).to_list() == [1, None, 2]
    assert column(["1.5", "-999.0", "inf"], missing=["-999", "inf"]).to_list() == [1.5, None, None]
    assert column(["1", "-999"], missing=["-999"]).to_list() == [1, None]
    assert column(["1", "2"], missing=["1.5", "9" * 40, "nan"]).to_list() == [1, 2]
    cells = ["1.50", " Yes", "yes", "NA", "?"]
    assert column([*cells, ""], text=[" X", "absent"]).to_list() == [*cells, None]


def test_text_prefers_the_exact_name_and_drops_the_separators_space(read):
    assert read("a,A\n1,2\n", text=["A"]).row(0) == (1, "2")
    assert read("a, b\n1, x\n", text=["b"]).row(0) == (1, "x")


def test_mixed_and_padded_digits_stay_text_with_a_notice(column):
    tickets = ["113803", "373450", "330877", "A/5 21171", "PC 17599", "PP 9549", "C 7076"]
    with pytest.warns(GlimWarning, match="mixes numbers"):
        assert column(tickets).to_list() == tickets
    with pytest.warns(GlimWarning, match="'01'"):
        assert column(["01", "12", "01"]).to_list() == ["01", "12", "01"]


def test_levels(column):
    with pytest.warns(GlimWarning, match="'YES' as 'yes'"):
        found = column(["yes", "Yes", "YES ", "no", "yes", "no."])
    assert found.to_list() == ["yes", "yes", "yes", "no", "yes", "no"]
    assert column(["aB3", "Ab3", "xY1", "zz9"]).to_list() == ["aB3", "Ab3", "xY1", "zz9"]
    assert column(["aB", "Ab"] * 5, name="userId").n_unique() == 2
    assert column(["None", "Low", "NA", "?", "-"]).to_list() == ["None", "Low", None, None, "-"]
    assert column(["None", "None"]).to_list() == ["None", "None"]
    assert column(["M", "F", "NA"]).to_list() == ["M", "F", None]
    with pytest.warns(GlimWarning, match=r"missing=\['NA'\]"):
        assert column(["DE", "NA", "US"]).to_list() == ["DE", "NA", "US"]
    assert column(["DE", "NA"], missing=["NA"]).to_list() == ["DE", None]
    for cells in (["31.01.2024", "01.02.2024"], ["2024-01-31", "9:30"], ["18-25", "26-35", "65+"]):
        assert column(cells).to_list() == cells


@pytest.mark.parametrize("title", ["", "\ufeff", "|1x3 Cross validator\n", "Loans,,\n\n"])
def test_a_file_without_a_header(read, title):
    content = title + "39, Private, 1.5\n50, ?, 2.5\n"
    with pytest.raises(GlimError, match=r"no header.*3 columns.*columns="):
        read(content)
    assert read(content, columns=["a", "b", "c"]).rows() == [(39, "Private", 1.5), (50, None, 2.5)]
    with pytest.raises(GlimError, match=r"3 columns.*names 2"):
        read(content, columns=["a", "b"])


def test_columns_for_a_file_that_has_a_header(read):
    assert read("A,B\n1,2\n", columns=["a", "b"]).rows(named=True) == [{"a": 1, "b": 2}]
    with pytest.raises(GlimError, match="already has a header"):
        read("x,y\n1,2\n3,4\n", columns=["a", "b"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\ufeff\r\n", "is empty"),
        ("a,b\n", "no rows"),
        ("a,b", "no rows"),
        ("p,x,s\ne,x,s\np,b,y\n", "no header"),
        ("a,b\n1,2\n3,4,5\n6,7\n", r"line 3.*3 cells.*2 columns"),
        ("a,b\n1,2,3\n4,5,6\n", r"line 2.*3 cells.*2 columns"),
        ("a,b,c\n1,2\n4,5\n", r"line 2.*2 cells.*3 columns"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", r"line 3.*2 cells"),
        ("a,b,c\n" + '1,"x,y",3\n' * LONG + "4,5", r"line 402.*cut short"),
        ("a,b\nx,1\nyy", r"line 3.*1 cell"),
        ('a,b\n1,"x\n2,y\n', "quote opened in line 2"),
        ('a,b\n1,2\n"', "quote opened in line 3"),
        ("a,b;c\nd,e;f\n", r"separator=','.*separator=';'"),
        (b"a,b\n1,2\n" + b"\0" * 512, "damaged"),
        ("a,b\nx,y\nx,y\n\nSouth\nb,a\ny,x\n", "line 6 repeats the header in another order"),
        (b"a,b\n\x81\x8d,2\n", "encoding="),
        ("a,b,c\n1,2,3\nSouth\n4,5,6\n", "line 3.*remove it if it is a title"),
        (bytes(range(256)) * 4, "not a text file"),
        ("<!DOCTYPE html>\n<p>Not found</p>\n", "HTML"),
        ("c," * MAX_COLUMNS + "c\n" + "1," * MAX_COLUMNS + "1\n", "10,001 columns"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_bad_files_are_named_with_the_cause(read, content, message):
    with pytest.raises(GlimError, match=rf"d\[1\]\.csv: .*{message}"):
        read(content)


@pytest.mark.parametrize("option", [{"separator": "ab"}, {"decimal": ";"}, {"encoding": "nope"}])
def test_bad_options(read, option):
    with pytest.raises(GlimError, match=f"{next(iter(option))}="):
        read("a,b\n1,2\n", **option)


PIECES = [*",;\t|\"'\n\n\r 01.-%$(e#a\0é", "NA", "007", "1,234", "true", "Total", "a,b\n", "1,2\n"]


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(content.encode())
    try:
        with warnings.catch_warnings(action="ignore", category=GlimWarning):
            frame = read_table(path)
    except GlimError:
        return
    assert set(frame.dtypes) <= {pl.Int64, pl.Float64, pl.Boolean, pl.String}


def test_a_long_column_of_ids_is_tidied_though_some_repeat(tmp_path):
    ids = [f"C{k}" for k in range(3000)]
    cells = [*ids, " C7 ", " C7 ", "N/A", "N/A", "'=C1"]
    (tmp_path / "t.csv").write_text("who,x\n" + "".join(f"{cell},1\n" for cell in cells))
    assert read_table(tmp_path / "t.csv")["who"].to_list() == [*ids, "C7", "C7", None, None, "=C1"]


@pytest.mark.parametrize("late", range(1, 6))
def test_late_fractions_change_only_their_own_columns(read, late):
    rows = [[*range(row, row + 6)] for row in range(LONG + late)]
    for place in range(late):
        rows[LONG + place][place] = 0.5
    table = read("a,b,c,d,e,f\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    assert table.dtypes == [pl.Float64] * late + [pl.Int64] * (6 - late)
    assert table.rows() == [*map(tuple, rows)]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("other", ["", ",,,", '1,2,"a\n\nb",4'])
def test_an_empty_line_is_skipped_and_hides_no_short_row(read, end, other):
    lines = ["a,b,c,d", *["1,2,x,4"] * LONG, "", other, "5,6,y,"]
    table = read(end.join(lines))
    assert (table.height, table.row(-1)) == (LONG + 1 + ('"' in other), (5, 6, "y", None))
    with pytest.raises(GlimError, match="has 3 cells"):
        read(end.join([*lines, *["7,8,z"] * 3]))


@pytest.mark.parametrize("last", ["07", "07\n", "007", "+4912345678"])
def test_a_late_code_survives_beside_times_and_dates(read, last):
    rows = "".join(f"01/02/2024 05:06,{row}\n" for row in range(LONG))
    assert read(f"at,n\n{rows}")["n"].dtype == pl.Int64
    assert read(f"at,n\n{rows}01/02/2024 05:06,{last}")["n"][-1] == last.strip()


@pytest.mark.parametrize("shift", range(4))
def test_a_long_file_in_utf_8_is_taken_as_it_is(read, shift):
    cell = "\U0001d11e" * 40_000
    assert read(f"a{'a' * shift},b\n1,{cell}\n2,{cell}\n")["b"].to_list() == [cell, cell]
