"""Writes a model in the format that the file's name asks for."""

from pathlib import Path

from glim_rs.atomic import StrPath, write_text
from glim_rs.checks import listing
from glim_rs.deploy.lightgbm_text import lightgbm_text
from glim_rs.deploy.pmml import pmml
from glim_rs.deploy.points import Scaling, points_table
from glim_rs.deploy.sql import sql
from glim_rs.errors import GlimError, warn
from glim_rs.model import Model
from glim_rs.policies import LinearPolicy, TreePolicy
from glim_rs.policies.steps import steps_of
from glim_rs.tables.write import write_batches

SUFFIXES = (".csv", ".sql", ".pmml", ".txt")


def export(model: Model, path: StrPath, scaling: Scaling) -> None:
    suffix, policy = Path(path).suffix.lower(), model.policy
    if suffix not in SUFFIXES:
        raise GlimError(f"Cannot export to {path}: end its name in one of {', '.join(SUFFIXES)}.")
    if model.llm or model.kind == "gnn" or not isinstance(policy, LinearPolicy | TreePolicy):
        raise GlimError("Only a linear policy, a scorecard or trees can be exported.")
    steps = steps_of(policy) if isinstance(policy, TreePolicy) else None
    computed = [key for key in policy._inputs if key not in (policy.columns or policy._inputs)]
    if suffix == ".csv" and steps is None and isinstance(policy, LinearPolicy):
        raise GlimError("A linear policy has no bins. Export it as .sql, .pmml or .txt.")
    if suffix in (".csv", ".pmml") and steps is None and isinstance(policy, TreePolicy):
        raise GlimError(
            f"A {suffix} file cannot hold trees or interactions. Export this model as .sql or "
            ".txt, or train a scorecard without interactions."
        )
    if suffix == ".csv":
        assert steps is not None
        write_batches([points_table(policy, *steps, scaling)], path)
    elif suffix == ".sql":
        formulas = model.game._formulas if model.game else {}
        text, computed = sql(policy, steps, {key: formulas[key] for key in computed}, model.ranges)
        write_text(path, text)
    else:
        write_text(path, pmml(model, steps) if suffix == ".pmml" else lightgbm_text(policy))
    if suffix == ".txt" and model.classes is not None and model.classes.favorable_index == 0:
        warn(
            f"In {path}, class 1 is the favorable outcome, {model.favorable_!r}. A model trained "
            f"on your labels has it as 0. Commands read it with --positive {model.favorable_}."
        )
    if computed:
        warn(f"The export reads {listing(computed)}, which the model computes. Supply that too.")
    if markers := model.reading.get("missing"):
        warn(f"The model takes {listing(markers)} for missing. Give the export empty cells there.")
