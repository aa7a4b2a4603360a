"""What the commands print about odd names, test files and leaky columns."""

import tomllib
import warnings

import numpy as np
import polars as pl
import pytest

from glim_rs import StrategicClassifier

OUTCOME = ["--label", "y", "--favorable", "1"]


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    y = (x + rng.normal(size=300) > 0).astype(int)
    return pl.DataFrame({"x": x, "level": rng.choice(["a", "b"], 300), "y": y})


@pytest.mark.parametrize("control", ["\n", "\r\t\x1b[2J\x7f\x9b\u2028\u202e"])
def test_no_command_prints_a_control_character_of_the_users(cli, table, control):
    def odd(name):
        return f"{name}{control}end"

    table = table.with_columns(pl.col("level", "y").cast(pl.String) + odd("")).rename(odd)
    table.write_parquet(data := odd("t") + ".parquet")
    outcome = ["--label", odd("y"), "--favorable", odd("1")]
    for arguments, expected in (
        (["init", data, *outcome], 0),
        (["run", data, *outcome, "--solver", "gradient", "--out", "."], 0),
        (["audit", "model.json", data, "--group", odd("level")], 0),
        (["respond", "model.json", data, "--out", odd("out") + ".csv"], 0),
        (["predict", "model.json", data, "--out", odd("out") + ".csv"], 0),
        (["predict", "model.json", odd("absent") + ".csv", "--out", "out.csv"], 2),
    ):
        status, out, err = cli(*arguments)
        assert status == expected, err
        assert (out + err).replace("\n", "").isprintable()
        assert "\nend" not in out + err
        if arguments[0] == "init":
            assert [*tomllib.loads(out)["features"]] == [odd("x")]


@pytest.mark.parametrize("memory", [[], ["--memory", "64GiB"]])
def test_each_file_is_credited_with_its_own_rows(cli, table, memory):
    table[:200].write_csv("train.csv")
    table[200:].write_csv("test.csv")
    out = cli("run", "train.csv", "--test", "test.csv", *OUTCOME, *memory)[1]
    assert "train.csv: 200 rows" in out
    assert "100 test rows from test.csv" in out


def test_a_flag_that_records_the_outcome_is_named_in_one_warning(cli, table):
    # As in COMPAS: all who reoffend within two years have the flag, and so do 6% of the others.
    later = (pl.col("y") == 0) & (pl.int_range(pl.len()).over("y") % 17 == 0)
    flag = ((pl.col("y") == 1) | later.fill_null(False)).cast(int)
    table = table.with_columns(is_recid=flag).with_columns(
        days=pl.when(pl.col("is_recid") == 1).then(pl.int_range(300) * 1.5 % 40)
    )
    accuracy = 1 - table.filter(y=0)["is_recid"].mean() / 2
    assert 0.96 < accuracy < 0.98
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        StrategicClassifier(favorable=1).fit(table.drop("y"), table["y"])
    (message,) = [str(each.message) for each in caught if "alone predicts" in str(each.message)]
    assert ("'is_recid'" in message, "'days'" in message, "'x'" in message) == (True, True, False)
    assert f"{accuracy:.1%}" in message
    assert "--ignore" not in message
    table.write_csv("t.csv")
    assert "with --ignore" in cli("run", "t.csv", *OUTCOME, "--solver", "gradient")[2]
