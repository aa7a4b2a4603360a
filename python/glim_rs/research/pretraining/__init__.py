"""Pretrains the networks of the `pretrained` solver, on generated games alone."""
