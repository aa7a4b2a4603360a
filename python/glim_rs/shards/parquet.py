"""A Parquet file, or a folder of them, in pieces."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import polars as pl

from glim_rs.tables.read.columns import settle_columns
from glim_rs.tables.read.folder import ParquetRows, parquet_files
from glim_rs.tables.read.options import Options
from glim_rs.errors import GlimError
from glim_rs.tables.messages import DATA_ROW, shifted

_PROBE_ROWS = 256


@dataclass(frozen=True)
class ParquetPiece(ParquetRows):
    lead: ClassVar[int] = 0

    def settle(self, cells: pl.DataFrame) -> pl.DataFrame:
        try:
            return settle_columns(cells, self.options, untyped=(), separator=None)
        except GlimError as error:
            message = shifted(str(error), DATA_ROW, self.start)
            raise GlimError(self.name + message.removeprefix(self.options.file)) from error


def parquet_pieces(path: Path, options: Options, block_bytes: int) -> list[ParquetPiece]:
    pieces = []
    for file in parquet_files(path, options):
        row_bytes = 8 * len(file.dtypes)
        loose = [name for name, dtype in file.dtypes.items() if not dtype.is_numeric()]
        if loose:
            head = dataclasses.replace(file, rows=min(file.rows, _PROBE_ROWS)).cells(loose)
            row_bytes += int(head.estimated_size()) // head.height + 8 * len(loose)
        count = min(file.rows, -(-file.rows * row_bytes // block_bytes))
        for k in range(count):
            start, stop = k * file.rows // count, (k + 1) * file.rows // count
            pieces.append(
                dataclasses.replace(ParquetPiece(**vars(file)), start=start, rows=stop - start)
            )
    return pieces
