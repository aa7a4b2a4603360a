"""Tidy a column of text: padding, gaps, and one spelling for each level."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection

import polars as pl

from glim_rs.tables.cells import FORMULA_GUARD, PADDING, TEXT_GAPS, shorten
from glim_rs.tables.conventions import without_markers
from glim_rs.tables.read.names import is_id_name
from glim_rs.tables.read.options import Options, flag

_MOST_LEVELS = 1000
_LEVELS_PER_ROW = 0.7  # With more, the cells name things rather than classes of them.


def as_written(column: pl.Series, options: Options, *, guarded: bool) -> pl.Series:
    """A column that the caller wants as text. Only empty cells and their own markers are gaps."""
    text = without_markers(column.cast(pl.String).replace("", None), options.missing)
    return text.str.replace(FORMULA_GUARD, "${1}") if guarded else text


def distinct_cells(column: pl.Series) -> pl.Series:
    """Each cell that occurs. Ids keep any repeats, as hashing them would spare nothing."""
    cells = column.drop_nulls()
    return cells if cells.head(2 * _MOST_LEVELS).n_unique() > 1.9 * _MOST_LEVELS else cells.unique()


def tidy_text(
    column: pl.Series, written: pl.Series, options: Options, *, guarded: bool
) -> pl.Series:
    """Trim the cells, turn markers into nulls and unify spellings.

    The work is done on the distinct cells, `written`: most columns have few.
    """
    gaps, are_levels = TEXT_GAPS.union(options.missing), len(written) <= _MOST_LEVELS
    cells = written if are_levels else _may_change(written, gaps)
    tidy = cells.str.strip_chars(PADDING)
    if "NA" not in options.missing and (tidy == "NA").any() and _na_is_a_code(written):
        gaps -= {"NA"}
        options.notice(
            f"column {column.name!r} holds short codes, so NA is kept as one of them. "
            f"If it marks a gap, say {flag('missing', 'NA')}."
        )
    tidy = tidy.set(tidy.is_in(gaps), None)
    if guarded and tidy.str.starts_with("'").any():
        tidy = tidy.str.replace(FORMULA_GUARD, "${1}")
    column = _replace(column, cells, tidy)
    if are_levels and not is_id_name(column.name):
        column = _unify(column, tidy.drop_nulls().unique().to_list(), options)
    return column


def as_booleans(column: pl.Series) -> pl.Series | None:
    """The column as Boolean if it holds only true and false, in any letter case."""
    for part in (column.head(100), column):
        levels = part.drop_nulls().unique()
        words = levels.str.strip_chars(PADDING).str.to_lowercase()
        known = words.is_in(["true", "false"])
        if not (known | levels.str.strip_chars(PADDING).is_in(TEXT_GAPS)).all():
            return None
    if not known.any():
        return None
    return column.replace_strict(
        levels.filter(known), words.filter(known) == "true", default=None, return_dtype=pl.Boolean
    )


def _may_change(cells: pl.Series, gaps: Collection[str]) -> pl.Series:
    """Those that are as short as a gap, or whose ends may be padding or an apostrophe."""
    text = pl.first().cast(pl.Binary).bin
    ends = (text.get(at, null_on_oob=True).is_between(ord("("), ord("~")) for at in (0, -1))
    is_long = text.size() > max(len(gap.encode()) for gap in gaps)
    return cells.to_frame().lazy().filter(~pl.all_horizontal(is_long, *ends)).collect().to_series()


def _replace(column: pl.Series, old: pl.Series, new: pl.Series) -> pl.Series:
    changed = old.ne_missing(new)
    old, new = old.filter(changed), new.filter(changed)
    first = old.is_first_distinct()
    return column.replace(old.filter(first), new.filter(first)) if len(old) else column


def _na_is_a_code(cells: pl.Series) -> bool:
    """Among DE, US and EU, NA is Namibia or North America."""
    levels = cells.str.strip_chars(PADDING)
    others = levels.filter(~levels.is_in(TEXT_GAPS) & (levels != "NO"))
    short = others.str.contains(r"^[A-Z]{2,5}$").all()
    return short and others.str.contains(r"^(?:[A-Z]{2}|EMEA|APAC)$").any()


def _key(level: str) -> str:
    key = " ".join(unicodedata.normalize("NFKC", level).casefold().split())
    return re.sub(r"(?<=\w)\.$", "", key)


def _unify(column: pl.Series, levels: list[str], options: Options) -> pl.Series:
    groups: dict[str, list[str]] = defaultdict(list)
    for level in levels:
        groups[_key(level)].append(level)
    if len(groups) == len(levels) or len(groups) > _LEVELS_PER_ROW * column.count():
        return column
    counts = dict(column.alias("level").value_counts().iter_rows())
    spelling: dict[str, str] = {}
    for _, group in sorted(groups.items()):
        # Ties go by the alphabet, so that the order of the rows does not matter.
        best, *rest = sorted(group, key=lambda level: (-counts[level], level))
        spelling |= dict.fromkeys(rest, best)
    examples = ", ".join(f"{shorten(a)} as {shorten(b)}" for a, b in list(spelling.items())[:3])
    options.notice(
        f"in column {column.name!r}, read {examples}{', and more' * (len(spelling) > 3)}. "
        f"If they differ, say {flag('text', column.name)}."
    )
    return column.replace(spelling)
