"""What a single cell can look like. The patterns suit both Python's and Polars' engines."""

import re

PADDING = " \t\r\n\0\xa0\u2007\u2009\u200b\u202f\u3000\ufeff"

# Among numbers these can only mean a gap. Compared in lower case.
NUMBER_GAPS = frozenset(
    {"", "?", "-", "--", "\u2013", "\u2014", ".", "na", "n/a", "n.a.", "#n/a", "#na", "<na>"}
    | {"nan", "-nan", "null", "(null)", "none", "nil", "missing", "\\n"}
)
# Among words, None, Nan and - may well be levels or names. Compared exactly.
TEXT_GAPS = frozenset(
    {"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"}
)

CURRENCY = "[$€£¥₹₩₽₺₪]"
# The apostrophe that our writer, like other exporters, puts before a would-be formula.
FORMULA_GUARD = r"^'('* *[=+\-@\t\r])"

_NUMBER = re.compile(
    rf"'?(?:[-+\u2212(]|{CURRENCY}| ){{0,4}}[.,]?\d[\d.,' \xa0\u202f\u2019]*(?:[eE][-+]?\d+)?"
    rf"(?:[-%)]|{CURRENCY}){{0,2}}|[-+]?(?i:inf|infinity)"
)


def is_number(cell: str) -> bool:
    """A loose test, to tell data from names; `numbers` has the strict one."""
    return _NUMBER.fullmatch(cell.strip(PADDING)) is not None


def is_word(cell: str) -> bool:
    """Neither a number nor a gap."""
    return cell.strip(PADDING).lower() not in NUMBER_GAPS and not is_number(cell)


def shorten(cell: str) -> str:
    """The cell in quotes, short enough for a message."""
    return repr(cell if len(cell) <= 40 else cell[:37] + "...")
