"""Sparse anomalies: in one vector about a common level, and in a stream about a tracked subspace."""

from ..covariance import Covariance
from .ascent import dual_ascent
from .exact import refit, solve_exactly
from .level import Solution, cramer_rao_bound, decide_jumps, median_level, ml_level, oracle_level, sparse_aware_level
from .shrinkage import soft_threshold
from .tracking import ConstantAnomalies, SubspaceDualAscent

__all__ = [
    "ConstantAnomalies",
    "Covariance",
    "Solution",
    "SubspaceDualAscent",
    "cramer_rao_bound",
    "decide_jumps",
    "dual_ascent",
    "median_level",
    "ml_level",
    "oracle_level",
    "refit",
    "soft_threshold",
    "solve_exactly",
    "sparse_aware_level",
]
