"""The pretrained networks, on real tables that pretraining never saw."""

import dataclasses
import math
import time
from itertools import pairwise
from typing import Any

import numpy as np

from glim_rs import Feature, Game, StrategicClassifier, evaluate, metrics, respond
from glim_rs.behaviors.named import behavior_from_fields
from glim_rs.research.attention.imitation import Imitator
from glim_rs.research.attention.learned_moves import predicted_moves
from glim_rs.research.experiments.pairs import BANDWIDTHS
from glim_rs.research.experiments.samples import sample_of
from glim_rs.research.experiments.sources import Frames, Source
from glim_rs.research.training import loss_and_gradient, training_set
from glim_rs.training.pretrained import PretrainedTrainer

TUNED_ON = ("adult", "spam")
"""The only real tables that the design and the default ridge were chosen on."""
SIZES = (16, 32, 64, 128, 256)
WEAK_RIDGE = 1e-4
"""The default of version 0.1.0."""
BEHAVIORS = ("rational", "gradient-step", "prospect", "in-the-dark")
EXAMPLES, TEST_ROWS = 128, 2000


def solver_by_size(source: Source, seed: int, participation: float, draws: int) -> dict[str, Any]:
    game = dataclasses.replace(source.game, participation=participation)
    return by_size(source.frames(seed), game, seed, draws)


def by_size(rows: Frames, game: Game, seed: int, draws: int) -> dict[str, Any]:
    """Accuracy after the response, from `draws` samples of each size and from the whole table."""
    random, X, y = np.random.default_rng(seed), rows.train, rows.train_qualified
    solvers: dict[str, dict[str, Any]] = {
        "pretrained": {"solver": "pretrained"},
        "gradient": {},
        "weak_ridge": {"ridge": WEAK_RIDGE},
    }

    def accuracy(policy: Any, most: int | None = None) -> float:
        tested = rows.test[:most], rows.test_qualified[:most]
        return float(evaluate(policy, *tested, game, favorable=True).accuracy_after)

    results = []
    for size in np.repeat(SIZES, draws).tolist():
        while len({*y[chosen := random.choice(len(y), size, replace=False)]}) < 2:
            pass
        models = {k: StrategicClassifier(game, favorable=True, **v) for k, v in solvers.items()}
        found = {k: accuracy(m.fit(X[chosen], y[chosen]), TEST_ROWS) for k, m in models.items()}
        majority = rows.test_qualified[:TEST_ROWS] == (y[chosen].mean() > 0.5)
        results.append({"rows": size, "majority": float(majority.mean()), **found})
    whole: dict[str, float] = {"rows": len(y)}
    for name in ("pretrained", "gradient"):
        model, seconds = StrategicClassifier(game, favorable=True, **solvers[name]), []
        for _ in range(3):
            started = time.perf_counter()
            model.fit(X, y)
            seconds.append(time.perf_counter() - started)
        whole |= {name: accuracy(model), f"{name}_seconds": min(seconds)}
    trainer = PretrainedTrainer(training_set(X, y, game))
    whole["own_cutoff"] = accuracy(trainer.layout.policy(trainer.by_layer[-1]))
    return {"results": results, "whole": whole}


def layers_against_gradient(source: Source, seed: int) -> dict[str, Any]:
    """Each layer's change of the policy, beside a step down the gradient solver's loss there.

    The cosines are between the changes of the parameters, and between those of the rows' scores.
    """
    sample = sample_of(source, seed)
    X, game = sample.X[:TEST_ROWS], dataclasses.replace(sample.game, participation=0.5)
    training = training_set(X, sample.y[:TEST_ROWS], game)
    path, objective = PretrainedTrainer(training).by_layer, training.objective(game)
    scores, results = [training.layout.policy(own).decision_function for own in path], []
    for layer, (before, after) in enumerate(pairwise(path), 1):
        step = -loss_and_gradient(objective.sums(before.tolist()))[1]
        changes = scores[layer](X) - scores[layer - 1](X)
        stepped = training.layout.policy(step).decision_function(X)
        results.append(
            {
                "layer": layer,
                "cosine_weights": metrics.cosine(after - before, step),
                "cosine_dy": metrics.cosine(changes, stepped),
            }
        )
    return {"results": results}


def moves_from_examples(source: Source, seed: int, behavior: str) -> dict[str, Any]:
    """Against the naive line. Movable columns stay within their range."""
    sample = sample_of(source, seed)
    X, policy = np.vstack([sample.X[:EXAMPLES], sample.test_X[:TEST_ROWS]]), sample.naive()
    ranges = {k: (X[:, k].min(), X[:, k].max()) for k in sample.movable if np.ptp(X[:, k])}
    game = Game({k: Feature(1.0, "both", *ends) for k, ends in ranges.items()})
    moves = respond(policy, X, game, behavior_from_fields({"name": behavior})).features - X
    (seen, unseen), (shown, truth) = (np.split(each, [EXAMPLES]) for each in (X, moves))
    scores = policy.decision_function(X)
    guesses = {"learned": predicted_moves(X, scores, shown), "nobody_moves": 0 * truth}
    for name, bandwidths in (("uniform", [math.inf]), ("constructed", BANDWIDTHS)):
        imitator = Imitator(seen, shown, bandwidths, scores[:EXAMPLES, None])
        guesses[name] = imitator.moves(unseen, scores[EXAMPLES:, None])
    return {
        name: {
            "js": metrics.js_divergence(*((unseen + own)[:, [*ranges]] for own in (truth, guess))),
            "cosine_dx": metrics.cosine(guess, truth),
        }
        for name, guess in guesses.items()
    }
