"""Write files whole or not at all."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from glim_rs.errors import GlimError
from glim_rs.scratch import locked, scratch_folder, sweep

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield an empty file of the same name, which takes the place of `path` if the block succeeds.

    Close the file inside the block. An OSError there is reported as a failure to write `path`.
    """
    target = _checked(path)
    with _writing(path), scratch_folder(target.parent) as scratch:
        draft = _draft(target, scratch)
        yield draft
        _flush(draft)
        os.replace(draft, target)


def write_text(path: StrPath, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as draft:
        draft.write_bytes(_encoded(text))


def write_together(folder: StrPath, files: Mapping[str, str | bytes | None]) -> None:
    """Replace all of `files` in `folder`, which is made if need be, or none of them.

    `None` removes a file that an earlier run may have left. Writers of one folder take turns.
    """
    root = Path(folder).expanduser()
    try:
        root.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise GlimError(f"Cannot create the folder {folder}: {error.strerror}.") from error
    with _writing(folder), locked(root), ExitStack() as stack:
        leaving, arriving = [], []
        for name, content in files.items():
            target = root / name if content is None else _checked(root / name)
            if target.is_file():
                leaving.append((target, stack.enter_context(scratch_folder(target.parent)) / "old"))
            if content is not None:
                draft = _draft(target, stack.enter_context(scratch_folder(target.parent)))
                draft.write_bytes(_encoded(content))
                _flush(draft)
                arriving.append((draft, target))
        # Every old file goes before a new one comes, so that even a kill cannot mix two runs.
        _rename_all(leaving + arriving)


def refuse_overwrite(output: StrPath, inputs: Iterable[StrPath]) -> None:
    """Raise if `output` is one of `inputs`, under any name."""
    target = Path(output).expanduser()
    for given in inputs:
        source = Path(given).expanduser()
        try:
            same = target.samefile(source)
        except OSError:
            same = os.path.realpath(target) == os.path.realpath(source)
        if same:
            raise GlimError(
                f"The output {output} would replace the input {given}. Choose another name."
            )


def check_target(path: StrPath) -> None:
    """Raise now if `atomic_path(path)` is bound to fail, and clear away what killed runs left."""
    sweep(_checked(path).parent)


def _checked(path: StrPath) -> Path:
    """The file to replace: a link is written through, as by a plain open()."""
    with _writing(path):
        target = Path(os.path.realpath(Path(path).expanduser()))
        if target.is_dir():
            raise GlimError(f"Cannot write {path}: it is a folder. Give a file name.")
        if not target.parent.is_dir():
            raise GlimError(f"Cannot write {path}: the folder {target.parent} does not exist.")
        if not os.access(target.parent, os.W_OK):
            raise GlimError(f"Cannot write {path}: the folder {target.parent} is read-only.")
        # A rename would replace a device, a pipe or a read-only file without complaint.
        if not _is_replaceable(target):
            raise GlimError(f"Cannot write {path}: it is read-only or not an ordinary file.")
    return target


def _is_replaceable(target: Path) -> bool:
    try:
        if not stat.S_ISREG(target.stat().st_mode):
            return False
        os.close(os.open(target, os.O_WRONLY))
    except FileNotFoundError:
        pass  # Also between the two calls, if another run is replacing it.
    except PermissionError:
        return False
    return True


@contextmanager
def _writing(path: StrPath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GlimError(f"Cannot write {path}: {error.strerror or error}.") from error


def _draft(target: Path, scratch: Path) -> Path:
    draft = scratch / target.name
    draft.touch()
    with suppress(FileNotFoundError):
        draft.chmod(stat.S_IMODE(target.stat().st_mode) | stat.S_IWUSR)
    return draft


def _encoded(content: str | bytes) -> bytes:
    # A file name that is not UTF-8 reaches a report as lone surrogates.
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def _flush(draft: Path) -> None:
    with draft.open("rb+") as written:
        os.fsync(written.fileno())


def _rename_all(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, destination in moves:
            begun.append((source, destination))
            os.replace(source, destination)
    except BaseException:
        for source, destination in reversed(begun):
            if not os.path.lexists(source):
                with suppress(OSError):
                    os.replace(destination, source)
        raise
