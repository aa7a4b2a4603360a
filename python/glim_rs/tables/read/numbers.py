"""Tell whether a column of text holds numbers, and read them."""

import re
from dataclasses import dataclass

import polars as pl

from glim_rs.tables.cells import (
    CURRENCY,
    FORMULA_GUARD,
    NUMBER_GAPS,
    PADDING,
    TEXT_GAPS,
    shorten,
)
from glim_rs.tables.read.names import is_id_name
from glim_rs.tables.read.options import Options, flag

# A thousand times more under one decimal mark than under the other.
AMBIGUOUS = r"^[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}$"

_ZERO_PADDED = r"^0[0-9]|^\+[0-9]{8}"  # Codes and telephone numbers.
_MAYBE_NUMBER = r"(?i)^[^\p{L}]*(?:\d[^\p{L}]*(?:e[-+]?\d+\W*)?|inf\W*|infinity\W*)$"
_SAMPLE = 200


def _pattern(decimal: str) -> str:
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    whole = "|".join(
        [
            "[0-9]+",
            *(f"[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+" for mark in (group, " ", "'")),
            f"[1-9][0-9]?(?:{group}[0-9]{{2}})+{group}[0-9]{{3}}{point}[0-9]+",  # Lakhs.
            *(["[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"] if decimal == "." else []),
        ]
    )
    number = rf"(?:(?:{whole})(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    return rf"^[-+]?(?:{number}|(?i:inf|infinity))$"


_PATTERNS = {decimal: _pattern(decimal) for decimal in ".,"}


@dataclass(frozen=True)
class Numerals:
    """A column of numbers that is still text, with the decimal marks that fit all of it."""

    written: pl.Series
    bare: pl.Series  # Without currency and percent signs, and with a leading minus.
    marks: str
    is_percent: bool = False
    values: pl.Series | None = None  # Set if they have been read already.

    def first_ambiguous(self) -> int | None:
        """The first row whose value depends on a decimal mark that the column leaves open."""
        if len(self.marks) < 2:
            return None
        rows = self.bare.str.contains("[.,]").arg_true()
        return int(rows[0]) if len(rows) else None

    def parse(self, decimal: str) -> pl.Series:
        if self.values is not None:
            return self.values
        group = "," if decimal == "." else "."
        plain = self.bare.str.replace_all(f"[{group} ']", "").str.replace(",", ".", literal=True)
        if self.is_percent:
            # Shift the point, as dividing would round: 0.7 / 100 is not 0.007.
            shifted = (plain + "e-2").cast(pl.Float64, strict=False)
            return shifted.fill_null(plain.cast(pl.Float64) / 100)
        whole = plain.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == plain.null_count() else plain.cast(pl.Float64)


def whole_if_possible(column: pl.Series) -> pl.Series:
    """For formats that have floats only."""
    if column.dtype == pl.Float64 and ((column == column.floor()) & (column.abs() < 2**63)).all():
        return column.cast(pl.Int64)
    return column


def plain_integers(column: pl.Series) -> pl.Series | None:
    """The fast path: the column as Int64 if it is nothing but ordinary whole numbers."""
    for part in (column.head(_SAMPLE), column):
        whole = part.cast(pl.Int64, strict=False)
        if whole.null_count() != part.null_count():
            return None
    if whole.null_count() == len(whole):
        return None
    # Text that sorts before "1" is 0, negative or suspect, and few cells are the last.
    suspects = column.filter((column < "1") & (column != "0") & (whole >= 0))
    return None if suspects.str.contains(_ZERO_PADDED).any() else whole


def plain_decimal_commas(column: pl.Series, options: Options) -> Numerals | None:
    """The fast path for numbers like 12,5, with no other marks."""
    proof = column.head(_SAMPLE).str.contains(r",(?:[0-9]{1,2}|[0-9]{4,})$").any()
    if not proof or options.decimal == "." or column.str.contains(".", literal=True).any():
        return None
    values = column.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if values.null_count() != column.null_count():
        return None
    return Numerals(column, column, ",", values=values)


def may_be_numbers(cells: pl.Series) -> bool:
    """Whether any cell is like a number, or there are only gaps that cannot be levels."""
    return (
        cells.str.contains(_MAYBE_NUMBER).any()
        or cells.str.strip_chars(PADDING).is_in(TEXT_GAPS).all()
    )


def find_numbers(column: pl.Series, options: Options) -> pl.Series | Numerals | None:
    """The column as numbers, as numerals that await a decimal mark, or None if it is text."""
    text = column.str.strip_chars(PADDING)
    values = text.cast(pl.Float64, strict=False)
    others = text.filter(values.is_null()).drop_nulls().unique()
    is_gap = others.str.to_lowercase().is_in(NUMBER_GAPS)
    gaps = others.filter(is_gap).to_list()
    text = text.set((text.is_in(gaps) | values.is_nan()).fill_null(False), None)
    if not text.count():
        return text.cast(pl.Float64)
    if is_gap.all():
        # Python-style numbers throughout; only a possible thousands point needs more care.
        if _is_code(text, options):
            return None
        whole = text.cast(pl.Int64, strict=False)
        if whole.null_count() == text.null_count():
            return whole
        if options.decimal != "," and not _could_be_grouped(text):
            return text.cast(pl.Float64)
    return _numerals(text, options)


