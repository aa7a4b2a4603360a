"""A new context in place of retraining."""

from statistics import fmean

from glim_rs.research.experiments.adaptation import BLOCKS
from glim_rs.research.experiments.findings.formatting import mean_and_sd, percent
from glim_rs.research.experiments.findings.measurements import (
    CONSTRUCTED,
    Measurements,
    Result,
    set_for_figure,
    values_at,
)
from glim_rs.research.experiments.findings.section import Claim, Figure, Section, Table

_METHODS = {
    "new context": "new context",
    "retraining": "retraining",
    "control: never adapts": "never adapts",
}


def adaptation(measurements: Measurements) -> Section:
    label, runs = set_for_figure(measurements.by_data("adaptation"))
    methods = _METHODS if runs else {}
    rows = [
        [
            name,
            percent(means(runs, method, "accuracy_on_shifted")),
            percent(means(runs, method, "accuracy_after")),
            mean_and_sd(means(runs, method, "processor_seconds"), 0, 1000),
        ]
        for name, method in methods.items()
    ]
    cases, measured = {}, ""
    if runs:
        once, seconds = (
            values_at(runs, "strategic", k) for k in ("accuracy_after", "processor_seconds")
        )
        rows.append(
            ["trained once for the game", "-", percent(once), mean_and_sd(seconds, 0, 1000)]
        )
        new, again, never = (fmean(means(runs, m, "accuracy_on_shifted")) for m in methods.values())
        cases[label] = new - never >= 0.75 * (again - never) > 0
        measured = f"On shifted rows {new:.1%}; retraining, {again:.1%}; no change, {never:.1%}."
    lines = {
        name: {
            rounds[0]["round"]: [100 * each["accuracy_after"] for each in rounds]
            for rounds in zip(*(run["results"][method] for run in runs), strict=True)
        }
        for name, method in methods.items()
    }
    return Section(
        "Adapting without retraining",
        "Round after round, everyone responds to the policy in force and the modeler adapts. A new "
        f"context is {BLOCKS} outer blocks over the gamed rows: gradient descent, stopped early.",
        [
            Claim(
                "adaptation",
                "A new context adapts to a shifted population without retraining.",
                "It wins back at least three quarters of the accuracy that retraining does.",
                cases,
                measured,
                [CONSTRUCTED],
            )
        ],
        [
            Table(
                f"Means over the rounds on {label}, with accuracy in %. Seeds: {len(runs)}.",
                ["Method", "On the shifted rows", "Once they respond again", "Processor ms"],
                rows,
            )
        ],
        [
            Figure(
                "adaptation",
                f"Accuracy once people respond to the adapted policy, on {label}.",
                "Accuracy, %",
                lines,
                "Round",
            )
        ],
    )


def means(runs: list[Result], method: str, key: str) -> list[float]:
    """For each seed, over its rounds."""
    return [fmean(each[key] for each in run["results"][method]) for run in runs]
