"""Finished measurements, a file each, so that an interruption loses only the one under way."""

import hashlib
import json
import os
from functools import cache
from pathlib import Path
from typing import Any

from glim_rs import __version__
from glim_rs.atomic import check_target, write_text
from glim_rs.errors import GlimError
from glim_rs.research.experiments.plan import Job
from glim_rs.research.experiments.sources import fingerprint

VERSION = 1
Part = dict[str, Any]


class Store:
    """A part counts only under the version, the mode and the data files that it was made with.

    Other parts are left where they are, and a damaged one is measured again.
    """

    def __init__(self, out: Path, quick: bool) -> None:
        self._folder, self._quick = out / "parts", quick
        self.fingerprint = cache(fingerprint)

    def prepare(self) -> None:
        results = self._folder.with_name("results.json")
        if os.path.exists(results) and not os.path.isdir(self._folder):
            raise GlimError(
                f"{results} is not of a reproduction that can go on. Give another --out."
            )
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise GlimError(
                f"Cannot create the folder {self._folder}: {error.strerror}. Choose another --out."
            ) from error
        check_target(results)

    def get(self, job: Job) -> Part | None:
        return self._read(self._path(job))

    def put(self, job: Job, about: dict[str, Any] | None, result: dict[str, Any]) -> None:
        part = {"kind": job.kind, "data": job.data, "settings": job.settings}
        part |= {"about": about, "result": result}
        text = json.dumps({"version": VERSION, "part": part}, allow_nan=False)
        write_text(self._path(job), text + "\n")

    def parts(self) -> list[Part]:
        return [part for path in sorted(self._folder.glob("*.json")) if (part := self._read(path))]

    def _path(self, job: Job) -> Path:
        files = job.data and self.fingerprint(job.data)
        key = json.dumps([VERSION, __version__, self._quick, files, job.settings], sort_keys=True)
        digest = hashlib.sha256(key.encode()).hexdigest()[:16]
        return self._folder / f"{job.kind}-{job.data or 'generated'}-{digest}.json"

    def _read(self, path: Path) -> Part | None:
        try:
            part: Part = json.loads(path.read_bytes())["part"]
            job = Job(part["kind"], part["data"], part["settings"])
            return part if path == self._path(job) and part["result"] else None
        except (OSError, ValueError, KeyError, TypeError):
            return None
