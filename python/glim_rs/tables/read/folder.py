"""A folder of Parquet files as one table, of which any rows can be read alone."""

import dataclasses
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from glim_rs import checks
from glim_rs.tables.read.names import clean_names
from glim_rs.tables.read.options import Options
from glim_rs.errors import GlimError

_SUFFIXES = (".parquet", ".pq")
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_COLUMNS_AT_ONCE = 64
"""However few rows are wanted, a whole page of each column is read."""


@dataclass(frozen=True)
class ParquetRows:
    """`rows` rows of one file, from row `start`, with the types of the whole table."""

    options: Options
    path: Path
    name: str
    stored: Mapping[str, str]
    """Each column's name in the file."""
    partition: Mapping[str, str | None]
    """The columns that folders such as year=2024 stand for."""
    dtypes: Mapping[str, pl.DataType]
    start: int
    rows: int

    def cells(self, names: Sequence[str] | None = None) -> pl.DataFrame:
        columns = [
            (
                pl.col(self.stored[name])
                if name in self.stored
                else pl.repeat(self.partition[name], self.rows, dtype=pl.String)
            )
            .cast(self.dtypes[name])
            .alias(name)
            for name in (self.dtypes if names is None else names)
        ]
        rows = _scan(self.path).slice(self.start, self.rows)
        starts = range(0, len(columns), _COLUMNS_AT_ONCE)
        with _reading(self.name, self.options):
            frames = [rows.select(columns[k : k + _COLUMNS_AT_ONCE]).collect() for k in starts]
        return pl.DataFrame([column for frame in frames for column in frame])


def is_parquet(path: Path) -> bool:
    if path.suffix.lower() in _SUFFIXES:
        return True
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def read_folder(folder: Path, options: Options) -> pl.DataFrame:
    return pl.concat([file.cells() for file in parquet_files(folder, options)], rechunk=True)


def parquet_files(source: Path, options: Options) -> list[ParquetRows]:
    """All rows of each file that has any."""
    files = []
    for path in _listing(source, options) if source.is_dir() else [source]:
        inside = path.relative_to(source)
        name = str(Path(options.file) / inside) if inside.parts else options.file
        with _reading(name, options):
            schema = _scan(path).collect_schema()
            rows = _scan(path).select(pl.len()).collect()[0, 0]
        names = clean_names(schema.names(), dataclasses.replace(options, file=name))
        pairs = (part.split("=", 1) for part in inside.parts[:-1] if "=" in part[1:])
        partition = {unquote(k): None if v == _NO_VALUE else unquote(v) for k, v in pairs}
        dtypes = dict(zip(names, schema.dtypes(), strict=True))
        dtypes |= {key: pl.String() for key in partition if key not in dtypes}
        stored = dict(zip(names, schema.names(), strict=True))
        if rows:
            file = ParquetRows(options, path.absolute(), name, stored, partition, dtypes, 0, rows)
            files.append(file)
    if not files:
        raise options.error("has no rows of data.")
    dtypes = _common_types(files)
    return [dataclasses.replace(file, dtypes=dtypes) for file in files]


def _listing(folder: Path, options: Options) -> list[Path]:
    """In the order of their names, with part-2 before part-10."""
    if (folder / "_delta_log").exists() or (folder / ".hoodie").exists():
        raise options.error(
            "is a Delta or Hudi table, whose files hold deleted rows too. Export it as Parquet."
        )

    def refuse(error: OSError) -> None:
        raise error

    found, others = list[Path](), list[Path]()
    try:
        for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
            folders[:] = [name for name in folders if name[0] not in "._"]
            for path in (Path(parent, name) for name in names if name[0] not in "._"):
                (others if path.is_fifo() or not is_parquet(path) else found).append(path)
    except OSError as error:
        raise options.error(f"cannot read {error.filename}: {error.strerror}.") from error
    if not found:
        raise options.error("is a folder without Parquet files. Give the path of a file in it.")
    if others:
        skipped = checks.listing(sorted(path.name for path in others), 3)
        options.notice(f"skipped what is not Parquet: {skipped}.")

    def order(path: Path) -> tuple[list[int | str], Path]:
        parts = re.split(r"([0-9]+)", path.relative_to(folder).as_posix())
        return [int(part) if k % 2 else part for k, part in enumerate(parts)], path

    return sorted(found, key=order)


def _common_types(files: Sequence[ParquetRows]) -> dict[str, pl.DataType]:
    first = files[0]
    for file in files:
        for has, lacks in ((first, file), (file, first)):
            if absent := [name for name in has.dtypes if name not in lacks.dtypes]:
                raise GlimError(
                    f"{lacks.name} lacks the column {absent[0]!r}, which {has.name} has. Give "
                    "every file the same columns."
                )
    return {name: _common_type(name, files) for name in first.dtypes}


def _common_type(name: str, files: Sequence[ParquetRows]) -> pl.DataType:
    if not any(name in file.stored for file in files):
        values = filter(None, (file.partition[name] for file in files))
        whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) for value in values)
        return pl.Int64() if whole else pl.String()
    if len({file.dtypes[name] for file in files}) > 1:
        # A writer gives a column without values whatever type it likes.
        files = [file for file in files if _has_values(file, name)] or files[:1]
    kinds = {file.dtypes[name]: file for file in files}
    if len(kinds) == 1:
        return next(iter(kinds))
    if all(dtype.is_integer() or dtype.is_float() for dtype in kinds):
        empty = [pl.DataFrame(schema={name: dtype}) for dtype in kinds]
        return pl.concat(empty, how="vertical_relaxed").dtypes[0]
    if all(dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in kinds):
        return pl.String()
    found = " and ".join(f"{dtype} in {file.name}" for dtype, file in kinds.items())
    raise GlimError(f"Column {name!r} is {found}. Give it one type in every file.")


def _has_values(file: ParquetRows, name: str) -> bool:
    if name not in file.stored:
        return True
    with _reading(file.name, file.options):
        return bool(_scan(file.path).select(pl.col(file.stored[name]).count()).collect()[0, 0])


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)


@contextmanager
def _reading(name: str, options: Options) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise GlimError(
            f"{name}: no such file. It must stay in place, and every worker must see it at the "
            "same path."
        ) from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise dataclasses.replace(options, file=name).damaged("Parquet", error) from error
