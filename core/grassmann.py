"""Geometry of the Grassmannian, the set of subspaces of one dimension (Edelman, Arias and Smith, 1998).

A point is any orthonormal basis of the subspace, real or complex, shape (n_channels, rank). A tangent at it has the
same shape and is orthogonal to it. Leading axes hold stacks of either, and broadcast.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, Floats
from .checks import finite_array

# Lets a basis that was stored in single precision pass as orthonormal.
_ORTHONORMAL_TOLERANCE = 1e-5
# A pivot of the QR factorisation this far below its column's length is rounding noise.
_LEAST_PIVOT = 1e-14
# The intrinsic mean of a cloud within a radian or so settles in about 5 steps.
_MEAN_TOLERANCE_RAD, _MEAN_MAX_STEPS = 1e-9, 50
# Beyond this many power steps towards the extrinsic mean, an SVD is the cheaper way to full precision.
_POWER_STEPS, _POWER_TOLERANCE = 30, 1e-13


def adjoint(matrices: Array) -> Array:
    """Return the conjugate transpose of each matrix."""
    return matrices.conj().swapaxes(-1, -2)


def orthonormal(matrix: ArrayLike) -> Array:
    """Return a basis of the columns' span: the Q of the thin QR factorisation in which R has a positive diagonal."""
    matrix = _tall(matrix, "matrix")
    basis, triangle = np.linalg.qr(matrix)
    pivots = triangle.diagonal(axis1=-2, axis2=-1)
    if np.any(np.abs(pivots) <= _LEAST_PIVOT * np.linalg.norm(matrix, axis=-2)):
        raise ValueError("the columns of matrix must be linearly independent: drop those that are not")
    rotated: Array = basis * np.sign(pivots)[..., np.newaxis, :]
    return rotated


def standard_normal(rng: np.random.Generator, shape: tuple[int, ...], *, real: bool = False) -> Array:
    """Draw independent normal entries of variance 1, circular if complex."""
    if real:
        return rng.standard_normal(shape)
    return rng.normal(scale=0.5**0.5, size=(*shape, 2)).view(np.complex128)[..., 0]


def random_basis(rng: np.random.Generator, shape: tuple[int, ...], *, real: bool = False) -> Array:
    """Draw uniformly distributed points, shape (..., n_channels, rank)."""
    return orthonormal(standard_normal(rng, shape, real=real))


def principal_angles(basis_a: ArrayLike, basis_b: ArrayLike) -> Floats:
    """Return the angles between two subspaces in radians, rising, shape (..., rank). Accurate down to rounding."""
    basis_a, basis_b = _pair(basis_a, basis_b)
    overlap = adjoint(basis_a) @ basis_b
    cosines = np.linalg.svd(overlap, compute_uv=False)
    sines = np.linalg.svd(basis_b - basis_a @ overlap, compute_uv=False)[..., ::-1]
    angles_rad: Floats = np.arctan2(sines, cosines)
    return angles_rad


def subspace_error(basis_a: ArrayLike, basis_b: ArrayLike) -> Any:
    """Return the mean squared sine of the principal angles: 0 for one subspace, 1 for orthogonal ones."""
    basis_a, basis_b = _pair(basis_a, basis_b)
    return _squared_norm(_outside(basis_a, basis_b)) / basis_a.shape[-1]


def chordal_distance(basis_a: ArrayLike, basis_b: ArrayLike) -> Any:
    """Return the Frobenius distance between the two projectors."""
    return np.sqrt(2 * _squared_norm(_outside(*_pair(basis_a, basis_b))))


def geodesic_distance(basis_a: ArrayLike, basis_b: ArrayLike) -> Any:
    """Return the length of the shortest path in radians, the norm of the principal angles."""
    return np.linalg.norm(principal_angles(basis_a, basis_b), axis=-1)


def largest_angle(basis_a: ArrayLike, basis_b: ArrayLike) -> Any:
    """Return the largest principal angle in radians."""
    return principal_angles(basis_a, basis_b).max(axis=-1)


def residual_cost(basis: ArrayLike, snapshots: ArrayLike) -> Any:
    """Return the energy outside the subspace of a snapshot, or of each row of (time, n_channels)."""
    basis = as_basis(basis, "basis")
    snapshots = finite_array(snapshots, "snapshots")
    if snapshots.shape[-1:] != basis.shape[-2:-1]:
        raise ValueError(f"snapshots must have shape (..., {basis.shape[-2]}), got {snapshots.shape}")
    return _squared_norm(_outside(basis, snapshots[..., np.newaxis]))


