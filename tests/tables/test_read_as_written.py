"""Columns in `text=`, or left out of `parse=`, keep their cells."""

import json

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from glim_rs import read_table

COLUMNS = {
    "term": [" 36 months", " 60 months", " 36 months", " 60 months", " 36 months", None],
    "job": ["clerk ", "Clerk", "  ", "?", "NA", 'a, "b"'],
    "gap": ["NA", "None", "null", "NaN", "N/A", None],
    "code": ["007", "010", "1.50", "12%", "1e3", "-9"],
    "flag": ["TRUE", "false", "True", "true", "FALSE", None],
}
TABLE = pl.DataFrame({"n": range(6), **COLUMNS})
WRITERS = {
    "t.csv": pl.DataFrame.write_csv,
    "quoted.csv": lambda table, path: table.write_csv(path, quote_style="always"),
    "t.tsv": lambda table, path: table.write_csv(path, separator="\t", line_terminator="\r"),
    "t.parquet": pl.DataFrame.write_parquet,
    "t.jsonl": pl.DataFrame.write_ndjson,
    "t.xlsx": pl.DataFrame.write_excel,
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{"text": [*COLUMNS]}, {"parse": ["n"]}], ids=["text", "parse"])
@pytest.mark.parametrize("name", WRITERS)
def test_cells_come_back_exactly(tmp_path, name, options):
    WRITERS[name](TABLE, tmp_path / name)
    assert read_table(tmp_path / name, **options).rows() == TABLE.rows()


def test_a_word_among_a_workbooks_numbers_is_kept(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["n", 1, 2, 3, 4])
        sheet.write_column(0, 1, ["code", 7, "NA", None, 12])
    codes = read_table(tmp_path / "t.xlsx", text=["code"])["code"]
    assert codes.to_list() == ["7", "NA", None, "12"]


def test_our_models_decide_alike_on_padded_levels_and_gap_markers(tmp_path, cli):
    rng = np.random.default_rng(0)
    jobs = rng.choice(["clerk", "nurse", ".", ""], 400)
    income = rng.normal(size=400)
    label = income + 2 * (jobs == "clerk") - 2 * (jobs == "") > 0
    clean = pl.DataFrame({"income": income, "job": jobs, "y": label})
    gaps = rng.choice([" ", " ?", " NA", " \u200b"], 400)
    padded = clean.with_columns(job=np.where(jobs == "", gaps, np.char.add(" ", jobs)))
    clean.write_csv(tmp_path / "clean.csv")
    padded.write_csv(tmp_path / "padded.csv")

    found = []
    for test in (tmp_path / "clean.csv", tmp_path / "padded.csv"):
        flags = ["--label", "y", "--favorable", "true", "--solver", "gradient", "--json"]
        _, out, err = cli("run", tmp_path / "clean.csv", "--test", test, *flags, "--out", tmp_path)
        assert "not seen" not in err
        assert cli("predict", tmp_path / "model.json", test, "--out", tmp_path / "p.csv")[2] == ""
        accuracy = json.loads(out)["policies"]["naive"]["accuracy_after"]
        found.append((accuracy, pl.read_csv(tmp_path / "p.csv")["score"].to_list()))
    assert found[0] == found[1]
