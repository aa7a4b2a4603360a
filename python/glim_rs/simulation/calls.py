"""`respond` and `evaluate`: from the user's arguments to a simulation, and its result."""

from typing import Any

from glim_rs.behaviors import Behavior
from glim_rs.errors import warn
from glim_rs.foreign import adopt
from glim_rs.game import Game
from glim_rs.model import Model
from glim_rs.policies.probed import QUERIES
from glim_rs.simulation.evaluation import Evaluation, Tally, warn_of_giving_up
from glim_rs.simulation.response import Response
from glim_rs.simulation.simulation import Simulation
from glim_rs.tables import Table
from glim_rs.tables.labels import labels_for, sample_weights
from glim_rs.tables.stream import Batch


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
    effort: float = 1.0,
    queries: int = QUERIES,
    sample_weight: Any = None,
    threads: int | None = None,
) -> Evaluation:
    """Measure `policy` on truthful rows `X` with labels `y`, before and after they respond.

    `favorable` is the label that people want; a fitted model knows its own. The other arguments
    are those of `respond`. Labels only score the outcome: the response never sees them.
    """
    limits: dict[str, Any] = {"threshold": threshold, "effort": effort, "queries": queries}
    model = Model.of(adopt(policy, X, favorable=favorable, labels=y, **limits))
    simulation = Simulation(model, X, game, behavior, threads)
    if model.llm is not None and not model.is_probed:
        warn("This measures the published rule; `score` measures the language model's decisions.")
    tally = Tally.of(simulation, labeled_rows(model, simulation.table, y, favorable, sample_weight))
    warn_of_giving_up(model, [tally.gave_up])
    return tally.evaluation(model.seconds)


def labeled_rows(
    model: Model, table: Table, y: Any, favorable: Any, sample_weight: Any = None
) -> Batch[Table]:
    qualified = model.qualified(labels_for(table, y), favorable)
    return Batch(table, qualified, sample_weights(sample_weight, table))
