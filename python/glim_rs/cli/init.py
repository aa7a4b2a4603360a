"""`glim-rs init`."""

import dataclasses
import re
import sys
import textwrap
from typing import TYPE_CHECKING, Annotated, Any

import typer

from glim_rs.cli import options
from glim_rs.cli.options import Reading, grouped

if TYPE_CHECKING:
    from glim_rs.tables import Table
    from glim_rs.tables.labeled import Labeled

HEADER = """\
# For --game, in `glim-rs audit` and `run`. Its numbers are guesses from the data: edit them.
#
# Each [features.NAME] table lets people change that column. Delete the tables of what they cannot
# change, such as an age, and of codes that only look like numbers.
#   reach         the change in this column alone that costs as much as being accepted is worth
#   direction     "both" (the default), "up" or "down"
#   lower, upper  bounds
#   integer       true if the column moves in whole steps
#   codes         values that stand for something else: nobody moves from one or to one
# cost is "quadratic", "l2", "l1" or "linf"; cost_scale multiplies it.
# participation is the share of people who respond at all. If only the bad side adapts, as in fraud,
# write version = 2 and participation = { qualified = 0, unqualified = 1 }.
"""
LINKS = """\
#
# The links below were found in the rows. Delete those that are a coincidence.
#   rules         conditions that every move must keep
#   [derived]     columns that are computed again when their inputs move. old(x) is x before the
#                 move: a formula that misses some rows adds its change to the stored value.
"""
ONE_HOT = """
# These columns look like one one-hot category. Uncomment it to let people switch its level.
# No row has a 1 in two of them, and {share} of rows have a 1 in one.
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
    from glim_rs.auditing.units import percent
    from glim_rs.game import Game, constraints, discovery
    from glim_rs.game.file import GameFile, format_game_file, format_toml
    from glim_rs.tables import as_table
    from glim_rs.tables.schema import Survey
    from glim_rs.tables.stream import Stream

    columns = as_table(rows.features)
    keys, stream = columns.keys, Stream.unlabeled(columns)
    reasons, numeric = Survey(stream).set_aside(), Game.from_data(columns).numeric
    usable = [at for at in range(len(keys)) if at not in reasons]
    sample = stream.sample(discovery.SAMPLE_ROWS).table
    searched = discovery.searchable(columns, usable)
    links = discovery.find_links(sample, searched)
    checked = stream.sample(constraints.CHECKED_ROWS).table
    stated = discovery.stated(links, stream, checked)
    derived = {link["column"]: link["formula"] for link in stated}
    lowest = {at: numeric[keys[at]].lower or 0.0 for at in searched if keys[at] in numeric}
    rules = constraints.find_rules(checked, sample, lowest, links)
    rounded = {
        key: dataclasses.replace(feature, reach=float(f"{feature.reach:.3g}"))
        for key, feature in numeric.items()
        if key not in derived
    }
    game = Game(rounded, derived=derived, rules=[*rules])
    ignored = (*rows.ignored, *(str(keys[at]) for at in reasons))
    outcome = (rows.label, rows.classes.favorable)
    text = format_game_file(GameFile(game, *outcome, ignored, reading=conventions))

    shares = {
        format_toml({link["column"]: link["formula"]}).strip(): link["share"] for link in stated
    }
    shares |= {format_toml({"a": rule})[4:-1] + ",": share for rule, share in rules.items()}
    text = "".join(
        f"{line}  # holds on {percent(shares[line.strip()], 1)} of rows\n"
        if line.strip() in shares
        else f"{line}\n"
        for line in text.splitlines()
    )
    for key, feature in rounded.items():
        if feature.codes:
            heading = format_toml({"features": {key: {}}})
            share = (columns.numbers(keys.index(key)) <= max(feature.codes)).mean()
            note = f"# {percent(share, 1)} of rows have a negative value that looks like a code.\n"
            text = text.replace(f"\n{heading}", f"\n{heading}{note}")
    fixed = [at for at in usable if keys[at] not in numeric and keys[at] not in derived]
    return f"{HEADER}{LINKS if shares else ''}\n{text}{_choices(columns, checked, fixed)}"


def _choices(columns: "Table", sample: "Table", fixed: list[int]) -> str:
    """The categories, commented out."""
    from glim_rs.auditing.units import percent
    from glim_rs.game.constraints import find_one_hots
    from glim_rs.game.file import format_toml

    def commented(features: dict[Any, Any]) -> str:
        return textwrap.indent(format_toml({"features": features}), "# ")

    text, taken = "", {*map(str, columns.keys)}
    # A sample may lack a rare level, so it only tells whether all rows are worth a look.
    groups = find_one_hots(sample, fixed) and find_one_hots(columns, fixed)
    for group, share in groups.items():
        names = [str(columns.keys[at]) for at in group]
        key = _unused(re.split(r"[\W_]", names[0])[0] or "category", taken)
        levels = [*names, _unused("none", {*names})]
        cost = 0.5 if share == 1 else dict.fromkeys(levels, 0.5)
        text += ONE_HOT.format(share=percent(share, 1))
        text += "\n" + commented({key: {"cost": cost, "columns": names}})
    one_hot = {at for group in groups for at in group}
    if single := [columns.keys[at] for at in fixed if at not in one_hot]:
        text += "\n# These columns are fixed. Uncomment one to let people switch its level, at a\n"
        text += "# cost that is a share of what being accepted is worth.\n"
        text += "\n" + commented({key: {"cost": 0.5} for key in single})
    return text


def _unused(name: str, taken: set[str]) -> str:
    """Names are matched without regard to case. The result is added to `taken`."""
    while name.casefold() in map(str.casefold, taken):
        name += "_"
    taken.add(name)
    return name
