"""The particle filter's experiments: two moving sources, on 4 elements with and without bursts of noise, and on 64."""

import gallery
import numpy as np

from noisespace.core import grassmann
from noisespace.core.batch import SlidingWindow, principal_subspace
from noisespace.core.particles import GrassmannFilter
from noisespace.mimo.angle_filter import AngleFilter
from noisespace.mimo.angles import find_directions
from noisespace.mimo.geometry import Geometry

STEPS = np.arange(100)
CASES = {"4 elements": (4, 0, 30), "4 elements, bursts": (4, 20, 30), "64 elements": (64, 0, 4)}


def simulate(rng, geometry, burst_db):
    """Return the sources' angles from the array's axis, their subspaces, and a block of 4 snapshots for each step."""
    rates_rad = np.zeros((len(STEPS), 2))
    for step in STEPS[1:]:
        rates_rad[step] = 0.98 * rates_rad[step - 1] + rng.normal(scale=0.004 / geometry.n_elements, size=2)
    angles_rad = np.add([1, 2], rates_rad.cumsum(axis=0))
    responses = np.array([geometry.steering(np.cos(angles)) for angles in angles_rad])
    signal = grassmann.standard_normal(rng, (len(STEPS), 4, 2)) @ responses.mT
    noise_rms = np.sqrt(0.1) * 10 ** (burst_db * (STEPS % 25 >= 20) / 20)
    blocks = signal + noise_rms[:, None, None] * grassmann.standard_normal(rng, signal.shape)
    return angles_rad, grassmann.orthonormal(responses), blocks


def estimate(rng, geometry, blocks):
    """Return each method's bases, and the zero-velocity filter's posteriors."""
    window = SlidingWindow(2)
    filters = {
        "filter": GrassmannFilter(geometry.n_elements, 2, rng),
        "constant velocity": GrassmannFilter(geometry.n_elements, 2, rng, persistence=0.95),
        "angles": AngleFilter(geometry, 2, rng),
    }
    posteriors = {name: [particles.update(block) for block in blocks] for name, particles in filters.items()}
    bases = {
        "ML": [principal_subspace(block, 2) for block in blocks],
        "window": [window.update(block) for block in blocks],
    }
    return bases | {name: [step.basis for step in steps] for name, steps in posteriors.items()}, posteriors["filter"]


def run(figure, rng, effort):
    findings = {}
    for (case, (n_elements, burst_db, n_runs)), (above, below) in zip(
        CASES.items(), gallery.panels(figure, 2, 3).reshape(2, 3).T, strict=True
    ):
        geometry, errors, effective = Geometry.grid(n_elements), {}, []
        for _ in range(gallery.trials(n_runs, effort)):
            angles_rad, truths, blocks = simulate(rng, geometry, burst_db)
            bases, posteriors = estimate(rng, geometry, blocks)
            for name, basis in bases.items():
                errors.setdefault(name, []).append(grassmann.subspace_error(basis, truths))
            errors.setdefault("filter's bound", []).append([posterior.bound / 4 for posterior in posteriors])
            effective += [posterior.effective_particles for posterior in posteriors]
        for name, style in [("ML", "C0."), ("filter", "C2-")]:
            cosines = np.array([find_directions(geometry, basis)[:, 0] for basis in bases[name]])
            above.plot(STEPS, np.arccos(cosines.clip(-1, 1)), style)
        above.plot(STEPS, angles_rad, "k:")
        above.set(title=case, ylabel="angle, rad (dotted: true)")
        curves = {name: np.mean(error, axis=0) for name, error in errors.items()}
        gallery.plot(below, STEPS, curves, yscale="log", xlabel="step", ylabel="subspace error", ylim=(1e-5, 1))
        below.get_legend().remove()
        findings |= {f"{case}, {name}": curve.mean() for name, curve in curves.items()}
        findings[f"{case}, effective particles"] = np.mean(effective)
    figure.legend(*below.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return findings


if __name__ == "__main__":
    gallery.main(run, __file__)
