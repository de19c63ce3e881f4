"""Bayesian subspace tracking with particles on the Grassmannian, after Srivastava."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from . import grassmann
from .arrays import Array, Floats, Integers
from .batch import principal_subspace, signal_and_noise_power
from .checks import check_count, check_positive, check_rank, finite_array

Resampling = Literal["systematic", "multinomial"]

# A block that shows no signal is taken to hold this much, relative to its noise, so that it still counts a little.
_LEAST_SNR = 0.1
# Keeps the weights of noiseless data finite.
_LEAST_NOISE = 1e-20


@dataclass(frozen=True)
class Posterior:
    """What the particles say after a block.

    Attributes:
        basis: Their mean, shape (n_channels, rank).
        bound: The Hilbert-Schmidt bound of `grassmann.mean_and_bound`.
        effective_particles: ``1 / sum(weights^2)``. Near 1 the filter has collapsed, and the bound is meaningless.
    """

    basis: Array
    bound: float
    effective_particles: float


class ParticleFilter(ABC):
    """The steps that do not depend on what a particle is: weigh, average and resample.

    Args:
        rng: The source of all randomness.
        intrinsic: Report the intrinsic mean and the geodesic bound, in place of the extrinsic mean and chordal bound.
    """

    def __init__(
        self,
        n_channels: int,
        rank: int,
        rng: np.random.Generator,
        n_particles: int,
        persistence: float,
        intrinsic: bool,
        resampling: Resampling,
    ) -> None:
        check_rank(rank, n_channels)
        check_count(n_particles, "n_particles")
        if not isinstance(rng, np.random.Generator):
            raise ValueError(f"rng must be a generator, such as numpy.random.default_rng(0), got {rng!r}")
        if resampling not in ("systematic", "multinomial"):
            raise ValueError(f"resampling must be 'systematic' or 'multinomial', got {resampling!r}")
        if not 0 <= persistence <= 1:
            raise ValueError(f"persistence must be in [0, 1], got {persistence}")
        self.persistence = persistence
        self.n_channels, self.rank, self.n_particles = n_channels, rank, n_particles
        self._rng, self._intrinsic, self._resampling = rng, intrinsic, resampling
        self._started = False

    def update(
        self, block: ArrayLike, *, signal_power: float | None = None, noise_power: float | None = None
    ) -> Posterior:
        """Move the particles one step, and weigh them by a block of shape (time, channel).

        Args:
            signal_power: The variance of one signal coordinate. Infinity maximises over the coordinates instead.
            noise_power: The variance of one entry's noise. Either power, if not given, is estimated from this block
                alone, which then needs more than ``rank`` snapshots.
        """
        block = finite_array(block, "block", "time", self.n_channels)
        sharpness = _sharpness(block, self.rank, signal_power, noise_power)
        if not self._started and block.any():
            # The curvature of the log likelihood says how well this block alone fixes each direction.
            self._start(block, min(1.0, (sharpness * np.vdot(block, block).real / self.rank) ** -0.5))
            self._started = True
        bases = self._predict(real=np.isrealobj(block))
        inside = block.conj() @ bases
        log_weights = sharpness * np.sum(inside.real**2 + inside.imag**2, axis=(1, 2))
        weights = np.exp(log_weights - log_weights.max())
        weights /= weights.sum()
        basis, bound = grassmann.mean_and_bound(bases, weights, intrinsic=self._intrinsic)
        self._keep(self._resample(weights), weights)
        return Posterior(basis, bound, float(1 / (weights @ weights)))

    @abstractmethod
    def _start(self, block: Array, spread_rad: float) -> None:
        """Draw the particles about the subspace of the first block that is not all zeros."""

    @abstractmethod
    def _predict(self, *, real: bool) -> Array:
        """Draw each particle's next state, and return its basis."""

    @abstractmethod
    def _keep(self, survivors: Integers, weights: Floats) -> None:
        """Replace the particles, which have these weights, by those at the given indices."""

    def _resample(self, weights: Floats) -> Integers:
        count = self.n_particles
        systematic = self._resampling == "systematic"
        points = (np.arange(count) + self._rng.random()) / count if systematic else self._rng.random(count)
        return np.searchsorted(np.cumsum(weights[:-1]), points, side="right")


class GrassmannFilter(ParticleFilter):
    """Particles that are subspaces with a velocity. For a few channels only: from about 16 it collapses.

    Each step a particle moves along the geodesic ``persistence * velocity + noise``. See `ParticleFilter` for the
    other arguments.

    Args:
        persistence: In [0, 1]. 0 is the zero-velocity prior, and about 0.95 the constant-velocity prior.
        diffusion_rad: The deviation of each entry of that noise. By default 0.02 for zero velocity, and else 0.004.
        start: A basis to start from. By default the particles are drawn about the first block's own subspace.

    Attributes:
        particles: Their bases, shape (n_particles, n_channels, rank).
    """

    def __init__(
        self,
        n_channels: int,
        rank: int,
        rng: np.random.Generator,
        *,
        n_particles: int = 200,
        persistence: float = 0.0,
        diffusion_rad: float | None = None,
        start: ArrayLike | None = None,
        intrinsic: bool = False,
        resampling: Resampling = "systematic",
    ) -> None:
        super().__init__(n_channels, rank, rng, n_particles, persistence, intrinsic, resampling)
        self.diffusion_rad = (0.004 if persistence else 0.02) if diffusion_rad is None else diffusion_rad
        check_positive(self.diffusion_rad, "diffusion_rad")
        self._started = start is not None
        start = np.eye(n_channels, rank) if start is None else finite_array(start, "start", n_channels, rank)
        self.particles: Array = np.tile(grassmann.orthonormal(start), (n_particles, 1, 1))
        self._velocities = np.zeros_like(self.particles)

    def _start(self, block: Array, spread_rad: float) -> None:
        centre = principal_subspace(block, self.rank)
        scatter = spread_rad * grassmann.standard_normal(self._rng, self.particles.shape, real=np.isrealobj(block))
        self.particles = grassmann.exp(centre, grassmann.gradient(centre, scatter))
        self._velocities = np.zeros_like(self.particles)

    def _predict(self, *, real: bool) -> Array:
        noise = grassmann.standard_normal(self._rng, self.particles.shape, real=real and np.isrealobj(self.particles))
        # Projecting the whole step also removes what rounding left of the velocity inside the subspace.
        step = grassmann.gradient(self.particles, self.persistence * self._velocities + self.diffusion_rad * noise)
        self.particles, self._velocities = grassmann.geodesic(self.particles, step)
        return self.particles

    def _keep(self, survivors: Integers, weights: Floats) -> None:
        self.particles, self._velocities = self.particles[survivors], self._velocities[survivors]


def _sharpness(block: Array, rank: int, signal: float | None, noise: float | None) -> float:
    """Return the log likelihood per unit of energy inside a particle's subspace."""
    if noise is not None:
        check_positive(noise, "noise_power")
    if signal is not None and not signal > 0:
        raise ValueError(f"signal_power must be positive, got {signal}")
    if not block.any():
        return 0.0
    if signal is None or noise is None:
        if len(block) <= rank:
            raise ValueError(f"give signal_power and noise_power, or blocks of more than {rank} snapshots")
        seen_signal, seen_noise = signal_and_noise_power(block, rank)
        noise = max(seen_noise, _LEAST_NOISE * seen_signal) if noise is None else noise
        signal = max(seen_signal, _LEAST_SNR * noise) if signal is None else signal
    return (0.5 if np.isrealobj(block) else 1.0) / (noise * (1 + noise / signal))
