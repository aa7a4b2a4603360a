"""Questions about a trained policy, each answered as one Polars table.

`model` is anything that `respond` takes. All but a fitted `StrategicClassifier` also need `game`
and `favorable`; `threshold`, `effort` and `queries` are those of `respond`.
"""

import dataclasses
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from glim_rs import checks
from glim_rs.behaviors import Behavior, Network
from glim_rs.behaviors.choose import checked_behavior
from glim_rs.behaviors.named import behavior_fields
from glim_rs.errors import GlimError, named
from glim_rs.foreign import adopt
from glim_rs.game import Game
from glim_rs.model import Model
from glim_rs.policies.probed import QUERIES
from glim_rs.simulation import Simulation
from glim_rs.simulation.calls import labeled_rows, respond
from glim_rs.simulation.tally import Tally, warn_of_giving_up
from glim_rs.tables import as_table, column_or_values, stacked
from glim_rs.tables.forks import check_polars
from glim_rs.tables.labels import Classes, labels_for
from glim_rs.tables.stream import Batch, Stream
from glim_rs.training import Settings, TrainingSet, trainer_for

__all__ = ["burden_by_group", "frontier", "improvement", "retrain", "sweep"]


def sweep(
    model: Any,
    X: Any,
    y: Any,
    game: Game | None = None,
    *,
    cost_scales: Sequence[float] = (0.25, 0.5, 1, 2, 4),
    participations: Sequence[float] = (0.25, 0.5, 1),
    behaviors: Sequence[Behavior] | None = None,
    favorable: Any = None,
    threshold: float | None = None,
    effort: float = 1.0,
    queries: int = QUERIES,
    threads: int | None = None,
) -> pl.DataFrame:
    """The metrics of `evaluate` for each behavior, cost scale and participation, as nobody knows
    the true ones. `cost_scales` multiply the game's own.

    The other arguments are those of `evaluate`.

    Returns:
        A Polars frame with one row a combination.

    Examples:
        >>> analysis.sweep(line, X, y, cost_scales=[0.5, 2], participations=[1]).height
        2
    """
    model = adopt(
        model, X, favorable=favorable, threshold=threshold, effort=effort, queries=queries, labels=y
    )
    given = [None] if behaviors is None else checks.several(behaviors, "behaviors")
    first = Simulation(model, X, game, given[0], threads)
    chosen = [*map(first.model.behavior_for, given)]
    rows = labeled_rows(first.model, first.table, y, favorable)
    each = named("Each of cost_scales", "--cost-scale")
    scales = [checks.positive(scale, each) for scale in checks.several(cost_scales, "cost_scales")]
    shares = checks.several(participations, "participations")
    each = named("Each of participations", "--participation")
    shares = [checks.within(share, each, 0, 1) for share in shares]
    records = []
    for behavior, name in zip(chosen, _names(chosen), strict=True):
        for scale in scales:
            simulation = first.varied(behavior=behavior, cost_scale=scale)
            for share in shares:
                setting = {"behavior": name, "cost_scale": scale, "participation": share}
                expected = simulation.expected(rows.qualified, share)
                records.append((setting, Tally.of(simulation, rows, expected)))
    return _metrics(first.model, records)


def frontier(
    model: Any,
    X: Any,
    y: Any,
    game: Game | None = None,
    behavior: Behavior | None = None,
    *,
    points: int = 21,
    favorable: Any = None,
    threshold: float | None = None,
    effort: float = 1.0,
    queries: int = QUERIES,
    threads: int | None = None,
) -> pl.DataFrame:
    """Accuracy against burden as the cut-off rises (Milli et al. 2019); 0 is the policy's own.

    `efficient` marks the cut-offs that no other beats on both.

    `points` is the number of cut-offs. The other arguments are those of `evaluate`.

    Returns:
        A Polars frame with one row a cut-off.

    Examples:
        >>> analysis.frontier(line, X, y, points=5)["efficient"].any()
        True
    """
    model = adopt(
        model, X, favorable=favorable, threshold=threshold, effort=effort, queries=queries, labels=y
    )
    first = Simulation(model, X, game, behavior, threads)
    rows = labeled_rows(first.model, first.table, y, favorable)
    places = np.linspace(0, 1, checks.whole(points, "points", 2, 10_000))
    cutoffs = np.unique(np.append(np.quantile(first.scores(), places), 0)).tolist()
    records = [({"cutoff": at}, Tally.of(first.varied(cutoff=at), rows)) for at in cutoffs]
    table = _metrics(first.model, records)
    gain, burden = table["accuracy_after"].to_numpy(), table["burden"].to_numpy()
    beaten = [
        ((gain >= g) & (burden <= b) & ((gain > g) | (burden < b))).any()
        for g, b in zip(gain, burden, strict=True)
    ]
    return table.with_columns(efficient=~np.array(beaten))


