"""Arithmetic on one real or complex number, for compiled loops."""

from .compiled import subroutine


@subroutine
def power(value: complex) -> float:
    """Return ``|value|^2``, without the root that ``abs`` would take."""
    return value.real * value.real + value.imag * value.imag
