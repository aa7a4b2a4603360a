"""A Parquet file, or a folder of them, as Polars scans that share their columns and types."""

import dataclasses
import io
import os
import re
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from glim_rs import checks
from glim_rs.errors import GlimError
from glim_rs.tables.read.names import clean_names
from glim_rs.tables.read.options import Options

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def scan_file(source: Path | io.BytesIO, options: Options) -> pl.LazyFrame:
    with options.reading("Parquet"):
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        stored = scan.collect_schema().names()
    names = clean_names(stored, options)
    return scan if names == stored else scan.rename(dict(zip(stored, names, strict=True)))


def count_rows(scan: pl.LazyFrame, options: Options) -> int:
    with options.reading("Parquet"):
        return int(scan.select(pl.len()).collect().item())


def scan_folder(folder: Path, options: Options) -> dict[str, pl.LazyFrame]:
    """Each file that has rows, by the name that messages give it."""
    scans, partitions = {}, {}
    for path in _listing(folder, options):
        inside = path.relative_to(folder)
        named = dataclasses.replace(options, file=str(options.file / inside))
        scan = scan_file(path.absolute(), named)
        if count_rows(scan, named):
            pairs = (part.split("=", 1) for part in inside.parts[:-1] if "=" in part[1:])
            scans[named.file] = scan
            partitions[named.file] = {unquote(key): unquote(value) for key, value in pairs}
    if not scans:
        raise options.error("has no rows of data.")
    # Polars' own reading of year=2024 would take in the folders above, and make 7 of 007.
    texts = {
        key
        for partition in partitions.values()
        for key, value in partition.items()
        if not re.fullmatch(rf"|{_NO_VALUE}|0|-?[1-9][0-9]{{0,17}}", value)
    }
    for file, partition in partitions.items():
        scans[file] = scans[file].with_columns(
            pl.lit(None if value == _NO_VALUE else value, pl.String)
            .cast(pl.String if key in texts else pl.Int64, strict=False)
            .alias(key)
            for key, value in partition.items()
            if key not in scans[file].collect_schema()
        )
    return _aligned(scans, options)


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
                (found if not path.is_fifo() and _is_parquet(path) else others).append(path)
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


def _is_parquet(path: Path) -> bool:
    with path.open("rb") as file:  # Hive gives its files no suffix.
        return path.suffix.lower() in (".parquet", ".pq") or file.read(5) == b"PAR1\x15"


def _aligned(scans: dict[str, pl.LazyFrame], options: Options) -> dict[str, pl.LazyFrame]:
    """Every file with the first one's order of columns, and one type for each column."""
    schemas = {file: scan.collect_schema() for file, scan in scans.items()}
    first = next(iter(scans))
    for file in scans:
        for has, lacks in ((first, file), (file, first)):
            if absent := [name for name in schemas[has] if name not in schemas[lacks]]:
                raise GlimError(
                    f"{lacks} lacks the column {absent[0]!r}, which {has} has. Give every file "
                    "the same columns."
                )
    dtypes = dict(schemas[first])
    for name, dtype in dtypes.items():
        if any(schema[name] != dtype for schema in schemas.values()):
            # A writer gives a column without values whatever type it likes.
            filled = [f for f, scan in scans.items() if count_rows(scan.drop_nulls(name), options)]
            dtypes[name] = _common_type(name, {schemas[f][name]: f for f in filled or [first]})
    columns = [pl.col(name).cast(dtype) for name, dtype in dtypes.items()]
    return {
        file: scan if [*schemas[file].items()] == [*dtypes.items()] else scan.select(columns)
        for file, scan in scans.items()
    }


def _common_type(name: str, files: dict[pl.DataType, str]) -> pl.DataType:
    if len(files) == 1 or all(dtype.is_integer() or dtype.is_float() for dtype in files):
        empty = [pl.DataFrame(schema={name: dtype}) for dtype in files]
        return pl.concat(empty, how="vertical_relaxed").dtypes[0]
    if all(dtype in (pl.String, pl.Categorical, pl.Enum) for dtype in files):
        return pl.String()
    found = " and ".join(f"{dtype} in {file}" for dtype, file in files.items())
    raise GlimError(f"Column {name!r} is {found}. Give it one type in every file.")
