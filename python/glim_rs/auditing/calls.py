"""`audit`: from the user's arguments to a search, and its result."""

import dataclasses
from collections.abc import Callable, Collection, Sequence
from typing import Any

from glim_rs import foreign
from glim_rs.auditing import cautions
from glim_rs.auditing.checking import Checking
from glim_rs.auditing.examine import examine
from glim_rs.auditing.provenance import provenance
from glim_rs.auditing.result import Audit
from glim_rs.auditing.search import Search
from glim_rs.behaviors import Behavior
from glim_rs.checks import Key
from glim_rs.errors import GlimError, named, warn
from glim_rs.game import Game
from glim_rs.game.discovery import undeclared_links
from glim_rs.game.rules import default_game
from glim_rs.model import Model
from glim_rs.policies.probed import QUERIES
from glim_rs.simulation.calls import model_and_rows
from glim_rs.simulation.tally import warn_of_giving_up
from glim_rs.tables import Table, as_table, column_or_values
from glim_rs.tables.forks import check_polars
from glim_rs.tables.stakes import Stakes
from glim_rs.tables.stream import Stream

LLM_QUERIES = 20
LLM_UNASKED_LIMIT = 5000
"""Requests cost money, so more than these are sent only if the user has stated a budget."""


def audit(
    model: Any,
    X: Any,
    y: Any = None,
    game: Game | None = None,
    *,
    favorable: Any = None,
    threshold: float | None = None,
    max_risk: float | None = None,
    cutoff_points: float | None = None,
    approval_rate: float | None = None,
    gain: Any = None,
    loss: Any = None,
    sample_weight: Any = None,
    false_accept_cost: float = 1.0,
    false_reject_cost: float = 1.0,
    check_cost: float | None = None,
    check_budget: float | None = None,
    verifiable: Sequence[Key] | None = None,
    behavior: Behavior | None = None,
    group: Any = None,
    effort: float = 1.0,
    queries: int | None = None,
    threads: int | None = None,
) -> Audit:
    """Who can game `model`, through which columns, what that costs you, and which remedy pays.

    Args:
        model: Ours, or from another library, or a function of rows.
        X: Truthful rows, best those that the model was not trained on.
        y: Their labels. Without them, the unqualified cannot be told from the qualified.
        game: By default the model's own, or else `Game.from_data` on the model's columns.
        favorable: The label that people want; a model of ours knows its own.
        threshold: Accept from this probability of the favorable class.
        max_risk: Or accept up to this probability of the other class.
        cutoff_points: Or accept from so many points, for a scorecard.
        approval_rate: Or accept this share of the rows as they are.
        gain: Earned on an accepted qualified row: a number, a column's name, or one value a row.
        loss: Likewise, lost on an accepted unqualified row.
        sample_weight: How much each row counts in rates and sums.
        false_accept_cost: In place of `loss`, what accepting an unqualified row costs.
        false_reject_cost: In place of `gain`, what rejecting a qualified row costs.
        check_cost: The price of verifying one person. With it or `check_budget`, the audit names
            the band of scores to verify, and ranks the remedies.
        check_budget: The most checks: a number, or a share of the rows if it is below 1.
        verifiable: The columns that a check restores; by default all.
        behavior: By default the model's own, or else `Rational()`.
        group: A column of `X`, or one value a row, to compare the burden by.
        effort: Multiplies how long the search in a model's trees may go on.
        queries: For a model that can only be asked, the most changed copies of each row to try;
            by default 500, or 20 for a language model.
        threads: By default `RAYON_NUM_THREADS`, else `OMP_NUM_THREADS`, else every core.

    Returns:
        The figures as plain values. It prints as its finding and advice.

    Examples:
        >>> result = audit(line, X, y, gain=300, loss=2000, check_cost=25)
        >>> sorted(own["remedy"] for own in result.remedies)
        ['cutoff', 'retrain', 'verify']
    """
    check_polars()
    stakes = Stakes.of(gain, loss, (false_accept_cost, false_reject_cost))
    checking = Checking(check_cost, check_budget, verifiable)
    options = {"threshold": threshold, "max_risk": max_risk, "cutoff_points": cutoff_points}
    options |= {"approval_rate": approval_rate, "effort": effort, "queries": queries}
    model, rows = model_and_rows(
        model, X, y, favorable, sample_weight, stakes, options, behavior, adopted
    )
    if group is not None:
        table = as_table(X) if stakes and stakes.columns else rows.table
        rows = dataclasses.replace(rows, groups=column_or_values(group, table, "group"))
    is_labeled = y is not None
    return audit_rows(
        model, Stream.of(rows), game, behavior, favorable, is_labeled, checking, threads
    )


