"""Homogeneous and mixed contexts."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from glim_rs import metrics
from glim_rs.attention import Context
from glim_rs.attention.arrays import Array
from glim_rs.research.attention.imitation import Imitator
from glim_rs.research.attention.paper_form import paper_form
from glim_rs.research.experiments.samples import line_of, sample_of, with_constant
from glim_rs.research.experiments.sources import Source

SIZES = (50, 100, 200, 300)
QUERIES = 1000
ONE_LAYER = [0.05]
METHODS: dict[str, Callable[[Array, Array], Imitator]] = {
    "uniform": partial(Imitator, bandwidths=[math.inf], adapt=False),
    "one layer": partial(Imitator, bandwidths=ONE_LAYER, adapt=False),
    "one layer, adapted": partial(Imitator, bandwidths=ONE_LAYER),
    "40 layers, adapted": partial(Imitator, bandwidths=np.geomspace(0.5, 0.02, 40), sink=True),
}
"""These were chosen on the splits of seed 0, which the plan leaves out."""


def context_forms(source: Source, seed: int) -> dict[str, Any]:
    """The paper's linear form and the weighted form, against a linear policy's gradient step.

    As in the paper, a context's row moves by the label gate `1 - y`; a homogeneous context holds
    only rows that move. The queries are the unqualified test rows, so each should take the step.
    """
    sample = sample_of(source, seed)
    slopes, queries = line_of(sample.naive())[0], sample.test_X[~sample.test_y]
    expected, results = np.tile(slopes, (len(queries), 1)), []
    for name, chosen in (("homogeneous", ~sample.y), ("mixed", slice(None))):
        X, gate = sample.X[chosen][: SIZES[-1]], ~sample.y[chosen][: SIZES[-1]]
        context = Context(with_constant(np.column_stack([X, gate])), paper_form(slopes, 1.0))
        shown = context.answer(np.pad(queries, [(0, 0), (0, 2)]), range(len(slopes)))
        forms = {"linear": shown - queries}
        for form, bandwidths in (("weighted", ONE_LAYER), ("uniform", [math.inf])):
            imitator = Imitator(X, np.outer(gate, slopes), bandwidths, adapt=False)
            forms[form] = imitator.moves(queries)
        results += [
            {
                "context": name,
                "form": form,
                "cosine": metrics.cosine(moves, expected),
                "relative_l2": metrics.l2(moves, expected) / float(np.linalg.norm(slopes)),
                "wrong_way": float((moves @ slopes < -1e-9).mean()),
            }
            for form, moves in forms.items()
        ]
    return {"results": results}


def mixed_context(source: Source, seed: int, draws: int) -> dict[str, Any]:
    """The cosine with an MLP policy's gradient at unseen rows, given it at N rows of context.

    Each figure is a mean over `draws` contexts.
    """
    sample = sample_of(source, seed)
    policy, queries = sample.naive("mlp"), sample.test_X[:QUERIES]
    expected = policy.input_gradient(queries)
    contexts = np.split(sample.X[: draws * SIZES[-1]], draws)
    examples = [(X, policy.input_gradient(X)) for X in contexts]

    def cosine(method: Callable[[Array, Array], Imitator], size: int) -> float:
        guesses = (method(X[:size], gradients[:size]).moves(queries) for X, gradients in examples)
        return float(np.mean([metrics.cosine(guess, expected) for guess in guesses]))

    results = [
        {"method": name, "size": size, "cosine": cosine(method, size)}
        for name, method in METHODS.items()
        for size in SIZES
    ]
    return {"results": results}
