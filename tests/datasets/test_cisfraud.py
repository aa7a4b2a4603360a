"""The real rows may not be passed on, so these are generated, under the real headers."""

import tomllib

import numpy as np
import polars as pl
import pytest

from glim_rs import GlimError, datasets

ROWS = 200


def numbered(prefix, last, width=1):
    return [f"{prefix}{number:0{width}}" for number in range(1, last + 1)]


HEADERS = {
    "train_transaction": [
        *["TransactionID", "isFraud", "TransactionDT", "TransactionAmt", "ProductCD"],
        *[*numbered("card", 6), "addr1", "addr2", "dist1", "dist2"],
        *["P_emaildomain", "R_emaildomain", *numbered("C", 14), *numbered("D", 15)],
        *[*numbered("M", 9), *numbered("V", 339)],
    ],
    "train_identity": ["TransactionID", *numbered("id_", 38, 2), "DeviceType", "DeviceInfo"],
}
LEVELS = {
    **{name: ["T", "F"] for name in [*numbered("M", 9), "id_35", "id_36", "id_37", "id_38"]},
    **{f"id_{number}": ["Found", "New"] for number in (12, 15, 16, 23, 27, 28, 29, 30, 31, 34)},
    "id_33": ["1920x1080", "1334x750"],
    "ProductCD": ["W", "C"],
    "card4": ["visa", "american express"],
    "card6": ["debit", "credit"],
    "P_emaildomain": ["gmail.com", "yahoo.com", "hotmail.com", "outlook.com", "aol.com"],
    "R_emaildomain": ["gmail.com", "aol.com"],
    "DeviceType": ["mobile", "desktop"],
    "DeviceInfo": ["Windows", "SM-G930V Build/NRD90M"],
}


def generate(file, ids):
    rng = np.random.default_rng(0)
    columns = {
        name: rng.choice(LEVELS.get(name, [0.0, 1.0, 59.125, 315.0]), len(ids))
        for name in HEADERS[file]
    }
    table = pl.DataFrame(
        pl.Series(name, values).scatter(np.flatnonzero(rng.random(len(ids)) < 0.4), None)
        for name, values in columns.items()
    )
    return table.with_columns(TransactionID=pl.Series(ids))


@pytest.fixture
def transactions():
    ids = np.random.default_rng(1).permutation(ROWS)
    return generate("train_transaction", ids).with_columns(
        isFraud=pl.Series(ids % 25 == 0).cast(pl.Int64),
        # Three to a moment, so that a fifth of the rows ends inside one.
        TransactionDT=pl.Series(86_400 + ids // 3),
    )


@pytest.fixture
def identities():
    return generate("train_identity", np.arange(0, ROWS, 4))


@pytest.fixture
def load(data_dir):
    def write_and_load(*tables):
        (data_dir / "cisfraud").mkdir()
        for file, table in zip(HEADERS, tables, strict=True):
            table.write_csv(data_dir / "cisfraud" / f"{file}.csv")
        return datasets.load("cisfraud")

    return write_and_load


@pytest.mark.parametrize("file", HEADERS)
def test_the_headers_are_the_real_ones(public_file, file):
    assert public_file(f"cisfraud/{file}.header").read_text().strip().split(",") == HEADERS[file]


def test_the_latest_fifth_is_held_out_and_the_time_dropped(load, transactions, identities):
    cis = load(transactions, identities)
    assert sorted(cis.table["TransactionID"]) == list(range(159))
    assert sorted(cis.test["TransactionID"]) == list(range(159, ROWS))
    assert cis.table.schema == cis.test.schema
    assert cis.table.width == 394 + 40 - 1
    assert "TransactionDT" not in cis.table.columns
    assert "Found 200 rows" in cis.note


def test_identities_join_their_transactions(load, transactions, identities):
    cis = load(transactions, identities)
    table = pl.concat([cis.table, cis.test]).sort("TransactionID")
    expected = transactions.sort("TransactionID").drop("TransactionDT")
    assert table.select(expected.columns).rows() == expected.rows()
    assert table.select(identities.columns).gather_every(4).rows() == identities.rows()
    assert table.filter(pl.col("TransactionID") % 4 > 0)["DeviceType"].null_count() == 150
    assert {name for name, dtype in table.schema.items() if dtype == pl.String} == set(LEVELS)


def test_the_game_fits_the_table(load, transactions, identities):
    cis = load(transactions, identities)
    game = tomllib.loads(cis.game_file.read_text())
    assert {game["label"], *game["ignore"], *game["features"]} <= set(cis.table.columns)


def test_a_repeated_identity_would_repeat_its_transaction(load, transactions, identities):
    with pytest.raises(GlimError, match=r"train_identity\.csv: 'TransactionID'"):
        load(transactions, pl.concat([identities, identities.head(1)]))


@pytest.mark.parametrize(("time", "problem"), [(5, "too few different"), (None, "every row")])
def test_times_that_cannot_be_split(load, transactions, identities, time, problem):
    with pytest.raises(GlimError, match=f"'TransactionDT'.*{problem}"):
        load(transactions.with_columns(TransactionDT=time), identities)
