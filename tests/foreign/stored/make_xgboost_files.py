"""Saves small models with the XGBoost that is installed, and what they predict.

Run it once with each version of XGBoost; it needs pandas and scikit-learn too. The files go to a
folder beside it, named after the version. The rows are generated, and the same for every version.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost

HERE = Path(__file__).parent
NUMBERS = ["income", "debt"]
TREES = {"n_estimators": 4, "max_depth": 3, "tree_method": "hist"}
CASES = {
    "plain.json": (NUMBERS, TREES),
    "binary.ubj": (NUMBERS, TREES | {"base_score": 0.3}),
    "words.json": (["income", "job"], TREES | {"enable_categorical": True}),
    "grades.ubj": (["income", "grade"], TREES | {"enable_categorical": True}),
    "missing.json": (["income", "arrears"], TREES | {"missing": -999}),
    "dart.json": (NUMBERS, TREES | {"booster": "dart", "rate_drop": 0.5}),
    "logitraw.json": (NUMBERS, TREES | {"objective": "binary:logitraw"}),
    "stopped.json": (NUMBERS, TREES | {"n_estimators": 20, "early_stopping_rounds": 2}),
    "linear.json": (NUMBERS, {"n_estimators": 4, "booster": "gblinear"}),
}


def people(rows=200):
    random = np.random.RandomState(0)
    table = pd.DataFrame(
        {
            "income": random.normal(50, 15, rows).round(1),
            "debt": random.normal(9, 3, rows).round(1),
            "arrears": random.choice([-999, 0, 1, 2, 5], rows),
            "job": random.choice(["nurse", "clerk", "driver", "cook"], rows),
            "grade": random.randint(1, 7, rows),
        }
    )
    merit = (table["income"] - 50) / 10 - (table["debt"] - 9) / 3 + 2 * (table["job"] == "clerk")
    merit += 2 * table["grade"].isin([2, 5]) + 2 * table["arrears"].isin([-999, 5])
    table.loc[random.rand(rows) < 0.1, "debt"] = np.nan
    return table.assign(repaid=(merit + random.logistic(0, 0.5, rows) > 3).astype(int))


def main():
    warnings.simplefilter("ignore")
    folder = HERE / ("xgboost-" + ".".join(xgboost.__version__.split(".")[:2]))
    folder.mkdir(exist_ok=True)
    table, answers = people(), {}
    table.to_csv(HERE / "people.csv", index=False)
    table, y = table.astype({"job": "category", "grade": "category"}), table["repaid"]
    for name, (columns, options) in CASES.items():
        X, model = table[columns], xgboost.XGBClassifier(n_jobs=1, **options)
        noisy = [(X, y.where(y.index % 4 > 0, 1 - y))]
        model.fit(X, y, eval_set=noisy, verbose=False).save_model(folder / name)
        scores = model.predict_proba(X)[:, 1]
        answers[name] = [round(float(score), 5) for score in scores]
    lines = (
        f"{json.dumps(name)}:{json.dumps(each).replace(' ', '')}" for name, each in answers.items()
    )
    (folder / "predictions.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    if xgboost.__version__.startswith("1."):
        xgboost.XGBClassifier(**TREES).fit(table[NUMBERS], y).save_model(folder / "old.model")


if __name__ == "__main__":
    main()
