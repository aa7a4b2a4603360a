"""Read each publisher's own files into one table."""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from glim_rs.errors import GlimError, MissingExtraError
from glim_rs.tables.read import read_table

CREDIT_CSV = "UCI_Credit_Card.csv"
_CREDIT_LABEL = "default payment next month"

_ADULT_COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status"),
    *("occupation", "relationship", "race", "sex", "capital-gain", "capital-loss"),
    *("hours-per-week", "native-country", "income"),
)
_SPAM_WORDS = (
    "make address all 3d our over remove internet order mail receive will people report addresses "
    "free business email you credit your font 000 money hp hpl george 650 lab labs telnet 857 data "
    "415 85 technology 1999 parts pm direct cs meeting original project re edu table conference"
)
CORA_FAVORED = ("Case_Based", "Probabilistic_Methods", "Reinforcement_Learning", "Rule_Learning")
_CORA_WORDS = 1433
_SPAM_COLUMNS = (
    *(f"word_freq_{word}" for word in _SPAM_WORDS.split()),
    *(f"char_freq_{character}" for character in ";([!$#"),
    *(f"capital_run_length_{measure}" for measure in ("average", "longest", "total")),
    "spam",
)
_TRANSACTION_TEXT = (
    *("ProductCD", "card4", "card6", "P_emaildomain", "R_emaildomain"),
    *(f"M{number}" for number in range(1, 10)),
)
_IDENTITY_TEXT = (
    *(f"id_{number}" for number in (12, 15, 16, 23, *range(27, 32), *range(33, 39))),
    *("DeviceType", "DeviceInfo"),
)


def cora(content: Path, _edges: Path) -> pl.DataFrame:
    words = [f"word_{number}" for number in range(_CORA_WORDS)]
    table = read_table(content, separator="tab", columns=["paper", *words, "topic"])
    return table.with_columns(favored_topic=pl.col("topic").is_in(CORA_FAVORED)).drop("topic")


def adult(*paths: Path) -> pl.DataFrame:
    """Both files as one table. The second ends each label with a dot."""
    parts = [read_table(path, separator=",", columns=_ADULT_COLUMNS) for path in paths]
    table = pl.concat(parts, how="vertical_relaxed")
    return table.with_columns(pl.col("income").cast(pl.String).str.strip_suffix("."))


def spam(path: Path) -> pl.DataFrame:
    return read_table(path, separator=",", decimal=".", columns=_SPAM_COLUMNS)


def credit(path: Path) -> pl.DataFrame:
    """The workbook, or the common CSV copy of it, under the workbook's column names."""
    try:
        table = read_table(path)
    except MissingExtraError:
        path = path.with_name(CREDIT_CSV)
        if not path.is_file():
            raise
        table = read_table(path)
    table = table.rename({_CREDIT_LABEL.replace(" ", "."): _CREDIT_LABEL}, strict=False)
    return _checked(table, path, [_CREDIT_LABEL])


def phiusiil(path: Path) -> pl.DataFrame:
    return _read_csv(path, ["label"], text=("FILENAME", "URL", "Domain", "TLD", "Title"))


def cisfraud(transactions: Path, identities: Path) -> pl.DataFrame:
    """Every transaction, with its identity record where there is one."""
    key = "TransactionID"
    left = _read_csv(transactions, [key, "TransactionDT", "isFraud"], text=_TRANSACTION_TEXT)
    right = _read_csv(identities, [key], text=_IDENTITY_TEXT)
    for table, path in ((left, transactions), (right, identities)):
        if not table[key].dtype.is_integer() or table[key].n_unique() < table.height:
            raise GlimError(f"{path}: {key!r} must hold a different whole number in every row.")
    return left.join(right, on=key, how="left", maintain_order="left")


def paysim(path: Path) -> pl.DataFrame:
    return _read_csv(path, ["isFraud"], text=("type", "nameOrig", "nameDest"))


def _read_csv(path: Path, needed: Iterable[str], text: tuple[str, ...]) -> pl.DataFrame:
    return _checked(read_table(path, separator=",", decimal=".", text=text), path, needed)


def _checked(table: pl.DataFrame, path: Path, needed: Iterable[str]) -> pl.DataFrame:
    for name in needed:
        if name not in table.columns:
            raise GlimError(f"{path} has no column {name!r}. Replace it with the publisher's file.")
    return table
