"""The claims again, with weights that were learned."""

from statistics import fmean

from glim_rs.research.experiments.findings.adaptation import means
from glim_rs.research.experiments.findings.formatting import error_size, value_range
from glim_rs.research.experiments.findings.measurements import (
    Measurements,
    Result,
    column,
    values_at,
)
from glim_rs.research.experiments.findings.section import Claim, Figure, Section, Table
from glim_rs.research.experiments.findings.stages import CLOSE
from glim_rs.research.experiments.pretrained import BEHAVIORS, EXAMPLES, SIZES, TUNED_ON

SMALL = "A small model made for the task, not a language model."
_SOLVERS = {
    "pretrained": "pretrained",
    "gradient": "gradient",
    "gradient, ridge 1e-4": "weak_ridge",
    "control: majority": "majority",
}
_GUESSES = ("learned", "constructed", "uniform", "nobody_moves")
_MEASURES = ("cosine_dx", "js")


def pretrained(measurements: Measurements) -> Section:
    solved, stepped = (_unseen(measurements, f"pretrained_{k}") for k in ("solver", "layers"))
    every = [run for runs in solved.values() for run in runs]
    by_size = {
        name: {size: [100 * fmean(column(every, key, rows=size))] for size in SIZES if every}
        for name, key in _SOLVERS.items()
    }
    by_layer = {
        label: {
            each["layer"]: column(runs, "cosine_dy", layer=each["layer"])
            for each in runs[0]["results"]
        }
        for label, runs in stepped.items()
    }
    moved = {
        behavior: [run for runs in sets.values() for run in runs]
        for behavior in BEHAVIORS
        if (sets := _unseen(measurements, "pretrained_moves", behavior=behavior))
    }
    return Section(
        "With pretrained weights",
        f"Two small networks were pretrained on generated games. One writes a policy; the other "
        f"predicts moves from those of {EXAMPLES} other people. Verdicts and figures leave out the "
        "tables that their design was chosen on.",
        [
            _solves(solved),
            _steps(stepped),
            *_move_claims(moved),
            _adapts(measurements.by_data("adaptation")),
        ],
        [_accuracies(measurements.by_data("pretrained_solver")), _moves(moved)],
        [
            Figure(
                "pretrained-rows",
                "Accuracy after the response, by the rows in the context.",
                "Accuracy, %",
                by_size,
                "Rows",
            ),
            Figure(
                "pretrained-layers",
                "Each pretrained layer's change of the scores, beside a gradient step's.",
                "Cosine",
                by_layer,
                "Layer",
            ),
        ],
    )


def _unseen(measurements: Measurements, kind: str, **settings: str) -> dict[str, list[Result]]:
    tuned = {*map(measurements.label, TUNED_ON)}
    return {k: runs for k, runs in measurements.by_data(kind, **settings).items() if k not in tuned}


def _solves(sets: dict[str, list[Result]]) -> Claim:
    every = [run for runs in sets.values() for run in runs]
    leads = {
        f"{size} rows": fmean(column(every, "pretrained", rows=size))
        - fmean(column(every, "gradient", rows=size))
        for size in SIZES
        if every
    }
    if every:
        ours, theirs = (fmean(values_at(every, "whole", k)) for k in ("pretrained", "gradient"))
        leads["whole tables"] = ours - theirs
    return Claim(
        "small-model-solver",
        "A pretrained model solves the game in context, with no gradient and no retraining.",
        "At each size, its mean accuracy is at most half a point below the gradient solver's.",
        {size: lead >= -0.005 for size, lead in leads.items()},
        f"{value_range((100 * lead for lead in leads.values()), '+.1f')} points.",
        [SMALL],
    )


def _steps(sets: dict[str, list[Result]]) -> Claim:
    cosines = {label: column(runs, "cosine_dy") for label, runs in sets.items()}
    return Claim(
        "small-model-step",
        "A pretrained layer updates the decisions as a gradient step does.",
        f"The mean cosine over the layers is at least {CLOSE}.",
        {label: fmean(values) >= CLOSE for label, values in cosines.items()},
        f"Mean cosine {value_range(map(fmean, cosines.values()), '.2f')}.",
        [SMALL],
    )