def _could_be_grouped(text: pl.Series) -> bool:
    return all(part.str.contains(_PATTERNS[","]).all() for part in (text.head(_SAMPLE), text))


def _is_code(text: pl.Series, options: Options) -> bool:
    """Whether these are digits that a number would not keep: 007, or too many for Int64."""
    digits = r"^[-+]?[0-9]+$"
    if not all(part.str.contains(digits).all() for part in (text.head(_SAMPLE), text)):
        return False
    codes = text.filter(
        text.str.contains(_ZERO_PADDED) | text.cast(pl.Int64, strict=False).is_null()
    ).drop_nulls()
    if codes.is_empty():
        return False
    if not is_id_name(text.name) and text.drop_nulls().n_unique() < text.count():
        options.notice(
            f"column {text.name!r} is kept as text, since {shorten(codes[0])} would not survive "
            "as a number. If it is a quantity, save it without leading zeros."
        )
    return True


def _undress(text: pl.Series) -> pl.Series:
    """Take off currency and percent signs, and bring every kind of minus to the front."""
    return (
        text.str.replace(FORMULA_GUARD, "${1}")
        .str.normalize("NFKC")
        .str.replace_many(["\u2212", "\u2013", "\u2019"], ["-", "-", "'"])
        .str.replace(rf"^([-+(]?) *{CURRENCY} *| *(?:{CURRENCY}|%)(\)?)$", "${1}${2}")
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-${1}${2}")
    )


def _numerals(text: pl.Series, options: Options) -> Numerals | None:
    bare = _undress(text)
    fits = {mark: bare.str.contains(_PATTERNS[mark]) for mark in options.decimal or ".,"}
    marks = "".join(mark for mark, fit in fits.items() if fit.all())
    if marks:
        if _is_code(bare, options):
            return None
        _check_units(text, options)
        is_percent = text.str.contains("%", literal=True).any()
        if is_percent:
            options.notice(f"column {text.name!r} holds percentages, read as fractions of 1.")
        return Numerals(text, bare, marks, is_percent)
    if options.decimal and bare.str.contains(_PATTERNS[".,".replace(options.decimal, "")]).all():
        raise _stray(text, fits[options.decimal], options, contradicts=True)

    fit = max(fits.values(), key=lambda fit: fit.sum())
    numbers, strays = text.filter(fit), text.filter(~fit)
    if numbers.is_empty() or is_id_name(text.name) or numbers.str.contains(r"^0[0-9]+$").any():
        return None
    either = bare.str.contains(f"{_PATTERNS['.']}|{_PATTERNS[',']}")
    few_cells = len(strays) <= max(text.count() / 10, min(2, len(numbers)))
    few_words = strays.n_unique() <= 3 and numbers.n_unique() > 10
    if few_cells or few_words or either.all():
        raise _stray(text, fit, options)
    if len(numbers) >= text.count() / 3:
        options.notice(
            f"column {text.name!r} mixes numbers ({len(numbers):,} cells) with text "
            f"({len(strays):,}, such as {shorten(strays[0])}), and is kept as text. "
            f"Confirm with {flag('text', text.name)}, or name gaps with {flag('missing')}."
        )
    return None


def _check_units(text: pl.Series, options: Options) -> None:
    """Signs may come off only if the numbers are then on one scale."""
    signs = text.str.extract(f"({CURRENCY}|%)")
    kinds = signs.drop_nulls().unique(maintain_order=True).to_list()
    if len(kinds) > 1:
        odd = signs == kinds[1]
    elif kinds == ["%"]:
        odd = signs.is_null() & text.str.contains("[1-9]")
    else:
        return
    if odd.any():
        row = odd.arg_true()[0]
        raise options.error(
            f"column {text.name!r} mixes units: {shorten(text.filter(signs == kinds[0])[0])}, but "
            f"{shorten(text[row])} in data row {row + 1:,}. Convert them to one unit, or keep the "
            f"column as text with {flag('text', text.name)}."
        )


def _stray(
    text: pl.Series, fit: pl.Series, options: Options, contradicts: bool = False
) -> Exception:
    rows = (~fit).arg_true()
    cell = text[rows[0]]
    place = f"data row {rows[0] + 1:,} has {shorten(cell)}"
    if contradicts:
        return options.error(
            f"in column {text.name!r}, {place}, which does not fit "
            f"{flag('decimal', str(options.decimal))}. Leave that out or change it."
        )
    more = f" (one of {len(rows):,} such cells)" if len(rows) > 1 else ""
    why = (
        ", whose marks differ from the others'" if re.fullmatch(r"[-\d]+[.,][\d.,]+", cell) else ""
    )
    return options.error(
        f"column {text.name!r} holds numbers, but {place}{why}{more}. Correct it, mark it as a gap "
        f"with {flag('missing', cell[:40])}, or keep the column as text with "
        f"{flag('text', text.name)}."
    )
