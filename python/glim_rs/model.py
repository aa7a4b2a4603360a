"""A trained policy with what it was trained for, and its file."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from glim_rs import _core, checks
from glim_rs.atomic import StrPath, write_text
from glim_rs.behaviors.named import BEHAVIORS, behavior_from_fields
from glim_rs.data.conventions import checked_conventions
from glim_rs.data.documents import check_version, read_text
from glim_rs.data.labels import Classes
from glim_rs.errors import GlimError, named
from glim_rs.game import Game
from glim_rs.game.fields import game_from_fields, json_fields
from glim_rs.policies import Policy
from glim_rs.policies.stored import kind_of, policy_fields, policy_from_fields
from glim_rs.solvers.choose import POLICIES

if TYPE_CHECKING:
    from glim_rs.llm.solver import Decider

FORMAT = "glim-rs model"
VERSION = 2
MAX_BYTES = 200_000_000


@dataclass(frozen=True)
class Model:
    policy: Policy
    game: Game
    classes: Classes
    iterations: int
    converged: bool | None
    label: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    """The estimator's arguments other than the game and the favorable value."""
    llm: "Decider | None" = None
    """If a language model decides; `policy` is then the published rule."""
    behavior: dict[str, Any] = field(default_factory=lambda: {"name": "rational"})
    """The name and parameters of the behavior that it was trained for."""
    reading: dict[str, Any] = field(default_factory=dict)
    """The options that its table was read with, which later tables need too."""

    @property
    def kind(self) -> str:
        return "gnn" if self.behavior["name"] == "network" else kind_of(self.policy)

    def to_json(self) -> str:
        policy, classes = self.policy, self.classes.values.tolist()
        if not all(isinstance(value, str | int | float) for value in classes):
            raise GlimError(f"Only text, numbers and booleans can be saved as labels: {classes}.")
        stored = {"kind": self.kind, **policy_fields(policy)}
        settings = dict(self.settings)
        if isinstance(settings.get("class_weight"), dict):
            settings["class_weight"] = list(settings["class_weight"].items())
        document = {
            "format": FORMAT,
            # A reader of version 1 would pass over `reading`, and decide wrongly.
            "version": VERSION if self.reading else 1,
            "written_by": _core.VERSION,
            "label": self.label,
            "classes": classes,
            "favorable": self.classes.favorable,
            "columns": policy.columns,
            **({"reading": self.reading} if self.reading else {}),
            "policy": stored,
            "behavior": self.behavior,
            "game": json_fields(self.game),
            "training": {"iterations": self.iterations, "converged": self.converged},
            "settings": settings,
            **({} if self.llm is None else {"llm": self.llm.to_dict()}),
        }
        # Trees would take a line for every number.
        indent = None if self.kind == "trees" else 1
        return json.dumps(document, indent=indent, allow_nan=False, default=_plain) + "\n"

    def save(self, path: StrPath) -> None:
        write_text(path, self.to_json())


def read_model(path: StrPath) -> Model:
    remedy = "Restore it, or train again with `glim-rs run --out`."
    try:
        text = read_text(Path(path), "model file", MAX_BYTES)
        if f'"{FORMAT}"' not in text:
            raise GlimError(
                "It is not a glim-rs model. Another library's model goes with "
                f"{named('`audit`, once its library has loaded it', '`glim-rs audit`')}."
            )
        document = json.loads(text, parse_float=_finite, parse_constant=_finite)
        if not isinstance(document, dict) or document.get("format") != FORMAT:
            raise ValueError(f'"format" is not "{FORMAT}"')
        check_version(document["version"], VERSION)
        return _model(document)
    except GlimError as error:
        raise GlimError(f"{path}: {error}") from error
    except KeyError as error:
        raise GlimError(f"{path} is damaged: it lacks {error}. {remedy}") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise GlimError(f"{path} is damaged: {error}. {remedy}") from error


def _model(document: dict[str, Any]) -> Model:
    stored, game = document["policy"], dict(document["game"])
    kind = checks.one_of(stored["kind"], "The policy's kind", POLICIES)
    columns = tuple(document["columns"])
    policy = policy_from_fields(kind, stored, columns)
    behavior = dict(document["behavior"])
    if behavior["name"] in BEHAVIORS:
        behavior_from_fields(behavior)
    if (kind == "gnn") != (behavior["name"] == "network"):
        raise ValueError("its policy does not go with its behavior")
    features = {term.pop("column"): term for term in game.pop("features")}
    for name in ("cost", "cost_scale", "participation"):
        if name not in game:
            raise KeyError(name)
    values, label = np.array(document["classes"]), document["label"]
    if values.shape != (2,) or document["favorable"] is None or not isinstance(label, str | None):
        raise ValueError("its label is not two classes and a favorable one")
    settings, converged = dict(document["settings"]), document["training"]["converged"]
    if isinstance(settings.get("class_weight"), list):
        settings["class_weight"] = dict(settings["class_weight"])
    return Model(
        policy,
        game_from_fields(game, features),
        Classes.of(values, document["favorable"], "classes"),
        checks.whole(document["training"]["iterations"], "iterations", low=0),
        None if converged is None else bool(converged),
        label,
        settings,
        _decider(document["llm"]) if "llm" in document else None,
        behavior,
        checked_conventions(document.get("reading", {})),
    )


def _decider(stored: dict[str, Any]) -> "Decider":
    # Other models start without the language model's modules.
    from glim_rs.llm.solver import Decider

    return Decider.from_dict(stored)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:30]} is not a finite number")
    return number


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise GlimError(f"{value!r} cannot be saved in a model file.")