def gradient(basis: ArrayLike, euclidean_gradient: ArrayLike) -> Array:
    """Return the gradient on the manifold: the part of the given matrix that is a tangent at ``basis``."""
    basis = as_basis(basis, "basis")
    return _outside(basis, _shaped_like(basis, euclidean_gradient, "euclidean_gradient"))


def exp(basis: ArrayLike, tangent: ArrayLike) -> Array:
    """Return the end of the geodesic that leaves ``basis`` with this velocity for one unit of time."""
    return geodesic(basis, tangent)[0]


def geodesic(basis: ArrayLike, tangent: ArrayLike) -> tuple[Array, Array]:
    """Return `exp` and the velocity on arrival."""
    basis = as_basis(basis, "basis")
    tangent = _tangent(basis, tangent, "tangent")
    axes, angles_rad = _turns(tangent)
    along, across, back = basis @ axes, tangent @ axes, adjoint(axes)
    cosines = np.cos(angles_rad)
    end = (along * cosines + across * _sinc(angles_rad)) @ back
    return end, (across * cosines - along * (angles_rad * np.sin(angles_rad))) @ back


def transport(basis: ArrayLike, tangent: ArrayLike, carried: ArrayLike) -> Array:
    """Carry another tangent at ``basis`` to ``exp(basis, tangent)`` by parallel transport, which keeps its length."""
    basis = as_basis(basis, "basis")
    tangent, carried = _tangent(basis, tangent, "tangent"), _tangent(basis, carried, "carried")
    axes, angles_rad = _turns(tangent)
    across = tangent @ axes
    change = basis @ axes * _sinc(angles_rad) + across * _sinc(angles_rad / 2) ** 2 / 2
    moved: Array = carried - change @ (adjoint(across) @ carried)
    return moved


def log(basis_a: ArrayLike, basis_b: ArrayLike) -> Array:
    """Return the shortest tangent at ``basis_a`` whose `exp` spans ``basis_b``. Unique below 90 degrees."""
    return _log(*_pair(basis_a, basis_b))


def extrinsic_mean(bases: ArrayLike, weights: ArrayLike | None = None) -> Array:
    """Return the point of least mean squared chordal distance to ``bases``, shape (n_points, n_channels, rank)."""
    return _extrinsic_mean(*_cloud(bases, weights))


def intrinsic_mean(bases: ArrayLike, weights: ArrayLike | None = None) -> Array:
    """Return the point of least mean squared geodesic distance (Karcher, 1977), by descent from the extrinsic mean.

    Points all over the manifold have no single mean: the result is then the best found in 50 steps.
    """
    bases, weights = _cloud(bases, weights)
    mean = _extrinsic_mean(bases, weights)
    for _ in range(_MEAN_MAX_STEPS):
        step = np.tensordot(weights, _log(mean, bases), 1)
        if np.linalg.norm(step) < _MEAN_TOLERANCE_RAD:
            break
        mean = exp(mean, _outside(mean, step))
    return mean


def mean_and_bound(
    bases: ArrayLike, weights: ArrayLike | None = None, *, intrinsic: bool = False
) -> tuple[Array, float]:
    """Return the mean of a posterior's samples, and the Hilbert-Schmidt bound: their mean squared distance to it.

    No estimator's expected squared distance is below the bound. The distance is geodesic if ``intrinsic``, and
    otherwise chordal: then divide by ``2 rank`` to compare with `subspace_error`.
    """
    bases, weights = _cloud(bases, weights)
    if intrinsic:
        mean = intrinsic_mean(bases, weights)
        return mean, float(weights @ _squared_norm(_log(mean, bases)))
    mean = _extrinsic_mean(bases, weights)
    return mean, float(2 * weights @ _squared_norm(_outside(mean, bases)))


def circular_mean(angles_rad: ArrayLike, *, intrinsic: bool = False) -> float:
    """Return a mean on the circle, in (-pi, pi]: of the unit vectors, or of least squared arc if ``intrinsic``."""
    angles_rad = finite_array(angles_rad, "angles_rad", "n_angles")
    n_angles = len(angles_rad)
    if n_angles == 0 or np.iscomplexobj(angles_rad):
        raise ValueError("angles_rad must hold at least one angle, and be real")
    if not intrinsic:
        return float(np.angle(np.exp(1j * angles_rad).sum()))
    # The circle is cut after one of the sorted angles, which unwraps those before it by a whole turn.
    rising = np.sort(angles_rad % (2 * np.pi))
    means = rising.mean() + 2 * np.pi * np.arange(n_angles) / n_angles
    added_squares = np.cumsum(np.r_[0, 4 * np.pi * (rising[:-1] + np.pi)])
    return float(np.angle(np.exp(1j * means[np.argmin(added_squares - n_angles * means**2)])))


