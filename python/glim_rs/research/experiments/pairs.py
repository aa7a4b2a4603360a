"""Behaviors learned from example moves, for the paper's six pairs of behavior and policy."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from glim_rs import Feature, Game, StrategicClassifier, metrics, respond
from glim_rs.attention.arrays import Array
from glim_rs.behaviors import Behavior, Network
from glim_rs.behaviors.named import behavior_from_fields
from glim_rs.research.attention.imitation import Imitator
from glim_rs.research.experiments.samples import Sample, sample_of
from glim_rs.research.experiments.sources import Source
from glim_rs.tables.graph import mixing_matrix

EXAMPLES, QUERIES = 2000, 4000
BANDWIDTHS = np.geomspace(0.3, 1e-4, 12).tolist()


@dataclass(frozen=True)
class _Population:
    """Rows and what they did. The first `examples` are the context, and the rest are unseen."""

    X: Array
    moves: Array
    cues: Array
    examples: int
    movable: list[int]
    scores: Callable[[Array], Array]
    """The policy's scores of the unseen rows, after these moves of theirs."""


def imitation(source: Source, seed: int, behavior: str, policy: str) -> dict[str, Any]:
    """How far the predicted population of unseen rows is from the true one after the response.

    The controls are that nobody moves, and uniform attention.
    """
    if behavior == "network":
        return _imitate(_on_graph(source, seed))
    people = behavior_from_fields({"name": behavior})
    return _imitate(_on_table(sample_of(source, seed), policy, people))


def _imitate(people: _Population) -> dict[str, Any]:
    seen, unseen = slice(people.examples), slice(people.examples, None)
    X, truth = people.X[unseen], people.moves[unseen]
    guesses = {"nobody_moves": np.zeros_like(truth)}
    for name, bandwidths in (("uniform", [math.inf]), ("attention", BANDWIDTHS)):
        imitator = Imitator(people.X[seen], people.moves[seen], bandwidths, people.cues[seen])
        guesses[name] = imitator.moves(X, people.cues[unseen])
    shown = (X + truth)[:, people.movable]
    return {
        name: {
            "js": metrics.js_divergence(shown, (X + guess)[:, people.movable]),
            "js_scores": metrics.js_divergence(people.scores(truth), people.scores(guess)),
            "cosine_dx": metrics.cosine(guess, truth),
        }
        for name, guess in guesses.items()
    }


def _on_table(sample: Sample, kind: str, behavior: Behavior) -> _Population:
    policy = sample.naive(kind)
    seen, unseen = sample.X[: min(EXAMPLES, len(sample.X) // 2)], sample.test_X[:QUERIES]
    X = np.vstack([seen, unseen])
    moves = respond(policy, X, sample.game, behavior).features - X
    cues = policy.decision_function(X)[:, None]

    def scores(moves: Array) -> Array:
        return policy.decision_function(unseen + moves)

    return _Population(X, moves, cues, len(seen), sample.movable, scores)


def _on_graph(source: Source, seed: int) -> _Population:
    """Half of the nodes train the policy and are the context. Words move without bounds."""
    numbers = source.rows.features.select(pl.selectors.numeric()).fill_null(0)
    X, y, edges = numbers.to_numpy().astype(np.float64), source.rows.qualified, source.graph()
    order = np.random.default_rng(seed).permutation(len(X))
    X, y, edges, examples = X[order], y[order], np.argsort(order)[edges], len(X) // 2
    network, movable, seen = Network(edges), list(range(X.shape[1])), np.arange(len(X)) < examples
    naive = StrategicClassifier(Game(participation=0), "gnn", favorable=True, behavior=network)
    policy = naive.fit(X, y & seen, sample_weight=seen.astype(np.float64)).policy_
    game = Game(dict.fromkeys(movable, Feature(1.0)), cost="l2")
    moves, mixing = respond(policy, X, game, network).features - X, mixing_matrix(edges, len(X))
    # A node knows its score, and how much of it is its own doing.
    cues = np.column_stack([mixing @ policy.decision_function(X), mixing.diagonal()])

    def scores(unseen_moves: Array) -> Array:
        shown = X + np.vstack([moves[:examples], unseen_moves])
        return np.asarray(mixing @ policy.decision_function(shown))[examples:]

    return _Population(X, moves, cues, examples, movable, scores)
