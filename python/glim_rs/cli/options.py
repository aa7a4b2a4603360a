"""Options that several commands share."""

import dataclasses
import functools
import inspect
import os
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_origin

import typer

from glim_rs import checks
from glim_rs.errors import GlimError, warn

if TYPE_CHECKING:
    from glim_rs.game.file import GameFile
    from glim_rs.tables.read.options import Options
    from glim_rs.tables.stakes import Stakes

T = TypeVar("T")


def option(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


Label = Annotated[str | None, option("The column of outcomes.", "COL")]
Favorable = Annotated[str | None, option("The outcome that people want.", "VALUE")]
Ignore = Annotated[list[str] | None, option("A column to leave out; may be repeated.", "COL")]
GamePath = Annotated[Path | None, option("A game file; `init` prints one.", "FILE", "--game")]
CostScale = Annotated[float | None, option("Multiplies every cost.", "L")]
Threads = Annotated[int | None, option("By default, every core.", "N")]
Memory = Annotated[str | None, option("Stream the table under a cap, as in 1GiB.", "SIZE")]
Json = Annotated[bool, option("Print the results as one JSON object.", None, "--json")]
BehaviorName = Annotated[
    str | None,
    option("rational, gradient-step, in-the-dark, prospect or network.", "NAME", "--behavior"),
]
ModelPath = Annotated[
    Path, typer.Argument(help="A model.json, a points table, a booster's file or a pickle.")
]
Data = Annotated[str, typer.Argument(help="A file, a folder or a data set.")]
Group = Annotated[str | None, option("Report the burden on each group in it.", "COL")]
ApprovalRate = Annotated[float | None, option("Accept this share of the rows as they are.", "P")]
Participation = Annotated[float | None, option("The share of people who respond.", "P")]


@dataclass(frozen=True)
class Adoption:
    """What a model file may not say for itself."""

    label: Label = None
    favorable: Favorable = None
    positive: Annotated[
        str | None, option("The outcome that was 1 in training, if the model has 0 and 1.", "VALUE")
    ] = None
    threshold: Annotated[
        float | None, option("Accept from this probability of the favorable class.", "P")
    ] = None
    max_risk: Annotated[
        float | None, option("Or accept up to this probability of the other class.", "P")
    ] = None
    cutoff_points: Annotated[float | None, option("Or accept from so many points.", "N")] = None
    approval_rate: ApprovalRate = None
    ignore: Ignore = None
    allow_pickle: Annotated[
        bool, option("Load a pickle. That runs any code in the file.", None, "--allow-pickle")
    ] = False


@dataclass(frozen=True)
class Amounts:
    """What a decision earns or costs."""

    gain: Annotated[str | None, option("Earned on an accepted qualified row.", "N|COL")] = None
    loss: Annotated[str | None, option("Lost on an accepted unqualified row.", "N|COL")] = None
    false_accept_cost: Annotated[float, option("Or the cost of a wrong acceptance.", "COST")] = 1.0
    false_reject_cost: Annotated[float, option("And that of a wrong rejection.", "COST")] = 1.0

    @property
    def stakes(self) -> "Stakes | None":
        from glim_rs.tables.stakes import Stakes

        def amount(text: str | None) -> Any:
            with suppress(ValueError):
                return text and float(text)
            return text

        costs = self.false_accept_cost, self.false_reject_cost
        return Stakes.of(amount(self.gain), amount(self.loss), costs)


@dataclass(frozen=True)
class Search:
    """Which moves to search for, and for how long."""

    game_path: GamePath = None
    effort: Annotated[float, option("Multiplies the length of a search in trees.", "X")] = 1.0
    queries: Annotated[int | None, option("Tries for each row of a probed model.", "N")] = None

    def __post_init__(self) -> None:
        checks.positive(self.effort, "--effort")
        if self.queries is not None:
            checks.whole(self.queries, "--queries")


@dataclass(frozen=True)
class Graph:
    graph: Annotated[Path | None, option("Edges between rows, two nodes a line.", "EDGES")] = None
    node_id: Annotated[str | None, option("Names the nodes; else rows from 0.", "COL")] = None


@dataclass(frozen=True)
class Reading:
    """How to read a file whose content does not settle it."""

    separator: Annotated[str | None, option("Between cells: a character, or tab.", "CHAR")] = None
    decimal: Annotated[str | None, option("The decimal mark: . or ,", "CHAR")] = None
    encoding: Annotated[str | None, option("The text encoding, as in cp1251.", "NAME")] = None
    sheet: Annotated[str | None, option("A workbook's sheet: name or number.", "NAME")] = None
    columns: Annotated[str | None, option("Names for a file without a header.", "A,B,C")] = None
    text: Annotated[list[str] | None, option("A column to keep as text.", "COL")] = None
    missing: Annotated[list[str] | None, option("One more marker of a gap.", "MARK")] = None
    stored: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    """The decimal mark and the encoding that a game file or a model remembers."""

    def after(self, *files: "GameFile | None") -> "Reading":
        """With the options that these files store, unless a flag or an earlier file has them."""
        stored = [file.reading for file in files if file is not None]
        markers = [self.missing or [], *(each.get("missing", []) for each in stored)]
        missing = [marker.strip() for marker in next(filter(None, markers), [])]
        if dropped := [m for each in markers[1:] for m in each if m not in missing]:
            warn(
                f"Only {checks.listing(missing)} will mark a missing value, and not the stored "
                f"{checks.listing(dict.fromkeys(dropped))}. To keep all, give --missing for each."
            )
        text = [*(self.text or []), *(name for each in stored for name in each.get("text", []))]
        return dataclasses.replace(
            self,
            missing=missing,
            text=[*dict.fromkeys(text)],
            stored=ChainMap({}, *map(dict, stored)),
        )

    @property
    def conventions(self) -> dict[str, Any]:
        """The options for a model or a game file to store."""
        from glim_rs.tables.read.options import check_decimal

        fields = {
            "missing": [marker.strip() for marker in self.missing or []],
            "text": self.text,
            "decimal": check_decimal(self.decimal) or self.stored.get("decimal"),
            "encoding": self.encoding or self.stored.get("encoding"),
        }
        return {name: value for name, value in fields.items() if value}

    def open(
        self,
        reader: Callable[[Path, "Options"], T],
        path: Path,
        text: Sequence[str],
        parse: Sequence[str] | None,
    ) -> T:
        """What `reader` makes of a file. `text` and `parse` add to the flags."""
        from glim_rs.tables.read.options import Options
        from glim_rs.tables.read.stored import read_as_stored

        layout = self.separator, self.decimal, self.encoding, self.sheet, self.columns
        flags = Options(str(path), *layout, [*(self.text or []), *text], self.missing or [], parse)
        return read_as_stored(reader, path, flags, self.conventions)


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show each dataclass among a command's keyword-only arguments as that class's options."""
    signature = inspect.signature(command)
    groups = {
        name: parameter.annotation
        for name, parameter in signature.parameters.items()
        if dataclasses.is_dataclass(parameter.annotation)
    }
    parameters = [p for name, p in signature.parameters.items() if name not in groups]
    for group in groups.values():
        parameters += [
            inspect.Parameter(
                f.name, inspect.Parameter.KEYWORD_ONLY, default=f.default, annotation=f.type
            )
            for f in _flags_of(group)
        ]

    @functools.wraps(command)
    def call(**arguments: Any) -> None:
        for name, group in groups.items():
            fields = {field.name: arguments.pop(field.name) for field in _flags_of(group)}
            arguments[name] = group(**fields)  # type: ignore[operator]
        command(**arguments)

    call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def _flags_of(group: Any) -> list["dataclasses.Field[Any]"]:
    return [field for field in dataclasses.fields(group) if get_origin(field.type) is Annotated]


def pairs(given: Sequence[str] | None, flag: str, example: str) -> dict[str, str]:
    """The names and values of a flag that is repeated."""
    for text in given or ():
        if "=" not in text:
            raise GlimError(f"{flag} takes a name and a value, as in {example}, not {text!r}.")
    return {name: value for name, _, value in (text.rpartition("=") for text in given or ())}


def limit_threads(threads: int | None) -> None:
    """Polars and PyTorch size their own pools when they are imported."""
    if checks.threads(threads) is not None:
        os.environ["POLARS_MAX_THREADS"] = os.environ["OMP_NUM_THREADS"] = str(threads)


def check_game_flags(cost_scale: float | None, participation: float | None) -> None:
    if participation is not None:
        checks.within(participation, "--participation", 0, 1)
    if cost_scale is not None:
        checks.positive(cost_scale, "--cost-scale")
