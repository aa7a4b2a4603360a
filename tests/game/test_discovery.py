"""The links that `init` writes, the warning about undeclared ones, and the default game's codes."""

import json
import re
import tomllib
import warnings

import numpy as np
import polars as pl
import pytest

from glim_rs import (
    Feature,
    Game,
    GlimWarning,
    LinearPolicy,
    StrategicClassifier,
    audit,
    read_game,
    shards,
)

ROWS = 600
LABEL = ["--label", "y", "--favorable", 1]


def applicants(rows=ROWS):
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "income": rng.uniform(3e3, 6e3, rows).round(),
            "debt": rng.uniform(500, 2500, rows).round(),
            "cards": rng.poisson(3, rows),
            "loans": rng.poisson(2, rows),
            "rate": rng.uniform(0.01, 0.2, rows).round(3),
        }
    )


X = applicants()
DTI = pl.col("debt") / pl.col("income")
LINKED = X.with_columns(dti=DTI)
POLICY = LinearPolicy({"income": 1e-7, "debt": 0.0, "dti": -1.0}, 0.4)
INCOME = {"income": Feature(2000, "up")}


@pytest.fixture
def labeled(tmp_path):
    def write(table):
        labels = np.random.default_rng(1).integers(0, 2, len(table))
        table.with_columns(y=labels).write_parquet(path := tmp_path / "t.parquet")
        return path

    return write


@pytest.fixture
def init(cli, labeled, tmp_path):
    """The text of a table's game file, and its game."""

    def run(table):
        status, text, err = cli("init", labeled(table), *LABEL)
        assert status == 0, err
        (path := tmp_path / "game.toml").write_text(text, "utf-8")
        return text, read_game(path)

    return run


def links_of(policy, table, game):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        links = audit(policy, table, None, game).undeclared_links
    assert sum("evidently" in str(each.message) for each in caught) == bool(links)
    return {link["column"]: link["formula"] for link in links}


