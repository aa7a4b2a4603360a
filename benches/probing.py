"""The table on probing in docs/your-model.md. It needs Adult and Spam in GLIM_DATA_DIR."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from glim_rs import respond
from glim_rs.research.bench.frames import to_pandas
from glim_rs.research.experiments.sources import open_source

TRAINED, TESTED = 8000, 300


def models() -> Iterator[tuple[str, Any]]:
    for name, model in (
        ("Logistic regression", LogisticRegression(max_iter=1000)),
        ("LightGBM", LGBMClassifier(verbose=-1)),
    ):
        numbers = (StandardScaler(), make_column_selector(dtype_include="number"))
        levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        yield name, make_pipeline(make_column_transformer(numbers, remainder=levels), model)


def main() -> None:
    for data in ("adult", "spam"):
        source = open_source(data)
        order = np.random.default_rng(0).permutation(len(source.rows.qualified))
        X, y = to_pandas(source.rows.features[order]), source.rows.qualified[order]
        game, test, train = source.game, X[:TESTED], slice(TESTED, TESTED + TRAINED)
        for name, model in models():
            best = respond(model.fit(X[train], y[train]), test, game, favorable=True)
            cells = [data, name, best.moved.sum()]
            for function, threshold in (
                (lambda rows, model=model: model.predict_proba(rows)[:, 1], 0.5),
                (lambda rows, model=model: model.predict(rows), None),
            ):
                found = respond(function, test, game, threshold=threshold)
                both = found.moved & best.moved
                cells += [
                    found.moved.sum(),
                    f"{found.cost[both].mean() - best.cost[both].mean():+.2f}",
                ]
            print(*cells, sep=" | ", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
