import csv

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from glim_rs import GlimError, read_table
from glim_rs.tables.write import SUFFIXES, check_writable, write_batches

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_round_trip(tmp_path, suffix):
    frame = pl.DataFrame(
        {
            "id": ["007", "12345678901234567890", "3"],
            "n": [-1, None, 2**62 + 1],
            "whole": [1.0, 2.0, None],
            "ok": [True, None, False],
            "=note": ['a, "b"\tc\nd', "=1+1", None],
        }
    )
    write_batches([frame], tmp_path / f"t{suffix}")
    assert_frame_equal(read_table(tmp_path / f"t{suffix}"), frame, check_exact=True)
    assert [path.name for path in tmp_path.iterdir()] == [f"t{suffix}"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_floats_come_back_bit_for_bit(tmp_path, suffix):
    drawn = np.frombuffer(np.random.default_rng(0).bytes(8000), np.float64)
    edges = [-0.0, 5e-324, 1.7976931348623157e308, 1e21, 0.1 + 0.2]
    for values in (np.append(drawn[np.isfinite(drawn)], edges), np.array([1.234, -12.345])):
        for frame in (pl.DataFrame({"x": values}), pl.DataFrame({"x": values, "n": 1})):
            write_batches([frame], tmp_path / f"t{suffix}")
            assert read_table(tmp_path / f"t{suffix}")["x"].to_numpy().tobytes() == values.tobytes()


def test_float32_keeps_its_value(tmp_path):
    values = np.array([0.1, 1.234], np.float32)
    write_batches([pl.DataFrame({"x": values})], tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv")["x"].to_list() == values.tolist()


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
@pytest.mark.parametrize(("name", "separator"), [("t.csv", ","), ("t.tsv", "\t")])
def test_formulas_stay_text(tmp_path, name, separator, dtype):
    risky = ["=SUM(A1)", "+1+1", "-2+3", "@x", "\t=1", "\r=1", " =1", "'=1", "''-1"]
    texts = [*risky, "'plain", " a=b"]
    write_batches([pl.DataFrame({"@t": pl.Series(texts, dtype=dtype), "x": -1.5})], tmp_path / name)
    with (tmp_path / name).open(newline="") as file:
        header, *rows = csv.reader(file, delimiter=separator)
    assert header == ["'@t", "x"]
    assert rows == [["'" * (text in risky) + text, "-1.5"] for text in texts]
    assert read_table(tmp_path / name, text=["@t"])["@t"].to_list() == texts


def test_bad_targets_fail_before_the_work(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    for name, message in {
        "t.xlsx": ".parquet",
        "no/t.csv": "not exist",
        "folder.csv": "folder",
    }.items():
        with pytest.raises(GlimError, match=message):
            check_writable(tmp_path / name)
    check_writable(tmp_path / "T.CSV")
    assert not (tmp_path / "T.CSV").exists()


def test_a_failed_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("old")
    with pytest.raises(GlimError, match="'x' holds List"):
        write_batches([pl.DataFrame({"x": [[1]]})], path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"
