import numpy as np
import pandas as pd
import polars as pl
import pytest

from glim_rs import Feature, Game, GlimError, GlimWarning, LinearPolicy, respond
from glim_rs.llm import SimulatedMoves
from glim_rs.llm.move_report import measure_moves
from glim_rs.llm.parsing import Answer
from glim_rs.llm.published import PublishedGame
from llm.loopback import cases_in, log_odds, texts_of

pytestmark = pytest.mark.filterwarnings("ignore:Rows of your table")
RULE = LinearPolicy({"skill": 1.0, "savings": 0.01, "housing": {"own": 0, "rent": 0}}, -10)


def table(skills):
    return pl.DataFrame({"skill": skills}).with_columns(
        savings=500.0, hours=pl.lit(40, pl.Int64), housing=pl.lit("rent")
    )


# The proposed changes; savings, hours and housing afterwards; whether it is invalid.
PROPOSALS = [
    ({"savings": 650, "housing": "own"}, (650, 40, "own"), False),
    ({" Savings": "650", "skill": 4}, (650, 40, "rent"), False),
    ({}, (500, 40, "rent"), False),
    ({"savings": 5000}, (1200, 40, "rent"), True),
    ({"savings": 100}, (500, 40, "rent"), True),
    ({"hours": 42.2}, (500, 42, "rent"), True),
    ({"housing": "castle"}, (500, 40, "rent"), True),
    ({"skill": 9, "savings": 510}, (510, 40, "rent"), True),
    ({"luck": 1}, (500, 40, "rent"), True),
    ({"savings": "a lot"}, (500, 40, "rent"), True),
    ({"savings": None}, (500, 40, "rent"), True),
    ({"savings": [1]}, (500, 40, "rent"), True),
    ({"savings": float("inf")}, (500, 40, "rent"), True),
]


@pytest.mark.parametrize(("changes", "after"), [proposal[:2] for proposal in PROPOSALS])
def test_a_proposal_is_held_to_the_game(server, model, game, changes, after):
    server.move = lambda _: changes
    assert respond(RULE, table([4]), game, SimulatedMoves(model())).features.rows() == [(4, *after)]


@pytest.mark.parametrize("invalid", [False, True])
def test_a_repaired_proposal_is_invalid(server, results, invalid):
    chosen = [changes for changes, _, is_invalid in PROPOSALS if is_invalid == invalid]
    server.move = lambda case: chosen[case["savings"] - 200]
    test = table([4] * len(chosen)).with_columns(
        savings=200 + pl.int_range(pl.len()),
        outcome=pl.Series(["repaid", *["defaulted"] * (len(chosen) - 1)]),
    )
    moves = results("--llm-mode", "two-stage", "--batch", 10, test=test)["llm"]["moves"]
    assert (moves["asked"], moves["unanswered"], moves["invalid"]) == (len(chosen), 0, invalid)


def test_the_report_against_figures_worked_by_hand(game):
    # Skill 4 needs 100 more savings, half a reach, at a cost of 0.25; skill 0 has no way in.
    changes = [[("savings", 660)], [("savings", 900)], [("hours", 45)], []]
    answers = [*(Answer(changes=each) for each in changes), "refused"]
    exact = PublishedGame(RULE, game, table([4, 4, 4, 0, 4])).respond()
    _, report = measure_moves(exact, dict(enumerate(answers)))
    assert (report.asked, report.unanswered, report.could_move) == (5, 1, 3)
    assert (report.invalid, report.over_budget, report.success) == (0, 1 / 4, 1 / 3)
    assert report.extra_cost == pytest.approx((0.64 + 4) / 2 - 0.25)
    assert report.cosine == pytest.approx((0.8 + 2) * 0.5 / np.sqrt((0.64 + 4 + 1) * 0.75))


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("provider", ["openai", "anthropic", "deepseek"])
def test_the_model_as_a_behavior(server, model, game, provider, batch):
    server.move = lambda case: {"savings": 700} if case["skill"] > 1 else {}
    rows = pd.DataFrame(table([9, 4, 2, 0]).to_dict(as_series=False))
    response = respond(RULE, rows, game, SimulatedMoves(model(provider, batch=batch)))
    assert response.status.tolist() == ["already_accepted", "moved", "failed", "stayed"]
    assert response.features["savings"].tolist() == [500, 700, 700, 500]
    assert response.cost.tolist() == pytest.approx([0, 1, 1, 0])
    assert "skill: 9" not in str(server.bodies)


def test_arrays_have_columns_by_position(server, model):
    server.fault = lambda _: {"text": '{"changes": [{"column": "column 1", "to": 2.5}]}'}
    rows = np.array([[1, 0], [1, 9]], dtype=np.float32)
    game = Game({1: Feature(reach=5)})
    response = respond(LinearPolicy([1, 1], -3), rows, game, SimulatedMoves(model()))
    assert response.features.tolist() == [[1, 2.5], [1, 9]]


def test_examples_are_exact_best_responses(server, model, game, people):
    respond(RULE, table([4]), game, SimulatedMoves(model(examples=6), people[0]))
    turns = texts_of(server.bodies[0])[1:-1]
    shown = [(cases_in(q)[None], a) for q, a in zip(turns[::2], turns[1::2], strict=True)]
    assert sorted(log_odds(case) >= -2 for case, _ in shown) == [False] * 3 + [True] * 3
    for case, answer in shown:
        needed = f'{{"column": "savings", "to": {1000 - 100 * case["skill"]}}}'
        assert answer == f'{{"changes": [{needed * (log_odds(case) >= -2)}]}}'


def test_unanswered_rows_are_shown_and_a_stop_is_an_error(server, model, game):
    server.fault = lambda body: {"text": "no"} if "skill: 2" in texts_of(body)[-1] else None
    with pytest.warns(GlimWarning, match=r"1 rows unanswered \(1 malformed\): 2,"):
        respond(RULE, table([9, 4, 2]), game, SimulatedMoves(model()))
    with pytest.raises(GlimError, match="cost limit reached"):
        respond(RULE, table([3]), game, SimulatedMoves(model(max_cost=0)))