def burden_by_group(
    model: Any,
    X: Any,
    y: Any,
    groups: Any,
    game: Game | None = None,
    behavior: Behavior | None = None,
    *,
    favorable: Any = None,
    threshold: float | None = None,
    effort: float = 1.0,
    queries: int = QUERIES,
    threads: int | None = None,
) -> pl.DataFrame:
    """For each group's qualified rows: how many there are, their burden and the share rejected.

    `groups` is a column of `X`, or one value a row. Groups without qualified rows are left out.

    The other arguments are those of `evaluate`.

    Returns:
        A Polars frame with one row a group.

    Examples:
        >>> analysis.burden_by_group(line, X, y, "housing").height
        3
    """
    model = adopt(
        model, X, favorable=favorable, threshold=threshold, effort=effort, queries=queries, labels=y
    )
    simulation = Simulation(model, X, game, behavior, threads)
    members = column_or_values(groups, simulation.table, "groups")
    rows = labeled_rows(simulation.model, simulation.table, y, favorable)
    warn_of_giving_up(simulation.model, [simulation.outcomes._counts().get("not_found", 0)])
    accepted = simulation.expected(rows.qualified).accepted
    each = {"group": members, "burden": simulation.burdens, "in": accepted}
    return (
        pl.DataFrame(each)
        .filter(rows.qualified)
        .group_by("group")
        .agg(qualified=pl.len(), burden=pl.mean("burden"), false_reject_after=1 - pl.mean("in"))
        .sort("group", nulls_last=True)
    )


def improvement(
    model: Any,
    X: Any,
    outcome: Callable[[Any], Any],
    game: Game | None = None,
    behavior: Behavior | None = None,
    *,
    favorable: Any = None,
    threshold: float | None = None,
    effort: float = 1.0,
    queries: int = QUERIES,
    threads: int | None = None,
) -> pl.DataFrame:
    """How much of the movement really raised the outcome (Miller et al. 2020), if all respond.

    `outcome(table)` is your causal model: each row's true chance of the favorable outcome. Moves
    are split into those that raise it, leave it (gaming) and lower it. For each kind the table has
    the movers, their share of all movers and of all cost paid, and the mean change in the outcome.

    The other arguments are those of `evaluate`.

    Returns:
        A Polars frame with one row for each kind of move.

    Examples:
        >>> analysis.improvement(line, X, lambda rows: rows["income"] / 1e6).height
        3
    """
    if not callable(outcome):
        raise GlimError("outcome must be a function from a table to one number a row.")
    limits: dict[str, Any] = {"threshold": threshold, "effort": effort, "queries": queries}
    response = respond(model, X, game, behavior, favorable=favorable, threads=threads, **limits)
    before, after = (np.asarray(outcome(table), dtype=float) for table in (X, response.features))
    if before.shape != response.cost.shape or not np.isfinite(after - before).all():
        raise GlimError("outcome must return one finite number for each row of the table.")
    change, cost = (after - before)[response.moved], response.cost[response.moved]
    kinds = {"improved": change > 1e-9, "gamed": abs(change) <= 1e-9, "worsened": change < -1e-9}
    return pl.DataFrame(
        {
            "kind": kind,
            "movers": int(rows.sum()),
            "share": float(rows.sum() / max(len(rows), 1)),
            "cost_share": float(cost[rows].sum() / (cost.sum() or 1)),
            "outcome_change": float(change[rows].sum() / max(rows.sum(), 1)),
        }
        for kind, rows in kinds.items()
    )


