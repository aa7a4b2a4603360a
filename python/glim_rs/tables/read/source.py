"""Open a file, unpack it and tell its format."""

import bz2
import gzip
import io
import lzma
import mmap
import sys
import zipfile
import zlib
from pathlib import Path, PurePath
from typing import Literal

from glim_rs.tables.read.buffer import Data
from glim_rs.tables.read.options import Options, flag

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Format = Literal["delimited", "parquet", "arrow", "jsonl", "excel"]

_FORMATS: dict[Format, tuple[str, ...]] = {
    "delimited": ("", ".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".data", ".train", ".test"),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".arrows", ".feather", ".ipc"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
}
_SIGNATURES: dict[bytes, Format] = {
    b"PAR1\x15": "parquet",
    b"ARROW1\0": "arrow",
    b"\xd0\xcf\x11\xe0": "excel",
    b"PK\x03\x04": "excel",  # Any other zip file has been unpacked by then.
}
_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_UNPACK_ERRORS = (
    *(OSError, EOFError, ValueError, RuntimeError),
    *(zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile),
)


def has_typed_suffix(name: str) -> bool:
    """Whether a file so named stores the types of its columns."""
    typed = {*_FORMATS["parquet"], *_FORMATS["arrow"], *_FORMATS["jsonl"]}
    return not typed.isdisjoint(PurePath(name.lower()).suffixes)


def load(path: Path, options: Options) -> tuple[Format, Data]:
    """The format and the unpacked bytes. Content counts for more than the suffix."""
    if path.is_dir():
        raise options.error("is a folder. Give the path of a file in it.")
    try:
        data = _open(path)
    except FileNotFoundError:
        raise options.error("no such file.") from None
    except OSError as error:
        raise options.error(f"cannot be read: {error.strerror or error}.") from error

    name = PurePath(path.stem if path.suffix.lower() in _PACKED else path.name)
    if data[:4] in (b"PK\x03\x04", b"PK\x05\x06"):
        name, data = _unzip(name, data[:], options)
    data = _decompress(data, options)
    if not data[:4096].strip() and not data[:].strip():
        raise options.error("is empty.")
    return _format(name.suffix.lower(), data[:512], options), data


def _open(path: Path) -> Data:
    with path.open("rb") as file:
        try:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError):  # A pipe, or an empty file.
            return file.read()


def _format(suffix: str, data: bytes, options: Options) -> Format:
    for signature, kind in _SIGNATURES.items():
        if data.startswith(signature):
            return kind
    if data[257:262] == b"ustar" and b"\0" in data[:257]:
        raise options.error("is a tar archive. Unpack it and give the table's own file.")
    for kind, suffixes in _FORMATS.items():
        if suffix in suffixes:
            return kind
    if options.separator is not None:
        return "delimited"
    raise options.error(
        f"the file type {suffix!r} is not known. Use CSV, TSV, Parquet, Arrow, JSON Lines or "
        f"Excel; if this is delimited text, name its separator, as in {flag('separator', ',')}."
    )


def _decompress(data: Data, options: Options) -> Data:
    start = data[:8]
    try:
        if start.startswith(b"\x1f\x8b"):
            return gzip.decompress(data[:])
        if start.startswith(b"BZh") and start[3:4].isdigit():
            return bz2.decompress(data[:])
        if start.startswith(b"\xfd7zXZ\0"):
            return lzma.decompress(data[:])
        if start.startswith(b"\x28\xb5\x2f\xfd"):
            return zstd.decompress(data[:])
    except _UNPACK_ERRORS as error:
        raise options.damaged("a compressed file", error) from error
    return data


def _unzip(name: PurePath, data: bytes, options: Options) -> tuple[PurePath, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if _WORKBOOK_PARTS.intersection(archive.namelist()):
                return name, data
            # macOS adds hidden files of its own to every archive.
            members = [
                member
                for member in archive.namelist()
                if not member.endswith("/") and not PurePath(member).name.startswith(".")
            ]
            if len(members) == 1:
                return PurePath(members[0]), archive.read(members[0])
    except _UNPACK_ERRORS as error:
        raise options.damaged("a zip file or workbook", error) from error
    raise options.error(
        f"is a zip file of {len(members)} files {members[:5]}, not of one table. "
        "Unpack it and give the table's own file."
    )
