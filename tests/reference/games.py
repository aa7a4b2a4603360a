"""Seeded random games, as plain numbers and as glim-rs objects."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from glim_rs import Choice, Feature, Game, LinearPolicy

COSTS = ["quadratic", "l2", "l1", "linf", "mahalanobis", "separable"]
LEVELS = ["a", "b", "c"]


@dataclass
class Case:
    X: np.ndarray
    codes: np.ndarray  # -1 is missing
    multipliers: np.ndarray
    weights: np.ndarray
    level_weights: np.ndarray
    prices: np.ndarray
    bias: float
    reach: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    direction: np.ndarray
    whole: np.ndarray
    cost: str
    cost_weights: np.ndarray | None
    cost_scale: float

    @property
    def names(self):
        return [f"x{k}" for k in range(len(self.reach))]

    @property
    def choices(self):
        return [f"c{k}" for k in range(self.codes.shape[1])]

    def frame(self):
        columns = {f"x{k}": values for k, values in enumerate(self.X.T)}
        for name, codes in zip(self.choices, self.codes.T, strict=True):
            columns[name] = pl.Series(
                [LEVELS[c] if c >= 0 else None for c in codes], dtype=pl.String
            )
        return pl.DataFrame(columns | {"effort": self.multipliers})

    def policy(self):
        weights = {f"x{k}": weight for k, weight in enumerate(self.weights)}
        for name, row in zip(self.choices, self.level_weights, strict=True):
            weights[name] = dict(zip(LEVELS, row, strict=True))
        return LinearPolicy(weights, self.bias)

    def game(self, **options):
        features = {
            name: Feature(
                self.reach[k], str(self.direction[k]), self.lower[k], self.upper[k], self.whole[k]
            )
            for k, name in enumerate(self.names)
        }
        for name, row in zip(self.choices, self.prices, strict=True):
            features[name] = Choice({n: p for n, p in zip(LEVELS, row, strict=True) if p < np.inf})
        return Game(
            features,
            self.cost,
            self.cost_scale,
            cost_weights=self.cost_weights,
            cost_column="effort",
            **options,
        )

    def codes_of(self, frame):
        codes = [
            [-1 if v is None else LEVELS.index(v) for v in frame[name]] for name in self.choices
        ]
        return np.array(codes, dtype=int).reshape(len(self.choices), frame.height).T

    def scores(self, X, codes):
        """Summed from the bias on, column by column, as rounding decides on the boundary."""
        levels = np.where(codes >= 0, self.level_weights[np.arange(codes.shape[1]), codes], 0)
        terms = np.nan_to_num(X).astype(float) * self.weights
        return sum([*terms.T, *levels.T], self.bias)

    def box(self, row):
        """How far each movable column may go down and up, in the table's units."""
        x = self.X[row, : len(self.reach)].astype(float)
        down = np.where(self.direction == "up", 0, np.minimum(self.lower - x, 0))
        up = np.where(self.direction == "down", 0, np.maximum(self.upper - x, 0))
        return np.where(np.isnan(x), 0, down), np.where(np.isnan(x), 0, up)

    def numeric_cost(self, u):
        if self.cost == "mahalanobis":
            return np.einsum("...i,ij,...j", u, self.cost_weights, u)
        if self.cost == "separable":
            return np.maximum(u @ self.cost_weights, 0)
        if self.cost == "quadratic":
            return (u * u).sum(axis=-1)
        return np.linalg.norm(u, {"l1": 1, "l2": 2, "linf": np.inf}[self.cost], axis=-1)

    def paid(self, row, X, codes):
        """What it costs `row` to become each of these rows, as a share of the gain."""
        changes = np.nan_to_num(X.astype(float) - self.X[row])[..., :-1]
        prices = self.prices[np.arange(codes.shape[-1]), codes]
        cost = self.numeric_cost(changes / self.reach)
        cost = cost + np.where(codes != self.codes[row], prices, 0).sum(axis=-1)
        return cost * self.cost_scale * self.multipliers[row]

    def combinations(self, row, values):
        """`row` with every combination of its movable columns' `values` and of levels."""
        levels = [[code] if code < 0 else range(len(LEVELS)) for code in self.codes[row]]
        axes = np.meshgrid(*values, [self.X[row, -1]], *levels, indexing="ij")
        grid, width = np.reshape(axes, (len(axes), -1)).T.astype(float), self.X.shape[1]
        return grid[:, :width], grid[:, width:].astype(int)

    def assert_obeyed(self, result):
        """The moves are allowed, cost what is reported, and leave all else bit for bit."""
        rows, width = self.X.shape
        X, codes = result.features[:, :width].to_numpy(), self.codes_of(result.features)
        untouched = np.isnan(self.X) | ~result.moved[:, None] | (np.arange(width) == width - 1)
        assert X[untouched].tobytes() == self.X[untouched].tobytes()
        switched = codes != self.codes
        assert not switched[(self.codes < 0) | ~result.moved[:, None]].any()
        changes = np.nan_to_num(X.astype(float) - self.X)[:, :-1]
        down, up = self.box(slice(None))
        assert ((down <= changes) & (changes <= up)).all()
        assert (changes[:, self.whole] % 1 == 0).all()
        assert (result.moved == (changes.any(axis=1) | switched.any(axis=1))).all()
        paid = self.paid(np.arange(rows), X, codes)
        assert (abs(result.cost - paid) <= 2e-4 + 1e-5 * paid).all(), (result.cost, paid)


