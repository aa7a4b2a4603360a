"""Trains the baselines and each solver's policy, and measures them alike."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from glim_rs.comparison.agreement import agreement
from glim_rs.comparison.result import BASELINES, POLICY_OF_SOLVER, UNFAIR_TO_HONEST, Comparison
from glim_rs.errors import named, warn
from glim_rs.model import Model
from glim_rs.simulation import Simulation
from glim_rs.simulation.evaluation import Evaluation
from glim_rs.simulation.measure import Measure
from glim_rs.simulation.pile_up import gamed_before, warn_of_pile
from glim_rs.simulation.ranking import Ranking
from glim_rs.simulation.tally import Tally, warn_of_giving_up
from glim_rs.tables import Table
from glim_rs.tables.stream import Batch, Stream
from glim_rs.training import Settings, TrainingSet, trainer_for
from glim_rs.training.choose import model_of
from glim_rs.training.risk import calibrated
from glim_rs.training.rows import Progress
from glim_rs.training.trainer import Fit

PILE_ROWS = 20_000
_BUILDS_ON = {"shifted": ["naive"], "strategic": ["shifted", "fixed_only"]}


def train_and_compare(
    training: TrainingSet,
    test: Stream[Table],
    label: str,
    progress: Progress = lambda _: None,
    calibrates: bool = False,
) -> Comparison:
    """On a graph, `test` has the training rows too, with a weight of 0.

    With `calibrates`, the first solver's model gets its curve of risk.
    """
    settings, models, tallies = training.settings, dict[str, Model](), dict[str, Tally]()
    fits, kept = dict[str, Fit](), dict[str, str]()
    for name, fit, model in _trained(training, label, progress, calibrates):
        progress(f"Evaluating {name}")
        # A solver that does no better than a baseline gives that baseline's policy.
        if same := next((other for other in fits if fits[other] is fit), None):
            kept[name] = same
        tallies[name] = (
            tallies[same] if same else test.total(partial(_tally, model, settings.threads))
        )
        fits[name], models[name] = fit, model
    results = {name: tally.evaluation(models[name].seconds) for name, tally in tallies.items()}
    if stopped := [name for name, model in models.items() if model.converged is False]:
        warn(f"Training stopped before it had converged, for: {', '.join(stopped)}.")
    warn_of_giving_up(models["naive"], (tally.gave_up for tally in tallies.values()))
    _warn_if_unfair(results)

    features, table = list(training.layout.inputs), training.source.head
    movable = {table.find(key) for key in training.game._changing}
    comparison = Comparison(
        data=_sizes(training, test, len(features)),
        game=training.game,
        fixed_columns=[key for key in features if table.find(key) not in movable],
        models=models,
        policies=results,
        measure=_measure(training, test),
        kept=kept,
        pile_up=None if training.on_graph else _pile_up(training, models["naive"]),
        exact=all(tally.exact for tally in tallies.values()),
    )
    if "strategic" in models and "attention" in models:
        progress("Comparing the solvers")
        three = [models[name] for name in ("naive", "strategic", "attention")]
        comparison.agreement.update(agreement(three, test, settings.threads))
    return comparison


def _pile_up(training: TrainingSet, naive: Model) -> float | None:
    rows = training.rows.sample(PILE_ROWS)
    scores = rows.table.core.score(training.layout.core(naive.policy))
    return warn_of_pile(gamed_before(Ranking.of(scores, rows.qualified)))


def _measure(training: TrainingSet, test: Stream[Table]) -> Measure:
    given = test.measure or "balanced_accuracy" * (training.settings.class_weight is not None)
    return Measure.of(given, test.sums(), training.game.labels.get("currency", ""))


def _tally(model: Model, threads: int | None, rows: Batch[Table]) -> Tally:
    return Tally.of(Simulation(model, rows.table, threads=threads), rows)


def _trained(
    training: TrainingSet, label: str, progress: Progress, calibrates: bool
) -> Iterator[tuple[str, Fit, Model]]:
    """A model's seconds include those of the policies that it builds on."""
    settings, seconds = training.settings, dict[str, float]()
    gradient = trainer_for(settings.kind, "gradient")(training)

    def report(name: str, text: str) -> None:
        progress(f"Training {name}: {text}")

    solved = [name for solver, name in POLICY_OF_SOLVER.items() if solver in settings.solvers]
    others = {
        name: trainer_for(settings.kind, name)(training) for name in solved if name != "strategic"
    }
    for name in dict.fromkeys([*BASELINES, *solved]):
        training.progress, started = partial(report, name), time.perf_counter()
        solver, builds_on = "gradient", _BUILDS_ON.get(name, [])
        if name not in others:
            fit = getattr(gradient, name)
        else:
            solver, trainer = name, others[name]
            # Alone, attention starts from baselines of its own, and so shows what it can do.
            if name == "attention" and "gradient" in settings.solvers:
                trainer.shifted, trainer.fixed_only = gradient.shifted, gradient.fixed_only
                builds_on = _BUILDS_ON["strategic"]
            fit = trainer.strategic
        if fit is None:
            continue
        earlier = sum(seconds.get(other, 0) for other in builds_on)
        seconds[name] = time.perf_counter() - started + earlier
        model, arguments = model_of(training, fit, label), _estimator_arguments(solver, settings)
        if calibrates and name == POLICY_OF_SOLVER[settings.solvers[0]]:
            model = calibrated(training, model, fit.unseen)
        yield name, fit, replace(model, settings=arguments, seconds=seconds[name])


def _estimator_arguments(solver: str, settings: Settings) -> dict[str, Any]:
    names = ["cost_scales", "class_weight", "false_accept_cost", "false_reject_cost"]
    names += [name for name in ("interactions", "approval_rate") if getattr(settings, name)]
    return {"solver": solver} | {name: getattr(settings, name) for name in names}


def _sizes(training: TrainingSet, test: Stream[Table], features: int) -> dict[str, Any]:
    classes = test.sums()
    tested = int(classes.sum())
    # On a graph the test rows are among the training rows, without their labels.
    trained = training.count - tested * training.on_graph
    return {
        "rows": trained + tested,
        "features": features,
        "train_rows": trained,
        "test_rows": tested,
        "majority": float(classes.max() / tested),
    }


def _warn_if_unfair(results: dict[str, Evaluation]) -> None:
    plain = results["naive"].accuracy_before
    unfair = [
        f"{name} {result.accuracy_before:.1%}"
        for name, result in results.items()
        if name != "fixed_only" and result.accuracy_before < plain - UNFAIR_TO_HONEST
    ]
    if unfair:
        warn(
            f"Some policies do badly on people who do not respond: {', '.join(unfair)}, against "
            f"{plain:.1%} for naive. If fewer people game than assumed, lower "
            f"{named('participation', '--participation')}."
        )
