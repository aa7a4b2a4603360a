"""Mixed contexts, and learned against constructed weights."""

from itertools import pairwise
from statistics import fmean

import numpy as np

from glim_rs.research.experiments import published
from glim_rs.research.experiments.contexts import METHODS, QUERIES, SIZES
from glim_rs.research.experiments.findings.formatting import mean_and_sd, value_range
from glim_rs.research.experiments.findings.measurements import (
    Measurements,
    Result,
    column,
    set_for_figure,
    values_at,
)
from glim_rs.research.experiments.findings.section import Claim, Figure, Section, Series, Table
from glim_rs.research.experiments.findings.stages import CLOSE

_FORMS = {
    "linear": "the paper's linear form",
    "weighted": "weighted by softmax",
    "uniform": "control: uniform",
}


def contexts(measurements: Measurements) -> Section:
    (mixed, sizes, figure), (linear, forms) = _mixed(measurements), _forms(measurements)
    learned, weights = _learned(measurements)
    return Section(
        "Mixed contexts and learned weights",
        "The context has N rows with an MLP policy's gradient at each, and softmax layers predict "
        f"it at up to {QUERIES:,} others. An adapted distance counts most where the context's "
        "gradients differ; it is worked out from the context before the first layer. Bandwidths "
        "were chosen on seed 0, which is left out.",
        [mixed, linear, learned],
        [sizes, forms, weights],
        [figure],
    )


def _curves(runs: list[Result]) -> dict[str, Series]:
    return {
        "control: uniform" if method == "uniform" else method: {
            size: column(runs, "cosine", method=method, size=size) for size in SIZES if runs
        }
        for method in METHODS
    }


def _mixed(measurements: Measurements) -> tuple[Claim, Table, Figure]:
    sets, rows, cases, ends = measurements.by_data("mixed"), [], {}, []
    theirs = {size: [cosine] for size, cosine in published.MIXED_COSINES.items()}
    for label, runs in sets.items():
        curves = _curves(runs)
        rows += [[label, name, str(len(runs)), *_cells(curve)] for name, curve in curves.items()]
        ours, control = (
            [*map(fmean, curves[k].values())] for k in ("one layer", "control: uniform")
        )
        rises = all(later > earlier for earlier, later in pairwise(ours))
        cases[label] = rises and all(a > b for a, b in zip(ours, control, strict=True))
        ends.append(f"{label} {ours[0]:.3f} to {ours[-1]:.3f} (uniform {control[-1]:.3f})")
    rows += [["published", "another setting", "-", *_cells(theirs)]] * bool(rows)
    claim = Claim(
        "mixed-contexts",
        "With a mixed context, the error falls as the context grows from 50 to 300 rows.",
        "One softmax layer's mean cosine rises with each N, and beats uniform attention at each.",
        cases,
        f"{'; '.join(ends)}.",
        ["The layer is constructed, and the policy and the data's preparation are ours."],
    )
    table = Table(
        "Cosine by N. C and delta are our fit of 1 - cosine = C / sqrt(N) + delta, the paper's "
        "bound.",
        ["Data", "Attention", "Seeds", *(f"N = {size}" for size in SIZES), "C", "Delta"],
        rows,
        2,
    )
    label, runs = set_for_figure(sets)
    lines = {**_curves(runs), "published, another setting": theirs}
    caption, value = f"Mixed contexts on {label}.", "Cosine with the MLP's gradient"
    return claim, table, Figure("mixed-contexts", caption, value, lines, "Rows of context, N")


def _cells(curve: Series) -> list[str]:
    fit = np.polyfit(1 / np.sqrt([*curve]), [1 - fmean(values) for values in curve.values()], 1)
    return [*map(mean_and_sd, curve.values()), *(f"{term:z.2f}" for term in fit)]


def _forms(measurements: Measurements) -> tuple[Claim, Table]:
    label, runs = set_for_figure(measurements.by_data("forms"))
    kinds = ("homogeneous", "mixed") if runs else ()
    rows = [
        [
            context,
            name,
            mean_and_sd(column(runs, "cosine", context=context, form=form)),
            mean_and_sd(column(runs, "relative_l2", context=context, form=form), 2),
            mean_and_sd(column(runs, "wrong_way", context=context, form=form), 0, 100),
        ]
        for context in kinds
        for form, name in _FORMS.items()
    ]
    cosines, wrong = (
        {context: fmean(column(runs, key, context=context, form="linear")) for context in kinds}
        for key in ("cosine", "wrong_way")
    )
    claim = Claim(
        "linear-form",
        "The paper's linear form over the context's rows is the gradient step.",
        f"Its mean cosine with that step is at least {CLOSE}.",
        {f"a {context} context": cosine >= CLOSE for context, cosine in cosines.items()},
        f"Cosine {value_range(cosines.values())}; "
        f"{value_range(wrong.values(), '.0%')} move the wrong way.",
        ["This is our reading of its formula, on centered columns."],
    )
    caption = (
        f"{label}, {len(runs)} seeds: of {SIZES[-1]} rows of context, the unqualified take a "
        "linear policy's step, as should every query. A homogeneous context has only such rows. "
        "The control's cosine is free, as all steps have one direction."
    )
    head = ["Context", "Form", "Cosine", "Error, in steps", "Wrong way, %"]
    return claim, Table(caption, head, rows, 2)


def _learned(measurements: Measurements) -> tuple[Claim, Table]:
    tasks = measurements.by_setting("learned", "task")
    cosines = {
        task: [values_at(runs, "learned", key) for key in ("cosine_weights", "cosine_outputs")]
        for task, runs in tasks.items()
    }
    lowest = {task: min(map(min, found)) for task, found in cosines.items()}
    losses = [("learned", "loss"), ("constructed_loss",), ("untrained", "loss")]
    rows = [
        [
            task,
            str(len(runs)),
            *(mean_and_sd(values, 4) for values in cosines[task]),
            mean_and_sd(values_at(runs, "learned", "size_ratio")),
            *(mean_and_sd(values_at(runs, *path)) for path in losses),
        ]
        for task, runs in tasks.items()
    ]
    untrained = values_at(measurements.results("learned"), "untrained", "cosine_weights")
    claim = Claim(
        "learned-weights",
        "Training finds the constructed weights.",
        f"From every random start, the cosines of the weights and outputs are at least {CLOSE}.",
        {task: cosine >= CLOSE for task, cosine in lowest.items()},
        f"Lowest cosine {min(lowest.values(), default=0):.4f}; untrained, "
        f"{value_range(untrained, '.2f')}.",
        ["One linear layer is trained on generated tasks, not a language model on text."],
    )
    caption = (
        "One linear layer after Adam on generated tasks of 10 examples. The inner layer is shown "
        "the true moves, and the others only labels. Weights are compared as the outer product of "
        "query'key and projection value, and the loss is half the mean squared error."
    )
    head = ["Tasks", "Seeds", "Cosine: weights", "Outputs", "Size ratio"]
    return claim, Table(caption, [*head, "Loss: learned", "Constructed", "Untrained"], rows)
