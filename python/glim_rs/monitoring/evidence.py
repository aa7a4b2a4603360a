"""The monitor, from the user's arguments to its result."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from glim_rs.auditing.calls import adopted, game_for
from glim_rs.auditing.examine import about
from glim_rs.auditing.provenance import provenance
from glim_rs.checks import Key
from glim_rs.errors import GlimError, named, silenced
from glim_rs.game import Game
from glim_rs.model import Model
from glim_rs.monitoring.bins import Bins
from glim_rs.monitoring.estimates import chart, evidence_by_column, with_paired_reaches, with_step
from glim_rs.monitoring.grouping import pairs_of, periods_of
from glim_rs.monitoring.pairs import Crossings
from glim_rs.monitoring.people import People
from glim_rs.monitoring.result import LEVEL, Monitoring
from glim_rs.monitoring.step import fitted_step
from glim_rs.simulation import pile_up
from glim_rs.simulation.calls import adopted_beside
from glim_rs.simulation.ranking import Ranking
from glim_rs.tables import Rows, Table, Vector, as_table, column_or_values
from glim_rs.tables.forks import check_polars
from glim_rs.tables.stream import Stream

ROWS = {"exact": 100_000, "searched": 30_000}
"""Of each sample, the most that are searched."""
MEASURED_CELLS = 2**20
FEWEST_ON_A_SIDE = 50
LEAST_PILE = 0.005
"""A jump with a smaller pile comes from people who overshoot, whose share it cannot show."""


def monitor(
    model: Any,
    live: Any,
    reference: Any = None,
    game: Game | None = None,
    *,
    id: Any = None,
    by: Any = None,
    favorable: Any = None,
    threshold: float | None = None,
    max_risk: float | None = None,
    cutoff_points: float | None = None,
    approval_rate: float | None = None,
    effort: float = 1.0,
    queries: int | None = None,
    threads: int | None = None,
) -> Monitoring:
    """Is anyone gaming `model`, how many, and at what cost? It needs no labels.

    Args:
        model: The one that people have been facing; anything that `audit` takes.
        live: Rows as they were submitted.
        reference: Truthful rows, such as those from before the model was in use. Without them,
            only a pile-up at the cut-off can be tested.
        game: The guess to start from. By default the model's own, or else `Game.from_data`.
        id: A column that names each person in both tables, which pairs their rows.
        by: A column of `live`, or one value a row, that gives its period. Dates count by month.
        approval_rate: Sets the cut-off by the share of `reference` that is accepted.

    The other arguments are those of `audit`.

    Returns:
        The evidence, the estimates with their intervals, and the estimated `game`.

    Examples:
        >>> live = respond(line, X[::2]).features
        >>> monitor(line, live, X[1::2]).gaming
        True
    """
    check_polars()
    options = {"favorable": favorable, "threshold": threshold, "max_risk": max_risk}
    options |= {"cutoff_points": cutoff_points, "approval_rate": approval_rate, "effort": effort}
    frames = [own for own in (live, reference) if own is not None]
    given, beside = [*map(as_table, frames)], [own for own in (id, by) if isinstance(own, str)]
    own, tables = adopted_beside(
        partial(adopted, model, queries=queries, **options), frames, beside
    )
    ids = None if id is None else [column_or_values(id, table, "id") for table in given]
    periods = None if by is None else column_or_values(by, given[0], "by")
    return monitor_rows(own, tables, game, ids, periods, threads)


def monitor_rows(
    model: Model,
    tables: list[Table],
    game: Game | None,
    ids: list[pl.Series] | None,
    periods: pl.Series | None,
    threads: int | None,
    files: tuple[Any, Any] = (None, None),
) -> Monitoring:
    """`tables` are the live rows and any reference, and `ids` go with them."""
    if model.kind == "gnn":
        raise GlimError("A model on a graph cannot be monitored, as its rows affect each other.")
    if ids is not None and len(tables) < 2:
        raise GlimError(f"{named('id', '--id')} pairs two tables. Give the reference too.")
    live, groups = tables[0], periods_of(periods)
    scores = model.decision_function(live, threads=threads)
    rows = {"live": live.rows, "reference": sum(own.rows for own in tables[1:])}
    rows["accepted"] = int((scores >= 0).sum())
    found = Monitoring("pile-up", rows, about(model, model.favorable_), game or model.game)
    if len(tables) == 1:
        trend = [
            _period(name, _pile_up(found, scores[own]), len(own)) for name, own in groups.items()
        ]
        found = replace(_pile_up(found, scores), trend=trend)
    else:
        game = game_for(model, Stream.unlabeled(tables[1]), game)[0]
        found = replace(found, method="reference" if ids is None else "pairs", game=game)
        found = _against_reference(found, model, tables, ids, groups, threads)
    origin = provenance(model, Stream.unlabeled(live), found.game or Game(), files)
    return replace(found, by=None if periods is None else periods.name, provenance=origin)


def _pile_up(found: Monitoring, scores: Vector) -> Monitoring:
    # Rounding errors must not split those who aimed at the cut-off into many scores.
    scores = np.where((scores > 0) & (scores < 1e-9), 0, scores)
    ranking = Ranking.of(scores, np.zeros(len(scores), bool))
    if not pile_up.can_test(ranking):
        return replace(found, enough=False)
    p_value, share = pile_up.pile_up(ranking)
    edges = (np.linspace(-1, 1, 41) * np.quantile(np.abs(scores), 0.9)).tolist()
    counts = zip(edges, edges[1:], np.histogram(scores, edges)[0].tolist(), strict=False)
    bins = [{"from": low, "to": high, "rows": rows} for low, high, rows in counts]
    found = replace(found, gaming=p_value < LEVEL, p_value=p_value, bins=bins)
    return replace(found, piled_share=share) if found.gaming and share >= LEAST_PILE else found


def _against_reference(
    blank: Monitoring,
    model: Model,
    tables: list[Table],
    ids: list[pl.Series] | None,
    periods: dict[str, Rows],
    threads: int | None,
) -> Monitoring:
    game, is_paired = blank.game or Game(), ids is not None
    size = ROWS[model.pace]
    candidates = [np.arange(own.rows) for own in tables] if ids is None else pairs_of(ids)
    # In a random order, so that the first of them are a sample too.
    drawn = [
        np.random.default_rng(0).choice(rows, min(len(rows), size), False) for rows in candidates
    ]
    live, reference = (table.take(rows) for table, rows in zip(tables, drawn, strict=True))
    most = size if is_paired else max(MEASURED_CELLS // len(live.keys), 4000)

    def people(table: Table, game: Game) -> People:
        # A search that is cut short treats both samples alike.
        with silenced():
            return People.of(model, table, game, threads, most)

    before, after = people(reference, game), people(live, game)
    blank = replace(blank, accepted_before=float(before.accepted.mean()))
    too_few = replace(blank, enough=False)
    if not _is_enough(before, after):
        return too_few
    step, crossings = fitted_step(bins := Bins.of(before, after, is_paired)), None
    fitted, errors, unknown = game, dict[Key, float](), before.unused_columns
    if is_paired and step.p_value < LEVEL and (after.accepted & ~before.accepted).any():
        crossings = Crossings.of(before, after, (reference, live), people)
        fitted, errors = crossings.fitted(game)
        before, after = people(reference, fitted), people(live, fitted)
        step = replace(fitted_step(bins := Bins.of(before, after, True)), p_value=step.p_value)

    def period(rows: Rows) -> Monitoring:
        own = np.flatnonzero(np.isin(drawn[0], rows))
        if not _is_enough(*(pair := (before.take(own) if is_paired else before, after.take(own)))):
            return too_few
        known = step if step.p_value < LEVEL else None
        return with_step(blank, fitted_step(Bins.of(*pair, is_paired), known), pair[1], fitted)

    trend = [_period(name, period(rows), len(rows)) for name, rows in periods.items()]
    found = with_step(blank, step, after, fitted)
    found = replace(found, unknown=unknown, bins=chart(bins, step), trend=trend)
    if found.gaming:
        found = replace(found, columns=evidence_by_column(before, after, bins, step))
    if crossings is None:
        return found
    found = replace(found, moved_fixed=crossings.moved_although_fixed())
    return with_paired_reaches(found, game, fitted, errors, step)


def _is_enough(before: People, after: People) -> bool:
    rows, sides = min(len(before.scores), len(after.scores)), np.bincount(before.accepted, None, 2)
    accepted = after.scores[after.accepted]
    if rows < pile_up.FEWEST_ROWS or min(*sides, len(accepted)) < FEWEST_ON_A_SIDE:
        return False
    if len(accepted) < len(after.scores):
        return True
    # Nobody is rejected: either all have gamed, and pile up, or the table has only the approved.
    known = before.scores[before.accepted]
    was, now = ((own <= np.quantile(known, 0.25)).mean() for own in (known, accepted))
    return bool(now - was > 4 * (was * (1 - was) * (1 / len(known) + 1 / len(accepted))) ** 0.5)


def _period(name: str, found: Monitoring, rows: int) -> dict[str, Any]:
    own = {key: getattr(found, key) for key in ("enough", "gaming", "p_value", "participation")}
    share, ends = found.piled_share or found.gamed_share, found.intervals.get("gamed_share")
    return {"period": name, "rows": rows, **own, "share": share, "interval": ends}
