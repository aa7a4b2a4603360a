"""Split text into rows, and tell which character separates its cells."""

import importlib.util
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from types import ModuleType

from glim_rs.tables.cells import is_number
from glim_rs.tables.read.buffer import Data, lines
from glim_rs.tables.read.layout import HEAD_ROWS, Row, common_width, is_blank
from glim_rs.tables.read.options import Options, flag

_CANDIDATES = ",;\t|"
_HEAD_CHARACTERS = 500_000


def _private_csv() -> ModuleType:
    """A second instance of the csv module's core, as its limit on a cell's size is global."""
    spec = importlib.util.find_spec("_csv")
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**31 - 1)
    return module


_CSV = _private_csv()


def split_rows(
    source: Iterable[str], separator: str, padded: bool = True
) -> Iterator[tuple[int, Row]]:
    """Each row, after the number of its last line. If `padded`, spaces follow the separator."""
    if separator == " ":
        source = (line.strip() + "\n" for line in source)
    reader = _CSV.reader(source, delimiter=separator, skipinitialspace=padded)
    return ((reader.line_num, row) for row in reader)


def head_rows(data: Data, separator: str) -> list[tuple[int, Row]]:
    """The first rows; fewer of them if they are very long."""

    def first_lines() -> Iterator[str]:
        size = 0
        for number, line in enumerate(lines(data)):
            yield line
            size += len(line)
            if size > _HEAD_CHARACTERS and number >= 8:
                return

    return list(islice(split_rows(first_lines(), separator), HEAD_ROWS))


def declared_separator(data: Data) -> tuple[str | None, Data]:
    """Excel's `sep=;` first line, if any, and the text with that line left empty."""
    if match := re.match(rb'(?i)(?:\xef\xbb\xbf)?"?sep=([^\r\n"\x80-\xff])"?(?=[\r\n])', data[:16]):
        return match[1].decode(), data[match.end() :]
    return None, data


def find_separator(data: Data, options: Options) -> str | None:
    """The separator that gives the most regular table, or None for a single column."""
    heads = {
        candidate: [row for _, row in head_rows(data, candidate) if not is_blank(row)]
        for candidate in _CANDIDATES
    }
    ranked = [candidate for candidate, rows in heads.items() if common_width(rows) > 1]
    if len(ranked) > 1:
        scores = {candidate: _score(heads[candidate]) for candidate in ranked}
        ranked.sort(key=scores.__getitem__, reverse=True)
        first, second = ranked[:2]
        if scores[first] == scores[second]:
            raise options.error(
                f"reads as {common_width(heads[first])} columns split at {first!r} or as "
                f"{common_width(heads[second])} split at {second!r}. "
                f"Choose {flag('separator', first)} or {flag('separator', second)}."
            )
    if ranked == [","] and _is_one_column(heads[","]):
        return None
    if ranked:
        return ranked[0]
    spaced = [row for _, row in head_rows(data, " ") if not is_blank(row)]
    if len({len(row) for row in spaced}) == 1 < len(spaced[0]) and any(map(is_number, spaced[-1])):
        return " "
    return None


def _score(rows: list[Row]) -> tuple[float, float, int]:
    """Regular rows first; then cells that hold no other separator; then numbers."""
    width = common_width(rows)
    regular = [row for row in rows if len(row) == width]
    cells = [cell for row in regular[-20:] for cell in row[:200]]
    numbers = sum(map(is_number, cells))
    torn = sum(not is_number(cell) and any(c in cell for c in _CANDIDATES) for cell in cells)
    return len(regular) / len(rows), -torn / len(cells), numbers


def _is_one_column(rows: list[Row]) -> bool:
    """One name above numbers with decimal commas."""
    return len(rows[0]) == 1 and all(
        len(row) == 1 or re.fullmatch(r"-?[\d.]+,\d+", ",".join(row)) for row in rows[1:]
    )
