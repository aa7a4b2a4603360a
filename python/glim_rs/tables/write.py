"""Write a table in the format that its name asks for."""

import queue
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO

import polars as pl
from polars.io.plugins import register_io_source

from glim_rs.atomic import StrPath, atomic_path, check_target
from glim_rs.errors import GlimError, first_line

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".arrow", ".feather", ".jsonl")

# Text that already starts with apostrophes gets one more, so that the reader can always take one.
_FORMULA = r"^('* *[=+\-@\t\r])"
# A signed number, or dashes that mark a missing value.
_HARMLESS = r"^ *(?:[-+]\p{Sc}?[.,]?[0-9][0-9., ]*(?:[eE][-+]?[0-9]+)?[%\p{Sc}]?|--?) *$"


def check_writable(path: StrPath) -> None:
    """Fail before the work, not after it, if a table cannot be written to `path`."""
    _suffix(path)
    check_target(path)


def is_text(path: StrPath) -> bool:
    """Whether the format of `path` stores no types."""
    return _suffix(path).startswith((".csv", ".tsv"))


def write_batches(frames: Iterable[pl.DataFrame], path: StrPath) -> None:
    """Write frames with the same columns as one table, atomically, in the format that the suffix
    of `path` names. Only a few are held at once."""
    suffix, frames = _suffix(path), iter(frames)
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        try:
            if suffix in (".parquet", ".arrow", ".feather"):
                _write_columnar(frames, file, suffix == ".parquet")
                return
            for index, frame in enumerate(frames):
                if suffix == ".jsonl":
                    frame.write_ndjson(file)
                else:
                    _write_delimited(frame, file, suffix, path, header=not index)
        except pl.exceptions.PolarsError as error:
            raise GlimError(f"Cannot write {path}: {first_line(error)}.") from error


def _write_columnar(frames: Iterator[pl.DataFrame], file: IO[bytes], parquet: bool) -> None:
    """Polars pulls frames into a file on its own threads, where no signal would be seen. So they
    are made on this one, and handed over."""
    first, frame = next(frames), next(frames, None)
    if frame is None:
        (first.write_parquet if parquet else first.write_ipc)(file)
        return
    handed: queue.Queue[pl.DataFrame | None] = queue.Queue(1)
    handed.put(first)

    def taken(*_: object) -> Iterator[pl.DataFrame]:
        while (frame := handed.get()) is not None:
            yield frame

    source = register_io_source(taken, schema=first.schema)
    rows = max(first.height, frame.height)
    del first
    with ThreadPoolExecutor(1) as pool:
        if parquet:
            sink = pool.submit(source.sink_parquet, file, row_group_size=rows)
        else:
            sink = pool.submit(source.sink_ipc, file, record_batch_size=rows)

        def hand(frame: pl.DataFrame | None) -> bool:
            while not sink.done():
                with suppress(queue.Full):
                    handed.put(frame, timeout=0.1)
                    return True
            return False

        try:
            while frame is not None and hand(frame):
                frame = next(frames, None)
        finally:
            if not hand(None):
                # A sink that has failed may have left a reader waiting.
                with suppress(queue.Full):
                    handed.put_nowait(None)
    sink.result()


def _suffix(path: StrPath) -> str:
    name = Path(path).name.lower()
    for suffix in SUFFIXES:
        if name.endswith(suffix):
            return suffix
    raise GlimError(f"Cannot write {path}: end its name in one of {', '.join(SUFFIXES)}.")


def _write_delimited(
    frame: pl.DataFrame, file: IO[bytes], suffix: str, path: StrPath, header: bool
) -> None:
    names = _guard(pl.Series(frame.columns, dtype=pl.String))
    columns = [_cells(column, path).alias(name) for column, name in zip(frame, names, strict=True)]
    pl.DataFrame(columns).write_csv(
        file,
        include_header=header,
        separator="\t" if suffix.startswith(".tsv") else ",",
        compression="gzip" if suffix.endswith(".gz") else "uncompressed",
        check_extension=False,
    )


def _cells(column: pl.Series, path: StrPath) -> pl.Series:
    dtype = column.dtype
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise GlimError(
            f"Cannot write {path}: column {column.name!r} holds {dtype}, which a text file "
            "cannot. Write a .parquet file."
        )
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        return _guard(column.cast(pl.String))
    if dtype == pl.Duration:
        return _guard(column.dt.to_string())
    if dtype.is_float():
        # Text is read back as Float64, so a narrower float needs all of its digits.
        return _unambiguous(column.cast(pl.Float64))
    return _unambiguous(column) if dtype.is_decimal() else column


def _guard(text: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    if not text.str.contains(_FORMULA).any():
        return text
    is_harmless = text.str.contains(_HARMLESS).fill_null(False)
    return text.zip_with(is_harmless, text.str.replace(_FORMULA, "'${1}"))


def _unambiguous(numbers: pl.Series) -> pl.Series:
    """Write 1.234 as 1.2340 where every point in the column could be a thousands mark."""
    finite = numbers.filter(numbers.is_not_nan()) if numbers.dtype.is_float() else numbers
    for part in (finite.head(100), finite):
        if not part.cast(pl.String).str.contains(r"^-?[1-9]\d{0,2}\.\d{3}$").all():
            return numbers
    return numbers.cast(pl.String).str.replace(r"(\d)$", "${1}0")
