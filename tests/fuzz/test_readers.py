from random import Random

import pytest

from fuzz.cases import run_case
from fuzz.readers import READERS
from glim_rs import GlimError

pytestmark = pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_gives_a_result_or_a_message(tmp_path, name):
    assert {run_case(name, seed, tmp_path) for seed in range(100)} == {False, True}


@pytest.mark.parametrize("name", ["table", "records", "game", "model"])
def test_the_files_to_start_from_are_sound(tmp_path, name):
    reader = READERS[name]
    path, refusals = tmp_path / f"sample{reader.suffix}", []
    for sample in reader.samples:
        path.write_bytes(sample)
        try:
            reader.use(path, Random(1))  # This seed draws no reading options.
        except GlimError as error:
            refusals.append(str(error))
    assert reader.samples
    assert refusals == []


FOUND = {
    "half a character": ("records", '{"a": "\\ud800"}', "line 1"),
    "half a character in a name": ("records", '{"a": 1}\n{"\\uD800": NaN}', "line 2"),
    "endless number": ("records", '{"a": ' + "9" * 5000 + "}", "line 1"),
    "endless number in an array": ("records", '[{"a": ' + "9" * 5000 + "}]", "line 1"),
    "endless scale": ("game", "cost_scale = " + "9" * 5000, "not valid TOML"),
    "endless label": ("game", "favorable = 0x" + "f" * 5000, "too large"),
    "weight past floats": ("game", f'cost = "separable"\ncost_weights = [{10**400}]', "too large"),
}


@pytest.mark.parametrize(("name", "text", "message"), FOUND.values(), ids=FOUND)
def test_what_the_fuzzer_found(tmp_path, name, text, message):
    path = tmp_path / f"found{READERS[name].suffix}"
    path.write_text(text)
    with pytest.raises(GlimError, match=message):
        READERS[name].use(path, Random(1))
