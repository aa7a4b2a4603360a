"""Column names: cleaned, counted and matched."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from glim_rs.tables.cells import FORMULA_GUARD, PADDING
from glim_rs.tables.table import MAX_COLUMNS, refuse_pattern
from glim_rs.tables.levels import fold
from glim_rs.tables.read.options import Options

_ID_WORDS = {"id", "uuid", "guid", "key", "hash", "token", "iban", "ssn"}


def check_width(width: int, options: Options) -> None:
    if width > MAX_COLUMNS:
        raise options.error(
            f"has {width:,} columns, and the limit is {MAX_COLUMNS:,}. Keep the ones that matter, "
            "and check that each row is one case."
        )


def clean_names(cells: Sequence[str], options: Options) -> list[str]:
    """Trimmed, distinct names; a blank one is called after its place, as in column_3."""
    check_width(len(cells), options)
    names = [
        unicodedata.normalize("NFC", re.sub(FORMULA_GUARD, r"\1", cell.strip(PADDING)))
        for cell in cells
    ]
    counts = Counter(names)
    for name, count in counts.items():
        if name and count > 1:
            places = ", ".join(str(i + 1) for i, other in enumerate(names) if other == name)
            raise options.error(
                f"the column name {name!r} is repeated (columns {places}). "
                "Give each column its own name."
            )
    for i, name in enumerate(names):
        refuse_pattern(name)
        if not name:
            names[i] = f"column_{i + 1}"
            while names[i] in counts:
                names[i] += "_"
    return names


def match_names(wanted: Sequence[str], names: Sequence[str]) -> set[str]:
    """The names that `wanted` means: exactly, else ignoring case and padding."""
    exact = set(wanted) & set(names)
    loose = {fold(name) for name in wanted if name not in exact}
    return exact | {name for name in names if fold(name) in loose}


def kept_as_text(names: Sequence[str], options: Options) -> set[str]:
    unparsed = set() if options.parse is None else set(names) - match_names(options.parse, names)
    return unparsed | match_names(options.text, names)


def is_id_name(name: str) -> bool:
    """Whether the name is like id, customer_id or TransactionID."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)
    return bool(words) and words[-1].lower() in _ID_WORDS
