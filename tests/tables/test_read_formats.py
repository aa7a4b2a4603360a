"""Compressed files, typed formats and workbooks."""

import bz2
import datetime
import gzip
import io
import lzma
import sys
import zipfile

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from glim_rs import GlimError, GlimWarning, read_table

pytestmark = pytest.mark.filterwarnings("error")

TABLE = pl.DataFrame({"id": ["007", "010"] * 20, "n": range(40), "x": [0.5, None] * 20})
CSV = TABLE.write_csv().encode()


def saved(method, **options):
    out = io.BytesIO()
    getattr(TABLE, method)(out, **options)
    return out.getvalue()


def zipped(*names):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, CSV)
    return out.getvalue()


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for i, row in enumerate(rows):
                sheet.write_row(i + 1, 1, row)
    return path


FILES = {
    "t.CSV.GZ": gzip.compress(CSV),
    "t.csv.bz2": bz2.compress(CSV),
    "t.csv.xz": lzma.compress(CSV),
    "t.csv.zst": saved("write_csv", compression="zstd"),
    "t.zip": zipped("data/t.csv", "__MACOSX/data/._t.csv"),
    "t.parquet": saved("write_parquet"),
    "parquet.csv": saved("write_parquet"),
    "t.parquet.gz": gzip.compress(saved("write_parquet")),
    "gzip.csv": gzip.compress(CSV),
    "t.feather": saved("write_ipc"),
    "t.arrows": saved("write_ipc_stream"),
    "t.jsonl": saved("write_ndjson"),
    "t.jsonl.gz": gzip.compress(saved("write_ndjson")),
    "t.json": saved("write_json"),
    "t.xlsx": saved("write_excel"),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_whole_and_cut_short(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(FILES[name])
    assert_frame_equal(read_table(path), TABLE)
    path.write_bytes(FILES[name][:-35])
    with pytest.raises(GlimError, match=f"{name}: .*cut short"):
        read_table(path)


def test_what_is_not_a_table(tmp_path):
    (tmp_path / "two.zip").write_bytes(zipped("a.csv", "b.csv"))
    (tmp_path / "t.xyz").write_bytes(CSV)
    (tmp_path / "text.xlsx").write_bytes(CSV)
    for name, message in {
        "": "folder",
        "absent.csv": "no such file",
        "two.zip": "2 files",
        "t.xyz": "'.xyz' is not known",
        "text.xlsx": "workbook",
    }.items():
        with pytest.raises(GlimError, match=f"{name}: .*{message}"):
            read_table(tmp_path / name)
    assert_frame_equal(read_table(tmp_path / "t.xyz", separator=","), TABLE)


def test_typed_files_keep_their_types(tmp_path):
    path = tmp_path / "t.parquet"
    frame = pl.DataFrame(
        {
            "small": pl.Series([1, 2], dtype=pl.UInt8),
            "x": pl.Series([1.5, float("nan")], dtype=pl.Float32),
            "id": ["1", "2"],
            "kind": pl.Series(["a", "b"], dtype=pl.Categorical),
            "day": [datetime.date(2024, 1, 31), None],
        }
    )
    frame.write_parquet(path)
    expected = frame.with_columns(pl.col("x").fill_nan(None))
    assert_frame_equal(read_table(path, missing=["-999"]), expected)
    assert read_table(path, text=["small"])["small"].to_list() == ["1", "2"]


def test_typed_files_are_checked(tmp_path):
    path = tmp_path / "t.parquet"
    for columns, message in [
        ({"x": [1.0, float("inf")]}, "'x' has an infinite value in data row 2"),
        ({f"c{i}": [1] for i in range(10_001)}, "limit"),
    ]:
        pl.DataFrame(columns).write_parquet(path)
        with pytest.raises(GlimError, match=message):
            read_table(path)
    pl.DataFrame({"age": ["34", "51"]}).write_parquet(path)
    with pytest.warns(GlimWarning, match="'age' stores numbers"):
        assert read_table(path)["age"].dtype == pl.String


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1"] * 200 + ["2.5"], [1.0] * 200 + [2.5]),
        (["1", '"NA"'], [1, None]),
        (["1.5", "NaN"], [1.5, None]),
        (["12345678901234567890", "1"], ["12345678901234567890", "1"]),
        (["1", "2", '"two"'], "row 3 has 'two'"),
        (["1", "Infinity"], "infinite"),
        (['1, "id": 2'], "repeated"),
    ],
)
def test_json_lines(tmp_path, values, expected):
    path = tmp_path / "t.jsonl"
    lines = "".join(f'{{"id": 1, "x": {value}}}\r\n' for value in values)
    path.write_text(lines, encoding="utf-8-sig")
    if isinstance(expected, str):
        with pytest.raises(GlimError, match=expected):
            read_table(path)
    else:
        assert read_table(path)["x"].to_list() == expected


