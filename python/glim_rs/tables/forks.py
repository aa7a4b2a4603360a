"""Polars hangs in a forked process whose parent has used it, so it is tried first."""

import os
import threading
from functools import cache

import polars as pl

from glim_rs.errors import GlimError

_LOADED_IN = os.getpid()
_SECONDS = 3


def check_polars() -> None:
    if os.getpid() != _LOADED_IN and _trial(os.getpid()).is_alive():
        raise GlimError(
            "This needs Polars, which cannot run in a process that was forked after its parent "
            'used it. Start the workers with multiprocessing.get_context("spawn"), or use joblib.'
        )


@cache
def _trial(_process: int) -> threading.Thread:
    query = pl.LazyFrame({"level": [1, 2]}).group_by("level").len()
    thread = threading.Thread(target=query.collect, daemon=True)
    thread.start()
    thread.join(_SECONDS)
    return thread