@pytest.mark.parametrize("first", [False, True], ids=["last", "first"])
@pytest.mark.parametrize(
    ("column", "formula"),
    [
        (DTI, "debt / income"),
        (DTI.round(2), "debt / income"),
        (DTI.cast(pl.Float32), "debt / income"),
        ((100 * DTI).round(), "100 * debt / income"),
        (pl.col("cards") + pl.col("loans"), "cards + loans"),
        (pl.col("cards") - pl.col("loans"), "cards - loans"),
        (pl.col("debt") * pl.col("rate"), "debt * rate"),
        (pl.col("debt") / pl.col("cards").replace(0, None), "debt / cards"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_init_derives_the_computed_column(init, column, formula, first):
    parts = [pl.all(), column.alias("z")]
    text, game = init(X.select(parts[::-1] if first else parts))
    assert game.derived == {"z": formula}
    assert [*game.features] == X.columns
    assert f'z = "{formula}"  # holds on 100.0% of rows' in text


def test_copies_form_no_cycle_and_odd_names_are_quoted(init):
    table = X.rename({"debt": 'my "debt"\n`$`'})
    _, game = init(table.with_columns(a=pl.nth(1), b=pl.nth(1)))
    assert game.derived == dict.fromkeys("ab", '`my "debt"\n``$```')


def test_one_exception_outside_the_sample_gives_the_form_that_always_agrees(init):
    table = applicants(30_000).with_columns(dti=DTI)
    table[17, "dti"] = 9.0
    text, game = init(table)
    assert game.derived == {"dti": "old(dti) + debt / income - old(debt) / old(income)"}
    assert "# holds on over 99.9% of rows" in text
    assert links_of(POLICY, table, Game(INCOME)) == game.derived


def test_a_sum_with_exceptions_states_its_share(init):
    total = (pl.col("income") + pl.col("debt")).clip(upper_bound=7700)
    text, game = init(X.with_columns(total=total))
    assert game.derived == {"total": "old(total) + income + debt - (old(income) + old(debt))"}
    assert re.search(r"holds on 9[3-7]\.\d% of rows", text)


def test_sparse_columns_and_columns_of_other_scales_have_no_links(init):
    rng = np.random.default_rng(2)
    rare = {f"rare_{k}": (rng.random(ROWS) < 0.01).astype(int) for k in range(8)}
    sparse = {f"count_{k}": rng.poisson(0.05 * k, ROWS) for k in range(1, 20)}
    near = pl.col("debt") + pl.Series(rng.poisson(0.1, ROWS) * rng.normal(0, 50, ROWS))
    dates = {f"date_{k}": 1.7e9 + rng.uniform(0, 1e5, ROWS) for k in range(2)}
    text, game = init(X.with_columns(**rare, **sparse, **dates, near=near))
    assert (game.derived, game.rules) == ({}, ())
    assert ("one-hot" in text, "version = 1" in text) == (False, True)


def test_rules_leave_out_those_that_follow_from_others(init):
    shares = np.random.default_rng(3).random((2, ROWS))
    table = X.with_columns(used=X["debt"] * shares[0], overdue=X["debt"] * shares.prod(axis=0))
    text, game = init(table)
    assert {*game.rules} == {"used <= debt", "overdue <= used"}
    assert '"used <= debt",  # holds on 100.0% of rows' in text


@pytest.mark.parametrize("dropped", [False, True])
def test_one_hot_columns_are_offered(init, tmp_path, dropped):
    levels = pl.Series("cards", np.random.default_rng(4).choice([*"abcd"], ROWS))
    columns = levels.to_dummies(drop_first=dropped)
    text, game = init(X.hstack(columns))
    assert [*game.features] == X.columns
    assert ("100.0% of rows have a 1" in text) != dropped
    uncommented = text[text.index("# [features.cards_]") :].replace("# ", "")
    (path := tmp_path / "edited.toml").write_text(text + uncommented)
    choice = read_game(path).features["cards_"]
    assert [*choice.columns] == columns.columns
    assert choice.cost == (dict.fromkeys([*columns.columns, "none"], 0.5) if dropped else 0.5)


def test_an_audit_warns_wherever_it_is_read(tmp_path, unrendered_charts):
    with pytest.warns(GlimWarning, match=r'dti = "debt / income" under \[derived\]'):
        result = audit(POLICY, LINKED, None, Game(INCOME))
    assert result.to_dict()["undeclared_links"] == [
        {
            "column": "dti",
            "formula": "debt / income",
            "share": 1.0,
            "inputs": ["debt", "income"],
            "movable": False,
        }
    ]
    assert "ignores a link" in str(result).splitlines()[0]
    result.save_report(tmp_path / "report.html")
    for text in (str(result), result._repr_html_(), (tmp_path / "report.html").read_text("utf-8")):
        assert "dti is evidently computed from debt and income" in text
        assert "No affordable move was missed" not in text


@pytest.mark.parametrize(
    ("game", "warns"),
    [
        (Game(INCOME | {"dti": Feature(0.1)}), True),
        (Game({"dti": Feature(0.1)}), True),
        (Game({"cards": Feature(2)}), False),
        (Game(INCOME, derived={"dti": "debt / income"}), False),
        (Game(INCOME, derived={"debt": "dti * income"}), False),
    ],
)
def test_only_links_that_moves_would_break_are_reported(game, warns):
    assert links_of(POLICY, LINKED, game) == ({"dti": "debt / income"} if warns else {})


def test_only_the_models_columns_matter_but_their_inputs_may_be_others():
    table = LINKED.with_columns(copy="dti")
    assert links_of(LinearPolicy({"income": 1.0, "debt": -1.0}, -3e3), table, Game(INCOME)) == {}
    assert [*links_of(LinearPolicy({"dti": -1.0}, 0.4), table, Game(INCOME))] == ["dti"]
    assert [*links_of(LinearPolicy({"copy": -1.0}, 0.4), table, Game(INCOME))] == ["copy"]


def test_of_a_sum_the_fixed_column_is_taken_for_the_computed_one():
    table, policy = (
        X.with_columns(left=pl.col("income") - pl.col("debt")),
        LinearPolicy({"left": 1.0}, -3e3),
    )
    assert links_of(policy, table, Game(INCOME)) == {"left": "income - debt"}


def test_a_wide_array_is_searched_too():
    table = np.random.default_rng(5).lognormal(size=(300, 700))
    table[:, 3] = table[:, 690] / table[:, 7]
    policy = LinearPolicy(dict.fromkeys(range(700), 1.0), -1150)
    assert links_of(policy, table, Game({690: Feature(1)})) == {3: "`690` / `7`"}


def test_commands_agree_in_memory_and_in_batches(cli, labeled, tmp_path):
    name, found = "<b>dti", []
    data = labeled(applicants(5000).with_columns(DTI.alias(name)))
    run = ["run", data, *LABEL, "--solver", "gradient"]
    status, out, err = cli(*run, "--out", tmp_path / "out")
    assert (status, "evidently" in out, "out of the game's features" in err) == (0, True, True)
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert ("&lt;b&gt;dti is evidently" in page, name in page) == (True, False)
    audited = ["audit", tmp_path / "out" / "model.json", data]
    assert "evidently" in cli(*audited)[1]
    for command in (run, audited):
        for memory in ([], ["--memory", "64GiB"]):
            found.append(json.loads(cli(*command, *memory, "--json")[1])["undeclared_links"])
    assert [(link["column"], link["formula"]) for link in found[0]] == [(name, "debt / income")]
    assert found == found[:1] * 4


def test_declared_links_are_described_and_not_warned_of(cli, labeled, init, tmp_path):
    table = LINKED.with_columns(used=X["debt"] * np.random.default_rng(3).random(ROWS))
    init(table)
    game = ["--game", tmp_path / "game.toml", "--solver", "gradient"]
    status, out, err = cli("run", labeled(table), *game, "--out", tmp_path / "out")
    assert (status, "evidently" in out + err, "fixed: dti" in out) == (0, False, False)
    assert "derived: dti = debt / income\n  rule: used <= debt" in out
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert ("dti = debt / income" in page, "used &lt;= debt" in page) == (True, True)


def with_codes(values, *codes):
    values = np.array(values)
    for offset, code in enumerate(codes):
        values[offset::10] = code
    return values


COUNTS = np.random.default_rng(6).poisson(1, ROWS)
DAYS = np.random.default_rng(6).integers(0, 400, ROWS)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (with_codes(COUNTS, -9, -8, -7), (-9, -8, -7)),
        (with_codes(DAYS, -1), (-1,)),
        (with_codes(DAYS * 1.0, -999, np.nan), (-999,)),
        (with_codes(COUNTS - 2, -9), (-9,)),
        (COUNTS - 2, None),
        (with_codes(COUNTS, -1, -2), None),
        (DAYS - 3, None),
        (DAYS - 200, None),
        (DAYS % 30 - 9, None),
        (7 * (COUNTS - 1), None),
        (with_codes(DAYS, -250), None),
    ],
)
def test_the_default_game_takes_its_numbers_from_the_values_that_are_no_codes(values, codes):
    feature = Game.from_data(pl.DataFrame({"x": values})).features["x"]
    others = values[~np.isin(values, codes or []) & ~np.isnan(values)]
    assert (feature.codes, feature.lower) == (codes, others.min())
    assert feature.reach == pytest.approx(others.std())


def test_codes_are_the_same_in_every_default_game(init, labeled):
    table = X.with_columns(late=with_codes(COUNTS, -9, -8, -7))
    expected = Game.from_data(table).features["late"]
    text, drafted = init(table)
    assert "# 30.0% of rows have a negative value" in text
    model = StrategicClassifier(favorable=1, class_weight={1: 3})
    with pytest.warns(GlimWarning, match="default"):
        audited = audit(LinearPolicy({"late": -1.0}, 0.5), table).game
    fitted = shards.fit(model, labeled(table), "y", memory="64GiB").game_
    for game in (drafted, audited, fitted, model.fit(table, np.arange(ROWS) % 2).game_):
        feature = game.features["late"]
        assert (feature.codes, feature.lower) == ((-9, -8, -7), 0)
        assert feature.reach == pytest.approx(expected.reach, rel=0.01)


def test_weights_count_as_repeats_beside_codes():
    table, repeats = pl.DataFrame({"late": with_codes(COUNTS, -9)}), np.arange(ROWS) % 3
    game = StrategicClassifier(favorable=1).fit(table, np.arange(ROWS) % 2, repeats).game_
    values = table["late"].to_numpy().repeat(repeats)
    assert game.features["late"].reach == pytest.approx(values[values >= 0].std())


REAL = {
    "adult": (None, "income", ">50K"),
    "credit": ("UCI_Credit_Card.csv", "default.payment.next.month", 0),
    "spam": ("spambase.csv", "spam", 0),
    "phiusiil": ("sample.csv", "label", 1),
    "paysim": ("sample.csv", "isFraud", 0),
    "census_kdd": ("train.parquet", "income_gt_50k", "50000+."),
    "url_phishing": ("urls.parquet", "status", "legitimate"),
}
LINKS = {
    "spam": [
        "capital_run_length_average <= capital_run_length_longest",
        "capital_run_length_longest <= capital_run_length_total",
    ],
    "phiusiil": [
        "LetterRatioInURL = NoOfLettersInURL / URLLength",
        "DegitRatioInURL = NoOfDegitsInURL / URLLength",
        "SpacialCharRatioInURL = old(SpacialCharRatioInURL) + NoOfOtherSpecialCharsInURL / "
        "URLLength - old(NoOfOtherSpecialCharsInURL) / old(URLLength)",
        "DomainLength <= URLLength",
        "DomainTitleMatchScore <= URLTitleMatchScore",
        "NoOfSubDomain <= NoOfOtherSpecialCharsInURL",
    ],
    "url_phishing": [
        "avg_word_host <= longest_word_host",
        "avg_word_path <= longest_word_path",
        "avg_words_raw <= longest_words_raw",
        "length_hostname <= length_url",
        "longest_word_host <= length_hostname",
        "longest_word_host <= longest_words_raw",
        "longest_word_path <= longest_words_raw",
        "nb_subdomains <= nb_dots",
        "shortest_word_host <= avg_word_host",
        "shortest_word_path <= avg_word_path",
        "shortest_words_raw <= avg_words_raw",
        "shortest_words_raw <= shortest_word_host",
        "domain_age: [-12, -2, -1]",
        "domain_registration_length: [-1]",
    ],
}


@pytest.mark.parametrize("name", REAL)
def test_real_tables_have_these_links_and_no_others(cli, real_data, name):
    folder, (file, label, favorable) = real_data(name), REAL[name]
    data = folder / file if file else name
    status, text, err = cli("init", data, "--label", label, "--favorable", favorable)
    assert (status, "one-hot" in text) == (0, False), err
    game = tomllib.loads(text)
    found = [f"{key} = {formula}" for key, formula in game.get("derived", {}).items()]
    found += [f"{key}: {f['codes']}" for key, f in game["features"].items() if "codes" in f]
    assert sorted(found + game.get("rules", [])) == sorted(LINKS.get(name, []))