def test_a_workbook_as_people_keep_it(tmp_path):
    day = datetime.datetime(2024, 1, 31)
    rows = [
        ["Loans"],
        [],
        [" id", "age", "rate", "exact", "late", "opened"],
        ["007", 34, 1.234, 0.1234567890123, True, day],
        [],
        [12, "51", 12.345, "NA", False, day],
    ]
    frame = read_table(workbook(tmp_path / "t.xlsx", Notes=[["Read me"]], Loans=rows))
    assert frame.to_dict(as_series=False) == {
        "id": ["007", "12"],
        "age": [34, 51],
        "rate": [1.234, 12.345],
        "exact": [0.1234567890123, None],
        "late": [True, False],
        "opened": [day, day],
    }


def test_a_workbook_with_sections_and_a_repeated_name(tmp_path):
    header = ["age", "debt", "debt"]
    rows = [["North"], header, [30, 1.5, 7], [31, 2.5, 8], [], ["South"], header, [32, 3.5, 9]]
    with pytest.warns(GlimWarning):
        frame = read_table(workbook(tmp_path / "t.xlsx", Loans=rows))
    assert frame.to_dict(as_series=False) == {
        "age": [30, 31, 32],
        "debt": [1.5, 2.5, 3.5],
        "debt.1": [7, 8, 9],
    }


@pytest.mark.parametrize("kind", ["parquet", "ipc", "ndjson", "excel", "csv"])
def test_only_delimited_text_guards_names_with_an_apostrophe(tmp_path, kind):
    path = tmp_path / f"t.{'xlsx' if kind == 'excel' else kind}"
    getattr(pl.DataFrame({"'=a": [1, 2], "b": [3, 4]}), f"write_{kind}")(path)
    assert read_table(path).columns == ["=a" if kind == "csv" else "'=a", "b"]


def test_a_file_that_was_unpacked_but_not_renamed(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(CSV)
    assert_frame_equal(read_table(tmp_path / "t.csv.gz"), TABLE)


def test_sheets(tmp_path):
    path = workbook(tmp_path / "t.xlsx", Old=[["a", "b"], [1, 2]], New=[[3, 4], [5, 6]])
    with pytest.raises(GlimError, match=r"'Old', 'New'.*sheet="):
        read_table(path)
    with pytest.raises(GlimError, match=r"no sheet 'Other'.*'Old', 'New'"):
        read_table(path, sheet="Other")
    with pytest.raises(GlimError, match="no header"):
        read_table(path, sheet="New")
    for sheet in ("new", 2, "2"):
        assert read_table(path, sheet=sheet, columns=["a", "b"]).rows() == [(3, 4), (5, 6)]
    assert read_table(path, sheet="Old", text=["a"]).rows() == [("1", 2)]


def test_excel_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    with pytest.raises(ImportError, match="excel"):
        read_table(workbook(tmp_path / "t.xlsx", A=[["a"], [1]]))


@pytest.mark.parametrize("kind", ["parquet", "ipc"])
def test_columns_that_are_not_parsed_keep_their_stored_types(tmp_path, kind):
    table = pl.DataFrame(
        {"x": [1.5, 2.5], "id": [7, 8], "odd": [float("inf"), float("nan")], "note": ["", " NA"]}
    ).with_columns(day=pl.date(2020, 1, 2), code=3)
    getattr(table, f"write_{kind}")(tmp_path / f"t.{kind}")
    found = read_table(tmp_path / f"t.{kind}", parse=["x"], text=["code"])
    assert_frame_equal(found, table.cast({"code": pl.String}))


def test_a_folder_of_parquet_files_is_one_table(tmp_path):
    table = pl.DataFrame({"pay": [1.5, 2.0, None], "year": [2023, 2024, 2024]})
    table.write_parquet(tmp_path / "parts", partition_by="year")
    assert read_table(tmp_path / "parts").equals(table)
