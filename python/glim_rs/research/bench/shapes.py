"""Generated tables with the sizes and column kinds of the paper's large sets, and nothing else of
theirs."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from glim_rs.research.bench.labeled_table import LabeledTable

FACTORS = 8
MISSING_PATTERNS = 15
"""Columns go missing in groups, as those of one source do."""


@dataclass(frozen=True)
class Shape:
    like: str
    rows: int
    kinds: dict[str, int]
    unqualified: float
    missing: float = 0.0

    def describe(self) -> str:
        kinds = ", ".join(f"{count} {kind}" for kind, count in self.kinds.items())
        missing = f"; about {self.missing:.0%} of the cells are empty" if self.missing else ""
        return f"with the column kinds of {self.like} ({kinds}{missing})"

    def generate(self, rows: int) -> LabeledTable:
        """Columns share a few hidden factors, which also decide the label."""
        generator = np.random.default_rng(0)
        factors = generator.standard_normal((FACTORS, rows), dtype=np.float32)
        shares = np.linspace(0, 2 * self.missing, MISSING_PATTERNS)
        absent = [np.flatnonzero(generator.random(rows) < share) for share in shares]
        columns: list[pl.Series] = []
        for kind, count in self.kinds.items():
            for index in range(count):
                loadings = generator.standard_normal(FACTORS, dtype=np.float32)
                values = 0.7 / np.linalg.norm(loadings) * loadings @ factors
                values += 0.7 * generator.standard_normal(rows, dtype=np.float32)
                column = _column(kind, index, values).alias(f"{kind}_{index}")
                columns.append(column.scatter(absent[len(columns) % MISSING_PATTERNS], None))
        merit = factors.sum(axis=0) + generator.logistic(size=rows)
        # Even a small table needs some rows of the rare class.
        qualified = merit > np.quantile(merit, max(self.unqualified, 50 / rows))
        return LabeledTable(pl.DataFrame(columns), qualified)


def _column(kind: str, index: int, values: np.typing.NDArray[np.float32]) -> pl.Series:
    if kind == "count":
        return pl.Series(np.exp(1 + values).astype(np.int64))
    if kind == "flag":
        return pl.Series((values > 0.5).astype(np.int64))
    if kind == "amount":
        return pl.Series(np.exp(4 + values.astype(np.float64)).round(2))
    if kind == "id":
        return "C" + pl.Series(np.argsort(values) + 10**8).cast(pl.String)
    levels = (5, 2, 3, 2, 60, 4)[index % 6]
    codes = np.clip((values + 2) / 4 * levels, 0, levels - 1).astype(np.uint32)
    return pl.Series([f"level{k}" for k in range(levels)]).gather(codes)


SHAPES = {
    "generated-phiusiil": Shape("PhiUSIIL", 235_795, {"count": 21, "flag": 19, "amount": 10}, 0.43),
    "generated-cisfraud": Shape(
        "CISFraud", 590_540, {"count": 300, "amount": 99, "text": 31}, 0.035, missing=0.4
    ),
    "generated-paysim": Shape(
        "PaySim", 6_362_620, {"count": 1, "text": 1, "amount": 5, "id": 2, "flag": 1}, 0.0013
    ),
}
