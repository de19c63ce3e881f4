"""Find elements that have lost their signal in a stack of covariance matrices, as radio telescopes keep."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from ..core.arrays import Array, Floats
from ..core.grassmann import adjoint
from .findings import Finding
from .monitor import MIN_ELEMENTS

# An element is lost if its coherence with the others is below this share of a typical one's,
_LOST_COHERENCE = 0.5
# and lies this many standard deviations of the others below it, so that no fade explains it.
_LOST_DEVIATIONS = 4.5
_LEAST_SPREAD = 0.05
_NOISY_POWER = 2.0
_PIECE_ENTRIES = 2**20


def diagnose_covariances(covariances: ArrayLike) -> list[Finding]:
    """Return the dead and the noisy elements, which are those that have little in common with the others.

    The matrices may belong to any times and frequencies, in any order, so the findings have no onset. A wrong phase,
    or a gain that acts on signal and noise alike, cannot be seen. Pass each polarisation apart.

    Args:
        covariances: Hermitian, shape (..., element, element). One that is not finite is skipped, as is one in which
            an otherwise working element has no power.
    """
    stack = np.asarray(covariances)
    if stack.ndim < 2 or stack.shape[-1] != stack.shape[-2] or stack.shape[-1] < MIN_ELEMENTS or not stack.size:
        raise ValueError(f"covariances must have shape (..., N, N), N at least {MIN_ELEMENTS}, got {stack.shape}")
    stack = stack.reshape(-1, *stack.shape[-2:])
    powers = np.einsum("kii->ki", stack).real
    usable = np.isfinite(stack).all(axis=(1, 2)) & (powers > 0).any(axis=1)
    if not usable.any():
        raise ValueError("no covariance matrix is finite and has any power")
    silent = np.mean(powers[usable] > 0, axis=0) < 0.5
    live = np.flatnonzero(~silent)
    findings = [Finding(element, "dead", None, confidence=1.0) for element in np.flatnonzero(silent).tolist()]
    chosen = np.flatnonzero(usable & (powers[:, live] > 0).all(axis=1))
    if len(live) < MIN_ELEMENTS or not len(chosen):
        return findings
    pieces = np.array_split(chosen, min(len(chosen), 1 + len(chosen) * len(live) ** 2 // _PIECE_ENTRIES))
    coherence = np.median(np.concatenate([_coherence(stack[np.ix_(piece, live, live)]) for piece in pieces]), axis=0)
    if not np.median(coherence) > 0:
        return findings
    coherence /= np.median(coherence)
    lost = coherence < _LOST_COHERENCE
    deviations = (1 - coherence) / np.hypot(np.sqrt(np.mean((coherence[~lost] - 1) ** 2)), _LEAST_SPREAD)
    powers = powers[np.ix_(chosen, live)]
    power = np.median(powers / np.median(powers, axis=1, keepdims=True), axis=0)
    for index in np.flatnonzero(lost & (deviations > _LOST_DEVIATIONS)):
        kind, confidence = "noisy" if power[index] > _NOISY_POWER else "dead", ndtr(deviations[index]) ** len(live)
        findings.append(Finding(int(live[index]), kind, None, confidence=round(float(confidence), 4)))
    return sorted(findings, key=lambda finding: finding.element or 0)


def _coherence(stack: Array) -> Floats:
    """Return each element's median coherence with the others, shape (matrix, element)."""
    n_elements = stack.shape[-1]
    scale = np.einsum("kii->ki", stack).real ** -0.5
    scaled = stack * scale[:, :, None] * scale[:, None]
    if not np.allclose(scaled, adjoint(scaled), atol=1e-4):
        raise ValueError("the covariance matrices must be Hermitian, with both triangles filled in")
    others = np.abs(scaled)[:, ~np.eye(n_elements, dtype=np.bool_)].reshape(-1, n_elements, n_elements - 1)
    coherence: Floats = np.median(others, axis=2)
    return coherence
