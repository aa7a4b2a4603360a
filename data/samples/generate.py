"""Write the sample files, from the first 900 of the built-in loan applicants."""

from pathlib import Path

import lightgbm
import polars as pl

from glim_rs import datasets


def generate(folder: Path) -> None:
    loans = datasets.load("loans").table.head(900).with_row_index("id")
    table = loans.with_columns(default=(pl.col("outcome") != "repaid").cast(int)).drop("outcome")
    train, test = table[:600], table[600:]
    train.write_csv(folder / "loans.csv")
    test.write_csv(folder / "test.csv")
    test.drop("default").write_csv(folder / "new.csv")

    features = train.drop("id", "housing", "default")
    rows = lightgbm.Dataset(features.to_numpy(), train["default"].to_numpy())
    rows.set_feature_name(features.columns)
    settings = {"objective": "binary", "num_leaves": 4, "num_threads": 1, "verbose": -1}
    lightgbm.train(settings, rows, 10).save_model(folder / "lightgbm.txt")


if __name__ == "__main__":
    generate(Path(__file__).parent)
