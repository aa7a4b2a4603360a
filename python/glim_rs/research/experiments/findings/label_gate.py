"""Whether the paper's label gate could explain accuracies above those when nobody games."""

from statistics import fmean
from typing import Any

from glim_rs.research.experiments import published
from glim_rs.research.experiments.findings.formatting import percent, value_range
from glim_rs.research.experiments.findings.measurements import (
    Measurements,
    Result,
    set_for_figure,
    values_at,
)
from glim_rs.research.experiments.findings.section import Figure, Section, Table
from glim_rs.research.experiments.label_gate import STEPS

_MOVES: dict[float | None, str] = {
    None: "best response",
    **{step: f"step of {step:g}" for step in STEPS},
}
_LEARNERS = ("linear", "trees")
_GATES = {"label": "label gate", "rejected": "control: gate on rejection"}
RISE = 1.0
"""In points; less is within the noise between seeds."""


def label_gate(measurements: Measurements) -> Section:
    plain, gated = measurements.by_data("nobody_games"), _gated(measurements)
    rows = []
    for label, runs in plain.items():
        truthful = [percent(values_at(runs, learner)) for learner in _LEARNERS]
        rows.append([label, "nobody games", str(len(runs)), truthful[0], *truthful, *truthful])
        paths = [("label", "unchanged"), *((gate, k) for gate in _GATES for k in _LEARNERS)]
        rows += [
            [
                label,
                _MOVES[step],
                str(len(found)),
                *(percent(values_at(found, *path)) for path in paths),
            ]
            for (where, step), found in gated.items()
            if where == label
        ]
    head = ["Data", "Move", "Seeds", "Label gate: rule unchanged", "Linear", "Trees"]
    return Section(
        "The label-gate test",
        "Gaming adds no information, yet some published accuracies exceed what boosted trees "
        "reach when nobody games. The paper's step has the factor 1 - y, so that only the truly "
        "unqualified move, which writes the label into the features. Here they respond to the "
        "naive linear rule, in training and test rows alike, and the modeler refits a line or "
        "scikit-learn's boosted trees on what is shown. A step of s moves a column by s * weight "
        "* reach reaches. In the control the same move is made by those whom the rule rejects.",
        tables=[
            Table(
                "Accuracy in %. The label gate's figures measure a leak, not a usable classifier.",
                [*head, "Control: linear", "Trees"],
                rows,
                2,
            )
        ],
        figures=[_figure(plain, gated, learner) for learner in _LEARNERS],
    )


def answer(measurements: Measurements) -> dict[str, Any] | None:
    """For each data set, whether some move and learner beat both learners on truthful rows."""
    gated, sets, sentences = _gated(measurements), {}, []
    names = {measurements.label(name): name for name in measurements.data}
    for label, runs in measurements.by_data("nobody_games").items():
        moves = [found for (where, _), found in gated.items() if where == label]
        if not moves:
            continue
        plain = max(100 * fmean(values_at(runs, learner)) for learner in _LEARNERS)
        leak, control = (
            max(100 * fmean(values_at(found, gate, k)) for found in moves for k in _LEARNERS)
            for gate in _GATES
        )
        sets[label] = {"rises": leak > plain + RISE, "control_rises": control > plain + RISE}
        theirs = [row[names[label]] for row in published.STRATEGIC.values() if names[label] in row]
        sentences.append(
            f"{label}: {plain:.1f}% if nobody games, up to {leak:.1f}% with the gate and "
            f"{control:.1f}% in the control"
            + f" (published {value_range(theirs, '.2f')})"
            * bool(theirs)
        )
    if not sets:
        return None
    gate, control = (sum(each[key] for each in sets.values()) for key in ("rises", "control_rises"))
    opening = (
        f"With the label gate, accuracy rises over {RISE:g} point above the nobody-games figure on "
        f"{gate} of {len(sets)} data sets; in the control, on {control}."
    )
    closing = "So the gate can cause such figures; that does not show that it caused the paper's."
    summary = f"{opening} {'; '.join(sentences)}." + f" {closing}" * (gate > control)
    return {"data": sets, "summary": summary}


def _gated(measurements: Measurements) -> dict[tuple[str, float | None], list[Result]]:
    by_step = {step: measurements.by_data("label_gate", step=step) for step in _MOVES}
    return {(label, step): runs for step, sets in by_step.items() for label, runs in sets.items()}


def _figure(plain: Any, gated: Any, learner: str) -> Figure:
    label, truthful = set_for_figure(plain)
    moves = {_MOVES[step]: runs for (where, step), runs in gated.items() if where == label}
    series = {
        name: {
            move: [100 * v for v in values_at(runs, gate, learner)] for move, runs in moves.items()
        }
        for gate, name in _GATES.items()
    }
    series["nobody games"] = {
        move: [100 * v for v in values_at(truthful, learner)] for move in moves
    }
    refit = {"linear": "A line", "trees": "Boosted trees"}[learner]
    caption = f"{refit}, refitted on the gamed rows of {label}."
    return Figure(f"label-gate-{learner}", caption, "Accuracy, %", series)
