"""From a path to a typed table."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from glim_rs.atomic import StrPath
from glim_rs.tables.forks import check_polars
from glim_rs.tables.read.batches import open_batches
from glim_rs.tables.read.options import Options


def read_table(
    path: StrPath,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    columns: Sequence[str] | None = None,
    text: Sequence[str] = (),
    missing: Sequence[str] = (),
    parse: Sequence[str] | None = None,
) -> pl.DataFrame:
    """Read CSV, TSV, Parquet, Arrow, JSON Lines, Excel, SAS, SPSS or Stata, as people save them.

    The file's conventions are found from its content. Where two readings remain, a `GlimError`
    names them and the argument that settles it.

    Args:
        path: The file, which may be compressed; or a folder of Parquet files.
        separator: The character between cells.
        decimal: The decimal mark, "." or ",".
        encoding: The text encoding, by Python's name for it.
        sheet: A workbook's sheet, by name or by number from 1.
        columns: Names for the columns of a file without a header.
        text: Columns to keep as text, as written. Unknown names are ignored.
        missing: Cells that mean a gap, besides the usual ones.
        parse: If given, every other column is kept as text, or in the type that its file stores.

    Returns:
        A Polars frame.

    Examples:
        >>> read_table("data/samples/new.csv").height > 0
        True
    """
    check_polars()
    options = Options(str(path), separator, decimal, encoding, sheet, columns, text, missing, parse)
    return read_with(Path(path), options)


def read_with(path: Path, options: Options) -> pl.DataFrame:
    (batch,) = open_batches(path, options)
    cells = batch.cells()
    if cells.frame.is_empty():
        raise options.error("has no rows of data.")
    return batch.settle(cells, [name for name in cells.frame.columns if name not in cells.spare])
