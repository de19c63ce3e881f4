"""Simulate antenna arrays, and find their failed elements."""
