"""Pickles of version 0.1.0 name private modules and classes that have moved since."""

import importlib
import sys
from functools import partial
from types import ModuleType
from typing import Any

_MOVED = {
    "glim_rs.data.labels": "glim_rs.tables.labels",
    "glim_rs.evaluation": "glim_rs.simulation.evaluation",
    "glim_rs.llm.outer": "glim_rs.llm.decisions",
    "glim_rs.response": "glim_rs.simulation.response",
}
_RENAMED = {"Judge": "DecisionPrompt"}


def install() -> None:
    """Each old name stands for its new module, which loads only when a pickle asks for it."""
    for old, new in _MOVED.items():
        alias = sys.modules.setdefault(old, ModuleType(old))
        vars(alias)["__getattr__"] = partial(_class, new)


def _class(module: str, name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return getattr(importlib.import_module(module), _RENAMED.get(name, name))
