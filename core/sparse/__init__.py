"""Sparse anomalies: in one vector about a common level, and in a stream about a tracked subspace."""

from .shrinkage import soft_threshold
from .tracking import ConstantAnomalies, SubspaceDualAscent

__all__ = ["ConstantAnomalies", "SubspaceDualAscent", "soft_threshold"]
