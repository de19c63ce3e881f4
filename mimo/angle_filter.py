"""A particle filter on the directions of the paths, which a large array does not make collapse."""

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import Array, Floats, Integers
from ..core.batch import principal_subspace
from ..core.checks import check_positive, finite_array
from ..core.particles import ParticleFilter, Resampling
from .angles import find_directions
from .geometry import Geometry

# Per step. At the default persistence a path then crosses its beam in some tens of steps.
_DIFFUSION_BEAMWIDTHS = 0.004
# The first rates are drawn as if they had built up over at most this many steps.
_LONGEST_MEMORY = 50


class AngleFilter(ParticleFilter):
    """Particles that hold a direction and its rate for each path: a few numbers, however many elements there are.

    Each step, ``rate = persistence * rate + noise`` and ``direction += rate``. See `ParticleFilter` for the other
    arguments, and for `update`.

    Args:
        persistence: In [0, 1]. 0 is the zero-velocity prior.
        diffusion: The deviation of that noise, in direction cosine. By default 0.004 of a beamwidth.
        start: Directions to start from, shape (path, axis). By default `find_directions` takes them from the first
            block, which needs a regular array.

    Attributes:
        directions: The posterior mean after the latest block, in direction cosines, shape (path, axis).
    """

    def __init__(
        self,
        geometry: Geometry,
        rank: int,
        rng: np.random.Generator,
        *,
        n_particles: int = 200,
        persistence: float = 0.98,
        diffusion: float | None = None,
        start: ArrayLike | None = None,
        intrinsic: bool = False,
        resampling: Resampling = "systematic",
    ) -> None:
        super().__init__(geometry.n_elements, rank, rng, n_particles, persistence, intrinsic, resampling)
        self._geometry = geometry
        self._rms_phase_rad = 2 * np.pi * geometry.axes.std(axis=0)  # Per unit of direction cosine.
        if diffusion is not None:
            check_positive(diffusion, "diffusion")
        self._diffusion = _DIFFUSION_BEAMWIDTHS / np.ptp(geometry.axes, axis=0) if diffusion is None else diffusion
        shape = rank, geometry.axes.shape[1]
        self._started = start is not None
        self.directions: Floats = np.zeros(shape) if start is None else finite_array(start, "start", *shape)
        self._scatter(0.0)

    def _scatter(self, spread_rad: float) -> None:
        offsets, rates = self._rng.standard_normal((2, self.n_particles, *self.directions.shape))
        self._particles = self.directions + offsets * spread_rad / self._rms_phase_rad
        self._rates = rates * self._diffusion / max(1 - self.persistence**2, 1 / _LONGEST_MEMORY) ** 0.5

    def _start(self, block: Array, spread_rad: float) -> None:
        self.directions = find_directions(self._geometry, principal_subspace(block, self.rank))
        self._scatter(spread_rad)

    def _predict(self, *, real: bool) -> Array:
        self._rates = self.persistence * self._rates + self._diffusion * self._rng.standard_normal(self._rates.shape)
        self._particles = self._particles + self._rates
        responses = self._geometry.steering(self._particles)
        if self._geometry.calibration is not None:
            responses *= self._geometry.calibration[:, np.newaxis]
        return np.linalg.qr(responses.reshape(self.n_channels, self.n_particles, self.rank).swapaxes(0, 1)).Q

    def _keep(self, survivors: Integers, weights: Floats) -> None:
        self.directions = np.tensordot(weights, self._particles, 1)
        self._particles, self._rates = self._particles[survivors], self._rates[survivors]
