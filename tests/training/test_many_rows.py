"""From 65,536 rows on, training starts on a sample and searches few rows for its cut-off."""

import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression

from glim_rs import Choice, Feature, Game, LinearPolicy, StrategicClassifier, evaluate, shards

ROWS = 70_000
GAME = Game(
    {
        "income": Feature(4000, "up"),
        "cards": Feature(2, lower=0, integer=True),
        "late": Feature(1.5, "down", lower=0, integer=True),
        "home": Choice(0.6),
    },
    participation=0.5,
)


@pytest.fixture(scope="module", params=[0.0, -5.0], ids=["even", "rare"])
def people(request):
    rng = np.random.default_rng(0)
    income, age = rng.normal(5e4, 1e4, ROWS), rng.normal(40, 10, ROWS)
    cards, late, home = rng.poisson(3, ROWS), rng.poisson(1, ROWS), rng.integers(3, size=ROWS)
    merit = (income - 5e4) / 8e3 + (age - 40) / 12 + (cards - 3) / 3 - late + home
    table = pl.DataFrame({"income": income, "age": age, "cards": cards, "late": late})
    home = pl.Series(["rent", "boat", "own"]).gather(home)
    return table.with_columns(home=home), merit + request.param > rng.logistic(size=ROWS)


def test_without_a_game_the_loss_is_that_of_logistic_regression(people):
    X, y = people
    dense = X.to_dummies("home").to_numpy()
    dense = (dense - dense.mean(axis=0)) / dense.std(axis=0)
    theirs = LogisticRegression(C=1e6, tol=1e-10).fit(dense, y).decision_function(dense)
    ours = StrategicClassifier(Game(), favorable=True).fit(X, y).decision_function(X)
    # The cut-off is set for the fewest errors, which the loss does not ask for.
    ours += np.mean(theirs - ours)
    lost = [np.logaddexp(0, np.where(y, -scores, scores)).sum() for scores in (ours, theirs)]
    assert lost[0] < lost[1] + 1


@pytest.mark.parametrize("solver", ["gradient", "attention"])
def test_it_is_as_accurate_as_training_without_the_shortcuts(people, solver, monkeypatch):
    model = StrategicClassifier(GAME, solver=solver, favorable=True).fit(*people)
    assert model.converged_
    quick = model.score(*people)
    monkeypatch.setattr("glim_rs.training.rows.MANY_ROWS", ROWS + 1)
    assert quick > StrategicClassifier(GAME, favorable=True).fit(*people).score(*people) - 5e-4


def test_no_other_cutoff_is_much_better_against_exact_moves(people):
    policy = StrategicClassifier(GAME, favorable=True).fit(*people).policy_
    moved = (LinearPolicy(policy.weights, policy.bias + by) for by in (0, -0.2, -0.05, 0.05, 0.2))
    ours, *others = (evaluate(p, *people, GAME, favorable=True).accuracy_after for p in moved)
    assert ours > max(others) - 1e-4


def test_batches_give_the_model_of_one_table(people, tmp_path, monkeypatch):
    X, y = people
    monkeypatch.setattr("glim_rs.shards.budget.LARGEST_BATCH", 2_000_000)
    X.with_columns(good=y.astype(int)).write_parquet(path := tmp_path / "people.parquet")
    whole = StrategicClassifier(GAME, favorable=1).fit(X, y.astype(int))
    streamed = shards.fit(StrategicClassifier(GAME, favorable=1), path, "good", memory="64GiB")
    np.testing.assert_allclose(streamed.decision_function(X), whole.decision_function(X), atol=1e-3)


def test_verbose_tells_of_progress_on_standard_error(people, capsys):
    model = StrategicClassifier(GAME, favorable=True).fit(*people)
    assert capsys.readouterr() == ("", "")
    pickle.loads(pickle.dumps(model.set_params(verbose=True))).fit(*people)
    out, err = capsys.readouterr()
    assert not out
    assert " s  " in err


@pytest.mark.parametrize("offset", [0, 10**9])
def test_whole_numbers_with_gaps_train_as_their_decimals_do(people, offset):
    X, y = people
    X = X.with_columns(pl.when(pl.col("late") != 1).then(pl.col("cards") + offset).alias("cards"))
    whole, decimal = (
        StrategicClassifier(GAME, favorable=True).fit(table, y).decision_function(X)
        for table in (X, X.cast({"cards": pl.Float64}))
    )
    np.testing.assert_allclose(whole - whole.mean(), decimal - decimal.mean(), atol=1e-3)


def test_many_choices_lose_nothing_by_stopping_early(monkeypatch):
    rng, rows, names = np.random.default_rng(0), 9000, pl.Series(["a", "b", "c"])
    codes, skill = rng.integers(3, size=(8, rows)), rng.normal(size=rows)
    merit = skill + sum(rng.normal(0, 0.4, 3)[own] for own in codes) + rng.logistic(size=rows)
    X = pl.DataFrame({"skill": skill} | {f"c{k}": names.gather(c) for k, c in enumerate(codes)})
    game = Game({"skill": Feature(1)} | dict.fromkeys(X.columns[1:], Choice(0.4)))
    y = merit > np.median(merit)
    quick = StrategicClassifier(game, favorable=True).fit(X, y)
    monkeypatch.setattr("glim_rs.training.rows.MANY_ROWS", 10**6)
    thorough = StrategicClassifier(game, favorable=True).fit(X, y)
    assert quick.converged_
    assert quick.score(X, y) > thorough.score(X, y) - 3e-3


def test_levels_that_everybody_leaves_at_first_are_used_again():
    rng, rows, names = np.random.default_rng(0), 5000, [f"level{k}" for k in range(30)]
    codes, skill = rng.integers(30, size=rows), rng.normal(size=rows)
    y = 1.7 * skill + rng.normal(size=30)[codes] > rng.logistic(size=rows)
    X = pl.DataFrame({"skill": skill, "job": pl.Series(names).gather(codes)})
    prices = dict(zip(names, rng.uniform(0.1, 1, 30).tolist(), strict=True))
    game = Game({"skill": Feature(1), "job": Choice(prices)})
    # Without the jobs, a cut-off on the skill is all there is, and gaming only shifts it.
    by_skill = max(((skill > at) == y).mean() for at in np.linspace(-1, 1, 201))
    assert StrategicClassifier(game, favorable=True).fit(X, y).score(X, y) > by_skill + 0.005
