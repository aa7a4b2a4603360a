"""Language models on narrow tables: their decisions, their moves, and the cost of examples."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from glim_rs import StrategicClassifier
from glim_rs.errors import GlimError, import_extra
from glim_rs.llm.backends import address_of
from glim_rs.llm.plan import Plan
from glim_rs.llm.runner import Progress
from glim_rs.llm.settings import LanguageModel
from glim_rs.llm.study import Design, TrainingData, plan_study, run_study
from glim_rs.research.experiments.sources import Source
from glim_rs.scratch import scratch_folder
from glim_rs.tables.split import Split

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


class Sessions:
    """The studies of one command, which share its limit on spending."""

    def __init__(self, max_cost: float | None) -> None:
        self._left = max_cost

    def study(self, source: Source, seed: int, design: Design, progress: Progress) -> Any:
        _require(design.model)
        teaching, test, split = _lesson(source, seed)
        left, design = self._left, _with(design, seed=seed, max_cost=self._left)
        # A study that fails does not say what it spent.
        self._left = left and 0.0
        study, _ = run_study(design, teaching, test, split.test_qualified, progress)
        spent = (study.spending.cost or 0) + study.spending.unconfirmed_cost
        self._left = left and max(left - spent, 0.0)
        if study.stopped:
            raise GlimError(f"It stopped early: {study.stopped}. The same command goes on.")
        found = {key: v for key, v in study.to_dict().items() if key not in ("spending", "stopped")}
        lost = sum(len(result.unanswered) for result in study.results.values())
        return {"columns": split.train.columns, "unanswered": lost, **found}


def dry_run(source: Source, seed: int, design: Design) -> Plan:
    _require(design.model)
    teaching, test, _ = _lesson(source, seed)
    return plan_study(_with(design, seed=seed), teaching, test)


def cost_by_examples(source: Source, seed: int, design: Design) -> dict[str, Any]:
    """What a whole study would send, by the number of examples. Nothing is sent."""
    _require(design.model)
    teaching, test, _ = _lesson(source, seed)
    # A plan leaves out what is in the cache.
    with scratch_folder() as empty:
        designs = (_with(design, seed=seed, examples=count, cache=empty) for count in EXAMPLES)
        plans = [plan_study(each, teaching, test) for each in designs]
    return {
        "examples": list(EXAMPLES),
        "requests": [plan.total.requests for plan in plans],
        "input_tokens": [plan.total.input_tokens for plan in plans],
        "cost": [plan.total.cost for plan in plans],
        "exact_tokens": plans[0].exact_tokens,
    }


def _lesson(source: Source, seed: int) -> tuple[TrainingData, pl.DataFrame, Split]:
    split = source.split(seed)
    kept = ADULT_COLUMNS if source.name == "adult" else _most_telling(split, len(ADULT_COLUMNS))
    names = [name for name in split.train.columns if name in kept]
    split = dataclasses.replace(split, train=split.train[names], test=split.test[names])
    movable = {name: term for name, term in source.game.features.items() if name in names}
    game = dataclasses.replace(source.game, features=movable)
    model = StrategicClassifier(game, favorable=True).fit(split.train, split.train_qualified)
    labels = split.train_qualified, None, split.classes, split.label
    return TrainingData(model.policy_, model.game_, split.train, *labels), split.test, split


def _most_telling(split: Split, count: int) -> tuple[str, ...]:
    """The columns most correlated with the training labels; a level counts as its share of them."""
    label = pl.lit(pl.Series(split.train_qualified.astype(np.float64)))
    table = split.train.with_columns(label.alias(split.label))

    def values(name: str) -> pl.Expr:
        is_text = table.schema[name] == pl.String
        return pl.mean(split.label).over(name) if is_text else pl.col(name).cast(pl.Float64)

    names = split.train.columns
    sizes = table.select(pl.corr(values(n), split.label).abs().fill_nan(0).alias(n) for n in names)
    return tuple(sorted(names, key=lambda name: -(sizes[name][0] or 0))[:count])


def _with(design: Design, **changes: Any) -> Design:
    return dataclasses.replace(design, model=dataclasses.replace(design.model, **changes))


def _require(model: LanguageModel) -> None:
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
