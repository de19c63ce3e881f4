"""Where the elements of an array are, and how they answer a plane wave."""

import re
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, Floats

MAX_ELEMENTS = 4096
# An axis along which the elements spread less than this, in wavelengths, adds no phase worth fitting.
_FLAT_WAVELENGTHS = 0.005


class Geometry:
    """A line or planar array, with an optional calibration.

    Args:
        positions: In wavelengths, shape (element,) or (element, 1 to 3). The first column is horizontal and the
            second vertical. Three columns must describe points in one plane.
        calibration: The known complex gain of each element.

    Attributes:
        positions: Centred, shape (element, 2).
        axes: The positions along only those axes that the array extends in, shape (element, 1 or 2).
            A *direction* is a row of direction cosines along these: for a line, the sine of the angle from broadside.
    """

    def __init__(self, positions: ArrayLike, calibration: ArrayLike | None = None) -> None:
        points = np.array(positions, np.float64, ndmin=1)
        points = points[:, None] if points.ndim == 1 else points
        if points.ndim != 2 or not 1 <= points.shape[1] <= 3 or not 1 <= len(points) <= MAX_ELEMENTS:
            raise ValueError(f"positions need 1 to {MAX_ELEMENTS} rows of 1 to 3 coordinates, got shape {points.shape}")
        if not np.isfinite(points).all():
            raise ValueError("every position must be a finite number")
        self.axes = _own_axes(points - points.mean(axis=0))
        flat = points - points.mean(axis=0) if points.shape[1] == 2 else self.axes
        self.positions: Floats = np.pad(flat, ((0, 0), (0, 2 - flat.shape[1])))
        self.calibration = None if calibration is None else np.array(calibration, np.complex128).ravel()
        if self.calibration is not None:
            if len(self.calibration) != len(points):
                raise ValueError(f"the calibration has {len(self.calibration)} gains for {len(points)} elements")
            if not (np.isfinite(self.calibration) & (self.calibration != 0)).all():
                raise ValueError("every calibration gain must be finite and not 0")

    @classmethod
    def grid(cls, shape: int | str, spacing: float = 0.5, calibration: ArrayLike | None = None) -> "Geometry":
        """Return a horizontal line (``64``) or ``"ROWSxCOLUMNS"`` numbered by rows, ``spacing`` wavelengths apart."""
        rows, columns = grid_shape(shape)
        if not 0 < spacing < np.inf:
            raise ValueError(f"the spacing must be a positive number of wavelengths, got {spacing}")
        row, column = np.divmod(np.arange(rows * columns), columns)
        return cls(spacing * np.column_stack([column, row]), calibration)

    @property
    def n_elements(self) -> int:
        return len(self.positions)

    @cached_property
    def neighbours(self) -> Array:
        """The two nearest other elements of each, shape (element, 2)."""
        distances = (np.linalg.norm(self.positions - point, axis=1) for point in self.positions)
        return np.array([np.argsort(distance, kind="stable")[1:3] for distance in distances])

    @cached_property
    def edge(self) -> Floats:
        """1 at the rim of the array, falling to about 0 a fifth of the way to its centre."""
        edge: Floats = (np.abs(self.axes) / np.abs(self.axes).max(axis=0)).max(axis=1) ** 16
        return edge

    def steering(self, directions: ArrayLike) -> Array:
        """Return the responses to directions of shape (path, axis), as (element, path). Calibration is not applied."""
        responses: Array = np.exp(2j * np.pi * self.axes @ np.reshape(directions, (-1, self.axes.shape[1])).T)
        return responses

    def response(self, azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Array:
        """Return the response to waves from angles off broadside, with the element as a new last axis."""
        azimuth, elevation = np.radians(azimuth_deg)[..., None], np.radians(elevation_deg)[..., None]
        horizontal, vertical = 2 * np.pi * self.positions.T
        responses: Array = np.exp(
            1j * (np.sin(azimuth) * np.cos(elevation) * horizontal + np.sin(elevation) * vertical)
        )
        return responses


def grid_shape(shape: int | str) -> tuple[int, int]:
    """Return the rows and columns of ``64`` or ``"8x8"``."""
    match = re.fullmatch(r"\s*(?:(\d{1,9})\s*[xX\u00d7]\s*)?(\d{1,9})\s*", str(shape))
    if not match:
        raise ValueError(f"an array is a count such as 64, or rows and columns such as 8x8, got {shape!r}")
    rows, columns = int(match[1] or 1), int(match[2])
    if not 1 <= rows * columns <= MAX_ELEMENTS:
        raise ValueError(f"an array has 1 to {MAX_ELEMENTS} elements, got {rows * columns}")
    return rows, columns


def element_gain_dbi(azimuth_deg: ArrayLike, elevation_deg: ArrayLike) -> Floats:
    """Return the element pattern of 3GPP TR 38.901, table 7.3-1, at angles from boresight."""
    azimuth = (np.asarray(azimuth_deg) + 180) % 360 - 180
    gain: Floats = 8 - np.minimum(12 * (azimuth / 65) ** 2 + 12 * (np.asarray(elevation_deg) / 65) ** 2, 30)
    return gain


def _own_axes(centred: Floats) -> Floats:
    _, lengths, rotation = np.linalg.svd(centred, full_matrices=False)
    n_axes = max(int(np.sum(lengths / np.sqrt(len(centred)) > _FLAT_WAVELENGTHS)), 1)
    if n_axes == 3:
        raise ValueError("the positions do not lie in one plane: leave them out, to use the free subspace")
    extended = centred.std(axis=0) > _FLAT_WAVELENGTHS
    # The user's own axes keep a grid a grid, which a rotation would not.
    return np.ascontiguousarray(centred[:, extended] if extended.sum() == n_axes else centred @ rotation[:n_axes].T)
