"""Generated tables and games, with what real ones have: heavy tails, flags, counts, categories,
gaps, rare classes, and columns that are correlated or useless."""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from glim_rs.training.pretrained import Columns

Array = Any
"""Of NumPy or of JAX."""
NORMAL, SKEWED, SPARSE, FLAG, COUNT = range(5)
FAR = 1e7


class Rows(NamedTuple):
    X: Array
    """Standardized numbers, then indicators of 0 and 1, then a column of ones."""
    sign: Array
    weight: Array
    budget: Array


class Moves(NamedTuple):
    """The game, by column. `choice` marks the levels of a category that switches at `price`."""

    reach: Array
    lower: Array
    upper: Array
    most_down: Array
    most_up: Array
    step: Array
    choice: Array
    price: Array


class Task(NamedTuple):
    context: Rows
    queries: Rows
    moves: Moves
    columns: Columns
    participation: Array
    count: Array
    """The rows that the context stands for."""


def task(random: Generator, rows: int, width: int, queries: int) -> Task:
    """Without `queries`, the context stands for a large table, and is judged on itself."""
    levels = int(random.uniform(0.2, 0.8) * width) * (random.random() < 0.55)
    sizes = _category_sizes(random, levels)
    count, total = width - sum(sizes), rows + queries
    latent, qualified, effects = _population(random, total, count + len(sizes))
    numbers, kinds, signs = _numbers(random, latent[:, :count])
    parts = [_levels(random, latent[:, count + k], size) for k, size in enumerate(sizes)]
    for k in np.flatnonzero(np.array(sizes) == 1):
        numbers[parts[k][:, 0] > 0, k % count] = numbers[:, k % count].mean()
    if qualified is None:
        drivers = latent.copy()
        if random.random() < 0.6:
            drivers[:, :count] = signs * _standardized(numbers, total)[0]
        qualified = _outcomes(random, drivers @ effects)
    # A table has both classes.
    order = np.arange(total)
    for at, side in enumerate((False, True)):
        if not (qualified[:rows] == side).any():
            other = rows + at if not (qualified == side).any() else np.argmax(qualified == side)
            pair = np.array([at, other % total])
            order[pair] = order[pair[::-1]]
            qualified[order[at]] = side
    numbers, qualified = numbers[order], qualified[order]
    scaled, center, spread = _standardized(numbers, rows)
    X = np.hstack([scaled, *(part[order] for part in parts), np.ones((total, 1))])
    helpful = signs * np.where(effects[:count] < 0, -1, 1)
    moves, direction = _game(random, numbers, kinds, helpful, (center, spread), sizes)

    weight, budget = np.ones(total), np.ones(total)
    if random.random() < 0.2:
        weight[qualified] = np.exp(random.normal(np.log(1 / qualified.mean().clip(0.02, 0.98) - 1)))
    if random.random() < 0.2:
        budget = np.exp(random.normal(size=total) * random.uniform(0, 1.2))
    if random.random() < 0.1:
        # The linf cost: each column moves up to its reach, whatever the others do.
        down, up = (np.minimum(most, moves.reach) for most in (moves.most_down, moves.most_up))
        moves = moves._replace(most_down=down, most_up=up, choice=0 * down)
        budget = 0 * budget + 1e4
    every = Rows(X, 2.0 * qualified - 1, weight, budget)
    places = np.arange(width + 1)
    is_indicator = (places >= count) & (places < width)
    return Task(
        Rows(*(own[:rows] for own in every)),
        Rows(*(own[rows if queries else 0 :] for own in every)),
        moves,
        Columns(moves.reach, direction, is_indicator, moves.choice),
        random.choice([1, 1, 0.5, random.random(), random.random()]),
        rows if queries else np.exp(random.uniform(np.log(2000), np.log(1e5))),
    )


def _category_sizes(random: Generator, levels: int) -> list[int]:
    """A size of 1 is the indicator of a column's gaps."""
    sizes = []
    while levels:
        sizes.append(min(levels, int(random.choice([1, 3, 4, 5, 7, 9, 12, 18, 30]))))
        levels -= sizes[-1]
    return sizes


