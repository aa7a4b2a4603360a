"""The one construction of Lv et al. (2025) that is kept as they wrote it."""

import numpy as np

from glim_rs.attention import Attention
from glim_rs.attention.arrays import Array


def paper_form(slopes: Array, eta: float) -> Attention:
    """The paper's mixed context as written: `dx_j = eta / N * sum_i gate_i * slopes * <x_i, x_j>`.

    Tokens are those of `inner_step`. It is not the gradient step: `<x_i, x_j>` has either sign.
    """
    slots = np.eye(len(slopes) + 2)
    x, gate = slots[:-2], slots[[-2]]
    return Attention(query=x, key=x, value=gate, projection=eta * x.T @ slopes[:, None])
