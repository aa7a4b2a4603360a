"""Constructions and training for `glim_rs.attention` that only the reproduction needs."""
