"""What people do when they know a model, and what comes of it."""

from glim_rs.simulation.response import Response
from glim_rs.simulation.simulation import Simulation

__all__ = ["Response", "Simulation"]