def _move_claims(behaviors: dict[str, list[Result]]) -> list[Claim]:
    cosine, js = (
        {b: {g: fmean(values_at(runs, g, key)) for g in _GUESSES} for b, runs in behaviors.items()}
        for key in _MEASURES
    )
    ratios = {b: own["learned"] / max(own["nobody_moves"], 1e-12) for b, own in js.items()}
    return [
        Claim(
            "small-model-moves",
            "A pretrained model moves people as their behavior does.",
            f"The moves' mean cosine is at least {CLOSE}, and no less than the control's.",
            {b: own["learned"] >= max(CLOSE, own["uniform"]) for b, own in cosine.items()},
            f"Cosine {value_range((own['learned'] for own in cosine.values()), '.2f')}; uniform "
            f"attention, {value_range((own['uniform'] for own in cosine.values()), '.2f')}.",
            [SMALL],
        ),
        Claim(
            "small-model-population",
            "A pretrained model learns a behavior's population from the examples in its context.",
            "The JS divergence is below half of that if nobody moves, and below uniform's.",
            {b: ratios[b] < 0.5 and own["learned"] < own["uniform"] for b, own in js.items()},
            f"{value_range(ratios.values(), '.2f')} times the divergence if nobody moves.",
            [SMALL],
        ),
    ]


def _adapts(sets: dict[str, list[Result]]) -> Claim:
    cases, measured = {}, ""
    for label, runs in sets.items():
        if runs := [run for run in runs if "pretrained" in run["results"]]:
            methods = ("pretrained", "retraining", "never adapts")
            new, again, never = (fmean(means(runs, m, "accuracy_on_shifted")) for m in methods)
            cases[label] = new - never >= 0.75 * (again - never) > 0
            measured = (
                f"On shifted rows {new:.1%}; retraining, {again:.1%}; no change, {never:.1%}."
            )
    return Claim(
        "small-model-adaptation",
        "A pretrained model follows a shifted population by a new context alone.",
        "It wins back at least three quarters of the accuracy that retraining does.",
        cases,
        measured,
        [SMALL, "Its design was chosen on this table, though for another task."],
    )


def _accuracies(sets: dict[str, list[Result]]) -> Table:
    def pair(ours: list[float], theirs: list[float]) -> str:
        return f"{100 * fmean(ours):.1f} / {100 * fmean(theirs):.1f}"

    rows = []
    for label, runs in sets.items():
        ours, theirs, own = (
            values_at(runs, "whole", key) for key in ("pretrained", "gradient", "own_cutoff")
        )
        sizes = (
            pair(column(runs, "pretrained", rows=size), column(runs, "gradient", rows=size))
            for size in SIZES
        )
        rows.append([label, *sizes, pair(ours, theirs), f"{100 * fmean(own):.1f}"])
    return Table(
        "Accuracy after the response in %, pretrained / gradient, over both participations. The "
        "last column is the whole table's without a tuned cut-off.",
        ["Data", *(f"{size} rows" for size in SIZES), "Whole", "Own cut-off"],
        rows,
    )


def _moves(behaviors: dict[str, list[Result]]) -> Table:
    rows = [
        [
            behavior,
            *(f"{fmean(values_at(runs, guess, 'cosine_dx')):.3f}" for guess in _GUESSES[:3]),
            *(error_size(values_at(runs, guess, "js")) for guess in _GUESSES),
        ]
        for behavior, runs in behaviors.items()
    ]
    head = ["Behavior", "Cosine: learned", "Constructed", "Uniform"]
    head += ["JS: learned", "Constructed", "Uniform", "Nobody moves"]
    return Table("Predicted moves against a line, as the mean over tables and seeds.", head, rows)
