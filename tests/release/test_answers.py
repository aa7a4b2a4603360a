"""Today's answers are those of the first release. `record.py` says how they were recorded."""

import pytest

from release.answers import TIGHT, TRAINED_LINEAR, assert_same, recorded
from release.cases import CASES

pytestmark = pytest.mark.filterwarnings("ignore::glim_rs.GlimWarning")
RECORDED = recorded("cases")


@pytest.mark.parametrize("name", RECORDED | CASES)
def test_the_answer_is_that_of_the_release(name):
    answer, tolerance = CASES[name]
    assert_same(RECORDED[name], answer(), tolerance, name)


@pytest.mark.parametrize(
    ("old", "new", "tolerance", "message"),
    [
        ({"a": [1, 2.0]}, {"a": [1, 2.00001]}, TIGHT, r"case.a\[1\]: the release gave 2.0, now"),
        ({"a": None}, {"b": None}, TIGHT, "case.a is missing"),
        ([1, 2], [1], TIGHT, "2 entries, now 1"),
        ([1], [True], TIGHT, "now True"),
        ([1.0], [float("nan")], TIGHT, "now 'nan'"),
        ({"at_least": 5}, {"at_least": 4}, TIGHT, "now only 4"),
        ({"scaled_weights": {"a": 1}}, {"scaled_weights": {"a": 1.002}}, TRAINED_LINEAR, "1.002"),
    ],
)
def test_a_difference_is_named(old, new, tolerance, message):
    with pytest.raises(AssertionError, match=message):
        assert_same(old, new, tolerance, "case")
