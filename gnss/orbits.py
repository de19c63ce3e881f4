"""Two-body orbits and the local horizon: enough geometry for lines of sight, not for positioning."""

import numpy as np

from ..core.arrays import Floats

EARTH_RAD_PER_S = 7.2921151467e-5
EARTH_GM = 3.986004418e14  # m³/s²
_EARTH_FLATTENING = 1 / 298.257223563
_KEPLER_STEPS = 5  # Newton's method has converged by then, up to the eccentricity of 0.17 of Galileo's E14 and E18.


def turn(vectors: Floats, angle_rad: Floats | float, axis: int = 2) -> Floats:
    """Rotate vectors, shape (..., 3), anticlockwise about a coordinate axis."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    parts = {
        axis: vectors[..., axis],
        first: cos * vectors[..., first] - sin * vectors[..., second],
        second: sin * vectors[..., first] + cos * vectors[..., second],
    }
    return np.stack(np.broadcast_arrays(parts[0], parts[1], parts[2]), axis=-1)


def perigee_state(
    axis_m: Floats | float,
    eccentricity: Floats | float,
    inclination_rad: Floats | float,
    node_rad: Floats | float,
    perigee_rad: Floats | float,
) -> tuple[Floats, Floats]:
    """Return position and velocity at perigee, shape (..., 3), from Kepler's elements."""
    towards, along = (turn(turn(turn(unit, perigee_rad), inclination_rad, axis=0), node_rad) for unit in np.eye(3)[:2])
    radius_m = np.asarray(axis_m * (1 - eccentricity))
    speed = np.sqrt(EARTH_GM * (1 + eccentricity) / radius_m)
    return towards * radius_m[..., np.newaxis], along * speed[..., np.newaxis]


def propagate(position_m: Floats, velocity: Floats, duration_s: Floats) -> Floats:
    """Return the position after some time, in an inertial frame, shape (..., 3).

    Lagrange's f and g functions have no trouble with circular or equatorial orbits, as elements would.
    """
    radius_m = np.linalg.norm(position_m, axis=-1)
    axis_m = 1 / (2 / radius_m - np.vecdot(velocity, velocity) / EARTH_GM)
    motion = np.sqrt(EARTH_GM / axis_m**3)
    e_cos, e_sin = 1 - radius_m / axis_m, np.vecdot(position_m, velocity) / np.sqrt(EARTH_GM * axis_m)
    mean = motion * duration_s
    swept = mean
    for _ in range(_KEPLER_STEPS):
        cos, sin = np.cos(swept), np.sin(swept)
        swept = swept - (swept - e_cos * sin + e_sin * (1 - cos) - mean) / (1 - e_cos * cos + e_sin * sin)
    f = 1 - axis_m / radius_m * (1 - np.cos(swept))
    g = duration_s - (swept - np.sin(swept)) / motion
    return np.asarray(f[..., np.newaxis] * position_m + g[..., np.newaxis] * velocity)


def horizon(position_m: Floats) -> Floats:
    """Return the unit vectors east, north and up as rows, shape (..., 3, 3), at Earth-fixed positions."""
    # The ellipsoid's normal: exact on its surface, and within 0.02 degrees in low orbit.
    up = position_m * [1, 1, (1 - _EARTH_FLATTENING) ** -2]
    up /= np.linalg.norm(up, axis=-1, keepdims=True)
    east = turn(np.array([0.0, 1.0, 0.0]), np.arctan2(up[..., 1], up[..., 0]))
    return np.stack([east, np.cross(up, east), up], axis=-2)


def unit_vectors(offsets_m: Floats, axes: Floats) -> Floats:
    """Return the directions of offsets, shape (row, 3), on the axes of one horizon or of one per row."""
    local = offsets_m @ axes.T if axes.ndim == 2 else np.einsum("rij,rj->ri", axes, offsets_m)
    return np.asarray(local / np.sqrt(np.einsum("ri,ri->r", local, local))[:, np.newaxis])
