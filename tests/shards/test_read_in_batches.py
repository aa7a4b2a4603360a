"""Batches, put end to end, against `read_table` on the whole."""

import gzip
import warnings
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat
import pytest
from polars.testing import assert_frame_equal

from glim_rs import GlimError, GlimWarning, read_table
from glim_rs.shards.budget import Budget, parse_size
from glim_rs.shards.table import ShardedTable
from glim_rs.tables import as_table
from glim_rs.tables.batches import LocalBatches
from glim_rs.tables.read.options import Options
from glim_rs.tables.stream import Batch

pytestmark = pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")


def streamed(path, **options):
    table = ShardedTable(Path(path), Options(str(path), **options), Budget(room=16 * 20_000))
    frames = list(table.answers(lambda frame: frame))
    assert len(frames) > 1
    assert sum(table.sizes) == sum(map(len, frames))
    return pl.concat(frames)


def text(row, late=None, header="a,b,c", end="\n"):
    lines = [(late if late and k == 1100 else row).format(k=k) for k in range(1200)]
    return end.join([header, *lines])


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(text("{k},2,x", "1.5,2,x"), id="a late fraction"),
        pytest.param(text("{k},,", "1,true,word"), id="late first values"),
        pytest.param(text('{k},"two\nlines, ""{k}""",x'), id="quoted line ends"),
        pytest.param(text("{k},2,x", end="\r") + "\r", id="bare CR"),
        pytest.param(text("{k},2,x", "", end="\r\n") + "\r\n\r\n", id="CRLF and blank lines"),
        pytest.param(text("{k};{k},5;€{k}", header="\ufeffReport\n\na;b;c"), id="a title"),
        pytest.param(text("{k},NA,own", "1,DE,OWN "), id="spellings and NA as a code"),
        pytest.param(text("{k},2,,", "1,2,x,", header="a,b,,"), id="columns without names"),
        pytest.param(text("{k},2,x", "1,2,5'10\""), id="a stray quote"),
        pytest.param(text("{k},2,3") + "\nTotal,5,6\n", id="totals"),
        pytest.param(text("{k},{k},2", header="a,a,b"), id="a copied column"),
        pytest.param(text("{k},{k},2", "1,5,2", header="a,a,b"), id="a copy but for one cell"),
        *(
            pytest.param(text("P{k},2,3").replace("0,2,3\n", f"0,2,3\n{between}\n"), id=between)
            for between in ("Total,5,6\n\nSouth, Q2\na,b,c", ",,\nSouth,,", "\nSouth")
        ),
    ],
)
def test_text_reads_as_it_does_whole(content):
    Path("t.csv").write_bytes(content.encode())
    assert_frame_equal(streamed("t.csv"), read_table("t.csv"))


@pytest.mark.parametrize("kind", ["sav", "dta", "xport", "por"])
def test_statistics_files_read_as_they_do_whole(people, kind):
    name = f"t.{'xpt' if kind == 'xport' else kind}"
    table = people.select("income", "accounts", "housing", debt=pl.col("debt").round())
    table[-1, "debt"] = 0.5
    getattr(pyreadstat, f"write_{kind}")(table.to_pandas(), name)
    assert_frame_equal(streamed(name), read_table(name))


@pytest.mark.parametrize(
    ("late", "place"),
    [("1,2", "line 1102"), ("oops,2,x", "data row 1,100"), ("inf,2,x", "data row 1,100")],
)
def test_a_fault_is_placed_in_the_whole_file(late, place):
    Path("t.csv").write_text(text("{k}.5,2,x", late).replace("\n700.5,2,x", "\n"))
    messages = []
    for read in (read_table, streamed):
        with pytest.raises(GlimError, match=place) as caught:
            read("t.csv")
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_a_column_that_changes_kind_is_refused_with_a_remedy_that_works():
    Path("t.csv").write_text(text("{k},2,x", "007,2,x"))
    with pytest.raises(GlimError, match=r"text=\[.a.\]"):
        streamed("t.csv")
    assert_frame_equal(streamed("t.csv", text=("a",)), read_table("t.csv"))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv.gz", gzip.compress(b"a,b\n1,2\n", mtime=0)),
        ("t.csv", "a,b\n1,2\n".encode("utf-16")),
        ("t.jsonl", b'{"a": 1}\n'),
    ],
)
def test_formats_that_cannot_be_cut_are_refused(name, content):
    Path(name).write_bytes(content)
    with pytest.raises(GlimError, match="Save it as Parquet"):
        streamed(name)


