import gzip

import polars as pl
import pytest

from glim_rs import GlimError
from glim_rs.tables.read.edges import read_edges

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


@pytest.mark.parametrize(
    "text",
    [
        "a b\nb 07\n",
        "Exported links\n\nfrom,to\na,b\nb,07\n",
        "source,target\r\na,b\r\n\r\nb,07",
        "# edges\n a\tb \nb\t07\n",
        '\ufeff"from";"to"\r"a";"b"\r"b";"07"\r',
    ],
)
def test_edge_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "edges").write_bytes(text.encode())
    edges = read_edges(tmp_path / "edges", 3, pl.Series(["07", "a", "b"]))
    assert edges.tolist() == [[1, 2], [2, 0]]


@pytest.mark.parametrize(
    "text", ["0 1\n1 3\n", "0 1\n2\n", "0 1\nx y\n", "0,1\n#N/A,1\n", "0 1\n1.5 2"]
)
def test_a_bad_edge_is_named_by_its_line(tmp_path, text):
    (tmp_path / "edges").write_text(text)
    with pytest.raises(GlimError, match="line 2"):
        read_edges(tmp_path / "edges", 3, None)
