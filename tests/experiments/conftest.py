import json
import os

import numpy as np
import pytest
from filelock import FileLock

from glim_rs.cli import main
from glim_rs.report.page import Chart


@pytest.fixture(scope="session")
def quick_folder(tmp_path_factory):
    """A whole quick run, in which reaching for a language model fails. Tests only read it.

    Under pytest-xdist, the first process that needs it makes it for all.
    """
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "quick"
    with FileLock(folder.with_suffix(".lock")), pytest.MonkeyPatch.context() as patch:
        if not (folder / "results.json").exists():
            patch.setattr("glim_rs.llm.runner.connect", None)
            # No test reads how well the MLPs are trained, and they would take a third of the time.
            patch.setattr("glim_rs.training.mlp.STEPS", 100)
            with pytest.raises(SystemExit) as stopped:
                main(["reproduce", "--quick", "--out", str(folder)])
            assert stopped.value.code == 0
    return folder


@pytest.fixture(scope="session")
def quick(quick_folder):
    return json.loads((quick_folder / "results.json").read_text())


@pytest.fixture
def put_adult(tmp_path, monkeypatch):
    """No data set is at hand, until this writes made-up rows in the form of Adult's files."""
    monkeypatch.setenv("GLIM_DATA_DIR", str(tmp_path / "data"))

    def put(rows=300):
        generator, lines = np.random.default_rng(0), []
        for _ in range(rows):
            age, school, hours = generator.integers([20, 1, 10], [70, 17, 80])
            gain, loss = generator.integers(0, 3000, 2)
            rich = school / 2 + age / 20 + generator.normal() > 7
            status = generator.choice(["Divorced", "Widowed"])
            lines.append(
                f"{age}, Private, 1, HS-grad, {school}, {status}, Sales, Wife, Other, Female, "
                f"{gain}, {loss}, {hours}, Peru, {'>50K' if rich else '<=50K'}\n"
            )
        folder = tmp_path / "data" / "adult"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "adult.data").write_text("".join(lines[50:]))
        (folder / "adult.test").write_text("|1x3 Cross validator\n" + "".join(lines[:50]))

    return put


@pytest.fixture
def reproduce(cli, tmp_path, monkeypatch):
    """Runs the command in one folder, without drawing, and returns its results."""
    monkeypatch.setattr(
        "glim_rs.research.experiments.output.draw", lambda figure: Chart("data:,", "")
    )

    def run(*arguments):
        status, out, err = cli("reproduce", *arguments, "--out", tmp_path / "out", "--json")
        assert status == 0, err
        return json.loads(out)

    return run
