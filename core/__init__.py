"""Subspace models and the noise-subspace test. Knows neither field, and does no I/O."""
