"""Find the rows and columns of a sheet or text file that are not data."""

from typing import Literal

import polars as pl

from glim_rs.tables.cells import NUMBER_GAPS, PADDING, is_word, shorten
from glim_rs.tables.read.layout import Layout
from glim_rs.tables.read.options import Options

TOTAL = r"(?i:(?:grand |sub-?)?totals?|sum|summe|gesamt):?"
_LONGEST_TITLE = 4  # Rows.


def keep_data(frame: pl.DataFrame, layout: Layout, options: Options) -> pl.DataFrame:
    """The frame without empty rows, repeated headers, titles, notes and totals."""
    used = frame.drop(_empty_unnamed(frame, layout))
    if used.is_empty():
        return frame.clear()
    blank, header = _blank_rows(used), _header_rows(used, layout)
    # Where every other row is empty, an empty row sets nothing apart.
    gap = blank if blank.sum() < (frame.height - 2) / 2 or frame.height < 8 else blank & False
    skipped = blank | header
    if header.any():
        options.notice(f"skipped {header.sum()} row(s) that repeat the header.")
    if skipped.any():
        skipped |= _titles_and_notes(used, blank, gap, header, layout, options)
    ends_section = ~skipped & (skipped & (gap | ~blank)).shift(-1, fill_value=True)
    ends_section |= ~skipped & skipped.cum_min(reverse=True).shift(-1, fill_value=True)
    if (~skipped).sum() > 2:
        skipped.scatter(_totals(used, ends_section, options), True)
    return frame.filter(~skipped) if skipped.any() else frame


def spare_columns(frame: pl.DataFrame, layout: Layout, options: Options) -> frozenset[str]:
    """Empty columns without a name, and those that repeat an earlier one in name and cells."""
    first: dict[str, str] = {}
    copies = [
        name
        for name, written in zip(frame.columns, layout.header, strict=False)
        if written
        and first.setdefault(written, name) != name
        and options.parse is None
        and name not in options.text
        and frame[name].equals(frame[first[written]])
    ]
    return frozenset([*_empty_unnamed(frame, layout), *copies])


def _empty_unnamed(frame: pl.DataFrame, layout: Layout) -> list[str]:
    pairs = zip(frame, layout.header, strict=False)
    return [column.name for column, written in pairs if not written and _is_empty(column).all()]


def _is_empty(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String:
        return (column.str.strip_chars(PADDING) == "").fill_null(True)
    return column.is_null()


def _trimmed(column: pl.Series) -> pl.Series:
    return column.cast(pl.String).str.strip_chars(PADDING).replace("", None)


def _blank_rows(frame: pl.DataFrame) -> pl.Series:
    blank = pl.repeat(True, frame.height, eager=True)
    # Numbers are the cheapest to check, and one full column settles it.
    for column in sorted(frame, key=lambda column: column.dtype == pl.String):
        blank &= _is_empty(column)
        if not blank.any():
            break
    return blank


def _header_rows(frame: pl.DataFrame, layout: Layout) -> pl.Series:
    """Sections, and files joined end to end, repeat their header."""
    written = dict(zip(layout.names, layout.header, strict=True))
    can_repeat = frame.width > 1 and all(
        column.dtype == pl.String or not is_word(written[column.name]) for column in frame
    )
    repeats = pl.repeat(can_repeat and any(map(is_word, layout.header)), frame.height, eager=True)
    for column in frame:
        if not repeats.any():
            break
        repeats &= _trimmed(column).fill_null("").str.to_lowercase() == written[column.name].lower()
    return repeats


def _titles_and_notes(
    frame: pl.DataFrame,
    blank: pl.Series,
    gap: pl.Series,
    header: pl.Series,
    layout: Layout,
    options: Options,
) -> pl.Series:
    """Rows of a text or two that stand apart: above a repeated header, or after an empty row."""
    texts = [_trimmed(column) for column in frame if column.dtype == pl.String]
    if frame.width < 2 or not texts:
        return blank & False
    text = pl.select(pl.coalesce(texts)).to_series()
    filled = pl.DataFrame([~_is_empty(column) for column in frame]).sum_horizontal()
    is_text = text.str.contains(r"\p{L}") & ~text.str.to_lowercase().is_in(NUMBER_GAPS)
    lone = is_text.fill_null(False) & ~header & (filled == 1)
    # Above a header, a title may also be a year, or have two cells.
    sparse = ((filled == 1) | (is_text.fill_null(False) & (filled == 2))) & ~header

    def near(mark: pl.Series, run: pl.Series, side: Literal["forward", "backward"]) -> pl.Series:
        """Whether only a few rows of `run` lie between each row and a marked one."""
        return mark.set(run, None).fill_null(strategy=side, limit=_LONGEST_TITLE).fill_null(False)

    at_end = (lone | blank).cum_min(reverse=True)
    after_blank = blank.set(lone, None).forward_fill()
    notes = lone & at_end & after_blank & ~_is_empty(frame[:, 0]) & text.str.contains(" ")
    notes = notes.fill_null(False)
    titles = (
        (sparse & near(gap, sparse, "forward") & near(header, sparse | blank, "backward"))
        | (lone & layout.titled & near(header, lone | blank, "backward"))
        | (lone & near(gap, lone, "forward") & ~at_end & (frame.width > 2))
    )
    for found, at_foot in ((titles, False), (notes, True)):
        if found.any():
            announce_skipped(text.filter(found)[0] or "", at_foot, options)
    return notes | titles


def announce_skipped(text: str, at_foot: bool, options: Options) -> None:
    if at_foot:
        options.notice(f"skipped the note below the table, {shorten(text)}.")
    else:
        options.notice(
            f"skipped titles among the rows, such as {shorten(text)}, and read all sections as "
            "one table."
        )


def _totals(frame: pl.DataFrame, ends_section: pl.Series, options: Options) -> list[int]:
    """The rows that close a section with a label such as Total and then only numbers."""
    ends = frame.filter(ends_section)
    if pl.String not in ends.dtypes[:20]:
        return []
    labels = pl.select(pl.coalesce([_trimmed(column) for column in ends[:, :20]])).to_series()
    labeled = labels.str.contains(f"^{TOTAL}$").fill_null(False)
    totals = {}
    for place in ends_section.arg_true().filter(labeled):
        row = {k: str(v).strip(PADDING) for k, v in enumerate(frame.row(place)) if v is not None}
        (column, _), *others = ((k, cell) for k, cell in row.items() if cell)
        # A label that other rows have too is a level.
        is_level = ((frame[:, column] == frame[place, column]) & ~ends_section).any()
        if others and not is_level and not any(is_word(cell) for _, cell in others):
            totals[place] = ", ".join(filter(None, row.values()))
    if totals:
        options.notice(f"skipped each row of totals, such as {shorten(totals[min(totals)])}.")
    return [*totals]
