"""Replies on disk, so that nothing is paid for twice."""

import dataclasses
import hashlib
import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from glim_rs.atomic import StrPath
from glim_rs.datasets.storage import user_cache
from glim_rs.errors import GlimError
from glim_rs.llm.backends.base import LabelOdds, Reply, Request, Usage
from glim_rs.llm.messages import setting

VERSION = 1
FILE_NAME = "replies.sqlite"


def default_folder() -> Path:
    return user_cache() / "llm"


def key_of(identity: str, request: Request) -> str:
    """Only this digest of a prompt is stored, so the file holds no rows but what replies quote."""
    whole = json.dumps([identity, dataclasses.asdict(request)], sort_keys=True)
    return hashlib.sha256(whole.encode()).hexdigest()


class Cache:
    """Each reply is committed as it comes. Threads and processes may share the file."""

    def __init__(self, folder: StrPath | None) -> None:
        self.path = (default_folder() if folder is None else Path(folder).expanduser()) / FILE_NAME
        self._lock = threading.Lock()
        with self._guarded():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self.path, 60, check_same_thread=False, isolation_level=None)
            try:
                self._set_up()
            except BaseException:
                self._db.close()
                raise

    def get(self, key: str) -> Reply | None:
        with self._guarded():
            row = self._db.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchone()
        if row is None:
            return None
        try:
            stored = json.loads(row[0])
            odds = tuple(LabelOdds(*entry) for entry in stored["odds"])
            return Reply(stored["text"], Usage(*stored["usage"]), stored["ending"], odds)
        except (ValueError, KeyError, TypeError):
            return None  # a damaged entry is asked again, and replaced

    def put(self, key: str, reply: Reply) -> None:
        with self._guarded():
            entry = (key, json.dumps(dataclasses.asdict(reply)))
            self._db.execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", entry)

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _set_up(self) -> None:
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version > VERSION:
            raise GlimError(
                f"The reply cache {self.path} has format version {version}, from a newer glim-rs. "
                f"Upgrade glim-rs, or choose another folder with {setting('cache')}."
            )
        self._db.execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT)")
        # This write also finds a read-only file before anything is paid for.
        self._db.execute(f"PRAGMA user_version = {VERSION}")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (OSError, sqlite3.Error) as error:
            raise GlimError(
                f"Cannot use the reply cache {self.path}: {error}. Choose another folder with "
                f"{setting('cache')} or, if the file is damaged, delete it."
            ) from error
