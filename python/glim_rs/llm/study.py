"""The language model on a sample of the test rows, beside controls on the very same rows."""

import time
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from glim_rs.data.columns import Columns
from glim_rs.errors import warn
from glim_rs.evaluation import Evaluation
from glim_rs.intervals import paired_interval
from glim_rs.llm.plan import Plan, Planner
from glim_rs.llm.questions import remedy
from glim_rs.llm.results import Decided, HybridPoint, Study
from glim_rs.llm.runner import RESUME, Progress, Runner
from glim_rs.llm.solver import Decider, Teaching
from glim_rs.llm.trial import Design, Trial

__all__ = ["Design", "plan_study", "run_study"]

HYBRID_SHARES = (0.0, 0.1, 0.25, 0.5, 1.0)


def run_study(
    design: Design,
    teaching: Teaching,
    test: Columns,
    test_qualified: NDArray[np.bool_],
    progress: Progress = lambda _: None,
) -> tuple[Study, Decider]:
    started = time.perf_counter()
    with Runner(design.model, progress) as runner:
        trial = Trial(design, teaching, test, runner)
    # Only here, with every prompt sent, do the test labels come in.
    study = _score(trial, test_qualified[trial.positions], time.perf_counter() - started)
    reasons = [why for result in study.results.values() for why in result.unanswered.values()]
    if runner.stopped:
        warn(f"Stopped early: {runner.stopped}. {RESUME}")
    elif reasons:
        warn(f"Some rows are unanswered, and count as errors. {remedy(reasons)}")
    return study, Decider(design.model, trial.aware, trial.lessons.margin(design.model.share))


def plan_study(design: Design, teaching: Teaching, test: Columns) -> Plan:
    """What `run_study` would send."""
    with Planner(design.model) as planner:
        trial = Trial(design, teaching, test, planner)
    return planner.plan(trial.main_stage)


def _score(trial: Trial, qualified: NDArray[np.bool_], seconds: float) -> Study:
    design, share = trial.design, trial.lessons.stage.game.participation
    decided = {name: Decided(*pair, qualified, share) for name, pair in trial.verdicts.items()}
    gains = decided["aware"].right_after - decided["unaware"].right_after
    return Study(
        model=design.model.name,
        mode=design.mode,
        responded_to="published rule" if design.mode == "outer" else "model's simulation",
        rows=len(qualified),
        examples=min(design.model.examples, len(trial.aware.pool.rows)),
        selection=design.model.selection,
        calibrated=trial.aware.calibration is not None,
        results={name: each.result(trial.positions) for name, each in decided.items()},
        gain=float(gains.mean()),
        gain_interval=paired_interval(gains),
        moves=trial.moves,
        # The unified prompt sees truthful rows, which a deployed hybrid never has.
        hybrid=[] if design.mode == "unified" else _hybrid(trial, decided),
        spending=trial.runner.spending,
        stopped=trial.runner.stopped,
        evaluation=_evaluation(trial, decided["aware"], seconds),
    )


def _hybrid(trial: Trial, decided: Mapping[str, Decided]) -> list[HybridPoint]:
    model, rule, answers = decided["aware"], decided["gradient"], trial.aware_answers
    points = []
    for share in sorted({*HYBRID_SHARES, trial.design.model.share}):
        margin = trial.lessons.margin(share)
        close = [abs(s) <= margin for s in (trial.people.scores, trial.people.scores_after)]
        before = np.where(close[0], model.right(model.before), rule.right(rule.before))
        after = np.where(close[1], model.right(model.after), rule.right(rule.after))
        asked = float(model.mixed(*close).mean())
        cost = None if answers.cost is None else 1000 * asked * answers.cost
        accuracy = float(model.mixed(before, after).mean())
        points.append(HybridPoint(share, asked, accuracy, 1000 * asked * answers.tokens, cost))
    return points


def _evaluation(trial: Trial, aware: Decided, seconds: float) -> Evaluation:
    right, exact = aware.right_after, trial.exact
    false_accept, false_reject = (aware.class_mean(1 - right, side) for side in (False, True))
    gamed = trial.people.moved & (aware.after.scores >= 0) & (aware.before.scores < 0)
    return Evaluation(
        accuracy_before=float(aware.right(aware.before).mean()),
        accuracy_after=float(right.mean()),
        balanced_accuracy_after=1 - (false_accept + false_reject) / 2,
        false_accept_after=false_accept,
        false_reject_after=false_reject,
        moved=aware.participation * float(trial.people.moved.mean()),
        gamed=aware.participation * aware.class_mean(gamed, False),
        # Nobody can compute the cheapest way past a language model: this is the published rule's.
        burden=aware.class_mean(np.where(exact.accepted, exact.cost, 1.0), True),
        seconds=seconds,
    )
