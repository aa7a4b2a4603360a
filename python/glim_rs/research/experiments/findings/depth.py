"""Whether attention's agreement with the gradient lasts, through many layers and on many rows."""

from statistics import fmean

from glim_rs.research.experiments.depth import DEPTHS
from glim_rs.research.experiments.findings.formatting import mean_and_sd, value_range
from glim_rs.research.experiments.findings.measurements import (
    CONSTRUCTED,
    Measurements,
    Result,
    column,
    set_for_figure,
    values_at,
)
from glim_rs.research.experiments.findings.section import Claim, Figure, Section, Table
from glim_rs.research.experiments.findings.stages import CLOSE, KINDS
from glim_rs.research.experiments.scale import BLOCKS, FEATURES, SOLVER_FEATURES
from glim_rs.research.experiments.sources import TABLES

_DEEP = (20, 50, 100)
_COSINE = {"inner": "cosine_dx", "outer": "cosine_dy"}
_SCALES = {
    "scale": (f"both stages, {FEATURES} columns, worst block", "worst_block"),
    "solver_scale": (f"the solver's block, {SOLVER_FEATURES} bounded columns", "attention"),
    "shape_scale": ("the solver's block, the generated CISFraud shape (430 columns)", "attention"),
}


def depth(measurements: Measurements) -> Section:
    stages = {
        (stage, label): runs
        for stage in _COSINE
        for label, runs in measurements.by_data(stage).items()
    }
    rows = [
        [
            label,
            stage,
            *(mean_and_sd(_lower(runs, stage, mlp, n)) for mlp in (True, False) for n in _DEEP),
            mean_and_sd(column(runs, _COSINE[stage], attention="uniform", layers=_DEEP[-1])),
        ]
        for (stage, label), runs in stages.items()
    ]
    head = ["Data", "Stage", "With MLPs: 20", "50", "100", "Without: 20", "50", "100", "Uniform"]
    label, runs = set_for_figure(measurements.by_data("inner"))
    lines = {
        "with MLPs": {n: _lower(runs, "inner", True, n) for n in DEPTHS if runs},
        "without MLPs": {n: _lower(runs, "inner", False, n) for n in DEPTHS if runs},
        "control: uniform": {
            n: column(runs, "cosine_dx", attention="uniform", layers=n) for n in DEPTHS if runs
        },
    }
    sizes = measurements.by_setting("scale", "rows")
    growing = {
        name: {count: values_at(found, key, "cosine_weights") for count, found in sizes.items()}
        for name, key in (("attention", "worst_block"), ("control: nobody moves", "nobody_moves"))
    }
    scale_claim, scale_table = scale_findings(measurements)
    return Section(
        "Depth and scale",
        "The layers of the two stages, looped. An MLP between them brings the gate or the "
        "residual up to date; without it, people go on past the boundary. Then both stages run in "
        f"one block, {BLOCKS} times, on generated float32 rows that are all context.",
        [*(_depth_claim(measurements, stages, mlp) for mlp in (True, False)), scale_claim],
        [
            Table("The lower of linear and softmax attention's cosines, by layers.", head, rows, 2),
            scale_table,
        ],
        [
            Figure(
                "depth",
                f"The inner stage by depth, on {label}.",
                "Cosine with the gradient's moves",
                lines,
                "Layers",
            ),
            Figure(
                "scale",
                f"Agreement over {BLOCKS} blocks as the data grows.",
                "Cosine with the gradient's weights",
                growing,
                "Generated rows",
                log=True,
            ),
        ],
    )


def _lower(runs: list[Result], stage: str, mlp: bool, layers: int) -> list[float]:
    kinds = (column(runs, _COSINE[stage], attention=k, mlp=mlp, layers=layers) for k in KINDS)
    return list(map(min, *kinds))


def _depth_claim(
    measurements: Measurements, stages: dict[tuple[str, str], list[Result]], mlp: bool
) -> Claim:
    lowest = {
        key: min(fmean(_lower(runs, key[0], mlp, n)) for n in _DEEP) for key, runs in stages.items()
    }
    inner, outer = (
        value_range(v for key, v in lowest.items() if key[0] == stage) for stage in _COSINE
    )
    how = "with" if mlp else "without"
    return Claim(
        f"depth-{how}-mlps",
        f"The agreement lasts through 20, 50 and 100 layers, {how} MLPs.",
        f"At each of those depths the mean cosine is at least {CLOSE}.",
        {f"the {stage} stage on {label}": v >= CLOSE for (stage, label), v in lowest.items()},
        f"Lowest cosine: inner stage {inner}, outer stage {outer}.",
        [CONSTRUCTED, measurements.missing_data((label for _, label in stages), TABLES)],
    )


def scale_findings(measurements: Measurements) -> tuple[Claim, Table]:
    rows, cases, lowest, counts = [], {}, [], []
    for kind, (name, ours) in _SCALES.items():
        for count, runs in measurements.by_setting(kind, "rows").items():
            keys = ("cosine_weights", "cosine_dx")
            cosines = [
                values_at(runs, side, key) for side in (ours, "nobody_moves") for key in keys
            ]
            rows.append(
                [name, f"{count:,}", str(len(runs)), *map(mean_and_sd, cosines, (6, 6, 3, 3))]
            )
            lowest.append(min(*cosines[0], *cosines[1]))
            counts.append(count)
            cases[f"{name}, {count:,} rows"] = lowest[-1] >= CLOSE
    claim = Claim(
        "scale",
        "The agreement holds as the data grows.",
        f"At every size, the cosines of the weights and of the moves are at least {CLOSE}.",
        cases,
        f"Lowest cosine {min(lowest, default=0):.6f}, on {value_range(counts, ',')} rows.",
        [CONSTRUCTED, "The rows are generated. The paper itself reports some decay on large data."],
    )
    head = ["Layers", "Rows", "Seeds", "Cosine: weights", "Moves", "Nobody moves: weights", "Moves"]
    caption = (
        "Generated rows. Both stages are compared with NumPy in float64, and the solver's block "
        "with steps on the gradient solver's loss, with which it shares the code for a row."
    )
    return claim, Table(caption, head, rows)
