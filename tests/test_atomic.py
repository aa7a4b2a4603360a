import errno
import os
import subprocess
import sys

import pytest

from glim_rs import GlimError
from glim_rs.atomic import atomic_path, refuse_overwrite, write_text

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and permissions")


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt),
        (RuntimeError(), RuntimeError),
        (OSError(errno.ENOSPC, "No space left on device"), GlimError),
    ],
)
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, failure, raised):
    path = tmp_path / "out.txt"
    write_text(path, "old é\n")

    def fail():
        with atomic_path(path) as temporary:
            temporary.write_text("half")
            raise failure

    with pytest.raises(raised):
        fail()
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == "old é\n".encode()


def test_the_next_run_clears_what_a_killed_one_left(tmp_path):
    path = tmp_path / "out[1].txt"
    script = (
        "import os, sys; from glim_rs.atomic import atomic_path\n"
        "with atomic_path(sys.argv[1]): os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == 9
    assert list(tmp_path.iterdir())
    write_text(path, "new")
    assert list(tmp_path.iterdir()) == [path]


def test_a_write_in_progress_is_left_alone(tmp_path):
    path = tmp_path / ("long" * 60)
    with atomic_path(path) as temporary:
        temporary.write_text("last")
        write_text(path, "first")
    assert path.read_text() == "last"


@posix
def test_permissions_and_links_are_as_with_open(tmp_path):
    plain, path, link = tmp_path / "plain", tmp_path / "out", tmp_path / "link"
    plain.write_text("")
    write_text(path, "a")
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    link.symlink_to(path)
    write_text(link, "b")
    assert link.is_symlink()
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("b", 0o640)


@posix
def test_a_pipe_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(GlimError, match="not an ordinary file"):
        write_text(tmp_path / "pipe", "a")


@posix
def test_an_input_is_known_under_any_name(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("a")
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    for name in ("in.csv", "soft", "hard", f"../{tmp_path.name}/in.csv"):
        with pytest.raises(GlimError, match="would replace the input"):
            refuse_overwrite(tmp_path / name, [tmp_path / "other", source])
    refuse_overwrite(tmp_path / "out.csv", [source])
