"""Options that several commands share."""

import dataclasses
import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from glim_rs import checks

if TYPE_CHECKING:
    import polars as pl

    from glim_rs.tables.read.options import Options
    from glim_rs.game.file import GameFile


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

    def read(
        self, path: Path, text: Sequence[str] = (), parse: Sequence[str] | None = None
    ) -> "pl.DataFrame":
        from glim_rs.tables.read.table import read_with

        return read_with(path, self.options(path, text, parse))

    def options(self, path: Path, text: Sequence[str], parse: Sequence[str] | None) -> "Options":
        from glim_rs.tables.read.options import Options, check_decimal, check_separator

        return Options(
            str(path),
            separator=check_separator(self.separator),
            decimal=check_decimal(self.decimal),
            encoding=self.encoding,
            sheet=self.sheet,
            columns=None if self.columns is None else tuple(self.columns.split(",")),
            text=(*(self.text or []), *text),
            missing=tuple(marker.strip() for marker in self.missing or []),
            parse=None if parse is None else tuple(parse),
        )


@dataclass(frozen=True)
class Job:
    """The flags of `run` that say which rows to use, and for what."""

    data: str
    test: Path | None
    game_file: "GameFile | None"
    label: str | None
    favorable: str | None
    ignore: Sequence[str]
    group: str | None
    seed: int
    game_changes: Mapping[str, float | None]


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
            for f in dataclasses.fields(group)
        ]

    @functools.wraps(command)
    def call(**arguments: Any) -> None:
        for name, group in groups.items():
            fields = {field.name: arguments.pop(field.name) for field in dataclasses.fields(group)}
            arguments[name] = group(**fields)  # type: ignore[operator]
        command(**arguments)

    call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call


def limit_threads(threads: int | None) -> None:
    """Polars and PyTorch size their own pools when they are imported."""
    if checks.threads(threads) is not None:
        os.environ["POLARS_MAX_THREADS"] = os.environ["OMP_NUM_THREADS"] = str(threads)


def check_game_flags(cost_scale: float | None, participation: float | None) -> None:
    if participation is not None:
        checks.within(participation, "--participation", 0, 1)
    if cost_scale is not None:
        checks.positive(cost_scale, "--cost-scale")
