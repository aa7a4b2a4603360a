"""The publishers' own files, against the standard library's reading of them."""

import csv
import os
from pathlib import Path

import polars as pl
import pytest

from glim_rs import GlimError, read_table

pytestmark = pytest.mark.filterwarnings("error")

DATA = Path(os.environ.get("GLIM_DATA_DIR") or Path(__file__).parents[3] / "shared" / "data")


def real(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not at hand; set GLIM_DATA_DIR")
    return DATA / name


def cells(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row for row in csv.reader(file, skipinitialspace=True) if len(row) > 1]


def assert_holds(frame, rows, texts):
    assert frame.dtypes.count(pl.String) == texts
    for column, written in zip(frame, zip(*rows, strict=True), strict=True):
        convert = str.strip if column.dtype == pl.String else float
        assert column.to_list() == [None if c in ("", "?") else convert(c) for c in written]


@pytest.mark.parametrize(
    ("name", "texts"),
    [("adult/adult.data", 9), ("adult/adult.test", 9), ("spam/spambase.data", 0)],
)
def test_files_without_a_header(name, texts):
    rows = cells(real(name))
    with pytest.raises(GlimError, match="no header"):
        read_table(real(name))
    frame = read_table(real(name), columns=[f"c{i}" for i in range(len(rows[0]))])
    assert_holds(frame, rows, texts)


@pytest.mark.parametrize(
    ("name", "texts"),
    [
        ("credit/UCI_Credit_Card.csv", 0),
        ("spam/spambase.csv", 0),
        ("paysim/sample.csv", 3),
        ("phiusiil/sample.csv", 5),
    ],
)
def test_files_with_a_header(name, texts):
    header, *rows = cells(real(name))
    frame = read_table(real(name))
    assert frame.columns == header
    assert_holds(frame, rows, texts)


def test_the_credit_workbook_takes_its_second_header():
    frame = read_table(real("credit/default of credit card clients.xls"))
    assert frame.columns[:2] == ["ID", "LIMIT_BAL"]
    assert frame.columns[-1] == "default payment next month"
    assert set(frame.dtypes) == {pl.Int64}
    assert_holds(frame, cells(real("credit/UCI_Credit_Card.csv"))[1:], 0)


@pytest.mark.parametrize("name", ["train_identity", "train_transaction"])
def test_a_header_alone_has_no_rows(name):
    with pytest.raises(GlimError, match="no rows"):
        read_table(real(f"cisfraud/{name}.header"), separator=",")