def retrain(
    X: Any,
    y: Any,
    game: Game,
    behavior: Behavior | None = None,
    *,
    favorable: Any,
    rounds: int = 10,
    policy: str = "linear",
    test: tuple[Any, Any] | None = None,
    threads: int | None = None,
) -> pl.DataFrame:
    """Repeated retraining (Perdomo et al. 2020): fit as if nobody responds, let people respond, fit
    again on what they submitted, and so on. Round 0 is the naive policy.

    Each round has the metrics of `evaluate`, on `test = (X, y)` if given, with `seconds` the time
    so far, and `changed`: the share of those rows whose decision before any move has flipped.

    `policy` is that of `StrategicClassifier`. The other arguments are those of `evaluate`.

    Returns:
        A Polars frame with one row a round.

    Examples:
        >>> analysis.retrain(X, y, game, favorable="repaid", rounds=2)["round"].to_list()
        [0, 1, 2]
    """
    behavior = checked_behavior(behavior)
    if isinstance(behavior, Network):
        raise GlimError("retrain does not support the network behavior.")
    checks.one_of(policy, "policy", ["linear", "mlp"])
    if test is not None and not (isinstance(test, tuple | list) and len(test) == 2):
        raise GlimError("test must be a pair (X, y).")
    table, (test_X, test_y) = as_table(X), test or (X, y)
    classes = Classes.of(labels := labels_for(table, y), favorable)
    truthful = Batch(table, classes.qualified(labels))
    settings = Settings(policy=policy, threads=threads)
    training = TrainingSet(Stream.of(truthful), classes, game, settings)
    tested = as_table(test_X, training.layout.keys)
    test_rows = Batch(tested, classes.qualified(labels_for(tested, test_y)))
    game, schema = training.game, training.layout.schema
    share = np.broadcast_to(game._share_of(truthful.qualified), table.rows)
    rows, previous, seconds = [], None, 0.0
    for number in range(checks.whole(rounds, "rounds", 0, 10_000) + 1):
        started = time.perf_counter()
        fitted = trainer_for(policy, "gradient")(training).naive.policy
        seconds += time.perf_counter() - started
        simulation = Simulation(fitted, tested, game, behavior, threads)
        changed = 0.0 if previous is None else float((simulation.before != previous).mean())
        result = Tally.of(simulation, test_rows).evaluation(seconds)
        rows.append({"round": number, **dataclasses.asdict(result), "changed": changed})
        if number < rounds:
            started, previous = time.perf_counter(), simulation.before
            gamed = Simulation(fitted, table, game, behavior, threads).respond().features
            weights = np.concatenate([1 - share, share])
            both = Batch(stacked([table, as_table(gamed)]), np.tile(truthful.qualified, 2), weights)
            training = TrainingSet(Stream.of(both), classes, game, settings, schema=schema)
            seconds += time.perf_counter() - started
    return pl.DataFrame(rows)


def _names(behaviors: Sequence[Behavior]) -> list[str]:
    """Two of one kind are told apart by their parameters, or else by their places from 1."""

    def in_full(behavior: Behavior) -> str:
        fields = behavior_fields(behavior)
        if len(fields) == 1:
            is_plain = dataclasses.is_dataclass(behavior) and len(repr(behavior)) <= 80
            return repr(behavior) if is_plain else type(behavior).__name__
        return f"{fields.pop('name')}({', '.join(f'{k}={v}' for k, v in fields.items())})"

    kinds = [behavior_fields(behavior)["name"] for behavior in behaviors]
    names = [
        k if kinds.count(k) == 1 else in_full(b) for k, b in zip(kinds, behaviors, strict=True)
    ]
    return [name if names.count(name) == 1 else f"{name} {at}" for at, name in enumerate(names, 1)]


def _metrics(model: Model, records: Sequence[tuple[dict[str, Any], Tally]]) -> pl.DataFrame:
    """A row for each setting and its tally."""
    check_polars()
    warn_of_giving_up(model, (tally.gave_up for _, tally in records))
    rows = [setting | dataclasses.asdict(tally.evaluation()) for setting, tally in records]
    return pl.DataFrame(rows).drop("seconds")