def as_basis(basis: ArrayLike, name: str) -> Array:
    """Return a point as an array, or raise a ValueError if it is none."""
    basis = _tall(basis, name)
    if np.abs(adjoint(basis) @ basis - np.eye(basis.shape[-1])).max(initial=0) > _ORTHONORMAL_TOLERANCE:
        raise ValueError(f"the columns of {name} must be orthonormal: pass it through grassmann.orthonormal first")
    return basis


def _tall(matrix: ArrayLike, name: str) -> Array:
    matrix = finite_array(matrix, name)
    if matrix.ndim < 2 or not 0 < matrix.shape[-1] <= matrix.shape[-2]:
        raise ValueError(f"{name} must have shape (n_channels, rank) with 0 < rank <= n_channels, got {matrix.shape}")
    return matrix


def _shaped_like(basis: Array, matrix: ArrayLike, name: str) -> Array:
    matrix = finite_array(matrix, name)
    if matrix.shape[-2:] != basis.shape[-2:]:
        raise ValueError(f"{name} must have the same (n_channels, rank), {basis.shape[-2:]}, got {matrix.shape}")
    return matrix


def _pair(basis_a: ArrayLike, basis_b: ArrayLike) -> tuple[Array, Array]:
    basis_a = as_basis(basis_a, "basis_a")
    return basis_a, as_basis(_shaped_like(basis_a, basis_b, "basis_b"), "basis_b")


def _tangent(basis: Array, tangent: ArrayLike, name: str) -> Array:
    tangent = _shaped_like(basis, tangent, name)
    if np.abs(adjoint(basis) @ tangent).max(initial=0) > _ORTHONORMAL_TOLERANCE * np.abs(tangent).max(initial=1):
        raise ValueError(f"{name} must be orthogonal to basis: pass it through grassmann.gradient first")
    return tangent


def _cloud(bases: ArrayLike, weights: ArrayLike | None) -> tuple[Array, Floats]:
    bases = as_basis(finite_array(bases, "bases", "n_points", "n_channels", "rank"), "bases")
    weights = np.ones(len(bases)) if weights is None else finite_array(weights, "weights", len(bases))
    if np.iscomplexobj(weights) or not weights.any() or weights.min() < 0:
        raise ValueError("there must be a point of positive weight, and weights must be real and not negative")
    return bases, weights / weights.sum()


def _outside(basis: Array, matrix: Array) -> Array:
    outside: Array = matrix - basis @ (adjoint(basis) @ matrix)
    return outside


def _squared_norm(matrices: Array) -> Any:
    return np.sum(matrices.real**2 + matrices.imag**2, axis=(-2, -1))


def _sinc(angles_rad: Floats) -> Floats:
    return np.sinc(angles_rad / np.pi)


def _turns(tangent: Array) -> tuple[Array, Floats]:
    """Return a tangent's right singular vectors, and its singular values as a row."""
    squares, axes = np.linalg.eigh(adjoint(tangent) @ tangent)
    return axes, np.sqrt(np.maximum(squares, 0))[..., np.newaxis, :]


def _log(basis_a: Array, basis_b: Array) -> Array:
    left, cosines, right = np.linalg.svd(adjoint(basis_a) @ basis_b)
    across = _outside(basis_a, basis_b) @ adjoint(right)
    angles_rad = np.arctan2(np.linalg.norm(across, axis=-2), cosines)
    tangent: Array = (across / _sinc(angles_rad)[..., np.newaxis, :]) @ adjoint(left)
    return tangent


def _extrinsic_mean(bases: Array, weights: Floats) -> Array:
    """Return the top left singular vectors of the weighted bases side by side."""
    _, n_channels, rank = bases.shape
    stacked = (bases * np.sqrt(weights)[:, np.newaxis, np.newaxis]).swapaxes(0, 1).reshape(n_channels, -1)
    mean: Array = bases[weights.argmax()]
    stacked_adjoint = adjoint(stacked)
    # Power iteration settles a tight cloud in a few steps, at a cost that is linear in its size.
    for _ in range(_POWER_STEPS):
        image = stacked @ (stacked_adjoint @ mean)
        held = np.linalg.eigvalsh(adjoint(mean) @ image)
        if held[0] <= rank - held.sum():  # What lies outside could hold a stronger direction.
            break
        if np.linalg.norm(_outside(mean, image)) < _POWER_TOLERANCE:
            return mean.copy()
        mean = np.linalg.qr(image).Q
    return np.linalg.svd(stacked, full_matrices=False).U[:, :rank].copy()
