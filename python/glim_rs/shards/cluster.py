"""Batches that Dask workers read and keep.

Each worker has one run of batches, as one future, so a pass is one task a worker. When a worker is
lost, Dask makes its batches again from the files, and the sums are added in the same order.
"""

import concurrent.futures
import logging
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from types import ModuleType
from typing import Any

from glim_rs import _core
from glim_rs.errors import GlimError, command_line, import_extra, named
from glim_rs.tables.batches import Batches, Steps, T, U, folded, through
from glim_rs.tables.messages import announce

CONNECT_SECONDS = 3
WORKER_SECONDS = 30
"""How long a cluster may be without any worker."""


def _distributed() -> ModuleType:
    return import_extra("distributed", "dask", "Training on a Dask cluster")


@contextmanager
def connected(address: str) -> Iterator[Any]:
    distributed = _distributed()
    remedy = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
    if not re.fullmatch(r"((tcp|tls)://)?[^/\s]+:\d{1,5}/?", address):
        raise GlimError(f"--scheduler {address!r} is not a host and a port. {remedy}")
    try:
        client = distributed.Client(
            address.removesuffix("/"), timeout=CONNECT_SECONDS, set_as_default=False
        )
    except Exception as error:
        raise GlimError(f"No Dask scheduler answers at {address}. {remedy}") from error
    # Dask logs a traceback for a lost connection, which is reported here in one line.
    log = logging.getLogger("distributed.client")
    was_disabled, log.disabled = log.disabled, True
    try:
        with client:
            yield client
    finally:
        log.disabled = was_disabled


def workers_of(client: Any) -> dict[str, int]:
    """Each worker's address and threads, once all are known to run this version."""
    if not isinstance(client, _distributed().Client):
        raise GlimError(f"client must be a distributed.Client, not {type(client).__name__}.")

    # Nested, so that it is sent by value, and runs where the package is lacking.
    def version() -> str | None:
        try:
            return str(__import__("glim_rs").__version__)
        except ImportError:
            return None

    with _failures():
        threads = _living(client)
        for address, found in client.run(version, on_error="ignore").items():
            if found != _core.VERSION:
                raise GlimError(
                    f"The Dask worker {address} has {f'version {found} of' if found else 'no'} "
                    f"glim-rs. Install version {_core.VERSION} on every worker."
                )
    return dict(sorted(threads.items()))


class ClusterBatches(Batches[T]):
    def __init__(self, client: Any, runs: Sequence[tuple[str, Any]], steps: Steps = ()) -> None:
        """`runs` are futures of lists of batches, each with the worker that should hold it."""
        self._client, self._runs, self._steps = client, runs, steps

    @classmethod
    def of(cls, client: Any, workers: Sequence[str], batches: Sequence[T]) -> "ClusterBatches[T]":
        count, runs = min(len(workers), len(batches)), []
        for k, worker in enumerate(workers[:count]):
            run = batches[k * len(batches) // count : (k + 1) * len(batches) // count]
            # A task, as scattered data could not be made again.
            runs.append((worker, _submit(client, worker, partial(list, run))))
        return cls(client, runs)

    def map(self, step: Callable[[T], U | None]) -> "ClusterBatches[U]":
        return ClusterBatches(self._client, self._runs, (*self._steps, step))

    def keep(self) -> "ClusterBatches[T]":
        return ClusterBatches(self._client, self._each(partial(_kept, steps=self._steps)))

    def fold(self, merge: Callable[[T, T], T]) -> T:
        futures = [run for _, run in self._each(partial(folded, steps=self._steps, merge=merge))]
        with _failures():
            while not _finished(futures):
                _living(self._client)
            parts, notices = zip(*self._client.gather(futures), strict=True)
        announce(notices)
        total: T = reduce(merge, (part for part in parts if part is not None))
        return total

    def _each(self, task: Callable[[Any], Any]) -> list[tuple[str, Any]]:
        return [(worker, _submit(self._client, worker, task, run)) for worker, run in self._runs]


def _kept(batches: Sequence[Any], steps: Steps) -> list[Any]:
    return [kept for batch in batches if (kept := through(steps, batch)) is not None]


def _in_command(task: Callable[..., Any], *arguments: Any) -> Any:
    with command_line():
        return task(*arguments)


def _submit(client: Any, worker: str, task: Callable[..., Any], *futures: Any) -> Any:
    # A worker's messages are to name flags if this process's do.
    task = partial(_in_command, task) if named("", "a command") else task
    with _failures():
        return client.submit(task, *futures, pure=False, workers=[worker], allow_other_workers=True)


def _finished(futures: Sequence[Any]) -> bool:
    try:
        for future in futures:
            future.exception(timeout=1)
    except TimeoutError:
        return False
    return True


def _living(client: Any) -> dict[str, int]:
    """Dask itself would wait for ever for a worker."""
    deadline = time.monotonic() + WORKER_SECONDS
    while not (threads := client.nthreads()):
        if time.monotonic() > deadline:
            raise GlimError(
                f"The Dask cluster has had no worker for {WORKER_SECONDS} seconds. Start some "
                "with `dask worker ADDRESS`."
            )
        time.sleep(0.1)
    return dict(threads)


@contextmanager
def _failures() -> Iterator[None]:
    distributed = _distributed()
    try:
        yield
    except distributed.KilledWorker as error:
        raise GlimError(
            "Dask workers kept dying on the same batches, perhaps for lack of memory. Add workers, "
            "or raise their --memory-limit."
        ) from error
    except (
        OSError,
        concurrent.futures.CancelledError,
        distributed.client.ClosedClientError,
    ) as error:
        raise GlimError("Lost the Dask scheduler. Check that it is up, and run again.") from error
