"""Results go to stdout; progress, warnings and errors to stderr."""

import io
import shutil
import sys
import textwrap
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Any

from glim_rs.errors import GlimWarning

LOG_INTERVAL_SECONDS = 5.0


def printable(text: str) -> str:
    """One line, with escapes for the control characters in users' names and levels."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def say(text: str = "") -> None:
    """Users' text must come through `wrapped`, `table` or `printable`, as line breaks are kept."""
    encoding = sys.stdout.encoding or "utf-8"
    lines = "\n".join(map(printable, text.split("\n")))
    print(lines.encode(encoding, "backslashreplace").decode(encoding))


def complain(text: str) -> None:
    print(printable(text), file=sys.stderr)


def wrapped(text: str, indent: str = "") -> str:
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    return textwrap.fill(
        printable(text),
        width,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Aligned columns: the first `left` of them to the left, the others to the right."""
    rows = [[*map(printable, row)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in rows
    ]
    return "\n".join(line.rstrip() for line in lines)


@contextmanager
def notices() -> Iterator[None]:
    """Print each warning once, without a source line."""
    shown: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            complain(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", GlimWarning)
        warnings.showwarning = show
        yield


def bar(share: float, width: int = 20) -> str:
    return f"[{'#' * int(share * width):.<{width}}] {int(100 * share)}%"


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal; in a log, a line every few seconds."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True, highlight=False).status("") as status:
            yield lambda text: status.update(Text(printable(text)))
        return
    last = time.monotonic()

    def log(text: str) -> None:
        nonlocal last
        if time.monotonic() - last >= LOG_INTERVAL_SECONDS:
            last = time.monotonic()
            complain(text)

    yield log


@contextmanager
def quiet_progress() -> Iterator[Callable[[str], None]]:
    """As `progress`. A user's model may print remarks, but stdout is for the results."""
    with progress() as report, redirect_stdout(io.StringIO()):
        yield report
