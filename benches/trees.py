"""The figures of docs/trees.md. The arguments are `search`, or `hardening NAME P SEED`."""

import dataclasses
import json
import sys
import warnings
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier

from glim_rs import Feature, Game, evaluate, respond
from glim_rs.foreign.exact import tree_policy
from glim_rs.research.experiments.sources import open_source
from glim_rs.research.training import training_set
from glim_rs.training import trainer_for

STRONG = 20
"""Training searches with an effort of 0.25 at most."""


def search(rows: int = 60) -> None:
    """The default search beside a MILP, on the rejected rows of small LightGBM models."""
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from reference.trees import cheapest_by_milp

    ours, optimum = [], []
    for seed, (width, trees, leaves) in enumerate([(4, 10, 8), (8, 20, 8), (12, 20, 12)]):
        generator = np.random.default_rng(seed)
        X = generator.normal(size=(3000, width))
        y = X @ generator.normal(size=width) + X[:, 0] * X[:, 1] + generator.normal(size=3000) > 0
        model = LGBMClassifier(num_leaves=leaves, n_estimators=trees, verbose=-1).fit(X, y)
        X, game = X[~model.predict(X)][:rows], Game(dict.fromkeys(range(width), Feature(1.0)))
        response = respond(model, X, game, favorable=True)
        policy = tree_policy(model, dict.fromkeys(range(width)))
        ours += np.where(response.moved, response.cost, np.inf).tolist()
        optimum += [cheapest_by_milp(policy, x, 1.0) for x in X]
    gameable = np.isfinite(optimum)
    ratios = np.array(ours)[gameable] / np.array(optimum)[gameable]
    print(f"{len(ours)} rows, {gameable.sum()} gameable, {np.isfinite(ratios).sum()} found")
    print(f"cost over the optimum: median {np.median(ratios):.6f}, most {ratios.max():.6f}")


def hardening(name: str, participation: float, seed: int) -> None:
    """The policies of `glim-rs run NAME --policy trees`, met by a stronger search."""
    source = open_source(name)
    split, game = source.frames(seed), dataclasses.replace(source.game, participation=participation)
    training = training_set(split.train, split.train_qualified, game)
    trees, line = (trainer_for(kind, "gradient")(training) for kind in ("trees", "linear"))
    found = {key: getattr(trees, key) for key in ("naive", "shifted", "fixed_only", "strategic")}
    figures = {"name": name, "p": participation, "seed": seed, "round": trees.strategic.iterations}
    for key, fit in (found | {"linear": line.strategic}).items():
        trials = [(1, 1.0), (STRONG, 1.0)]
        trials += [(1, 0.8), (1, 1.25)] if key in ("strategic", "linear") else []
        for effort, scale in trials if fit else []:
            result = evaluate(
                fit.policy,
                split.test,
                split.test_qualified,
                dataclasses.replace(game, cost_scale=scale),
                favorable=True,
                effort=effort,
            )
            figures[f"{key}, effort {effort}, costs x {scale}"] = dataclasses.asdict(result)
    print(json.dumps(figures))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1] == "search":
        search()
    else:
        hardening(sys.argv[2], float(sys.argv[3]), int(sys.argv[4]))
