"""`predict` and `respond` with `--memory`, against the same commands in memory."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from glim_rs import Choice, Feature, Game, StrategicClassifier, read_table

pytestmark = pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")

CAP = ["--memory", "64GiB"]


@pytest.fixture
def model(people):
    game = Game({"income": Feature(8), "accounts": Feature(2), "housing": Choice(0.4)})
    seen = people[:3000].drop_nulls("outcome")
    model = StrategicClassifier(game, favorable="repaid")
    model.fit(seen.select("income", "debt", "accounts", "housing"), seen["outcome"])
    model.save("model.json")
    return "model.json"


@pytest.mark.parametrize(
    ("command", "source", "out"),
    [
        (["predict"], "folder", "out.parquet"),
        (["predict"], "csv", "out.arrow"),
        (["respond"], "folder", "out.csv.gz"),
        (["respond"], "csv", "out.parquet"),
        (["respond", "--behavior", "gradient-step"], "folder", "out.jsonl"),
        (["respond", "--behavior", "prospect"], "folder", "out.tsv"),
    ],
)
def test_the_output_is_the_one_made_in_memory(cli, people, shard, model, command, source, out):
    people = people[4000:].with_columns(
        code=pl.format("{}", pl.int_range(2000)).replace("1999", "007")
    )
    people.write_csv("people.csv")
    data = "people.csv" if source == "csv" else shard(people[:1], people[1:])
    results = []
    for flags in ([], CAP):
        status, said, err = cli(*command, model, data, "--out", out, *flags)
        assert status == 0, err
        assert err.count("has not seen") == 1
        results.append((said, read_table(out, text=["code"])))
    assert results[0][0] == results[1][0]
    assert_frame_equal(results[0][1], results[1][1], check_exact=True)


@pytest.mark.parametrize("out", ["out.parquet", "out.csv"])
def test_a_late_fault_leaves_the_old_output(cli, people, shard, model, out):
    folder = shard(people, people.with_columns(debt=pl.lit(np.inf)))
    Path(out).write_text("old")
    status, _, err = cli("predict", model, folder, "--out", out, *CAP)
    assert (status, "part-1.parquet" in err, Path(out).read_text()) == (2, True, "old")
    assert sorted(os.listdir()) == sorted([model, out, folder])


def test_what_would_differ_in_batches_is_refused(cli, people, shard, model):
    respond = ["respond", model, shard(people), *CAP]
    status, _, err = cli(*respond, "--out", "out.csv", "--behavior", "in-the-dark")
    assert (status, "look at other rows" in err) == (2, True)
    status, _, err = cli(*respond, "--out", "shards/out.parquet")
    assert (status, "would become part of the table" in err) == (2, True)


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_a_table_larger_than_the_cap_stays_under_it():
    rng, cap = np.random.default_rng(0), 300
    X = rng.normal(size=(40_000, 50))
    table = pl.DataFrame(X).with_columns(y=X[:, 0] > rng.logistic(size=len(X)))
    Path("table").mkdir()
    table.write_parquet("table/0.parquet", compression="uncompressed")
    for number in range(1, 20):
        os.link("table/0.parquet", f"table/{number}.parquet")
    assert 20 * X.nbytes > cap * 2**20
    StrategicClassifier(favorable=True).fit(table[:999].drop("y"), table[:999]["y"]).save("m.json")
    watched = (
        "import atexit, pathlib; from glim_rs.cli import main; "
        "atexit.register(lambda: print(pathlib.Path('/proc/self/status').read_text())); main()"
    )
    for command in (
        ["run", "table", "--label", "y", "--favorable", "true", "--solver", "gradient"],
        ["respond", "m.json", "table", "--out", "out.arrow"],
    ):
        arguments = [*command, "--memory", f"{cap}MiB", "--threads", "1"]
        done = subprocess.run([sys.executable, "-c", watched, *arguments], capture_output=True)
        assert done.returncode == 0, done.stderr
        assert int(done.stdout.split(b"VmHWM:")[1].split()[0]) < cap * 1024
    os.remove("out.arrow")
