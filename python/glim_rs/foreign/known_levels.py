"""Matches a table's cells to the levels that a model was trained on."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from glim_rs.checks import Key, listing
from glim_rs.errors import GlimError, warn
from glim_rs.tables import Table
from glim_rs.tables.cells import PADDING, TEXT_GAPS
from glim_rs.tables.levels import fold, level_name, present

PANDAS_GAPS = (TEXT_GAPS - {"?", "\\N"}) | {"None", "#NA", "#N/A N/A", "-NaN", "-nan"}
"""What `pandas.read_csv` takes for missing, unless it is told otherwise."""
MARKERS = PANDAS_GAPS | TEXT_GAPS
"""Cells that one reader takes for missing, and another for a level."""


@dataclass(frozen=True)
class KnownLevels:
    """What a model knows of a categorical column."""

    column: Key
    values: Sequence[Any]
    missing: Any = np.nan
    """What the model takes for a missing value."""
    is_pandas_category: bool = False
    """Whether the column must have that type, with `values` as its categories."""
    is_certain: bool = True
    """False if the values are taken from the table, or come after a step that may change cells."""

    @property
    def is_text(self) -> bool:
        """Whether cells can be matched to the levels by their spelling."""
        return self.is_certain and any(isinstance(value, str) for value in self.values)

    @cached_property
    def names(self) -> dict[str, None]:
        return dict.fromkeys(map(level_name, self.values))

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        alike = defaultdict(list)
        for name in self.names:
            alike[_loosely(name)].append(name)
        return alike

    def matched(self, series: pl.Series) -> pl.Series:
        """The column as text, in the model's spelling. An unknown level stays as it is."""
        series = present(series)
        spelling = self.spelling(series)
        old = pl.Series(list(spelling), dtype=series.dtype)
        new = pl.Series(list(spelling.values()), dtype=pl.String)
        text = series.replace_strict(old, new, default=None, return_dtype=pl.String)
        # These are left by `keep_default_na=False` and by `astype(str)`.
        filler = next((name for name in ("", "nan") if name in self.names), None)
        return text if filler is None else text.fill_null(filler)

    def spelling(self, series: pl.Series) -> dict[Any, str | None]:
        """The level that each distinct cell stands for; None if it marks a missing value."""
        cells = present(series).drop_nulls().unique(maintain_order=True)
        return {cell: self._level(level_name(cell)) for cell in cells}

    def _level(self, cell: str) -> str | None:
        if cell in self.names:
            return cell
        bare, alike = cell.strip(PADDING), self._alike.get(_loosely(cell), [])
        padded = [name for name in alike if name.strip(PADDING) == bare]
        readings: list[str | None] = [*(padded or alike)]
        if bare in MARKERS and not padded:
            readings = [*(name for name in alike if name != "nan"), None]
        if len(readings) > 1:
            first, second = ("a missing value" if r is None else repr(r) for r in readings[:2])
            raise GlimError(
                f"In column {self.column!r}, the model does not know {cell!r}, which could stand "
                f"for {first} or for {second}. Spell it as in training, or leave the cell empty."
            )
        return readings[0] if readings else cell


def _loosely(name: str) -> str:
    """Without case, padding, a final full stop, or the zeros that a number would lose."""
    text = " ".join(fold(name).split())
    if re.fullmatch(r"[-+]?[0-9]{1,25}(\.[0-9]+)?", text):
        return str(Decimal(text).normalize())
    return text.removesuffix(".") or text


def warn_of_spelling(known: Iterable[KnownLevels], columns: Table) -> None:
    """Names the cells that are taken for a level of another spelling."""
    examples = []
    for levels in known:
        key = levels.column
        if levels.is_text and (at := columns.find(key)) is not None:
            pairs = levels.spelling(columns.series(at)).items()
            changed = [f"{a!r} as {b!r}" for a, b in pairs if b not in (None, level_name(a))]
            examples += [f"{changed[0]} in column {key!r}"] if changed else []
    if examples:
        warn(f"Levels are read as the model spells them, such as {', '.join(examples[:3])}.")


def warn_of_lost_levels(known: Iterable[KnownLevels], columns: Table) -> None:
    """A reader may have taken a level such as "?" for a missing value."""
    lost: dict[Key, list[str]] = {}
    for levels in known:
        key = levels.column
        markers = markers_among(levels)
        if markers and (at := columns.find(key)) is not None and columns.series(at).has_nulls():
            seen = levels.matched(columns.series(at))
            if seen.has_nulls() and not seen.is_in(markers).any():
                lost[key] = markers
    if lost:
        names = listing(dict.fromkeys(name for markers in lost.values() for name in markers))
        warn(
            f"The model knows {names} as a level of {listing(lost)}, where the table has only "
            "missing values. If its reader made them so, read the cells as written, as with "
            f"read_table(path, text={[*map(str, lost)]})."
        )


def markers_among(levels: KnownLevels) -> list[str]:
    return [name for name in levels.names if levels.is_text and name.strip(PADDING) in MARKERS]
