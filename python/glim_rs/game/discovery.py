"""Finds the columns of a table that are computed from others."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from glim_rs.checks import Key
from glim_rs.game.expressions import quoted
from glim_rs.game.rules import Game
from glim_rs.tables import Flags, Rows, Table, Vector
from glim_rs.tables.stream import Batch, Stream

SAMPLE_ROWS, MOST_COLUMNS, LONGEST_NAME = 2000, 500, 300
LEAST_SHARE, LEAST_SHARE_OF_COPY, LEAST_ROWS = 0.9, 0.99, 10
MOST_PAIRS, MOST_CHECKED, MOST_CELLS = 500_000, 4, 10_000_000
MOST_DECIMALS, UNROUNDED = 6, 12
FORMS = ("{a}", "{a} + {b}", "{a} - {b}", "{a} * {b}", "{a} / {b}", "100 * {a} / {b}")
COPY, SUM, DIFFERENCE, PRODUCT, RATIO, PERCENTAGE = range(6)


class Link(NamedTuple):
    """`column` is `FORMS[form]` of `a` and `b`, which are positions. In a copy, `b` is `a`."""

    column: int
    form: int
    a: int
    b: int

    def values(self, table: Table) -> tuple[Vector, Vector]:
        """The stored and the computed ones, on the rows where the formula has a result."""
        stored, a, b = (_column(table, at) for at in (self.column, self.a, self.b))
        known = np.isfinite(values := _computed(self.form, a, b))
        return (stored, values) if known.all() else (stored[known], values[known])

    def formula(self, keys: Sequence[Key], is_plain: bool) -> str:
        """If not plain, it adds the change to the stored value, and so agrees with every row."""
        own, a, b = (quoted(keys[at]) for at in (self.column, self.a, self.b))
        formula = FORMS[self.form].format(a=a, b=b)
        before = FORMS[self.form].format(a=f"old({a})", b=f"old({b})")
        before = f"({before})" if self.form in (SUM, DIFFERENCE) else before
        return formula if is_plain else f"old({own}) + {formula} - {before}"


def stated(links: Sequence[Link], rows: Stream[Table], sample: Table) -> list[dict[str, Any]]:
    """Each link's column, its formula for a game, and the share of `sample` on which it holds."""
    shares, keys = {}, rows.head.keys
    for link in links:
        stored, values = link.values(sample)
        holds = np.abs(values - stored) <= _tolerance(stored, _decimals(stored))
        shares[link] = float(holds.mean()) if len(holds) else 0.0
    # A game refuses a formula that misses even one row, so a plain one needs a look at them all.
    checked = [link for link in links if shares[link] == 1][: max(5, MOST_CELLS // rows.rows)]
    largest: Any = np.maximum
    misses: Any = rows.total(partial(_misses, checked), largest) if checked else []
    plain = {
        k for k, (digits, miss) in zip(checked, misses, strict=True) if miss < 0.999 / 10**digits
    }
    return [
        {"column": keys[k.column], "formula": k.formula(keys, k in plain), "share": shares[k]}
        for k in links
    ]


def _misses(links: Sequence[Link], batch: Batch[Table]) -> Vector:
    """For each link, its column's decimals and the largest error beyond a relative 0.09%."""
    found = []
    for stored, values in (link.values(batch.table) for link in links):
        errors = np.abs(values - stored)
        large = errors[~(errors <= 9e-4 * np.abs(stored))]
        found.append([_decimals(stored), large.max(initial=0)])
    return np.array(found)


def undeclared_links(
    rows: Stream[Table], game: Game, read: Collection[Key]
) -> list[dict[str, Any]]:
    """The links that moves in `game` would break, among the columns that a model has `read`."""
    head = rows.head

    def found(keys: Any) -> set[int | None]:
        return {*map(head.find, keys)}

    formulas = {head.find(key): found(each.names()) for key, each in game._formulas.items()}
    movable, used = found(game._movable), found(read)
    moving = movable | {*formulas}
    ranked = sorted(range(len(head.keys)), key=lambda at: (at not in moving) + (at not in used))
    if not movable or len(positions := searchable(head, ranked)) < 2:
        return []
    sample = rows.sample(SAMPLE_ROWS).table
    conditions = [found(each.names()) for each in game._conditions if each.operation == "=="]
    links = [
        link
        for link in find_links(sample, positions, movable, used)
        if link.column not in formulas
        # The game may state the same link for another of its columns, or as a rule.
        and not any(link.column in formulas.get(at, ()) for at in (link.a, link.b))
        and not any(link.form and {link.column, link.a, link.b} <= own for own in conditions)
    ]
    while more := {link.column for link in links if {link.a, link.b} & moving} - moving:
        moving |= more
    links = [link for link in links if link.column in moving and link.column in used]
    return [
        record
        | {"inputs": [head.keys[at] for at in dict.fromkeys(link[2:])]}
        | {"movable": link.column in movable}
        for link, record in zip(links, stated(links, rows, sample), strict=True)
    ]


def searchable(table: Table, positions: Sequence[int]) -> list[int]:
    """The first so many numeric columns whose names fit in a formula."""
    numeric = (at for at in positions if table.dtype(at) is not None)
    return sorted(
        [at for at in numeric if 0 < len(str(table.keys[at])) <= LONGEST_NAME][:MOST_COLUMNS]
    )


def find_links(
    sample: Table,
    positions: Sequence[int],
    movable: Collection[int | None] = (),
    read: Collection[int | None] = (),
    computed_from: Collection[int] = (),
) -> list[Link]:
    """At most one for each column, and no cycle. In a copy or a sum, a column that is not `movable`
    is taken for the computed one; so is, in a copy, one that is not `read`. The columns in
    `computed_from` are never taken for it."""
    columns, ranked = matrix(sample, positions), []
    for own, stored in enumerate(columns):
        decimals = _decimals(stored)
        tolerance, at = _tolerance(stored, decimals), positions[own]
        for form, a, b in () if at in computed_from else _candidates(columns, own, tolerance):
            values = _computed(form, columns[a], columns[b])
            if not (share := _evidence(form, stored, values, columns[a], columns[b], tolerance)):
                continue
            # Each of three linked columns follows from the other two. The one that was computed
            # tends to have the most decimals, to agree to the last bit, and to come last.
            is_signed = (stored < 0).any() and not (columns[[a, b]] < 0).any()
            rank = (
                (form != COPY, -round(share, 2)),
                (form < PRODUCT and at in movable, form == COPY and at in read),
                -decimals * (form >= PRODUCT),
                bool((np.abs(values - stored) > 0).any()),
                (not is_signed) + 0.5 if form == DIFFERENCE else 1,
                -own,
            )
            ranked.append((rank, Link(at, form, positions[a], positions[b])))
    links: dict[int, Link] = {}
    for _, link in sorted(ranked):
        if link.column not in links and link.column not in sources(links, link):
            links[link.column] = link
    return sorted(links.values())


def sources(links: dict[int, Link], link: Link) -> set[int]:
    """The columns that `link` reads, directly or through other `links`."""
    found, waiting = set[int](), {link.a, link.b}
    while waiting:
        found |= waiting
        waiting = {at for own in waiting & links.keys() for at in links[own][2:]} - found
    return found


def matrix(table: Table, positions: Sequence[int]) -> Vector:
    """A row for each of these columns."""
    return np.array([_column(table, at) for at in positions]).reshape(-1, table.rows)


def uncommon(column: Vector) -> Flags:
    """The rows that have neither the commonest value nor none. Sparse columns agree on the rest."""
    values, counts = np.unique(column[known := np.isfinite(column)], return_counts=True)
    return known & (column != values[counts.argmax()]) if known.any() else known


def _column(table: Table, position: int) -> Vector:
    values = table.numbers(position).astype(np.float64)
    values[~(np.abs(values) < 1e30)] = np.nan
    return values


def _computed(form: int, a: Vector, b: Vector) -> Vector:
    with np.errstate(all="ignore"):
        operation = (None, np.add, np.subtract, np.multiply, np.divide, np.divide)[form]
        return a if operation is None else operation(100 * a if form == PERCENTAGE else a, b)


def _decimals(column: Vector) -> int:
    """That it is rounded to, also if it was once float32."""
    known = column[np.isfinite(column)]
    for count in range(MOST_DECIMALS + 1):
        parts = (known[:16], known)
        if all((p.round(count).astype(np.float32) == p.astype(np.float32)).all() for p in parts):
            return count
    return UNROUNDED


def _tolerance(column: Vector, decimals: int) -> Vector:
    """Narrower than a game's: counts that differ by 1 are not equal, nor are two nearby dates."""
    unit = 1.001 * 10.0**-decimals if decimals else 0.5
    sizes, known = np.abs(column), column[np.isfinite(column)]
    digits = np.minimum(sizes, known.std()) * 5e-4 if decimals else 0
    tolerance: Vector = np.maximum(unit, digits + 3e-7 * sizes)
    return tolerance


def _candidates(columns: Vector, own: int, tolerance: Vector) -> Iterator[tuple[int, int, int]]:
    """The forms and inputs that give column `own` on a few rows, found without trying each pair."""
    sizes, rows = np.unique(np.abs(columns[own]), return_index=True)
    if len(rows := rows[sizes > 0]) < 2:
        return
    # Large values are the least likely to be matched by chance.
    rows = rows[len(rows) // 2 :] if len(rows) > 32 else rows
    rows = np.random.default_rng(0).permutation(rows)[:16]
    probes, allowed = columns[:, rows], tolerance[rows]
    starts = range(min(len(rows), 2 if len(columns) > 100 else 4))
    forms, first, second = np.hstack([_pairs(probes[:, k], own, allowed[k]) for k in starts])
    for form in np.flatnonzero(np.bincount(forms)).tolist():
        a, b = first[forms == form], second[forms == form]
        # The last three rows rule out most pairs at little cost.
        for part in (slice(-3, None), slice(None)):
            seen = probes[:, part].T
            errors = np.abs(_computed(form, seen.take(a, 1), seen.take(b, 1)) - seen[:, [own]])
            hits = (errors <= allowed[part, None]).sum(axis=0)
            a, b, hits = (each[hits > 0.6 * len(seen) - 1] for each in (a, b, hits))
        best = sorted({*zip((-hits).tolist(), a.tolist(), b.tolist(), strict=True)})
        yield from ((form, one, other) for _, one, other in best[:MOST_CHECKED])


def _pairs(row: Vector, own: int, tolerance: float) -> Rows:
    """The forms, `a` and `b` that give column `own` on this row."""
    order = np.argsort(row)[: np.isfinite(row).sum()]
    values, ends = row[order], row[own] + np.array([[-tolerance], [tolerance]])
    # For each form and each `b`, the range that `a` must lie in. No product has a factor of 0.
    by = np.where(values == 0, np.nan, values)
    with np.errstate(all="ignore"):
        needed = np.hstack([ends - values, ends + values, ends / by, ends * by, ends * by / 100])
    first = np.searchsorted(values, np.minimum(*needed))
    counts = np.searchsorted(values, np.maximum(*needed), "right") - first
    # A wide table has too many pairs. The ranges that hold the most columns tell the least.
    sizes = np.bincount(counts, counts).cumsum()
    counts *= sizes[counts] <= MOST_PAIRS / len(row)
    places = np.repeat(np.arange(len(counts)), counts)
    a = order[np.arange(len(places)) + (first + counts - counts.cumsum())[places]]
    form, b = places // len(order) + 1, order[places % len(order)]
    kept = (a != own) & (b != own) & (a != b)
    swapped = (a > b) & ((form == SUM) | (form == PRODUCT))
    a, b = np.where(swapped, b, a), np.where(swapped, a, b)
    same = order[(np.abs(values - row[own]) <= tolerance) & (order != own)]
    return np.hstack([[0 * same, same, same], [form[kept], a[kept], b[kept]]])


def _evidence(
    form: int, stored: Vector, values: Vector, a: Vector, b: Vector, tolerance: Vector
) -> float:
    """The share of rows on which a formula holds, or 0 if something simpler could explain that."""
    known, holds = np.isfinite(values + stored), np.abs(values - stored) <= tolerance
    least = LEAST_SHARE_OF_COPY if form == COPY else LEAST_SHARE
    if holds.sum() < least * known.sum():
        return 0
    # Where one input is nearly always 0 or 1, the formula is nearly always a copy of the other.
    unlike = [np.abs(values - each) > 2 * tolerance for each in (a, b) if form != COPY]
    for rows in (uncommon(stored), uncommon(values), *unlike):
        if (holds & rows).sum() < max(LEAST_ROWS, least * (known & rows).sum()):
            return 0
    return float(holds.sum() / known.sum())
