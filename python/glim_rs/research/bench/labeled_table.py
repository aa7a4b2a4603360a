"""A labeled table to time on, and its copy as a plain CSV."""

import weakref
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from glim_rs.atomic import write_text
from glim_rs.errors import GlimError
from glim_rs.game import Game
from glim_rs.game.file import GameFile, format_game_file
from glim_rs.research.bench.timed import NotApplicableError
from glim_rs.research.experiments.sources import Source, open_source
from glim_rs.scratch import scratch_folder
from glim_rs.tables.write import write_batches


def data_set(name: str) -> Source:
    """One that is not at hand leaves its kernels not run."""
    try:
        return open_source(name)
    except GlimError as error:
        raise NotApplicableError(str(error)) from error


@dataclass(frozen=True)
class LabeledTable:
    features: pl.DataFrame
    qualified: NDArray[np.bool_]
    game: Game | None = None
    """None stands for the default game."""
    label: str = "label"

    @cached_property
    def csv(self) -> Path:
        path = self._folder / "table.csv"
        labels = pl.Series(self.label, self.qualified.astype(np.int8))
        write_batches([self.features.with_columns(labels)], path)
        return path

    @cached_property
    def game_file(self) -> Path:
        path = self._folder / "game.toml"
        write_text(path, format_game_file(GameFile(self.game or Game.from_data(self.features))))
        return path

    @cached_property
    def _folder(self) -> Path:
        """Removed with the table, or at exit."""
        held = ExitStack()
        weakref.finalize(self, held.close)
        try:
            return held.enter_context(scratch_folder())
        except OSError as error:
            raise GlimError(f"Cannot make a temporary folder: {error}. Set TMPDIR.") from error
