"""Turns results into short JSON values, and compares them with the recorded ones."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np

FOLDER = Path(__file__).parent
FIRST = 40
# Timings, sentences, and claims that later versions correct.
LEFT_OUT = {"seconds", "finding", "advice", "conclusion", "exact", "exhaustive", "converged"}


class Tolerance(NamedTuple):
    relative: float
    absolute: float


TIGHT = Tolerance(1e-6, 1e-9)
TRAINED_LINEAR = Tolerance(0, 0.005)
TRAINED_OTHER = Tolerance(0, 0.02)
WEIGHTS = 1e-3


def plain(value):
    """JSON values, with 9 digits. A long array becomes its first entries and sums over all."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items() if key not in LEFT_OUT}
    if isinstance(value, np.ndarray):
        return plain(_summary(value) if len(value) > FIRST else value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, np.generic):
        return plain(value.item())
    if isinstance(value, float):
        return float(f"{value:.9g}") if math.isfinite(value) else str(value)
    return value


def _summary(array):
    """Sums weighted by the row's number notice when two rows trade answers."""
    summary, places = {"first": array[:FIRST], "rows": len(array)}, np.arange(1, len(array) + 1)
    if array.dtype.kind in "fiu":
        # Each sign has its own sum, since a sum near 0 has no relative precision.
        numbers = array.astype(float)
        parts = {"positive": np.fmax(numbers, 0), "negative": np.fmin(numbers, 0)}
        parts["missing"] = np.isnan(numbers)
    else:
        text = array.astype(str)
        parts = {level: text == level for level in np.unique(text)}
    return summary | {"sums": {name: [part.sum(), part @ places] for name, part in parts.items()}}


def recorded(section):
    return json.loads((FOLDER / "answers.json").read_text())[section]


def differences(old, new, tolerance, path):
    """Yields a line for each difference. Keys that only `new` has are allowed.

    The numbers under `scaled_weights` are held to a share of the largest, and a number under
    `at_least` may grow.
    """
    if isinstance(old, dict) and isinstance(new, dict):
        for key, item in old.items():
            if key not in new:
                yield f"{path}.{key} is missing"
            elif key == "at_least":
                if new[key] < item:
                    yield f"{path}.{key}: the release gave {item}, now only {new[key]}"
            elif key == "scaled_weights":
                allowed = Tolerance(0, WEIGHTS * max(map(abs, item.values())))
                yield from differences(item, new[key], allowed, f"{path}.{key}")
            else:
                yield from differences(item, new[key], tolerance, f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            yield f"{path}: the release gave {len(old)} entries, now {len(new)}"
        for at, pair in enumerate(zip(old, new, strict=False)):
            yield from differences(*pair, tolerance, f"{path}[{at}]")
    elif {type(old), type(new)} <= {int, float}:
        if not math.isclose(old, new, rel_tol=tolerance.relative, abs_tol=tolerance.absolute):
            yield f"{path}: the release gave {old}, now {new}, outside {tolerance}"
    elif type(old) is not type(new) or old != new:
        yield f"{path}: the release gave {old!r}, now {new!r}"


def assert_same(old, new, tolerance, name):
    found = list(differences(old, plain(new), tolerance, name))
    if found:
        raise AssertionError("\n".join([*found[:5], f"Differences in all: {len(found)}"]))
