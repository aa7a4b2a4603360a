"""Game files: a game in TOML, with the label and the columns to ignore."""

import json
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from glim_rs.atomic import StrPath
from glim_rs.checks import Key
from glim_rs.tables.documents import check_version, read_text
from glim_rs.errors import GlimError
from glim_rs.game.fields import GAME_KEYS, fields_of, game_from_fields, refuse_unknown
from glim_rs.game.patterns import expanded
from glim_rs.game.rules import Game

VERSION = 1
MAX_BYTES = 20_000_000


@dataclass(frozen=True)
class GameFile:
    game: Game
    label: str | None = None
    favorable: Any = None
    ignore: tuple[str, ...] = ()
    behavior: Mapping[str, Any] | None = None
    """Its name and parameters."""


def read_game(path: StrPath, X: Any = None) -> Game:
    """The game in a game file, without the file's label, ignored columns and behavior.

    `X` is the table of features. It is needed only if the file has `*` in a column's name.
    """
    game = read_game_file(Path(path)).game
    return game if X is None else expanded(game, X)


def read_game_file(path: Path) -> GameFile:
    try:
        return _game_file(_parsed(read_text(path, "game file", MAX_BYTES)))
    except GlimError as error:
        raise GlimError(f"{path}: {error}") from error


def format_game_file(file: GameFile) -> str:
    head = {"version": VERSION, "label": file.label, "favorable": file.favorable}
    head |= {"ignore": file.ignore, **fields_of(file.game)}
    lines = [f"{name} = {_toml(value)}" for name, value in head.items() if value is not None]
    if file.behavior is not None:
        lines += ["", "[behavior]", *(f"{k} = {_toml(v)}" for k, v in file.behavior.items())]
    defaults = {"direction": "both", "integer": False}
    for key, term in file.game.features.items():
        lines += ["", f"[features.{toml_key(key)}]"]
        changed = {name: v for name, v in fields_of(term).items() if defaults.get(name) != v}
        lines += [f"{name} = {_toml(value)}" for name, value in changed.items()]
    return "\n".join(lines) + "\n"


def toml_key(key: Key) -> str:
    return str(key) if re.fullmatch(r"[A-Za-z0-9_-]+", str(key)) else _toml(str(key))


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{toml_key(k)} = {_toml(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    if not isinstance(value, str | int | float):
        value = str(value)
    # JSON's escapes are TOML's too; TOML also forbids a bare DEL.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _parsed(text: str) -> dict[str, Any]:
    try:
        fields = tomllib.loads(text)
        _check_sizes(fields)
    except (ValueError, RecursionError) as error:
        reason = str(error).partition("; use sys.")[0]
        raise GlimError(
            f"It is not valid TOML: {reason}. `glim-rs init` prints a game file to start from."
        ) from error
    return fields


def _check_sizes(value: Any) -> None:
    """Python reads whole numbers that it can neither spell nor make a float of."""
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            _check_sizes(part)
    elif isinstance(value, int) and abs(value) >= 1e300:
        raise ValueError("a whole number is too large")


def _game_file(fields: dict[str, Any]) -> GameFile:
    if not fields:
        raise GlimError("It is empty. `glim-rs init` prints a game file to start from.")
    check_version(fields.pop("version", VERSION), VERSION)
    refuse_unknown(fields, [*GAME_KEYS, "label", "favorable", "ignore", "behavior"])
    behavior = fields.pop("behavior", None)
    behavior = {"name": behavior} if isinstance(behavior, str) else behavior
    if behavior is not None and (not isinstance(behavior, dict) or "name" not in behavior):
        raise GlimError('[behavior] needs a name, such as name = "prospect".')
    label, favorable = fields.pop("label", None), fields.pop("favorable", None)
    ignore, features = fields.pop("ignore", []), fields.pop("features", {})
    if not isinstance(label, str | None) or not isinstance(favorable, str | int | float | None):
        raise GlimError("label must be a column's name in quotes, and favorable one of its values.")
    if not isinstance(ignore, list) or not all(isinstance(name, str) for name in ignore):
        raise GlimError('ignore must be a list of column names, such as ["id"].')
    if not isinstance(features, dict):
        raise GlimError("features must be tables, each headed [features.NAME].")
    return GameFile(game_from_fields(fields, features), label, favorable, tuple(ignore), behavior)
