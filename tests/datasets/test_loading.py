import shutil
import sys

import polars as pl
import pytest

from glim_rs import GlimError, datasets

WORKBOOK = "credit/default of credit card clients.xls"
CREDIT_CSV = "credit/UCI_Credit_Card.csv"
PAYSIM_FILE = "PS_20174392719_1491204439457_log.csv"
PAYSIM_ROWS = [
    "step,type,amount,nameOrig,oldbalanceOrg,nameDest,isFraud",
    "1,PAYMENT,9.5,C1,20.0,M1,0",
    "1,TRANSFER,181.0,C2,181.0,C3,1",
    "2,CASH_OUT,7.25,C4,90.0,C5,0",
]


def test_names():
    expected = ["loans", "adult", "spam", "credit", "phiusiil", "cisfraud", "paysim", "cora"]
    assert datasets.names() == expected


@pytest.mark.parametrize("function", [datasets.load, datasets.describe, datasets.fetch])
def test_an_unknown_name_lists_the_known_ones(function):
    with pytest.raises(GlimError, match=r"'\.\./adult'.*loans, adult, spam"):
        function("../adult")


@pytest.mark.parametrize(
    ("name", "status", "remedy"),
    [
        ("adult", "not fetched", "glim-rs data fetch adult"),
        ("phiusiil", "not fetched", "glim-rs data fetch phiusiil"),
        ("cisfraud", "needs a Kaggle download", "'train_transaction.csv' and 'train_identity.csv'"),
        ("paysim", "needs a Kaggle download", PAYSIM_FILE),
    ],
)
def test_a_missing_set_says_how_to_get_it(data_dir, name, status, remedy):
    description = datasets.describe(name)
    assert (description.status, description.folder) == (status, data_dir / name)
    assert remedy in description.instructions
    assert str(data_dir / name) in description.instructions
    with pytest.raises(GlimError) as caught:
        datasets.load(name)
    assert description.instructions in str(caught.value)


def test_half_of_a_set_is_not_ready(data_dir):
    (data_dir / "adult").mkdir()
    (data_dir / "adult" / "adult.data").touch()
    assert datasets.describe("adult").status == "not fetched"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have other cache folders")
def test_the_default_folder_is_the_users_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GLIM_DATA_DIR", "")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    assert datasets.describe("spam").folder == tmp_path / ".cache" / "glim-rs" / "spam"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other"))
    assert datasets.describe("spam").folder == tmp_path / "other" / "glim-rs" / "spam"


def test_the_full_file_wins_over_a_sample(data_dir):
    folder = data_dir / "paysim"
    folder.mkdir()
    (folder / "sample.csv").write_text("\n".join(PAYSIM_ROWS[:3]))
    assert datasets.describe("paysim").status == "sample only"
    assert "Only a sample of 2 rows" in datasets.load("paysim").note

    (folder / PAYSIM_FILE).write_text("\n".join(PAYSIM_ROWS))
    paysim = datasets.load("paysim")
    assert datasets.describe("paysim").status == "ready"
    assert paysim.table["amount"].to_list() == [9.5, 181.0, 7.25]
    assert "Found 3 rows, where the published set has 6,362,620" in paysim.note


def test_another_table_under_the_publishers_name(data_dir):
    (data_dir / "paysim").mkdir()
    (data_dir / "paysim" / PAYSIM_FILE).write_text("\n".join(PAYSIM_ROWS).replace("isFraud", "y"))
    with pytest.raises(GlimError, match=rf"{PAYSIM_FILE} has no column 'isFraud'"):
        datasets.load("paysim")


def test_adult(load_public):
    adult = load_public("adult")
    table = adult.table
    assert (table.shape, adult.test, adult.note) == ((48_842, 15), None, "")
    assert dict(table["income"].value_counts().rows()) == {"<=50K": 37_155, ">50K": 11_687}
    assert table.row(0)[:5] == (39, "State-gov", 77516, "Bachelors", 13)
    assert table.row(32_561)[:5] == (25, "Private", 226802, "11th", 7)
    gaps = {column.name: column.null_count() for column in table if column.has_nulls()}
    assert gaps == {"workclass": 2_799, "occupation": 2_809, "native-country": 857}


def test_spam(load_public):
    table = load_public("spam").table
    assert table.shape == (4_601, 58)
    assert table["spam"].sum() == 1_813
    assert table.row(0)[-4:] == (3.756, 61, 278, 1)


def test_spam_has_the_publishers_column_names(load_public, public_file):
    lines = public_file("spam/spambase.names").read_text().splitlines()
    expected = [line.split(":")[0] for line in lines if line.endswith("continuous.")]
    assert load_public("spam").table.columns == [*expected, "spam"]


def test_credit(load_public):
    table = load_public("credit").table
    assert table.shape == (30_000, 25)
    assert table["default payment next month"].sum() == 6_636
    assert table.row(0)[:7] == (1, 20_000, 2, 2, 1, 24, 2)
    assert table["PAY_0"].dtype == pl.Int64


def test_the_csv_of_credit_equals_the_workbook(load_public, public_file, tmp_path, monkeypatch):
    public_file(WORKBOOK)
    expected = load_public("credit").table
    (tmp_path / "credit").mkdir()
    shutil.copy(public_file(CREDIT_CSV), tmp_path / CREDIT_CSV)
    monkeypatch.setenv("GLIM_DATA_DIR", str(tmp_path))
    assert datasets.describe("credit").status == "ready"
    assert datasets.load("credit").table.equals(expected)


def test_credit_without_the_excel_extra(data_dir, public_file, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    (data_dir / "credit").mkdir()
    shutil.copy(public_file(WORKBOOK), data_dir / WORKBOOK)
    with pytest.raises(ImportError, match="excel"):
        datasets.load("credit")
    (data_dir / CREDIT_CSV).write_text("ID,AGE,default.payment.next.month\r1,24,1\r2,26,0\r")
    assert datasets.load("credit").table["default payment next month"].to_list() == [1, 0]


def test_phiusiil(load_public):
    table = load_public("phiusiil").table
    assert table.width == 56
    assert table.select("FILENAME", "URLLength", "TLD", "label").row(1) == (
        "31372.txt",
        23,
        "de",
        1,
    )


def test_paysim(load_public):
    table = load_public("paysim").table
    assert table.width == 11
    assert set(table["type"]) == {"CASH_IN", "CASH_OUT", "DEBIT", "PAYMENT", "TRANSFER"}
    assert set(table.filter(isFraud=1)["type"]) == {"CASH_OUT", "TRANSFER"}
