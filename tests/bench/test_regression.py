import json
import shutil
from pathlib import Path

import pytest

from glim_rs import GlimError
from glim_rs.research.bench.regression import TOLERANCE, Reference

STORED = Path(__file__).parent / "stored" / "bench-v1.json"
HEADER = {"version": 1, "machine": "m", "threads": 2, "table": "generated", "rows": 9, "columns": 5}


def timing(ours, numpy=4.0, copy=0.5):
    return {"name": "respond", "seconds": ours, "baselines": {"NumPy": numpy, "copy": copy}}


def check(path, *timings, accept=False):
    """The slowdown, after exactly these measurements."""
    left = list(timings)
    _, slowdown = Reference(path, HEADER, accept).check("respond", lambda: left.pop(0))
    assert not left
    return slowdown


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "new" / "reference.json"
    assert check(path, timing(0.5), timing(3.0), timing(1.0)) is None
    return path


def test_the_first_run_saves_its_median(saved):
    assert json.loads(saved.read_text())["kernels"] == [timing(1.0)]


def test_a_lasting_slowdown_is_caught_and_leaves_the_reference_alone(saved):
    before = saved.read_text()
    assert check(saved, timing(1.6), timing(1.5), timing(1.7)) == 1.5 > TOLERANCE
    assert saved.read_text() == before


def test_a_slowdown_is_caught_on_a_machine_that_got_faster(saved):
    assert check(saved, *[timing(1.0, 2.0, 0.25)] * 3) == 2


def test_noise_is_no_slowdown(saved):
    assert check(saved, timing(3.0, 12.0, 1.5)) == 1, "the whole machine is slow"
    assert check(saved, timing(1.0, copy=0.1)) == 1, "one baseline was lucky"
    assert check(saved, timing(5.0), timing(1.25)) == 1.25, "ours was unlucky once"


def test_accepting_replaces_only_the_kernels_that_ran(saved):
    Reference(saved, HEADER).check("fit", lambda: timing(7.0) | {"name": "fit"})
    assert check(saved, *[timing(2.0)] * 3, accept=True) is None
    assert [kernel["seconds"] for kernel in json.loads(saved.read_text())["kernels"]] == [2, 7]


@pytest.mark.parametrize("key", HEADER)
def test_another_setting_is_refused_until_it_is_accepted(saved, key):
    other = HEADER | {key: "other"}
    with pytest.raises(GlimError, match=f"{key} = .*--accept"):
        Reference(saved, other)
    assert Reference(saved, other, accept=True).check("fit", lambda: timing(1.0))[1] is None
    assert len(json.loads(saved.read_text())["kernels"]) == 1


@pytest.mark.parametrize(
    "text", ["", "[]", '{"kernels": [{"name": "a"}]}', json.dumps({"kernels": [timing(0)]})]
)
def test_a_damaged_reference_is_named(saved, text):
    saved.write_text(text)
    with pytest.raises(GlimError, match=r"reference\.json is not a saved"):
        Reference(saved, HEADER)


def test_a_stored_result_of_the_command_serves_as_a_reference(tmp_path):
    stored = json.loads(STORED.read_text())
    reference = Reference(Path(shutil.copy(STORED, tmp_path)), stored)
    kernel = stored["kernels"][0]
    slower = kernel | {"seconds": 2 * kernel["seconds"]}
    assert reference.check(kernel["name"], lambda: slower)[1] == pytest.approx(2)
