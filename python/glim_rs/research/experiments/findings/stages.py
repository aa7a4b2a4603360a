"""Attention against gradient steps: the two stages."""

from statistics import fmean
from typing import Any

from glim_rs.research.experiments.depth import CONTEXT, DEPTHS, INNER_ETA, OUTER_ETA, QUERIES
from glim_rs.research.experiments.findings.formatting import error_size, mean_and_sd, value_range
from glim_rs.research.experiments.findings.measurements import (
    CONSTRUCTED,
    Measurements,
    Result,
    column,
    set_for_figure,
    values_at,
)
from glim_rs.research.experiments.findings.section import Claim, Figure, Section, Series, Table
from glim_rs.research.experiments.sources import TABLES

KINDS = ("linear", "softmax")
_SHOWN = {"linear": "linear", "softmax": "softmax", "control: uniform": "uniform"}
_LAST = DEPTHS[-1]
CLOSE = 0.95


def inner(measurements: Measurements) -> Section:
    sets, sizes = measurements.by_data("inner"), measurements.by_setting("scale", "rows")
    head = ["Data", "Seeds", "Cosine: linear", "Softmax", "Uniform"]
    head += ["Mean shift", "Nobody moves", "KL", "Nobody moves"]
    rows, follows, matches = [], {}, {}
    for label, runs in sets.items():
        cosines = [_at(runs, "cosine_dx", kind) for kind in _SHOWN.values()]
        errors = [
            (_at(runs, key, "softmax"), column(runs, key, "nobody_moves", layers=_LAST))
            for key in ("mean_shift", "kl")
        ]
        rows.append([label, str(len(runs)), *map(mean_and_sd, cosines), *_error_sizes(errors)])
        follows[label] = min(*cosines[0], *cosines[1]) >= max(CLOSE, *cosines[2])
        matches[label] = all(fmean(ours) < fmean(still) / 10 for ours, still in errors)
    for count, runs in list(sizes.items())[-1:]:
        label, cosine = f"generated ({count:,} rows)", values_at(runs, "worst_block", "cosine_dx")
        errors = [
            (values_at(runs, "worst_block", key), values_at(runs, "nobody_moves", key))
            for key in ("mean_shift", "kl")
        ]
        rows.append([label, str(len(runs)), mean_and_sd(cosine), "-", "-", *_error_sizes(errors)])
    conditions = [CONSTRUCTED, measurements.missing_data(sets, TABLES)]
    return Section(
        "Inner stage",
        f"Layers with a context of {CONTEXT} rows move up to {QUERIES:,} other rows, beside as "
        f"many gradient steps of size {INNER_ETA} against the naive linear policy. Numeric "
        "columns are standardized, and all move freely. The control attends to every row alike.",
        [
            Claim(
                "inner-step",
                "A forward pass of attention moves people as gradient steps do.",
                f"On every seed, the cosine is at least {CLOSE}, and no less than the control's.",
                follows,
                f"Cosine {_means(sets, 'cosine_dx', *KINDS)}; "
                f"uniform attention, {_means(sets, 'cosine_dx', 'uniform')}.",
                conditions,
            ),
            Claim(
                "inner-distribution",
                "Both leave the population with the same distribution.",
                "The mean shift and the KL divergence are below a tenth of those if nobody moves.",
                matches,
                f"KL {_means(sets, 'kl', 'softmax', form='.0e')}; "
                f"uniform attention, {_means(sets, 'kl', 'uniform')}.",
                conditions,
            ),
        ],
        [
            Table(
                f"After {_LAST} layers with MLPs. Mean shift and KL are between softmax "
                "attention's population and the gradient's. The generated rows are all context, "
                "under linear attention, at their worst block. Softmax stops moving people once "
                "no row of its context is rejected.",
                head,
                rows,
            )
        ],
        [
            Figure(f"inner-{name}", f"{value}, after {_LAST} layers.", value, _by_set(sets, key))
            for name, key, value in (
                ("cosine", "cosine_dx", "Cosine with the gradient's moves"),
                ("kl", "kl", "KL from the gradient's population"),
            )
        ],
    )


def outer(measurements: Measurements) -> Section:
    sets, rows, cases = measurements.by_data("outer"), [], {}
    for label, runs in sets.items():
        cosines, losses = (
            [_at(runs, k, v) for v in _SHOWN.values()] for k in ("cosine_dy", "loss")
        )
        descent = column(runs, "loss", "gradient", layers=_LAST)
        rows.append([label, str(len(runs)), *map(mean_and_sd, [*cosines, descent, *losses])])
        for kind in KINDS:
            ours = column(runs, "loss", attention=kind, mlp=True)
            theirs = column(runs, "loss", "gradient")
            close = min(column(runs, "cosine_dy", attention=kind, mlp=True)) >= CLOSE
            far = max(abs(a - b) for a, b in zip(ours, theirs, strict=True))
            cases[f"{kind} on {label}"] = close and far < 0.01
    label, runs = set_for_figure(sets)
    steps = {n: column(runs, "loss", "gradient", layers=n) for n in DEPTHS if runs}
    head = ["Data", "Seeds", "Cosine: linear", "Softmax", "Uniform"]
    return Section(
        "Outer stage",
        f"Layers with {CONTEXT} labeled rows as context score other rows, beside as many steps of "
        f"logistic descent of size {OUTER_ETA}. The cosine is between the changes that each makes "
        "to the probabilities of acceptance, and the loss is on the unseen rows.",
        [
            Claim(
                "outer-step",
                "A forward pass updates the decisions as gradient descent does, with a like loss.",
                f"At every depth and seed, the cosine reaches {CLOSE} and the loss is within 0.01.",
                cases,
                f"Cosine {_means(sets, 'cosine_dy', *KINDS)}; "
                f"uniform attention, {_means(sets, 'cosine_dy', 'uniform')}.",
                [CONSTRUCTED, measurements.missing_data(sets, TABLES)],
            )
        ],
        [
            Table(
                f"After {_LAST} layers with MLPs.",
                [*head, "Loss: descent", "Linear", "Softmax", "Uniform"],
                rows,
            )
        ],
        [
            Figure(
                "outer-cosine",
                f"Agreement of the predictions by layer, on {label}.",
                "Cosine with gradient descent",
                _by_layer(runs, "cosine_dy"),
                "Layers",
            ),
            Figure(
                "outer-loss",
                f"The loss by layer, on {label}.",
                "Logistic loss on unseen rows",
                {**_by_layer(runs, "loss"), "gradient descent": steps},
                "Layers",
            ),
        ],
    )


def _at(runs: list[Result], key: str, kind: str, layers: int = _LAST) -> list[float]:
    return column(runs, key, attention=kind, mlp=True, layers=layers)


def _means(sets: dict[str, list[Result]], key: str, *kinds: str, form: str = ".3f") -> str:
    return value_range(
        (fmean(_at(runs, key, kind)) for runs in sets.values() for kind in kinds), form
    )


def _error_sizes(pairs: Any) -> list[str]:
    return [error_size(values) for pair in pairs for values in pair]


def _by_set(sets: dict[str, list[Result]], key: str) -> dict[str, Series]:
    return {
        name: {label: _at(runs, key, kind) for label, runs in sets.items()}
        for name, kind in _SHOWN.items()
    }


def _by_layer(runs: list[Result], key: str) -> dict[str, Series]:
    return {
        name: {layers: _at(runs, key, kind, layers) for layers in DEPTHS if runs}
        for name, kind in _SHOWN.items()
    }