@pytest.mark.parametrize("read", [streamed, read_table])
class TestFolders:
    def test_files_join_in_order_with_common_types(self, shard, read):
        frames = [pl.DataFrame({"n": [k], "word": ["own"]}) for k in range(11)]
        frames[3] = pl.DataFrame({"word": pl.Series(["Own"], dtype=pl.Categorical), "n": [3.5]})
        frames[4] = pl.DataFrame({"n": [4], "word": pl.Series([None], dtype=pl.Float64)})
        folder = shard(*frames, pl.DataFrame(schema={"other": pl.Int8}))
        for name in ("_SUCCESS", ".part-0.parquet.crc", "README.md"):
            Path(folder, name).touch()
        expected = {
            "n": [0.0, 1, 2, 3.5, *range(4, 11)],
            "word": ["own"] * 4 + [None] + ["own"] * 6,
        }
        with pytest.warns(GlimWarning, match="README.md"):
            assert_frame_equal(read(folder), pl.DataFrame(expected, strict=False))

    def test_partitions_become_columns(self, read):
        for folder in ("t[1]/year=2024/town=a%2Fb", "t[1]/year=2025/town=c"):
            Path(folder).mkdir(parents=True)
            pl.DataFrame({"x": [1.5]}).write_parquet(f"{folder}/000000_0")
        assert read("t[1]").rows() == [(1.5, 2024, "a/b"), (1.5, 2025, "c")]

    @pytest.mark.parametrize(
        ("second", "message"),
        [
            ({"b": [1.0]}, "part-1.parquet lacks the column 'a', which .*part-0.parquet has"),
            ({"a": [1.0], "b": [1.0]}, "part-0.parquet lacks the column 'b'"),
            ({"a": ["x"]}, "'a' is Float64 in .*part-0.parquet and String in .*part-1.parquet"),
        ],
    )
    def test_files_that_disagree_are_named(self, shard, read, second, message):
        with pytest.raises(GlimError, match=message):
            read(shard(pl.DataFrame({"a": [1.0]}), pl.DataFrame(second)))

    def test_a_cut_file_and_an_empty_folder_are_named(self, shard, read):
        folder = shard(pl.DataFrame({"a": [1.0]}), pl.DataFrame({"a": [2.0]}))
        cut = Path(folder, "part-1.parquet")
        cut.write_bytes(cut.read_bytes()[:-20])
        with pytest.raises(GlimError, match=r"part-1\.parquet: cannot be read as Parquet"):
            read(folder)
        with pytest.raises(GlimError, match="without Parquet files"):
            read(shard(name="empty"))


def test_an_infinite_value_is_placed_in_its_file(shard):
    second = pl.DataFrame({"a": [1.0] * 4000 + [float("inf")]})
    with pytest.raises(GlimError, match=r"part-1\.parquet: .* data row 4,001"):
        streamed(shard(pl.DataFrame({"a": [1.0]}), second))


def test_a_notice_is_given_once_for_all_batches():
    Path("t.csv").write_text(text("{k}%,2,x"))
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        streamed("t.csv")
    assert ["percentages" in str(warning.message) for warning in heard] == [True]


def test_a_sample_holds_on_to_no_kept_batch():
    batch = Batch(as_table(pl.DataFrame({"a": [1.0, 2.0]})), np.array([True, False]))
    (kept,) = LocalBatches([batch]).keep()
    sample = kept.picked(kept.qualified, detach=True)
    assert not kept.before.flags.owndata
    assert [sample.before.flags.owndata, sample.qualified.flags.owndata] == [True, True]


def test_sizes():
    sizes = [parse_size(size, "memory") for size in ("1GiB", "800MB", "1.5 g", 4096)]
    assert sizes == [2**30, 800_000_000, 3 * 2**29, 4096]
