"""Temporary folders that the next run clears away if their process is killed.

Each has a lock file beside it, made before it and removed after it. The system drops the lock
when the process ends, however it ends; a process id would mean nothing in another container.
"""

import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_LOCK_NAME = re.compile(r"\.glim-[0-9a-f]{16}\.lock")
# On Windows a file would keep a private folder's permissions after it has been moved out.
_MODE = 0o777 if sys.platform == "win32" else 0o700
_HELD = PermissionError if sys.platform == "win32" else BlockingIOError


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """Yield an empty, hidden folder in `parent` (by default the system's temporary folder)."""
    parent = Path(tempfile.gettempdir()) if parent is None else parent.absolute()
    sweep(parent)
    while True:
        lock = parent / f".glim-{secrets.token_hex(8)}.lock"
        try:
            with lock.open("xb") as file:
                # Another run's sweep may have come between making the file and locking it.
                if _take(file) is not False and lock.exists():
                    try:
                        lock.with_suffix(".tmp").mkdir(_MODE)
                        yield lock.with_suffix(".tmp")
                    finally:
                        shutil.rmtree(lock.with_suffix(".tmp"), ignore_errors=True)
                    return
        finally:
            _drop(lock)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other writer holds `folder`, and then hold it."""
    # Imported here, as --help should not wait for it.
    from filelock import FileLock

    # Named like the other lock files, so that it is swept if its process is killed.
    path = folder / f".glim-{0:016x}.lock"
    with ExitStack() as held:
        # A file system without locks is written to all the same.
        with suppress(OSError, NotImplementedError):
            held.enter_context(FileLock(path))
        try:
            yield
        finally:
            # While it is held: a writer that is waiting then starts again with a new file.
            _drop(path)


def sweep(parent: Path) -> None:
    """Remove what killed runs left, but nothing of a run that is still going."""
    try:
        locks = [parent / name for name in os.listdir(parent) if _LOCK_NAME.fullmatch(name)]
    except OSError:
        return
    for lock in locks:
        with suppress(OSError):
            with lock.open("rb+", buffering=0) as file:
                # A file that its owner has removed since may have a successor of the same name.
                if not _take(file) or not os.fstat(file.fileno()).st_nlink:
                    continue
                shutil.rmtree(lock.with_suffix(".tmp"), ignore_errors=True)
                _drop(lock)
            if sys.platform == "win32":
                # Windows removes no file that is open.
                _drop(lock)


def _drop(lock: Path) -> None:
    """Remove a lock file, unless it is still needed to find its folder again."""
    with suppress(OSError):
        if not lock.with_suffix(".tmp").exists():
            lock.unlink()


def _take(file: BinaryIO) -> bool | None:
    """Lock `file` until it is closed: False if it is held, None where there are no locks."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return False if isinstance(error, _HELD) else None
    return True
