import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glim_rs import Choice, Feature, Game, GlimError, read_game
from glim_rs.game.file import GameFile, format_game_file, read_game_file


def test_the_default_game():
    rng = np.random.default_rng(0)
    rate, count = 1e9 + rng.normal(size=3000), rng.integers(5, size=3000).astype(float)
    count[::9] = np.nan
    # Each half has two values, and the whole has three.
    halves = np.r_[np.arange(1536) % 2, 1 + np.arange(1464) % 2]
    table = pl.DataFrame(
        {
            "id": range(3000),
            "rate": rate,
            "count": count,
            "flag": halves == 1,
            "two": 5 * (rate > 1e9),
            "halves": halves,
            "word": ["a", "b", "c"] * 1000,
        }
    )
    game = Game.from_data(table, participation=0.5)
    assert list(game.features) == ["rate", "count", "halves"]
    assert game.features["rate"] == Feature(
        game.features["rate"].reach, lower=rate.min(), upper=rate.max()
    )
    assert game.features["count"] == Feature(
        game.features["count"].reach, lower=0, upper=4, integer=True
    )
    reaches = [feature.reach for feature in game.features.values()]
    np.testing.assert_allclose(reaches, [rate.std(), np.nanstd(count), halves.std()], rtol=1e-7)
    assert game.participation == 0.5


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Feature(0), "reach must be greater than 0"),
        (lambda: Feature(np.inf), "reach must be a finite"),
        (lambda: Feature(1, lower=np.nan), "lower must be a finite"),
        (lambda: Feature(1, lower=2, upper=1), "must not be above"),
        (lambda: Feature(1, direction="left"), "direction must be one of"),
        (lambda: Choice({"a": -1}), "level 'a' must be at least 0"),
        (lambda: Game({"a": 1}), "must be a Feature or a Choice"),
        (lambda: Game(cost="cubic"), "cost must be one of"),
        (lambda: Game(cost_scale=np.nan), "cost_scale"),
        (lambda: Game(participation=50), "from 0 to 1"),
        (lambda: Game(cost_weights=[1]), "only with"),
        (lambda: Game({0: Feature(1)}, "mahalanobis"), r"shape \(1, 1\)"),
        (lambda: Game({0: Feature(1)}, "mahalanobis", cost_weights=[[-1]]), "positive definite"),
        (lambda: Game({0: Feature(1, lower=0)}, "separable", cost_weights=[1]), "its upper bound"),
        (lambda: Game(cost_groups={"a": 1}), "needs a cost_column"),
    ],
)
def test_bad_games_get_a_clear_error(build, message):
    with pytest.raises(GlimError, match=message):
        build()


# The whole of Unicode would take seconds to index on a fresh machine.
names = st.text("aZ09 ._-=#[]{}*'\"\\\0\b\t\n\r\x1f\x7f\x85é収\u2028\ufeff\U0001f600", max_size=6)
sizes = st.floats(1e-9, 1e18)
terms = st.one_of(
    st.builds(
        Feature,
        sizes,
        st.sampled_from(["both", "up"]),
        st.none() | st.just(0.0),
        st.none() | sizes,
        st.booleans(),
    ),
    st.builds(Choice, sizes | st.dictionaries(names, sizes, max_size=3)),
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(names, terms, max_size=4), names, st.booleans() | st.integers(0, 9) | names)
def test_any_game_survives_its_file(tmp_path_factory, features, label, favorable):
    size = sum(isinstance(term, Feature) for term in features.values())
    coupled = {"cost": "mahalanobis", "cost_weights": np.eye(size) + 0.1} if size else {}
    game = Game(
        features, participation=0.3, cost_column="by group", cost_groups={1: 2.5}, **coupled
    )
    file, path = (
        GameFile(game, label, favorable, (label,)),
        tmp_path_factory.mktemp("game") / "g.toml",
    )
    path.write_bytes(format_game_file(file).encode())
    assert read_game_file(path) == file


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_game_files_as_windows_saves_them(tmp_path, encoding):
    (tmp_path / "g.toml").write_bytes('[features."größe"]\r\nreach = 2\r\n'.encode(encoding))
    assert read_game(tmp_path / "g.toml") == Game({"größe": Feature(2)})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("version = 3", "newer glim-rs"),
        ("participaton = 1", "Did you mean 'participation'"),
        ("[features.a]\nraech = 1", "In feature 'a': Unknown key 'raech'. Did you mean 'reach'"),
        ("[features.a]\nreach = nan", "In feature 'a': reach must be a finite"),
        ("[features.a]\nreach = 1\nparticipation = 1", "top of the file"),
        ("[features.a.b]\nreach = 1", "needs quotes"),
        ("[features.a]", "Give it a reach"),
        ("ignore = 'id'", "list of column names"),
        ("label = default", "not valid TOML.*line 1"),
    ],
)
def test_bad_game_files_name_the_fault(tmp_path, text, message):
    (tmp_path / "g.toml").write_text(text)
    with pytest.raises(GlimError, match=f"g.toml.*{message}"):
        read_game(tmp_path / "g.toml")
