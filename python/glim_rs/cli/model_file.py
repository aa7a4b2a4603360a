"""Opens any model file, and a table as the model in it was trained on it."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from glim_rs.cli import inputs
from glim_rs.cli.options import Reading
from glim_rs.errors import GlimError
from glim_rs.foreign.adoption import foreign_model
from glim_rs.foreign.files import read_foreign
from glim_rs.foreign.reading import reading_for, with_markers_restored
from glim_rs.foreign.recognition import black_box_of, is_function
from glim_rs.model import Model
from glim_rs.model_file import FORMAT, read_model
from glim_rs.tables.read.batches import open_batches
from glim_rs.tables.read.columns import Cells
from glim_rs.tables.read.options import Options


@dataclass(frozen=True)
class ModelFile:
    model: Any
    """For `adopt`."""
    saved: Model | None = None
    """Set for a model.json of ours."""
    columns: Sequence[Any] = ()
    """Those that it reads by name."""
    is_numbered: bool = False
    """Whether it is another library's model that knows its classes only as 0 and 1."""


def open_model(path: Path, allow_pickle: bool, cache: Path | None) -> ModelFile:
    """A model.json of ours, a LightGBM or XGBoost file, or a pickle."""
    if (found := read_foreign(path, allow_pickle)) is None:
        return _ours(path, cache)
    model = foreign_model(found) or found.model
    if is_function(model) or not hasattr(model, "predict"):
        return ModelFile(found)
    box = black_box_of(model)
    # LightGBM stores names with underscores for spaces.
    names = [*(box.names or ()), *(str(name).replace("_", " ") for name in box.names or ())]
    return ModelFile(found, None, names, [*box.classes] == [0, 1])


def _ours(path: Path, cache: Path | None) -> ModelFile:
    try:
        saved = read_model(path)
    except GlimError as error:
        with path.expanduser().open("rb") as file:
            if FORMAT.encode() in file.read(4096):
                raise
        raise GlimError(
            f"{path} is not a glim-rs model, a LightGBM or XGBoost file, or a pickle. Save any "
            "other model with joblib.dump, and pass --allow-pickle."
        ) from error
    # The table is read with the stored options, or with flags that replace them.
    model = dataclasses.replace(saved, reading={})
    if saved.llm is not None:
        asked = dataclasses.replace(saved.llm.model, cache=cache)
        model = dataclasses.replace(model, llm=saved.llm.using(asked))
    return ModelFile(model, saved, list(saved.policy._inputs))


def open_for_foreign(
    file: ModelFile,
    data: str,
    reading: Reading,
    text: Sequence[str],
    features_of: Callable[[pl.DataFrame], Sequence[str]],
) -> inputs.Source:
    """A table for a model that is no model.json. `features_of` names the columns that may reach
    it, and those in `text` stay as written."""
    model = foreign_model(file.model)

    def read(path: Path, options: Options) -> pl.DataFrame:
        (batch,) = open_batches(path, options)
        cells = batch.cells()
        if cells.frame.is_empty():
            raise options.error("has no rows of data.")
        cells = cells._replace(frame=cells.frame.drop(cells.spare))
        features = cells._replace(frame=cells.frame[:, [*features_of(cells.frame)]])
        return reading_for(model, features, options).apply(cells)

    def restored(table: pl.DataFrame) -> pl.DataFrame:
        decided = reading_for(model, Cells(table[:, [*features_of(table)]]), Options(data))
        return with_markers_restored(decided.apply(Cells(table)), decided)

    if model is not None and not inputs.is_data_set(data) and Path(data).expanduser().exists():
        return inputs.Source(reading.open(read, Path(data), text, ()))
    source = inputs.open_source(data, reading, text)
    if model is None:
        return source
    if source.test is None:
        return dataclasses.replace(source, table=restored(source.table))
    return dataclasses.replace(source, test=restored(source.test))
