"""Streaming subspace trackers."""
