"""What small text files have in common: games, models and templates."""

from pathlib import Path
from typing import Any

from glim_rs import checks
from glim_rs.errors import GlimError
from glim_rs.tables.read.encoding import UNICODE, recode


def read_text(path: Path, kind: str, max_bytes: int) -> str:
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise GlimError(f"This is no {kind}: it is larger than {max_bytes // 10**6} MB.")
        return recode(content, UNICODE)[0][:].decode("utf-8-sig")
    except OSError as error:
        raise GlimError(f"The {kind} cannot be read: {error.strerror}.") from error
    except UnicodeError as error:
        raise GlimError(f"This is no {kind}, or it must be saved as UTF-8 text.") from error


def check_version(version: Any, newest: int) -> None:
    if checks.whole(version, "version") > newest:
        raise GlimError(
            f"It has format version {version}, from a newer glim-rs; this one reads up to "
            f"version {newest}. Upgrade glim-rs."
        )
