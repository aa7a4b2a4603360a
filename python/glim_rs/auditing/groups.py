"""Who bears the cost of acceptance."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from operator import add, and_
from typing import Any

import numpy as np
import polars as pl

from glim_rs.auditing.movers import Record
from glim_rs.auditing.search import Search, Searched
from glim_rs.auditing.units import number
from glim_rs.errors import GlimError
from glim_rs.intervals import wilson
from glim_rs.tables import Flags, Rows, Vector
from glim_rs.tables.batches import Batches
from glim_rs.tables.levels import level_name, present
from glim_rs.tables.selection import ranked

MAX_GROUPS = 12
MISSING = "(missing)"

_Grouping = tuple[list[str], Callable[[pl.Series], Rows]]
"""The groups' names, and what gives each row its place among them."""


def burden_by_group(search: Search, is_labeled: bool) -> list[Record]:
    """Over each group's qualified rows, or without labels over all its rows."""

    def chosen(searched: Searched) -> Flags:
        return searched.rows.counted & (searched.rows.qualified | (not is_labeled))

    def members(searched: Searched) -> pl.Series:
        groups = searched.rows.groups
        assert groups is not None
        if groups.dtype.is_nested() or groups.dtype in (pl.Object, pl.Binary):
            raise GlimError(f"The group column {groups.name!r} must hold text or numbers.")
        return present(groups.filter(chosen(searched)))

    def sums(searched: Searched) -> Vector:
        places, rows = place(members(searched)), chosen(searched)
        weights = searched.rows.row_weights
        shares: list[Any] = [1, searched.burdens, ~searched.before, 1 - searched.accepted]
        each = (np.ones(len(rows)), weights**2, *(weights * own for own in shares))
        return np.array([np.bincount(places, values[rows], len(names)) for values in each])

    names, place = _grouping(search.batches.map(members).keep())
    return [
        {
            "group": name,
            "rows": int(rows),
            "burden": burden / total,
            "rejected_before": before / total,
            "rejected_after": after / total,
            "interval": list(wilson(burden / total, total**2 / squares)),
        }
        for name, (rows, squares, total, burden, before, after) in zip(
            names, search.total(sums).T.tolist(), strict=True
        )
        if rows
    ]


def _grouping(members: Batches[pl.Series]) -> _Grouping:
    """Many numbers become quarters; rare levels are pooled."""
    some = members.map(lambda part: {*part.drop_nulls().unique().head(MAX_GROUPS + 1)})
    is_many = len(some.fold(set.union)) > MAX_GROUPS
    is_numeric = members.map(lambda part: _numbers(part).null_count() == part.null_count())
    return _quarters(members) if is_many and is_numeric.fold(and_) else _commonest(members)


def _numbers(members: pl.Series) -> pl.Series:
    is_plain = members.dtype.is_numeric() or members.dtype == pl.String
    return members.cast(pl.Float64, strict=False) if is_plain else members.clear(len(members))


def _quarters(members: Batches[pl.Series]) -> _Grouping:
    values = members.map(lambda part: _numbers(part).drop_nulls().drop_nans().to_numpy())
    count = values.map(len).fold(add)
    ends = sorted({*ranked(values, count, [(count - 1) * k // 4 for k in (1, 2, 3)])})
    names = [f"up to {number(ends[0])}"]
    names += [f"over {number(a, b)}, up to {number(b, a)}" for a, b in pairwise(ends)]
    names += [f"over {number(ends[-1])}", MISSING]

    def place(part: pl.Series) -> Rows:
        numbers = _numbers(part).to_numpy()
        return np.where(np.isnan(numbers), len(names) - 1, np.searchsorted(ends, numbers))

    return names, place


def _commonest(members: Batches[pl.Series]) -> _Grouping:
    counts = members.map(lambda part: part.drop_nulls().alias("level").value_counts(name="rows"))
    sizes = counts.fold(lambda *both: pl.concat(both).group_by("level").sum())
    levels = sizes.sort("rows", "level", descending=[True, False])["level"]
    kept = levels.head(MAX_GROUPS - (len(levels) > MAX_GROUPS)).sort()
    names = [*map(level_name, kept), f"({len(levels) - len(kept):,} smaller groups)", MISSING]
    return names, partial(_place_among, kept)


def _place_among(kept: pl.Series, part: pl.Series) -> Rows:
    places = part.replace_strict(kept, range(len(kept)), default=len(kept), return_dtype=pl.Int64)
    return np.where(part.is_null().to_numpy(), len(kept) + 1, places.to_numpy())
