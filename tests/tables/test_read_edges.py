import gzip

import polars as pl
import pytest

from glim_rs.tables.read.edges import read_edges
from glim_rs.errors import GlimError

IDS = pl.Series(["Lee, Jo", "René", "x"])


@pytest.mark.parametrize(
    "content",
    [
        b'from,to\n"Lee, Jo",x\nx, "Lee, Jo"\n',
        b'"Lee, Jo" x\nx "Lee, Jo"\n',
        b',from,to\n,"Lee, Jo",x\n,x,"Lee, Jo"\n',
        '"Lee, Jo"\tx\nx\t"Lee, Jo"\n'.encode("utf-16"),
        gzip.compress(b'"Lee, Jo";x\nx;"Lee, Jo"\n', mtime=0),
    ],
)
def test_quoted_ids_in_any_wrapping(tmp_path, content):
    (tmp_path / "links.edges").write_bytes(content)
    assert read_edges(tmp_path / "links.edges", 3, IDS).tolist() == [[0, 2], [2, 0]]


@pytest.mark.parametrize("line", ["0,,2", ",1,2"])
def test_a_weight_does_not_stand_in_for_a_missing_node(tmp_path, line):
    (tmp_path / "edges").write_text(f"0,1,2\n{line}\n")
    with pytest.raises(GlimError, match="line 2"):
        read_edges(tmp_path / "edges", 3, None)


def test_ids_that_differ_only_in_padding_are_refused(tmp_path):
    (tmp_path / "edges").write_text("a b\n")
    with pytest.raises(GlimError, match="id of its own"):
        read_edges(tmp_path / "edges", 3, pl.Series(["a", "a ", "b"]))
