"""Column names: cleaned, counted and matched."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import count

from glim_rs import checks
from glim_rs.tables.cells import PADDING
from glim_rs.tables.levels import fold
from glim_rs.tables.read.options import Options
from glim_rs.tables.table import MAX_COLUMNS, refuse_pattern

_ID_WORDS = {"id", "uuid", "guid", "key", "hash", "token", "iban", "ssn"}


def check_width(width: int, options: Options) -> None:
    if width > MAX_COLUMNS:
        raise options.error(
            f"has {width:,} columns, and the limit is {MAX_COLUMNS:,}. Keep the ones that matter, "
            "and check that each row is one case."
        )


def clean_names(cells: Sequence[str], options: Options) -> list[str]:
    """Trimmed, distinct names. A blank one is called after its place, as in column_3, and a
    repeated one as pandas calls it, as in score.1."""
    check_width(len(cells), options)
    written = [unicodedata.normalize("NFC", cell.strip(PADDING)) for cell in cells]
    taken, names, renamed = set(written), dict[str, None](), []
    for place, name in enumerate(written, 1):
        refuse_pattern(name)
        if not name:
            name = next(n for k in count() if (n := f"column_{place}{'_' * k}") not in taken)
        elif name in names:
            name = next(n for k in count(1) if (n := f"{name}.{k}") not in taken)
            renamed.append(name)
        taken.add(name)
        names[name] = None
    if renamed:
        options.notice(
            f"column names are repeated, so the later ones are called {checks.listing(renamed)}. "
            "In a text file or workbook, one that only copies the first is not used."
        )
    return [*names]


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
