"""Benchmarks: each kernel beside its baselines, on generated rows."""
