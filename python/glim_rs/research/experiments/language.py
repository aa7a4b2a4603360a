"""Language models on narrow tables: their decisions, their moves, and the cost of examples."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

import polars as pl

from glim_rs import StrategicClassifier
from glim_rs.errors import GlimError, import_extra
from glim_rs.llm.backends.address import address_of
from glim_rs.llm.plan import Plan
from glim_rs.llm.runner import Progress
from glim_rs.llm.sample import TrainingData
from glim_rs.llm.settings import LanguageModel
from glim_rs.llm.study import plan_study, run_study
from glim_rs.llm.study_run import Design
from glim_rs.research.experiments.sources import Frames, Source
from glim_rs.scratch import scratch_folder
from glim_rs.tables import as_table

ADULT_COLUMNS = (
    "age",
    "education-num",
    "marital-status",
    "capital-gain",
    "capital-loss",
    "hours-per-week",
)
"""Sixteen examples of a wide table would not fit a small model's context."""
EXAMPLES = (4, 8, 16, 32, 64)
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")


def prompt_settings(design: Design) -> dict[str, Any]:
    """All that shapes the answers, and nothing about how they are sent or paid for."""
    model = design.model
    shaping = ("base_url", "examples", "selection", "calibration_rows", "batch", "thinking_tokens")
    return {
        "model": model.name,
        **{name: getattr(model, name) for name in shaping},
        "templates": _digest_of_templates(model),
        **{name: getattr(design, name) for name in ("mode", "rows", "move_rows")},
    }


class Studies:
    """Runs the studies of one command, which share its limit on spending."""

    def __init__(self, max_cost: float | None) -> None:
        self._left = max_cost

    def run(self, source: Source, seed: int, design: Design, progress: Progress) -> Any:
        _check_downloaded(design.model)
        training, split = _narrowed(source, seed)
        left, design = self._left, _with(design, seed=seed, max_cost=self._left)
        # A study that fails does not say what it spent.
        self._left = left and 0.0
        study, _ = run_study(design, training, as_table(split.test), split.test_qualified, progress)
        spent = (study.spending.cost or 0) + study.spending.unconfirmed_cost
        self._left = left and max(left - spent, 0.0)
        if study.stopped:
            raise GlimError(f"It stopped early: {study.stopped}. The same command goes on.")
        found = {key: v for key, v in study.to_dict().items() if key not in ("spending", "stopped")}
        lost = sum(len(result.unanswered) for result in study.results.values())
        return {"columns": split.train.columns, "unanswered": lost, **found}


def dry_run(source: Source, seed: int, design: Design) -> Plan:
    _check_downloaded(design.model)
    training, split = _narrowed(source, seed)
    return plan_study(_with(design, seed=seed), training, as_table(split.test))


def cost_by_examples(source: Source, seed: int, design: Design) -> dict[str, Any]:
    """What a whole study would send, by the number of examples. Nothing is sent."""
    _check_downloaded(design.model)
    training, split = _narrowed(source, seed)
    # A plan leaves out what is in the cache.
    with scratch_folder() as empty:
        designs = (_with(design, seed=seed, examples=count, cache=empty) for count in EXAMPLES)
        plans = [plan_study(each, training, as_table(split.test)) for each in designs]
    return {
        "examples": list(EXAMPLES),
        "requests": [plan.total.requests for plan in plans],
        "input_tokens": [plan.total.input_tokens for plan in plans],
        "cost": [plan.total.cost for plan in plans],
        "exact_tokens": plans[0].exact_tokens,
    }


def _narrowed(source: Source, seed: int) -> tuple[TrainingData, Frames]:
    """A few columns of the table, with the rule that is trained on them."""
    split, label = source.frames(seed), source.rows.label
    kept = ADULT_COLUMNS if source.name == "adult" else _most_correlated(split, label)
    names = [name for name in split.train.columns if name in kept]
    split = dataclasses.replace(split, train=split.train[names], test=split.test[names])
    movable = {name: term for name, term in source.game.features.items() if name in names}
    # A derived column is fixed if the prompt lacks one of its inputs.
    formulas = source.game._formulas.items()
    shown = [key for key, formula in formulas if {key, *formula.names()} <= {*names}]
    derived = {key: source.game.derived[key] for key in shown}
    game = dataclasses.replace(source.game, features=movable, derived=derived)
    rule = StrategicClassifier(game, favorable=True).fit(split.train, split.train_qualified).policy_
    labels = split.train_qualified, None, source.rows.classes, label
    return TrainingData(rule, game, as_table(split.train), *labels), split


def _most_correlated(split: Frames, label: str) -> tuple[str, ...]:
    """The columns most correlated with the training labels; a level counts as its share of them."""
    table = split.train.with_columns(pl.Series(label, split.train_qualified, pl.Float64))

    def values(name: str) -> pl.Expr:
        is_text = table.schema[name] == pl.String
        return pl.mean(label).over(name) if is_text else pl.col(name).cast(pl.Float64)

    names = split.train.columns
    sizes = table.select(pl.corr(values(n), label).abs().fill_nan(0).alias(n) for n in names)
    return tuple(sorted(names, key=lambda name: -(sizes[name][0] or 0))[: len(ADULT_COLUMNS)])


def _with(design: Design, **changes: Any) -> Design:
    return dataclasses.replace(design, model=dataclasses.replace(design.model, **changes))


def _check_downloaded(model: LanguageModel) -> None:
    """Weights run to gigabytes, so they are never fetched unasked."""
    address = address_of(model.name, model.base_url)
    if address.provider != "local" or Path(address.model).is_dir():
        return
    hub = import_extra("huggingface_hub", "local", "A local: model")
    try:
        found = [hub.try_to_load_from_cache(address.model, name) for name in _WEIGHTS]
    except ValueError:
        raise GlimError(f"{address.model} is neither a folder nor a name on the hub.") from None
    if not any(isinstance(path, str) for path in found):
        raise GlimError(f"The model is not on this computer. Run `hf download {address.model}`.")


def _digest_of_templates(model: LanguageModel) -> str | None:
    if model.templates is None:
        return None
    try:
        paths = sorted(Path(model.templates).expanduser().glob("*.txt"))
        texts = [(path.name, path.read_bytes()) for path in paths]
    except OSError as error:
        raise GlimError(f"Cannot read the templates in {model.templates}: {error}.") from error
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:16]
