"""A sequence of batches, of which this process need hold only one at a time."""

import mmap
import pickle
import tempfile
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from glim_rs.errors import GlimError
from glim_rs.tables.messages import announce, listening

T = TypeVar("T")
U = TypeVar("U")
Steps = tuple[Callable[[Any], Any], ...]

_ALIGNMENT = 64


class Batches(ABC, Generic[T]):
    """Functions given to these methods may run in another process, so they must pickle."""

    @abstractmethod
    def map(self, step: Callable[[T], U | None]) -> "Batches[U]":
        """The work may be put off. A batch for which `step` returns None is left out."""

    @abstractmethod
    def keep(self) -> "Batches[T]":
        """Do the steps so far, once, for batches that will be visited many times."""

    @abstractmethod
    def fold(self, merge: Callable[[T, T], T]) -> T:
        """Merge the batches, in their order. There must be one at least."""


def through(steps: Steps, batch: Any) -> Any:
    for step in steps:
        batch = None if batch is None else step(batch)
    return batch


def folded(
    batches: Iterable[Any], steps: Steps, merge: Callable[[Any, Any], Any]
) -> tuple[Any, dict[str, str]]:
    """The result, or None without any batch; and the notices."""
    total, notices = None, dict[str, str]()
    for batch in batches:
        with listening(notices):
            part = through(steps, batch)
        if part is not None:
            total = part if total is None else merge(total, part)
    return total, notices


class OneBatch(Batches[T]):
    """All of a table, in memory."""

    def __init__(self, batch: T | None) -> None:
        self._batch = batch

    def map(self, step: Callable[[T], U | None]) -> "OneBatch[U]":
        return OneBatch(through((step,), self._batch))

    def keep(self) -> "OneBatch[T]":
        return self

    def fold(self, merge: Callable[[T, T], T]) -> T:
        return self._batch  # type: ignore[return-value]


class LocalBatches(Batches[T]):
    """Read one after another. Kept batches lie in a temporary file."""

    def __init__(self, source: Iterable[Any], steps: Steps = ()) -> None:
        self._source, self._steps = source, steps

    def map(self, step: Callable[[T], U | None]) -> "LocalBatches[U]":
        return LocalBatches(self._source, (*self._steps, step))

    def keep(self) -> "LocalBatches[T]":
        return LocalBatches(_Spill(self))

    def fold(self, merge: Callable[[T, T], T]) -> T:
        total: T
        total, notices = folded(self._source, self._steps, merge)
        announce([notices])
        return total

    def __iter__(self) -> Iterator[T]:
        notices: dict[str, str] = {}
        for batch in self._source:
            with listening(notices):
                batch = through(self._steps, batch)
            if batch is not None:
                yield batch
        announce([notices])


class _Spill:
    """The file has no name, so nothing is left of it however the process ends. Arrays are mapped
    rather than read, and leave the process's memory with their batch."""

    def __init__(self, batches: Iterable[Any]) -> None:
        self._places: list[tuple[int, list[slice]]] = []
        try:
            self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            weakref.finalize(self, self._file.close)
            for batch in batches:
                arrays: list[pickle.PickleBuffer] = []
                rest = pickle.dumps(batch, protocol=5, buffer_callback=arrays.append)
                self._append([memoryview(rest), *(array.raw() for array in arrays)])
        except OSError as error:
            raise GlimError(
                f"Cannot keep the table's batches in {tempfile.gettempdir()}: "
                f"{error.strerror or error}. Set TMPDIR to a folder with room for the table."
            ) from error

    def _append(self, buffers: Sequence[memoryview]) -> None:
        start, spans = self._align(mmap.ALLOCATIONGRANULARITY), []
        for buffer in buffers:
            at = self._align(_ALIGNMENT) - start
            spans.append(slice(at, at + len(buffer)))
            while buffer:
                buffer = buffer[self._file.write(buffer) :]
        self._places.append((start, spans))

    def _align(self, size: int) -> int:
        return self._file.seek(-(-self._file.tell() // size) * size)

    def __iter__(self) -> Iterator[Any]:
        for start, spans in self._places:
            size = max(span.stop for span in spans if span.stop > span.start)
            view = memoryview(
                mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_READ, offset=start)
            )
            yield pickle.loads(view[spans[0]], buffers=[view[span] for span in spans[1:]])
