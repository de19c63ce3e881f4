"""The directions of the plane waves that span a subspace."""

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, Floats
from ..core.checks import check_rank, finite_array
from ..core.grassmann import orthonormal
from .geometry import Geometry
from .wavefit import refine_directions

# Positions closer than this, in wavelengths, are the same place.
_SAME_PLACE = 1e-3
# Mixes the two axes' rotations, so that waves that share one direction cosine still get distinct eigenvalues.
_AXIS_MIX = np.array([1, 0.37 + 0.51j])


def esprit(geometry: Geometry, basis: ArrayLike) -> Floats:
    """Return one direction per column of ``basis`` by ESPRIT (Roy and Kailath, 1989). Exact without noise.

    Args:
        geometry: A regular line or grid, in any order and perhaps with holes. Its calibration is taken out.
        basis: Spans the signal subspace, shape (element, rank), such as a tracker's.

    Returns:
        Direction cosines, shape (path, axis), sorted by the first axis. For a line, their arcsine is the angle from
        broadside. Beyond half-wavelength spacing, the alias nearest to broadside.
    """
    basis = _calibrated(geometry, basis)
    spacings, rotations = zip(
        *(_rotation(geometry.axes, axis, basis) for axis in range(geometry.axes.shape[1])), strict=True
    )
    paths = np.linalg.eig(np.tensordot(_AXIS_MIX[: len(rotations)], rotations, 1)).eigenvectors
    turns = np.linalg.pinv(paths) @ np.array(rotations) @ paths
    return _sorted(np.angle(turns.diagonal(axis1=1, axis2=2)).T / (2 * np.pi * np.array(spacings)))


def find_directions(geometry: Geometry, basis: ArrayLike) -> Floats:
    """Return the directions whose span holds the most of the subspace: `esprit`, refined by Gauss-Newton steps."""
    return _sorted(refine_directions(geometry, _calibrated(geometry, basis).T, esprit(geometry, basis)))


def _calibrated(geometry: Geometry, basis: ArrayLike) -> Array:
    basis = finite_array(basis, "basis", geometry.n_elements, "rank")
    check_rank(basis.shape[1], geometry.n_elements)
    return orthonormal(basis if geometry.calibration is None else basis / geometry.calibration[:, np.newaxis])


def _rotation(positions: Floats, axis: int, basis: Array) -> tuple[float, Array]:
    """Return the spacing along an axis, and the matrix that maps each element's row to that of the next along it."""
    from scipy.spatial import KDTree

    gaps = np.diff(np.sort(positions[:, axis]))
    spacing = float(gaps[gaps > _SAME_PLACE].min(initial=np.ptp(positions[:, axis])))
    distances, following = KDTree(positions).query(positions + spacing * np.eye(positions.shape[1])[axis])
    paired = distances < _SAME_PLACE
    if paired.sum() < max(basis.shape[1], len(positions) // 3):
        raise ValueError(
            "ESPRIT needs a regular line or grid, with more neighbouring pairs along each axis than paths: "
            "lower the rank, or fit the snapshots with PlaneWaves"
        )
    return spacing, np.linalg.lstsq(basis[paired], basis[following[paired]])[0]


def _sorted(directions: Floats) -> Floats:
    return directions[np.argsort(directions[:, 0])]
