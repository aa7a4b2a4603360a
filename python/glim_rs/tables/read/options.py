"""What the caller said about a file, checked once."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from polars.exceptions import DuplicateError, PanicException

from glim_rs.checks import settle
from glim_rs.errors import GlimError, first_line, named, warn

_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_DECIMALS = {".": ".", "point": ".", ",": ",", "comma": ","}


@dataclass(frozen=True)
class Options:
    """The arguments of `read_table`; `file` is the name that messages use."""

    file: str
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    columns: Sequence[str] | None = None
    text: Sequence[str] = ()
    missing: Sequence[str] = ()
    parse: Sequence[str] | None = None
    stored_encoding: str | None = None
    """A model's or a game file's, for text that is not Unicode."""

    def __post_init__(self) -> None:
        columns = self.columns.split(",") if isinstance(self.columns, str) else self.columns
        settle(
            self,
            separator=_checked_separator(self.separator),
            decimal=check_decimal(self.decimal),
            columns=None if columns is None else strings(columns),
            text=strings(self.text),
            missing=tuple(marker.strip() for marker in strings(self.missing)),
            parse=None if self.parse is None else strings(self.parse),
        )

    def error(self, message: str) -> GlimError:
        return GlimError(f"{self.file}: {message}")

    def notice(self, message: str) -> None:
        warn(f"{self.file}: {message}")

    @contextmanager
    def opening(self) -> Iterator[None]:
        """Put the system's refusals in plain words."""
        try:
            yield
        except FileNotFoundError:
            raise self.error("no such file or folder.") from None
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror or error}.") from error

    @contextmanager
    def reading(self, kind: str) -> Iterator[None]:
        """Around a library's reading of the file. Each has its own errors for bad bytes."""
        try:
            yield
        except (GlimError, MemoryError):
            raise
        except FileNotFoundError:
            raise self.error(
                "no such file. It must stay in place, and every worker must see it at the same "
                "path."
            ) from None
        except DuplicateError as error:
            raise self.error(f"a column name is repeated: {error}. Rename one.") from error
        except (Exception, PanicException) as error:
            reason = first_line(error)[:120].rstrip(". ") or type(error).__name__
            raise self.error(
                f"cannot be read as {kind}; it may be damaged or cut short ({reason}). "
                "Copy or export it again."
            ) from error


def flag(name: str, value: str | None = None) -> str:
    """An option, with any value, as the user would write it in Python or in a command."""
    if value is None:
        return named(f"{name}=", f"--{name}")
    word = value if value.replace("-", "").replace("_", "").isalnum() else repr(value)
    argument = [value] if name in ("text", "missing") else value
    return named(f"{name}={argument!r}", f"--{name} {word}")


def _checked_separator(separator: str | None) -> str | None:
    if separator is None:
        return None
    separator = _SEPARATORS.get(separator.lower(), separator)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise GlimError(
            f"{flag('separator')} takes one ASCII character, 'tab' or 'space', not {separator!r}."
        )
    return separator


def check_decimal(decimal: str | None) -> str | None:
    if decimal is not None and decimal not in _DECIMALS:
        raise GlimError(f"{flag('decimal')} takes '.' or ',', not {decimal!r}.")
    return None if decimal is None else _DECIMALS[decimal]


def strings(values: str | Iterable[object]) -> tuple[str, ...]:
    """A lone string is one value, not its characters."""
    return (values,) if isinstance(values, str) else tuple(map(str, values))
