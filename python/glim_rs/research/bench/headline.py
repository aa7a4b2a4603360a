"""The real and full-size tables that the speed targets are set on. All use the default game."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from glim_rs import read_table
from glim_rs.datasets.storage import data_folder
from glim_rs.research.bench.labeled_table import LabeledTable, data_set
from glim_rs.research.bench.shapes import SHAPES
from glim_rs.research.bench.table_kernels import Targets
from glim_rs.research.bench.timed import NotApplicableError
from glim_rs.research.experiments.sources import TITLES
from glim_rs.tables.labeled import labeled

NAME = "headline"
"""Names all of these tables, and also the kernels that they are summed up by."""
KERNELS = ("fit", "respond", "run", "attention fit")
CENSUS_LABEL = "income_gt_50k"
Titled = tuple[str, LabeledTable]


@dataclass(frozen=True)
class Entry:
    load: Callable[[int | None], Titled]
    """Takes a number of rows, or None for the full size."""
    targets: Targets = field(default_factory=lambda: Targets(fit=1, respond=4))


def _copies(name: str, full: int, rows: int | None) -> Titled:
    """As many copies of the rows at hand as make about `full` rows."""
    found = data_set(name).rows
    count = found.features.height
    at = np.arange(count * max(1, round(full / count)))[:rows] % count
    copies = f", {len(at) / count:.3g} copies of {count:,} rows" * (len(at) > count)
    return TITLES[name] + copies, LabeledTable(found.features[at], found.qualified[at])


def _census(rows: int | None) -> Titled:
    path = data_folder() / "census_kdd" / "train.parquet"
    if not os.path.isfile(path):
        raise NotApplicableError(
            f"{path} was not found. Put the training rows of UCI's Census-Income (KDD) there, "
            f"with the label in {CENSUS_LABEL}."
        )
    found = labeled(
        read_table(path, text=[CENSUS_LABEL])[:rows], CENSUS_LABEL, "50000+.", ["instance_weight"]
    )
    return "Census-Income (KDD)", LabeledTable(found.features, found.qualified)


def _generated(name: str, rows: int | None) -> Titled:
    shape = SHAPES[name]
    return f"{shape.like} shape, generated", shape.generate(rows or shape.rows)


REAL: Mapping[str, Entry] = {
    "credit-copies": Entry(partial(_copies, "credit", 600_000)),
    "phiusiil-copies": Entry(partial(_copies, "phiusiil", 235_795)),
    "census-kdd": Entry(_census),
}
_LARGE = partial(Targets, respond=4, run=6, attention=1.5)
TABLES: Mapping[str, Entry] = {
    **REAL,
    **{
        name: Entry(partial(_generated, name), targets)
        for name, targets in {
            "generated-phiusiil": _LARGE(fit=1),
            "generated-paysim": _LARGE(fit=1),
            "generated-cisfraud": _LARGE(fit_on_matrix=1, fit_memory=2),
        }.items()
    },
}
