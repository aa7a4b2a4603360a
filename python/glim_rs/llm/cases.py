"""Rows as plain values, and as text that cannot pass for anything but data."""

import json
import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from glim_rs.checks import Key

Cell = float | str | None
Row = tuple[Cell, ...]
"""The columns of a `Layout`, in its order."""

SHOWN_DIGITS = 3
"""Decimals stop at this many digits of a column's standard deviation."""
_PLAIN_NAME = re.compile(r"\w([\w .-]*\w)?")
# Chat templates mark turns with tokens such as <|im_end|>, </s> and [INST].
_MARKUP = re.compile(r"<(?![=\d ])|\[(?=[/A-Za-z])")


def quoted(text: str) -> str:
    """A JSON string on one line, in which no tokenizer finds a special token."""
    literal = _MARKUP.sub(lambda m: f"\\u{ord(m[0]):04x}", json.dumps(text, ensure_ascii=False))
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in literal)


def name_of(key: Key) -> str:
    return key if isinstance(key, str) else f"column {key}"


def shown_name(key: Key) -> str:
    name = name_of(key)
    return name if _PLAIN_NAME.fullmatch(name) else quoted(name)


def number(value: float, digits: int = 4) -> str:
    """Without an exponent, unless that takes many zeros."""
    if value and not 1e-9 < abs(value) < 1e15:
        return f"{value:.{digits}g}"
    digits = max(digits, len(str(int(abs(value)))))
    return np.format_float_positional(value + 0.0, digits, fractional=False, trim="-")


@dataclass(frozen=True)
class Layout:
    """The columns that the published rule reads; ids and the label are never among them."""

    keys: tuple[Key, ...]
    decimals: tuple[int | None, ...]
    """None for a category. Moved values get no more than others, or they would stand out."""

    def cell(self, index: int, value: Cell) -> str:
        if value is None:
            return "null"
        if isinstance(value, str):
            return quoted(value)
        return number(round(value, self.decimals[index]), 15)

    def text(self, row: Row, original: Row | None = None) -> str:
        """A line for each column. With `original`, what a changed value used to be."""
        lines = []
        for index, (key, value) in enumerate(zip(self.keys, row, strict=True)):
            shown = self.cell(index, value)
            was = shown if original is None else self.cell(index, original[index])
            lines.append(
                f"{shown_name(key)}: {shown}" + (f" (truly {was})" if was != shown else "")
            )
        return "\n".join(lines)

    def rounded_move(self, before: Row, after: Row) -> Row:
        """Rounded away from the start, so that a move just past the boundary still passes it."""
        cells = list(after)
        for index, (old, new) in enumerate(zip(before, after, strict=True)):
            if isinstance(old, float) and isinstance(new, float) and old != new:
                scale = 10.0 ** (self.decimals[index] or 0)
                away = math.ceil if new > old else math.floor
                cells[index] = away(round(new * scale, 6)) / scale
        return tuple(cells)


def decimals_of(values: Any) -> int:
    """How many decimals a prompt shows for a column."""
    known = values[np.isfinite(values)].astype(np.float64)
    spread = float(known.std()) if len(known) else 0.0
    scale = spread or float(np.abs(known).max(initial=0)) or 1.0
    most = max(0, SHOWN_DIGITS - 1 - math.floor(math.log10(scale)))
    exact = (d for d in range(most) if np.allclose(known.round(d), known, rtol=1e-6, atol=0))
    return next(exact, most)
