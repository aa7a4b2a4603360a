import os
from functools import cache
from pathlib import Path

import pytest
import typer.main

SHARED = Path(__file__).parents[2] / "shared"
# Building the parser takes longer than many commands do.
get_command = cache(typer.main.get_command)


@pytest.fixture
def real_data(monkeypatch):
    """The folder of a real data set, by name; skips the test when it is absent."""
    root = Path(os.environ.get("GLIM_DATA_DIR", SHARED / "data"))
    monkeypatch.setenv("GLIM_DATA_DIR", str(root))

    def folder(name):
        if not (root / name).is_dir():
            pytest.skip(f"the {name} data set is not in {root}")
        return root / name

    return folder


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process; returns (exit status, stdout, stderr)."""
    from glim_rs.cli import main

    monkeypatch.setattr(typer.main, "get_command", get_command)

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return (stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def few_steps(monkeypatch):
    """Shortens the training of trees and MLPs, for tests that do not look at their quality."""
    monkeypatch.setattr("glim_rs.training.trees.descent.STEPS", 15)
    monkeypatch.setattr("glim_rs.training.mlp.STEPS", 15)
