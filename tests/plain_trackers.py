"""The trackers' formulas as plain NumPy loops: the reference for results and for speed. Each returns its last W."""

import numpy as np

from noisespace.core.grassmann import orthonormal


def past(basis, snapshots, forgetting=0.98):
    basis, rank = basis.astype(snapshots.dtype), basis.shape[1]
    inverse = np.eye(rank) * rank / np.vdot(snapshots[0], snapshots[0]).real
    for y in snapshots:
        z = basis.conj().T @ y
        h = inverse @ z
        g = h / (forgetting + np.vdot(z, h))
        inverse = (inverse - np.outer(g, h.conj())) / forgetting
        inverse = (inverse + inverse.conj().T) / 2
        basis += np.outer(y - basis @ z, g.conj())
    return basis


def fapi(basis, snapshots, forgetting=0.98):
    basis, rank = basis.astype(snapshots.dtype), basis.shape[1]
    inverse = np.eye(rank) * rank / np.vdot(snapshots[0], snapshots[0]).real
    for y in snapshots:
        z = basis.conj().T @ y
        h = inverse @ z
        g = h / (forgetting + np.vdot(z, h))
        q, gg = max(np.vdot(y, y).real - np.vdot(z, z).real, 0), np.vdot(g, g).real
        tau = q / (1 + q * gg + (1 + q * gg) ** 0.5)
        v = 1 - tau * gg
        z1 = v * z + tau * g
        h1 = inverse.conj().T @ z1
        f = tau / v * (inverse @ g - np.vdot(h1, g) * g)
        inverse = (inverse - np.outer(g, h1.conj()) + np.outer(f, g.conj())) / forgetting
        basis += np.outer(v * y - basis @ z1, g.conj())
    return basis


def grad(basis, snapshots, step=0.001):
    basis = basis.astype(snapshots.dtype)
    for y in snapshots:
        z = basis.conj().T @ y
        basis += np.outer(y - basis @ z, step * z.conj())
    return basis


def grouse(basis, snapshots, step=0.001):
    basis = basis.astype(snapshots.dtype)
    for y in snapshots:
        w = basis.conj().T @ y
        p = basis @ w
        basis += _turn(w, p, y - p, step)
    return basis


def weighted_grouse(basis, snapshots, covariance, variant, step=0.001):
    for y in snapshots:
        weighted = np.linalg.solve(covariance, basis).conj().T
        w = np.linalg.solve(weighted @ basis, weighted @ y)
        p = basis @ w
        if variant == 1:
            basis = orthonormal(basis + _turn(w, p, y - p, step))
        else:
            basis = basis + _turn(w, p, y - basis @ (basis.conj().T @ y), step)
    return basis


def _turn(w, p, r, step):
    inside, outside = np.vdot(w, w).real ** 0.5, np.vdot(r, r).real ** 0.5
    angle = 2 * step * inside * outside
    return np.outer((np.cos(angle) - 1) / inside * p + np.sin(angle) / outside * r, w.conj() / inside)


def dpm(basis, snapshots, gain):
    for y in snapshots:
        basis = orthonormal(basis + gain / np.vdot(y, y).real * np.outer(y, y.conj() @ basis))
    return basis


def apst_move(basis, recent, regularization, *, by_window=False):
    """Return dW and X^H X W, inverting a matrix of the rank's or the window's size."""
    image = recent.T @ (recent.conj() @ basis)
    echo = recent.conj() @ image
    error = len(recent) * np.eye(basis.shape[1]) - basis.conj().T @ image
    if by_window:
        return recent.T @ np.linalg.solve(
            echo @ echo.conj().T + regularization * np.eye(len(echo)), echo @ error
        ), image
    return recent.T @ echo @ np.linalg.solve(echo.conj().T @ echo + regularization * np.eye(len(error)), error), image


def apst(basis, snapshots, window, *, by_window):
    snapshots = snapshots / np.linalg.norm(snapshots, axis=1, keepdims=True)
    for end in range(window, len(snapshots) + 1):
        basis = orthonormal(basis + 0.02 * apst_move(basis, snapshots[end - window : end], 1, by_window=by_window)[0])
    return basis