def random_case(seed, cost, rows=12, continuous=3, whole=0, choices=0, gaps=0.08, dtype=np.float64):
    """The last numeric column is fixed. Some values start outside their bounds."""
    rng = np.random.default_rng(seed)
    d = continuous + whole
    is_whole = rng.permutation(np.arange(d) < whole)
    X = 1.5 * rng.normal(size=(rows, d + 1))
    X[:, :d][:, is_whole] = np.rint(X[:, :d][:, is_whole])
    X[rng.random(X.shape) < gaps] = np.nan
    codes = np.where(rng.random((rows, choices)) < gaps, -1, rng.integers(3, size=(rows, choices)))
    bounded = (rng.random((2, d)) < 0.7) | is_whole | (cost == "separable")
    root = rng.normal(size=(d, d))
    cost_weights = {
        "mahalanobis": root @ root.T / d + 0.2 * np.eye(d),
        "separable": rng.normal(0.3, 1, d),
    }
    weights = rng.normal(size=d + 1) * (rng.random(d + 1) > 0.1)
    if cost == "separable":
        weights = (
            np.abs(weights)
            * np.append(np.sign(cost_weights[cost]), 1)
            * rng.choice([1, 1, 1, -1], d + 1)
        )
    return Case(
        X=X.astype(dtype),
        codes=codes,
        multipliers=rng.choice([0.5, 1.0, 2.0], rows),
        weights=weights,
        level_weights=rng.normal(size=(choices, 3)),
        prices=np.where(
            rng.random((choices, 3)) < 0.2, np.inf, rng.uniform(0.05, 0.8, (choices, 3))
        ),
        bias=-1.5,
        reach=rng.uniform(0.7, 3, d),
        lower=np.where(bounded[0], -rng.uniform(0.5, 2.7, d), -np.inf),
        upper=np.where(bounded[1], rng.uniform(0.5, 2.7, d), np.inf),
        direction=rng.choice(["both", "both", "both", "up", "down"], d),
        whole=is_whole,
        cost=cost,
        cost_weights=cost_weights.get(cost),
        cost_scale=rng.uniform(0.5, 1.5),
    )


def tiny_case(seed, cost, rows=8):
    """Small whole numbers everywhere, so that moves often end exactly on the boundary, cost exactly
    the gain, or tie with each other. Weights in tenths leave the boundary to rounding."""
    rng = np.random.default_rng(seed)
    d, choices = rng.integers(1, 4), rng.choice([0, 0, 1, 1, 2])
    whole = rng.random(d) < rng.choice([0.3, 0.7, 1])
    whole[2:] |= ~whole[:2].any()
    X = rng.integers(4, size=(rows, d + 1)).astype(rng.choice(["f4", "f8", "f8"]))
    X[rng.random(X.shape) < 0.05] = np.nan
    # A high cost_scale with low costs is the same game, in other units.
    unit = rng.choice([1, 1, 1 / 1024]) if cost in ("mahalanobis", "separable") else 1
    root = rng.integers(-1, 2, (d, d))
    cost_weights = {
        "mahalanobis": unit * (root @ root.T + np.eye(d)) / 2,
        "separable": unit * rng.integers(-2, 7, d) / rng.choice([2, 4, 10]),
    }
    is_open = (rng.random((2, d)) < 0.15) & (cost not in cost_weights)
    parts = rng.choice([1, 10])
    return Case(
        X=X,
        codes=np.where(
            rng.random((rows, choices)) < 0.05, -1, rng.integers(3, size=(rows, choices))
        ),
        multipliers=rng.choice([0.5, 1.0, 1.0, 2.0], rows),
        weights=rng.choice([-7, -6, -3, -2, -1, 0, 1, 1, 2, 3, 3, 6, 7], d + 1) / parts,
        level_weights=rng.integers(-3, 7, (choices, 3)) / parts,
        prices=unit * rng.choice([0, 0.1, 0.25, 0.5, 0.5, 1, np.inf], (choices, 3)),
        bias=-rng.integers(-3, 16) / parts,
        reach=rng.integers(1, 5, d).astype(float),
        lower=np.where(is_open[0], -np.inf, rng.integers(-1, 2, d)),
        upper=np.where(is_open[1], np.inf, rng.integers(2, 6, d)),
        direction=rng.choice(["both", "both", "both", "up", "down"], d),
        whole=whole,
        cost=cost,
        cost_weights=cost_weights.get(cost),
        cost_scale=rng.choice([1, 1, 2]) / unit,
    )
