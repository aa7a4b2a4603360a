"""`glim-rs run` on a CSV, beside Polars' own read of that file."""

import io
import json
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from typing import Any

import polars as pl

from glim_rs import _core
from glim_rs.errors import GlimError
from glim_rs.research.bench.labeled_table import LabeledTable
from glim_rs.research.bench.timed import Kernel, Timed, require

READ = "import sys, polars; polars.read_csv(sys.argv[1], glob=False, **{options!r})"


def in_process(table: LabeledTable, threads: int | None, target: float | None = None) -> Kernel:
    ours = Timed(partial(_call_main, _arguments(table, threads)), measure_memory=True)
    read = partial(pl.read_csv, table.csv, glob=False, **_checked_options(table, ours))
    return Kernel(
        ours,
        {"polars.read_csv": Timed(read, target=target, measure_memory=True)},
        note=f"The file has {table.csv.stat().st_size / 1e6:,.2f} MB.",
    )


def new_process(table: LabeledTable, threads: int | None, target: float | None = None) -> Kernel:
    """Both sides start an interpreter and import what they need."""
    ours = Timed(partial(_python, ["-m", "glim_rs", *_arguments(table, threads)]))
    script = READ.format(options=_checked_options(table, ours))
    read = partial(_python, ["-c", script, str(table.csv)])
    return Kernel(ours, {"python, polars.read_csv": Timed(read, target=target)})


def _arguments(table: LabeledTable, threads: int | None) -> list[str]:
    game = [] if table.game is None else ["--game", str(table.game_file)]
    label = [f"--label={table.label}", "--favorable", "1"]
    settings = ["--solver", "gradient", "--threads", str(_core.thread_count(threads)), "--json"]
    return ["run", str(table.csv), *label, *game, *settings]


def _checked_options(table: LabeledTable, ours: Timed) -> dict[str, Any]:
    """What Polars needs to read the same rows: nothing, unless the first ones mislead it."""
    options: dict[str, Any] = {}
    try:
        read = pl.read_csv(table.csv, glob=False)
    except pl.exceptions.ComputeError:
        options = {"infer_schema_length": None}
        read = pl.read_csv(table.csv, glob=False, **options)
    require(json.loads(ours.answer())["data"]["rows"] == read.height, "the number of rows")
    return options


def _call_main(arguments: list[str]) -> str:
    from glim_rs.cli import main

    out, errors = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(errors):
        try:
            main(arguments)
        except SystemExit as stopped:
            if stopped.code not in (None, 0, 2):  # A signal was meant for the benchmark.
                raise
            _check_status(stopped.code, errors.getvalue())
    return out.getvalue()


def _python(arguments: list[str]) -> str:
    # -P keeps the user's folder off the import path.
    command = [sys.executable, "-P", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    _check_status(done.returncode, done.stderr)
    return done.stdout


def _check_status(status: Any, errors: str) -> None:
    if status == 130:
        raise KeyboardInterrupt
    if status:
        last = errors.strip().rpartition("\n")[2]
        raise GlimError(f"The command ended with status {status}. {last}")
