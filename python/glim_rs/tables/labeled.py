"""A frame's features, apart from its label and the ignored columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from glim_rs import checks
from glim_rs.errors import GlimError, named, warn
from glim_rs.tables import Flags, as_table
from glim_rs.tables.labels import Classes, distinct, labels_of


@dataclass(frozen=True)
class Labeled:
    """`features` holds neither the label nor the ignored columns."""

    features: pl.DataFrame
    qualified: Flags
    label: str
    classes: Classes
    ignored: list[str]


def labeled(
    table: pl.DataFrame, label: str | None, favorable: Any, ignore: Sequence[str]
) -> Labeled:
    if label is None:
        raise no_label(table)
    label = _name(table, label, named("label", "--label"))
    ignored = {_name(table, name, named("ignore", "--ignore")) for name in ignore} - {label}
    check_unlabeled(table[label].null_count(), table.height, label)
    table = table.drop_nulls([label]) if table[label].has_nulls() else table
    labels = labels_of(table[label], table.height, f"Column {label!r}")
    if favorable is None:
        values = checks.listing(distinct(labels, f"Column {label!r}").tolist())
        raise GlimError(
            f"Say which value of {label!r} is the outcome that people want (repaid, not spam), "
            f"with --favorable VALUE. Its values are {values}."
        )
    classes = Classes.of(labels, favorable, f"column {label!r}")
    features = table[:, [name for name in table.columns if name != label and name not in ignored]]
    if not features.width:
        raise GlimError(f"The table has no column to learn from, beside the label {label!r}.")
    return Labeled(features, classes.qualified(labels), label, classes, sorted(ignored))


def no_label(table: pl.DataFrame) -> GlimError:
    return GlimError(
        f"Say which column holds the outcome, with {named('label=', '--label COLUMN')}. "
        f"The columns are {checks.listing(table.columns, 60)}."
    )


def check_unlabeled(absent: int, rows: int, label: str) -> None:
    if absent == rows:
        option = named("label=", "--label")
        raise GlimError(f"Column {label!r} is empty. Name the column of outcomes with {option}.")
    if absent:
        warn(f"Left out {absent:,} rows that have no value in {label!r}.")


def _name(table: pl.DataFrame, wanted: str, flag: str) -> str:
    return table.columns[as_table(table).position(wanted, flag)]
