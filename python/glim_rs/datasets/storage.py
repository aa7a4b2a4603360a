"""Where the data sets' files lie on this computer."""

import os
from pathlib import Path

import platformdirs

from glim_rs.datasets.catalog import Entry


def data_folder() -> Path:
    chosen = os.environ.get("GLIM_DATA_DIR")
    return Path(chosen).expanduser() if chosen else user_cache()


def folder_of(entry: Entry) -> Path:
    """The set's folder, which need not exist."""
    return data_folder() / entry.name


def find_files(entry: Entry) -> list[Path]:
    """The publisher's files if all are there, or else their substitute, or else none."""
    folder = folder_of(entry)
    choices = [entry.files, (entry.substitute,)] if entry.substitute else [entry.files]
    for names in choices:
        paths = [folder / name for name in names]
        # Unlike Path.is_file, this does not raise for a folder that may not be read.
        if all(map(os.path.isfile, paths)):
            return paths
    return []


def user_cache() -> Path:
    """Our folder among the user's caches, which also holds a language model's replies."""
    return platformdirs.user_cache_path("glim-rs", appauthor=False, opinion=False)
