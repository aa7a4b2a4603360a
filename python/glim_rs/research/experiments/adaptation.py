"""A new context for a shifted population, beside repeated retraining."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs import Game, LinearPolicy, StrategicClassifier, evaluate, respond
from glim_rs.attention import Context
from glim_rs.attention.arrays import Array
from glim_rs.policies.base import Policy
from glim_rs.research.attention.blocks import outer_block
from glim_rs.research.experiments.depth import outer_tokens
from glim_rs.research.experiments.samples import Sample, fit_naive, sample_of, with_constant
from glim_rs.research.experiments.sources import Source

Adapt = Callable[[Array, NDArray[np.bool_]], Policy]
BLOCKS, ETA = 100, 1.0


def adaptation(source: Source, seed: int, rounds: int) -> dict[str, Any]:
    """Each round, the training rows respond to the policy in force, and the modeler adapts.

    `accuracy_on_shifted` is the adapted policy's on test rows that gamed the one before it, and
    `accuracy_after` is its own once they game it in turn. The control never adapts.
    Beside them stands the policy that is trained once for the game.
    """
    sample = sample_of(source, seed)
    first = sample.naive()
    methods: dict[str, Adapt] = {
        "never adapts": lambda X, y: first,
        "retraining": fit_naive,
        "new context": _in_context,
        "pretrained": _pretrained,
    }
    results = {name: _rounds(sample, first, adapt, rounds) for name, adapt in methods.items()}
    started = time.process_time()
    strategic = StrategicClassifier(sample.game, favorable=True).fit(sample.X, sample.y)
    seconds, after = time.process_time() - started, strategic.score(sample.test_X, sample.test_y)
    once = {"accuracy_after": after, "processor_seconds": seconds}
    return {"results": results, "strategic": once}


def _rounds(sample: Sample, policy: Policy, adapt: Adapt, rounds: int) -> list[dict[str, float]]:
    game, rows = sample.game, []
    for number in range(1, rounds + 1):
        X, test_X = (respond(policy, truth, game).features for truth in (sample.X, sample.test_X))
        started = time.process_time()
        policy = adapt(X, sample.y)
        seconds = time.process_time() - started
        after = evaluate(policy, sample.test_X, sample.test_y, game, favorable=True)
        right = (policy.decision_function(test_X) >= 0) == sample.test_y
        rows.append(
            {
                "round": number,
                "accuracy_on_shifted": float(right.mean()),
                "accuracy_after": after.accuracy_after,
                "processor_seconds": seconds,
            }
        )
    return rows


def _pretrained(X: Array, y: NDArray[np.bool_]) -> Policy:
    model = StrategicClassifier(Game(participation=0), solver="pretrained", favorable=True)
    found: Policy = model.fit(X, y).policy_
    return found


def _in_context(X: Array, y: NDArray[np.bool_]) -> LinearPolicy:
    """The rule that a stored context answers by, written out so that people can respond to it."""
    size = X.shape[1] + 1
    tokens = outer_tokens(with_constant(X), y).astype(np.float32)
    context = Context(tokens, outer_block(size, ETA), loops=BLOCKS)
    # The score is linear in the query, so the unit vectors' scores are the weights.
    weights = context.answer(outer_tokens(np.eye(size)), [size + 1])[:, 0].astype(np.float64)
    return LinearPolicy(weights[:-1], weights[-1])
