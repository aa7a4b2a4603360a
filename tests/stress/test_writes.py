"""Writes that are stopped at every step, and writes that run side by side."""

import errno
import itertools
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from glim_rs.atomic import write_text, write_together
from glim_rs.errors import GlimError
from glim_rs.scratch import scratch_folder

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")

OLD = {"model": "old", "results": "old", "report": "old"}
NEW = {"model": "new", "game": "new", "results": "new"}
KILLED_AT_A_STEP = f"""
import itertools, os, signal, sys
from glim_rs.atomic import write_together

steps = itertools.count()
def count(event, _):
    if event in ("os.mkdir", "os.rename", "os.remove") and next(steps) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)

sys.addaudithook(count)
write_together(sys.argv[1], {NEW} | {{"report": None}})
"""


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@posix
def test_a_kill_at_any_step_mixes_no_runs_and_the_next_write_tidies_up(tmp_path):
    seen = []
    for step in itertools.count():
        folder = tmp_path / str(step)
        write_together(folder, OLD)
        command = [sys.executable, "-c", KILLED_AT_A_STEP, folder, str(step)]
        status = subprocess.run(command, check=False).returncode
        write_text(folder / "other", "")
        (folder / "other").unlink()
        seen.append(contents(folder))
        assert seen[-1].items() <= OLD.items() or seen[-1].items() <= NEW.items()
        if status != -signal.SIGKILL:
            break
    assert (status, seen[0], seen[-1]) == (0, OLD, NEW)


@pytest.mark.parametrize(
    ("call", "step"), [*(("fsync", k) for k in range(3)), *(("replace", k) for k in range(6))]
)
@pytest.mark.parametrize("interrupted", [False, True])
def test_a_failure_at_any_step_keeps_every_old_file(tmp_path, monkeypatch, call, step, interrupted):
    write_together(tmp_path, OLD)
    real, steps = getattr(os, call), itertools.count()

    def failing(*arguments):
        if next(steps) != step:
            return real(*arguments)
        if not interrupted:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, call, failing)
    with pytest.raises(KeyboardInterrupt if interrupted else GlimError):
        write_together(tmp_path, NEW | {"report": None})
    assert contents(tmp_path) == OLD


@posix
def test_no_format_takes_a_file_that_lacks_its_last_bytes_for_whole(tmp_path):
    # A compressor or a buffer writes its end as it is dropped, where an error is easily lost.
    script = """
import itertools, os, resource, polars as pl
from glim_rs import GlimError
from glim_rs.tables.write import SUFFIXES, write_batches

frame, most = pl.DataFrame({"x": range(3000)}), resource.getrlimit(resource.RLIMIT_FSIZE)[1]
for suffix, batches in itertools.product(SUFFIXES, [1, 5]):
    write_batches([frame] * batches, name := "rows" + suffix)
    size = os.path.getsize(name)
    os.remove(name)
    for room in (0, size // 2, size - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, most))
        try:
            write_batches([frame] * batches, name)
            print(name, batches, "was cut short at", room, "of", size)
        except GlimError:
            resource.setrlimit(resource.RLIMIT_FSIZE, (most, most))
"""
    command = [sys.executable, "-B", "-c", script]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=300, check=False)
    assert (done.stdout, done.stderr, os.listdir(tmp_path)) == (b"", b"", [])


def test_a_scratch_folder_is_swept_only_once_its_process_is_dead(tmp_path):
    script = (
        "import sys, pathlib; from glim_rs.scratch import scratch_folder\n"
        "with scratch_folder(pathlib.Path(sys.argv[1])) as folder:\n"
        "    (folder / 'rows').touch(); print(folder.name, flush=True); input()"
    )
    (tmp_path / ".glim-mine.tmp").touch()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as other:
        rows = tmp_path / other.stdout.readline().strip() / "rows"
        with scratch_folder(tmp_path):
            assert rows.exists()
        other.kill()
    with scratch_folder(tmp_path):
        assert not rows.exists()
    assert os.listdir(tmp_path) == [".glim-mine.tmp"]


def test_writers_in_one_folder_leave_each_other_alone(tmp_path):
    def write(name):
        for turn in range(40):
            write_text(tmp_path / name, str(turn))

    with ThreadPoolExecutor(4) as writers:
        list(writers.map(write, "abcd"))
    assert contents(tmp_path) == dict.fromkeys("abcd", "39")


def test_writers_of_the_same_files_take_turns(tmp_path):
    with ThreadPoolExecutor(3) as writers:
        for _ in range(20):
            list(writers.map(lambda run: write_together(tmp_path, dict.fromkeys(NEW, run)), "abc"))
            assert contents(tmp_path) in [dict.fromkeys(NEW, run) for run in "abc"]


@posix
def test_a_file_system_without_locks_can_be_written_to(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    with scratch_folder(tmp_path) as folder:
        write_together(tmp_path, {"out": "new"})
        assert folder.exists()
    assert contents(tmp_path) == {"out": "new"}
