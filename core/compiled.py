"""The one way in which loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that they vectorise, but NaN keeps its meaning: it marks missing data.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}


def kernel(function: Function) -> Function:
    """Compile a function with numba on its first call, and keep the machine code on disk."""
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=_FAST_MATH)
    return cast(Function, compiler(function))


def subroutine(function: Function) -> Function:
    """Let kernels call a function. It gets no entry point of its own, which saves much of the time to compile it."""
    return register_jitable(error_model="numpy", fastmath=_FAST_MATH)(function)


def leaf(function: Function) -> Function:
    """A subroutine that makes no array and returns none. It counts no references, which can cost more than its work."""
    return register_jitable(error_model="numpy", fastmath=_FAST_MATH, _nrt=False)(function)