def audit_rows(
    model: Model,
    rows: Stream[Table],
    game: Game | None,
    behavior: Behavior | None,
    favorable: Any,
    is_labeled: bool,
    checking: Checking,
    threads: int | None,
    progress: Callable[[int], None] | None = None,
    files: tuple[Any, Any] = (None, None),
) -> Audit:
    """As `audit`, for an adopted model and rows that need not be in memory.

    `progress` is told now and then how many rows have been searched.
    """
    game, source = game_for(model, rows, game)
    if not is_labeled and isinstance(getattr(game, "participation", None), dict):
        game = dataclasses.replace(game, participation=max(game._shares))
        warn(f"Without labels, the larger participation ({game.participation:g}) is everyone's.")
    search = Search(model, rows, game, model.behavior_for(behavior), threads, progress)
    warn_of_giving_up(model, [search.tally.gave_up])
    checking.check(search, is_labeled)
    own = model.favorable_
    result = examine(search, source, favorable if own is None else own, is_labeled, checking)
    errors = [result.intervals.get(f"false_{kind}_before", [0]) for kind in ("accept", "reject")]
    if sum(interval[0] for interval in errors) > 1:
        warn(cautions.WORSE_THAN_CHANCE)
    return dataclasses.replace(
        result,
        pile_up=search.tally.check_truthful(),
        undeclared_links=check_links(rows, game, model._inputs),
        provenance=provenance(model, rows, game, files),
    )


def check_links(rows: Stream[Table], game: Game, read: Collection[Key]) -> list[dict[str, Any]]:
    """As `undeclared_links`, and the user is told."""
    for text in cautions.link_caution(links := undeclared_links(rows, game, read)):
        warn(text)
    return links


def adopted(model: Any, X: Any, queries: int | None, **options: Any) -> Model:
    """People can probe a language model too, so it is asked, and not its published rule."""
    is_llm = getattr(model, "solver", None) == "llm" or (isinstance(model, Model) and model.llm)
    if is_llm and queries is None:
        queries, rows = LLM_QUERIES, as_table(X).rows
        if rows * queries > LLM_UNASKED_LIMIT:
            raise GlimError(
                f"Probing the language model on {rows:,} rows could take {rows * queries:,} "
                f"requests. Audit at most {LLM_UNASKED_LIMIT // queries} rows, or state the number "
                f"of tries for each row, as in {named('queries=', '--queries ')}{queries}."
            )
    queries = QUERIES if queries is None else queries
    policy = foreign.adopt(model, X, queries=queries, probe=bool(is_llm), **options)
    return Model.of(policy)


def game_for(model: Model, rows: Stream[Table], given: Game | None) -> tuple[Game, str]:
    """The game to assume, and whose it is."""
    if given is not None:
        return given, "given"
    if model.game is not None:
        return model.game, "model"
    warn(cautions.DEFAULT_GAME)
    table, terms = rows.head, default_game(rows).features
    numeric = {table.find(key) for key, levels in model._inputs.items() if levels is None}
    return Game({key: term for key, term in terms.items() if table.find(key) in numeric}), "default"
