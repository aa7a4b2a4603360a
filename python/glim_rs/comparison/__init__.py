"""The main job: train every policy on the same rows, and measure each after the response."""

from glim_rs.comparison.comparing import compare
from glim_rs.comparison.result import (
    BASELINES,
    NOTABLE,
    POLICY_OF_SOLVER,
    UNFAIR_TO_HONEST,
    Comparison,
)

__all__ = ["BASELINES", "NOTABLE", "POLICY_OF_SOLVER", "UNFAIR_TO_HONEST", "Comparison", "compare"]
