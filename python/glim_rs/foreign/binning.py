"""Columns that are cut into bins, by scikit-learn or by optbinning."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glim_rs.foreign.features import Level, NotExactError, Source, through_float32
from glim_rs.tables import Vector
from glim_rs.tables.levels import level_name


def is_optbinning(model: Any, name: str) -> bool:
    return type(model).__name__ == name and type(model).__module__.startswith("optbinning.")


@dataclass(frozen=True)
class Points:
    """An optbinning `Scorecard`, as the step that gives each column's points."""

    card: Any

    def transform(self, frame: Any) -> Any:
        bins, table = self.card._transform(frame, "indices", *["empirical"] * 2), self.card.table()
        points = (
            table["Points"][table["Variable"] == name].to_numpy()[bins[name]] for name in bins
        )
        return np.column_stack([*points])


def process_of(step: Any) -> Any:
    """The `BinningProcess` of a step that is one, or has one."""
    step = step.card if isinstance(step, Points) else step
    step = step.binning_process_ if is_optbinning(step, "Scorecard") else step
    return step if is_optbinning(step, "BinningProcess") else None


def discretized(step: Any, sources: Sequence[Source]) -> list[Source]:
    """By a `KBinsDiscretizer`, whose bins hold their lower edges."""
    outputs: list[Source] = []
    for source, every in zip(sources, step.bin_edges_, strict=True):
        edges = np.asarray(every[1:-1], np.float64)
        limits = np.nextafter(edges, -np.inf)
        binned = _in_bins(source, through_float32(limits) if step.dtype == np.float32 else limits)
        bins = np.where(np.isnan(binned.values), np.nan, np.searchsorted(limits, binned.values))
        features = [bins] if step.encode == "ordinal" else np.c_[: len(edges) + 1] == bins
        outputs += [replace(binned, values=1.0 * own, single=False) for own in features]
    return outputs


def optimally_binned(
    step: Any, sources: Sequence[Source], cells_of: Callable[[Source, Any], Any]
) -> list[Source]:
    """Asks the step itself about every bin and level, so all of its options hold."""
    process, read, cells = process_of(step), {}, {}
    for name, source in zip(process.variable_names, sources, strict=True):
        binning = process.get_binned_variable(name)
        if not type(binning).__name__.endswith("OptimalBinning"):
            raise NotExactError(f"column {source.column!r} has a {type(binning).__name__}")
        if binning.dtype == "numerical":
            codes = np.array(_special_codes(binning), np.float64)
            limits = np.union1d(np.nextafter(np.append(binning.splits, codes), -np.inf), codes)
            read[name] = _in_bins(source, limits)
            cells[name] = read[name].values
        else:
            levels, own = cells_of(source, known_levels(binning))
            read[name] = Level(
                source.column, levels, np.zeros(0), cuts=getattr(source, "cuts", None)
            )
            cells[name] = np.array(own, object)
    rows, pandas = max(map(len, cells.values())), importlib.import_module("pandas")
    frame = pandas.DataFrame({name: np.resize(own, rows) for name, own in cells.items()})
    if is_optbinning(step, "Scorecard"):
        found = step._transform(frame, None, step._metric_special, step._metric_missing)
    else:
        found = step.transform(frame)
    outputs = zip(process.get_support(names=True), np.asarray(found, np.float64).T, strict=True)
    return [replace(read[name], values=values[: len(cells[name])]) for name, values in outputs]


def known_levels(binning: Any) -> Any:
    """Of one categorical variable."""
    levels = [level for group in binning.splits for level in group] + _special_codes(binning)
    return np.array([*{level_name(level): level for level in levels}.values(), np.nan], object)


def _special_codes(binning: Any) -> list[Any]:
    codes = binning.special_codes
    groups = codes.values() if isinstance(codes, dict) else [[] if codes is None else codes]
    return [code for group in groups for code in np.ravel(np.array(group, object)).tolist()]


def _in_bins(source: Source, limits: Vector) -> Level:
    """With a value of the feature from each bin; a bin ends at one of the feature's `limits`."""
    if isinstance(source, Level):
        return source
    cuts = np.unique(source.last_up_to(limits))
    cells = source(np.append(cuts, np.abs(cuts).max(initial=0) * 2 + 1))
    return Level(source.column, None, np.append(cells, source.missing), source.single, cuts)