def _population(random: Generator, rows: int, width: int) -> tuple[Array, Array | None, Array]:
    """Normal columns, and each one's effect. Where the outcome causes them, the outcomes too."""
    factors = random.integers(1, 7)
    loadings = random.normal(size=(factors, width)) * random.uniform(0, 1)
    loadings *= random.random((factors, width)) < random.uniform(0.2, 0.9)
    if random.random() < 0.4:
        loadings[0] += random.uniform(1, 5) * (random.random(width) < random.uniform(0.1, 0.5))
    common = random.standard_normal((rows, factors), np.float32)
    latent = common @ loadings.astype(np.float32) + random.standard_normal(
        (rows, width), np.float32
    )
    latent /= np.sqrt(1 + (loadings**2).sum(axis=0))
    effects = random.standard_t(random.choice([2, 4, 30]), width).clip(-8, 8)
    effects *= random.random(width) < random.uniform(0.3, 1.4)
    effects[random.integers(width)] += 0.5
    if random.random() < 0.7:
        # Columns that go together tend to speak for the same outcome.
        effects = np.abs(effects) * np.sign(loadings[0] + random.normal(size=width) * 0.1)
    if random.random() < 0.3:
        return latent, None, effects
    qualified = random.random(rows) < _prevalence(random)
    # More columns tell more, though less than in proportion.
    distance = np.exp(random.normal(0.55, 0.55)) * width**0.2
    shift = effects / np.linalg.norm(effects)
    # One class is often more varied than the other.
    spreads = np.where(qualified, np.exp(random.normal() * 0.2), 1)[:, None]
    latent = latent * spreads + np.outer(qualified - qualified.mean(), distance * shift)
    return latent / latent.std(axis=0), qualified, shift


def _prevalence(random: Generator) -> float:
    share = random.uniform(0.02, 0.12) if random.random() < 0.15 else random.uniform(0.12, 0.5)
    return float(random.choice([share, 1 - share]))


def _outcomes(random: Generator, merit: Array) -> Array:
    sharpness = np.exp(random.uniform(np.log(1.2), np.log(15)))
    merit = merit / (merit.std() + 1e-9) * sharpness + random.logistic(size=len(merit))
    return merit > np.sort(merit)[int(_prevalence(random) * len(merit))]


def _numbers(random: Generator, latent: Array) -> tuple[Array, Array, Array]:
    """Columns that rise or fall with the latent ones, their kinds, and those signs."""
    width = latent.shape[1]
    kinds = random.choice(5, width, p=random.dirichlet(np.full(5, 0.7)))
    edges, tails = random.uniform(-0.7, 1.9, width), random.uniform(0.3, 1.9, width)
    signs = random.choice([-1, 1], width)
    latent = latent * signs
    grown = np.exp(latent * tails)
    sparse = (grown - np.exp(edges * tails)).clip(0)
    counts = np.floor((latent - edges + 1.5).clip(0) ** (1 + tails / 2))
    # Units show only in a column that is constant in the context, whose spread is taken for 1.
    grown, sparse = (each * 10 ** random.uniform(-1, 3.5, width) for each in (grown, sparse))
    return np.choose(kinds, [latent, grown, sparse, latent > edges, counts]), kinds, signs


def _levels(random: Generator, latent: Array, size: int) -> Array:
    """As in a real layout, a category's last two levels are for unknown and missing values."""
    if size == 1:
        return (latent > random.uniform(-0.5, 2))[:, None]
    shares = random.dirichlet(np.full(max(2, size - 2), random.uniform(0.3, 2)))
    places = 1 / (1 + np.exp(-1.7 * latent))
    return np.searchsorted(shares.cumsum()[:-1], places)[:, None] == np.arange(size)


def _standardized(numbers: Array, rows: int) -> tuple[Array, Array, Array]:
    """By the first so many rows."""
    center, spread = numbers[:rows].mean(axis=0), numbers[:rows].std(axis=0)
    spread = np.where(spread > 1e-4, spread, 1)
    most = 300 * np.maximum(1, numbers.std(axis=0) * (spread == 1))
    return ((numbers - center) / spread).clip(-most, most), center, spread


def _game(
    random: Generator,
    numbers: Array,
    kinds: Array,
    helpful: Array,
    scaling: tuple[Array, Array],
    sizes: list[int],
) -> tuple[Moves, Array]:
    """With the direction that each column is limited to. That is mostly the helpful one."""
    (center, spread), count = scaling, len(kinds)
    size = np.exp(random.uniform(-1.8, 0.6) + random.normal(size=count) * random.uniform(0.1, 0.9))
    reach = size * np.where(kinds == FLAG, 2, numbers.std(axis=0) + 1e-3)
    reach *= random.random(count) < random.uniform(0.1, 1.3)
    direction = np.where(random.random(count) < 0.85, helpful, -helpful)
    direction *= (random.random(count) < random.choice([0, 0, 0.6, 1])) & (reach > 0)
    is_bounded = (kinds != NORMAL) & (random.random(count) < random.choice([0.5, 1, 1]))
    lower = (np.where(is_bounded | (kinds == FLAG), 0, -FAR * spread) - center) / spread
    upper = (np.where(kinds == FLAG, 1, FAR * spread) - center) / spread
    step = np.isin(kinds, (FLAG, COUNT)) * (random.random() < 0.6) / spread
    own = [reach / spread, lower, upper, FAR * (direction < 1), FAR * (direction > -1), step]
    *padded, direction = (np.append(each, np.zeros(sum(sizes) + 1)) for each in (*own, direction))
    choice = np.zeros(len(direction))
    if sizes and sizes[0] > 1 and random.random() < 0.4:
        choice[count : count + max(2, sizes[0] - 2)] = 1
    return Moves._make([*padded, choice, random.uniform(0.1, 1)]), direction
