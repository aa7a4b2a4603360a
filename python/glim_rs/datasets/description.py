"""What a data set is, whether it is at hand, and how to get it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from glim_rs.datasets.catalog import SAMPLE, Entry, look_up
from glim_rs.datasets.storage import find_files, folder_of

Status = Literal["ready", "sample only", "not fetched", "needs a Kaggle download"]


@dataclass(frozen=True)
class Description:
    """A data set's facts, and its state on this computer.

    Examples:
        >>> datasets.describe("adult").rows
        48842
    """

    name: str
    title: str
    rows: int
    """Of the published set, even where only a sample is at hand."""
    favorable: str
    """In words; the value is in the game file."""
    license: str
    credit: str
    status: Status
    folder: Path | None
    """Where its files are looked for; None for the built-in set."""
    instructions: str
    """What to download and where to put it; empty for the built-in set."""


def describe(name: str) -> Description:
    """Describe a data set without reading or downloading it.

    Args:
        name: One of `names()`.

    Returns:
        Its `Description`.

    Examples:
        >>> datasets.describe("loans").status
        'ready'
    """
    entry = look_up(name)
    return Description(
        name=entry.name,
        title=entry.title,
        rows=entry.rows,
        favorable=entry.favorable,
        license=entry.license,
        credit=entry.credit,
        status=_status(entry),
        folder=folder_of(entry) if entry.files else None,
        instructions=instructions(entry),
    )


def instructions(entry: Entry) -> str:
    """How to get the publisher's files."""
    if not entry.files:
        return ""
    files = " and ".join(f"'{name}'" for name in entry.files)
    by_hand = f"download {entry.url}, unzip it, and put {files} in {folder_of(entry)}"
    if entry.sha256:
        return f"Run `glim-rs data fetch {entry.name}`, or {by_hand}"
    return f"Sign in to Kaggle, {by_hand}" if entry.on_kaggle else f"By hand, {by_hand}"


def _status(entry: Entry) -> Status:
    if not entry.files:
        return "ready"
    if paths := find_files(entry):
        return "sample only" if paths[0].name == SAMPLE else "ready"
    return "needs a Kaggle download" if entry.on_kaggle else "not fetched"
