"""Find the header and the first row of data among a table's first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from glim_rs.errors import named
from glim_rs.tables.cells import CURRENCY, FORMULA_GUARD, PADDING, is_number, is_word, shorten
from glim_rs.tables.levels import fold
from glim_rs.tables.read.names import check_width, clean_names
from glim_rs.tables.read.options import Options, flag

Row = list[str]

HEAD_ROWS = 200
_PLACEHOLDER = re.compile(r"(?:x|y|v|var|col|column|field)[ _]?\d*", re.IGNORECASE)
_UNIT = re.compile(
    rf"\(.*\)|\[.*\]|{CURRENCY}|%|-|#|usd|eur|gbp|units?|years?|yrs?|months?|days?|hours?|count"
    r"|k?g|[kcm]?m|m?s|h|min",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    names: list[str]
    header: Row  # The names as written: some may be blank or repeated.
    start: int  # Index of the first row of data.
    titled: bool = False  # Whether a title stands above the header.


def is_blank(row: Sequence[str]) -> bool:
    return not "".join(row).strip(PADDING)


def common_width(rows: Sequence[Row]) -> int:
    """The usual number of cells. Later rows count for more, as titles come first."""
    votes: Counter[int] = Counter()
    for place, row in enumerate(rows):
        if not is_blank(row):
            votes[len(row)] += (len(rows) + place) * (2 if len(row) > 1 else 1)
    return votes.most_common(1)[0][0] if votes else 0


def find_layout(head: Sequence[Row], options: Options, guarded: bool = False) -> Layout:
    """If `guarded`, an apostrophe before a name such as =a is not part of it."""
    width = common_width(head)
    check_width(width, options)
    rows = {i: [c.strip(PADDING) for c in row] for i, row in enumerate(head) if not is_blank(row)}
    if not rows:
        raise options.error("is empty.")
    profile = _Profile([row for row in rows.values() if len(row) == width], width)
    if options.columns is not None:
        return _named_by_caller(rows, profile, options.columns, options)

    places = list(rows)
    while len(places) > 1 and _is_above_header(places, rows, profile):
        places.pop(0)
    header, body = rows[places[0]], [rows[place] for place in places[1:]]
    if profile.is_data(header, body):
        example = named("columns=[...]", "--columns a,b,c")
        raise options.error(
            f"has no header: its first row, {shorten(', '.join(header))}, looks like data. Name "
            f"its {len(header)} columns with {example}, or add a header."
        )
    start = places[0] + 1
    if len(body) > 1 and profile.is_units(body[0]):
        options.notice(f"skipped the row of units {shorten(', '.join(body[0]))}.")
        start = places[1] + 1
    names = [re.sub(FORMULA_GUARD, r"\1", cell) for cell in header] if guarded else header
    return Layout(clean_names(names, options), header, start, len(places) < len(rows))


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_numeric(cells: Sequence[str]) -> bool:
    others = [cell for cell in cells if not is_number(cell)]
    return len(cells) - len(others) >= max(1, sum(map(is_word, others)))


class _Profile:
    """What the rows of data look like, judged by the later of the first rows."""

    def __init__(self, rows: list[Row], width: int) -> None:
        body = rows[len(rows) // 2 :][-30:]
        columns = list(zip(*body, strict=True))
        self.width = width
        self.used = sum(map(any, columns))
        self.numeric = [i for i, column in enumerate(columns) if _is_numeric(column)]

    def has_numbers(self, row: Row) -> bool:
        return any(is_number(row[i]) for i in self.numeric if i < len(row))

    def is_names(self, row: Row) -> bool:
        """Whether the row has words where the data have numbers."""
        words = sum(is_word(row[i]) for i in self.numeric if i < len(row))
        return words > len(self.numeric) / 2 and not self.has_numbers(row)

    def is_units(self, row: Row) -> bool:
        if len(row) != self.width or self.has_numbers(row):
            return False
        if self.numeric and not "".join(row).strip("-"):
            return True
        cells = [row[i] for i in self.numeric if is_word(row[i])]
        return bool(cells) and sum(bool(_UNIT.fullmatch(c)) for c in cells) > len(cells) / 2

    def is_data(self, row: Row, body: list[Row]) -> bool:
        numbers = [row[i] for i in self.numeric if i < len(row) and is_number(row[i])]
        if numbers:
            words = sum(is_word(row[i]) for i in self.numeric if i < len(row))
            return len(numbers) > words and not _counts_up(numbers, row, body)
        if any(row[i] and is_word(row[i]) for i in self.numeric if i < len(row)):
            return False
        # In a table of words alone, a name does not come back as a value of its own column.
        back = sum(
            any(other[i : i + 1] == [cell] for other in body if other != row)
            for i, cell in enumerate(row)
            if cell
        )
        return back > len(row) / 2


def _counts_up(numbers: list[str], row: Row, body: list[Row]) -> bool:
    """Whether the numbers are names: years, or the 0, 1, 2 that pandas gives to an array."""
    first = int(numbers[0]) if re.fullmatch(r"0|(19|20)\d\d", numbers[0]) else -1
    if first < 0 or len(numbers) < 2 or numbers != [str(first + i) for i in range(len(numbers))]:
        return False
    if first > 0 or len(numbers) > 4:
        return True
    places = [row.index(number) for number in numbers]
    return bool(body) and all(
        "." in "".join(other[i : i + 1]) for other in body[:5] for i in places
    )


def _is_above_header(places: list[int], rows: dict[int, Row], profile: _Profile) -> bool:
    """Whether the first of `places` is a title, export details or names of groups."""
    row, following = rows[places[0]], rows[places[1]]
    filled = _filled(row)
    if len(row) == profile.width and not row[0] and filled == profile.width - 1 <= 2:
        return False  # A saved index has no name.
    if (filled == 1 < profile.used or row[0].startswith("#")) and (
        len(row) != profile.width or filled == 1
    ):
        return True
    if filled <= profile.used / 2 or (filled <= 2 and len(row) < profile.width):
        # Without names further down this is the header, sparse as it is.
        below = (rows[place] for place in places[1:30])
        return not profile.numeric or any(map(profile.is_names, below))
    if filled <= 2 and _ends_in_gap(places, rows, profile):
        return True
    if not profile.is_names(following) or profile.is_units(following):
        return False
    cells = [cell for cell in row if cell]
    return len(following) == profile.width and (
        filled < _filled(following)
        or len(set(cells)) < filled
        or (
            all(_PLACEHOLDER.fullmatch(cell) for cell in cells)
            and len(profile.numeric) > 2
            and row != following
        )
    )


def _ends_in_gap(places: list[int], rows: dict[int, Row], profile: _Profile) -> bool:
    """Whether 'key, value' lines run from the first place to an empty row and then names."""
    first, numbers = rows[places[0]], False
    for before, place in pairwise(places[:10]):
        if _filled(rows[before]) > 2:
            break
        numbers |= profile.has_numbers(rows[before])
        if place > before + 1:
            # Names above numbers are a table of their own, not details to skip.
            return profile.is_names(rows[place]) and not (numbers and profile.is_names(first))
    return False


def _named_by_caller(
    rows: dict[int, Row], profile: _Profile, columns: Sequence[str], options: Options
) -> Layout:
    names = clean_names(columns, options)
    if not profile.used <= len(names) <= profile.width:
        raise options.error(
            f"has {profile.width} columns, but {flag('columns')} names {len(names)}."
        )
    for place, row in rows.items():
        lone = _filled(row) == 1 and is_word(row[0]) and profile.used > 1
        if lone and (len(row) == 1 or place + 1 not in rows):
            continue
        if list(map(fold, row)) == list(map(fold, columns)):
            return Layout(names, [name.strip(PADDING) for name in columns], place + 1)
        if len(profile.numeric) > 1 and len(row) == profile.width and profile.is_names(row):
            raise options.error(
                f"already has a header, {shorten(', '.join(row))}. {flag('columns')} is for "
                "files without one: leave it out."
            )
        return Layout(names, [name.strip(PADDING) for name in columns], place)
    raise options.error("has no rows.")
