"""Names with `*`, which stand for several columns."""

import dataclasses
import re
from typing import Any

from glim_rs.errors import GlimError
from glim_rs.game.rules import Game
from glim_rs.tables import as_table


def expanded(game: Game, X: Any) -> Game:
    """A key with `*` that names no column stands for all that it matches and no other key names."""
    columns = as_table(X)
    starred = [key for key in game.features if "*" in str(key) and key not in game._one_hots]
    patterns = [key for key in starred if columns.find(key) is None]
    features = {key: term for key, term in game.features.items() if key not in patterns}
    taken = {columns.find(key) for key in [*game._changing, game.cost_column] if key is not None}
    for pattern in patterns:
        shape = re.compile(".*".join(map(re.escape, str(pattern).split("*"))), re.DOTALL)
        matches = {at: key for at, key in enumerate(columns.keys) if shape.fullmatch(str(key))}
        if not matches or game.cost_weights is not None:
            fault = "cannot go with cost_weights" if matches else "matches no column"
            raise GlimError(f"The game's pattern {pattern!r} {fault}. Edit the game file.")
        features |= {
            name: game.features[pattern] for at, name in matches.items() if at not in taken
        }
        taken |= matches.keys()
    return dataclasses.replace(game, features=features) if patterns else game
