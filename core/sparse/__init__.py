"""Sparse anomalies."""
