"""Open a file, unpack it and tell its format."""

import io
import mmap
import zipfile
from contextlib import suppress
from pathlib import Path, PurePath
from typing import BinaryIO

from xopen import xopen

from glim_rs.tables.read.buffer import Data
from glim_rs.tables.read.options import Options, flag

# The formats of statistics packages, each by pyreadstat's name for it.
STATS = {
    "sas7bdat": (".sas7bdat",),
    "xport": (".xpt",),
    "sav": (".sav", ".zsav"),
    "por": (".por",),
    "dta": (".dta",),
}
_TYPED = {
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".arrows", ".feather", ".ipc"),
    "jsonl": (".jsonl", ".ndjson", ".json"),
    **STATS,
}
_FORMATS = {
    "delimited": ("", ".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".data", ".train", ".test"),
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    **_TYPED,
}
_SIGNATURES = {
    b"PAR1\x15": "parquet",
    b"ARROW1\0": "arrow",
    b"\xd0\xcf\x11\xe0": "excel",
    b"PK\x03\x04": "excel",  # Any other zip file has been unpacked by then.
}
_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}


def has_typed_suffix(name: str) -> bool:
    """Whether a file so named stores the types of its columns."""
    suffixes = set(PurePath(name.lower()).suffixes)
    return any(suffixes.intersection(known) for known in _TYPED.values())


def load(path: Path, options: Options, unpack: bool = True) -> tuple[str, Data]:
    """The format and the unpacked bytes. Content counts for more than the suffix.

    Without `unpack`, a compressed file or a workbook gives the format "packed" and no bytes.
    """
    if path.is_dir():
        raise options.error("is a folder. Give the path of a file in it.")
    name = PurePath(path.stem if path.suffix.lower() in _PACKED else path.name)
    # A file without a name makes xopen go by the content.
    with (
        options.opening(),
        path.open("rb") as named,
        open(named.fileno(), "rb", closefd=False) as file,
    ):
        is_zip = file.peek(4)[:4] in (b"PK\x03\x04", b"PK\x05\x06")
        source: BinaryIO = file
        if is_zip and unpack:
            name, source = _unzip(name, file.read(), options)
        with options.reading("a compressed file"), xopen(source, "rb", threads=0) as stream:
            if not unpack and (is_zip or stream is not file):
                return "packed", b""
            data = _mapped(file) if stream is file else stream.read()
    if not data[:4096].strip() and not data[:].strip():
        raise options.error("is empty.")
    return _format(name.suffix.lower(), data[:512], options), data


def _mapped(file: BinaryIO) -> Data:
    with suppress(OSError, ValueError):  # A pipe, or an empty file.
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return file.read()


def _format(suffix: str, data: bytes, options: Options) -> str:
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
        f"the file type {suffix!r} is not known. Use CSV, TSV, Parquet, Arrow, JSON Lines, Excel, "
        "SAS, SPSS or Stata; if this is delimited text, name its separator, as in "
        f"{flag('separator', ',')}."
    )


def _unzip(name: PurePath, data: bytes, options: Options) -> tuple[PurePath, BinaryIO]:
    with options.reading("a zip file or workbook"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        if _WORKBOOK_PARTS.intersection(archive.namelist()):
            return name, io.BytesIO(data)
        # macOS adds hidden files of its own to every archive.
        members = [
            member
            for member in archive.namelist()
            if not member.endswith("/") and not PurePath(member).name.startswith(".")
        ]
        if len(members) == 1:
            return PurePath(members[0]), io.BytesIO(archive.read(members[0]))
    raise options.error(
        f"is a zip file of {len(members)} files {members[:5]}, not of one table. "
        "Unpack it and give the table's own file."
    )
