"""`glim-rs init`."""

import dataclasses
import sys
import textwrap
from typing import TYPE_CHECKING, Annotated, Any

import typer

from glim_rs.cli import options
from glim_rs.cli.options import Reading, grouped

if TYPE_CHECKING:
    from glim_rs.tables.split import Labeled

HEADER = """\
# For --game, in `glim-rs audit` and `run`. Its numbers are guesses from the data: edit them.
#
# Each [features.NAME] table lets people change that column. Delete the tables of what they cannot
# change, such as an age, and of codes that only look like numbers.
#   reach         the change in this column alone that costs as much as being accepted is worth
#   direction     "both" (the default), "up" or "down"
#   lower, upper  bounds
#   integer       true if the column moves in whole steps
# cost is "quadratic", "l2", "l1" or "linf"; cost_scale multiplies it.
# participation is the share of people who respond at all.

"""


@grouped
def init(
    data: Annotated[str, typer.Argument(help="A file, or a data set's name.")],
    label: options.Label = None,
    favorable: options.Favorable = None,
    ignore: options.Ignore = None,
    *,
    reading: Reading,
) -> None:
    """Print a commented game file to edit."""
    from glim_rs.cli.inputs import is_data_set, open_labeled
    from glim_rs.datasets.loading import game_file_of

    if is_data_set(data) and (label, favorable, ignore) == (None, None, None):
        text = game_file_of(data).read_text(encoding="utf-8")
    else:
        rows = open_labeled(data, reading, None, label, favorable, ignore or []).rows
        text = _draft(rows, {} if is_data_set(data) else reading.conventions)
    # TOML is UTF-8, whatever the terminal's encoding.
    sys.stdout.buffer.write(text.encode())


def _draft(rows: "Labeled", conventions: dict[str, Any]) -> str:
    from glim_rs.game import Game
    from glim_rs.game.file import GameFile, format_game_file, format_toml
    from glim_rs.tables import as_table
    from glim_rs.tables.schema import Survey
    from glim_rs.tables.stream import Stream

    columns = as_table(rows.features)
    reasons = Survey(Stream.unlabeled(columns)).set_aside()
    game = Game.from_data(columns)
    rounded = {
        key: dataclasses.replace(feature, reach=float(f"{feature.reach:.3g}"))
        for key, feature in game.numeric.items()
    }
    ignored = (*rows.ignored, *(str(columns.keys[at]) for at in reasons))
    outcome = (rows.label, rows.classes.favorable)
    text = format_game_file(GameFile(Game(rounded), *outcome, ignored, reading=conventions))
    fixed = [key for at, key in enumerate(columns.keys) if at not in reasons and key not in rounded]
    if fixed:
        text += "\n# These columns are fixed. Uncomment one to let people switch its level, at a\n"
        text += "# cost that is a share of what being accepted is worth.\n"
        choices = format_toml({"features": {key: {"cost": 0.5} for key in fixed}})
        text += "\n" + textwrap.indent(choices, "# ")
    return HEADER + text
