"""Checks of the arrays that layers and passes are given."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from glim_rs.errors import GlimError
from glim_rs.tables import Floats, as_floats

Array = NDArray[np.float64]


def vector(values: Any, name: str) -> Array:
    try:
        return matrix([values], name).ravel()
    except GlimError as error:
        raise GlimError(f"{name} must be a non-empty sequence of finite numbers.") from error


def matrix(values: Any, name: str) -> Array:
    array = np.array(real_matrix(values, name), dtype=np.float64)
    if not np.isfinite(array).all():
        row, column = np.argwhere(~np.isfinite(array))[0]
        raise GlimError(f"{name} must be finite, but [{row}, {column}] is {array[row, column]}.")
    return array


def real_matrix(values: Any, name: str) -> Floats:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise GlimError(f"{name} must be a matrix whose rows have one length.") from error
    if array.ndim != 2 or not array.size or array.dtype.kind not in "fiub":
        raise GlimError(
            f"{name} must be a non-empty matrix of real numbers, not {array.dtype} values of "
            f"shape {array.shape}."
        )
    return as_floats(array)
