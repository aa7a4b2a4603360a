"""`respond` and `evaluate`: from the user's arguments to a simulation, and its result."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from glim_rs.behaviors import Behavior
from glim_rs.errors import GlimError, warn
from glim_rs.foreign import adopt
from glim_rs.foreign.cutoffs import CUTOFFS, at_approval_rate, probability_cutoff
from glim_rs.game import Game
from glim_rs.model import Model
from glim_rs.policies import Policy
from glim_rs.policies.probed import QUERIES
from glim_rs.simulation.evaluation import Evaluation
from glim_rs.simulation.response import Response
from glim_rs.simulation.simulation import Simulation
from glim_rs.simulation.tally import Tally, warn_of_giving_up
from glim_rs.tables import Table, as_table
from glim_rs.tables.labels import labels_for
from glim_rs.tables.stakes import Stakes
from glim_rs.tables.stream import Batch, Stream
from glim_rs.tables.viewing import without
from glim_rs.tables.weights import sample_weights


def respond(
    policy: Any,
    X: Any,
    game: Game | None = None,
    behavior: Behavior | None = None,
    *,
    favorable: Any = None,
    threshold: float | None = None,
    effort: float = 1.0,
    queries: int = QUERIES,
    threads: int | None = None,
) -> Response:
    """Let every row of `X` respond to `policy`, whatever the game's participation.

    Args:
        policy: A policy, a fitted `StrategicClassifier`, or your own binary classifier or function
            of rows, which then confirms every move.
        X: A NumPy array, or a Polars or pandas frame.
        game: By default, the one that the model was fitted for.
        behavior: By default, the one that the model was fitted for, or else `Rational()`.
        favorable: The class of your own model that people want.
        threshold: Accept when the probability of the favorable class is at least this.
        effort: Against trees, multiplies the work that the search for each move may do.
        queries: For a model that is probed, the most copies of each row that it is asked about.
        threads: By default `RAYON_NUM_THREADS`, else `OMP_NUM_THREADS`, else every core.

    Returns:
        The table afterwards as `features`, and for each row `status`, `moved`, `accepted`, `cost`
        and `bound`. `exact` says whether every search ran to its end.

    Examples:
        >>> response = respond(line, X)
        >>> set(line.predict(response.features.filter(response.moved)))
        {'repaid'}
    """
    model = adopt(
        policy, X, favorable=favorable, threshold=threshold, effort=effort, queries=queries
    )
    return Simulation(model, X, game, behavior, threads).respond()


def evaluate(
    policy: Any,
    X: Any,
    y: Any,
    game: Game | None = None,
    behavior: Behavior | None = None,
    *,
    favorable: Any = None,
    threshold: float | None = None,
    max_risk: float | None = None,
    cutoff_points: float | None = None,
    approval_rate: float | None = None,
    effort: float = 1.0,
    queries: int = QUERIES,
    sample_weight: Any = None,
    gain: Any = None,
    loss: Any = None,
    threads: int | None = None,
) -> Evaluation:
    """Measure `policy` on truthful rows `X` with labels `y`, before and after they respond.

    The arguments are those of `respond` and of `audit`. Labels only score the outcome: the response
    never sees them.

    Returns:
        The metrics as attributes, such as `accuracy_after`, `bad_rate_after` and `profit_after`.

    Examples:
        >>> result = evaluate(line, X, y, gain=300, loss=2000)
        >>> result.bad_rate_after > result.bad_rate_before
        True
    """
    options = {"threshold": threshold, "max_risk": max_risk, "cutoff_points": cutoff_points}
    options |= {"approval_rate": approval_rate, "effort": effort, "queries": queries}
    stakes = Stakes.of(gain, loss)
    model, rows = model_and_rows(policy, X, y, favorable, sample_weight, stakes, options, behavior)
    simulation = Simulation(model, rows.table, game, behavior, threads)
    if model.llm is not None and not model.is_probed:
        warn("This measures the published rule; `score` measures the language model's decisions.")
    tally = Tally.of(simulation, rows, ranks=True)
    warn_of_giving_up(model, [tally.gave_up])
    tally.check_truthful()
    return tally.evaluation(model.seconds)


def model_and_rows(
    given: Any,
    X: Any,
    y: Any,
    favorable: Any,
    sample_weight: Any,
    stakes: Stakes | None,
    options: dict[str, Any],
    behavior: Behavior | None,
    adopt: Callable[..., Policy] = adopt,
) -> tuple[Model, Batch[Table]]:
    """The adopted model, and the rows as it reads them. `options` are those of `adopt`."""
    options, rate = dict(options), options.get("approval_rate")
    probability_cutoff(**{name: options.get(name) for name in CUTOFFS})
    options |= {"approval_rate": None, "favorable": favorable, "labels": y}
    beside = stakes.columns if stakes else []
    model, (table,) = adopted_beside(partial(adopt, given, **options), [X], beside)
    if y is None and stakes is not None:
        raise GlimError("The gain, the loss and the error costs need the labels, y.")
    rows = replace(Batch.unlabeled(table), weights=sample_weights(sample_weight, table))
    if y is not None:
        rows = replace(rows, qualified=model.qualified(labels_for(table, y), favorable))
    if stakes is not None:
        rows = stakes.added_to(rows, as_table(X) if stakes.columns else table)
    if rate is not None:
        model = at_approval_rate(model, Stream.of(rows), rate, behavior)
    return model, rows


def adopted_beside(
    adopt: Callable[[Any], Policy], frames: list[Any], names: list[str]
) -> tuple[Model, list[Table]]:
    """The model for the last of the frames, and each as it reads it. A model that goes by position
    may not know the columns in `names`."""
    try:
        model = Model.of(adopt(frames[-1]))
        return model, [*map(model.table, frames)]
    except GlimError:
        if not names:
            raise
        return adopted_beside(adopt, [without(frame, names) for frame in frames], [])


def labeled_rows(
    model: Model, table: Table, y: Any, favorable: Any, sample_weight: Any = None
) -> Batch[Table]:
    qualified = model.qualified(labels_for(table, y), favorable)
    return Batch(table, qualified, sample_weights(sample_weight, table))
