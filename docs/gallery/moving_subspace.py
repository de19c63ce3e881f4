"""Thesis figures 28 to 30: four trackers on a subspace that jumps, and on one that drifts along a geodesic."""

import gallery
import numpy as np
import published_apst

from noisespace.core import grassmann
from noisespace.core.trackers import Apst, Dpm, Grouse, Past

N_SNAPSHOTS = 3000
MARKS = np.arange(25, N_SNAPSHOTS + 1, 25)
TRACKERS = {
    "PAST": lambda: Past(10, 5, forgetting=0.99),
    "DPM": lambda: Dpm(10, 5, step=0.05),
    "GROUSE": lambda: Grouse(10, 5, step=0.025),
    "Apst": lambda: Apst(10, 5),
}


def jumping(rng):
    """One column is replaced at 1000, and all at 2000."""
    first, last = grassmann.random_basis(rng, (2, 10, 5), real=True)
    second = grassmann.orthonormal(np.column_stack([first[:, :4], rng.normal(size=10)]))
    return np.repeat([first, second, last], N_SNAPSHOTS // 3, axis=0)


def drifting(rng, speed):
    start = grassmann.random_basis(rng, (10, 5), real=True)
    direction = grassmann.gradient(start, rng.normal(size=(10, 5)))
    return grassmann.exp(start, speed * np.arange(N_SNAPSHOTS)[:, None, None] * direction)


def follow_all(snapshots):
    bases = {
        name: np.array([gallery.follow(make(), run, MARKS) for run in snapshots]) for name, make in TRACKERS.items()
    }
    with_orth, printed = published_apst.follow(
        snapshots, 5, MARKS, gain=0.02, window=5, orthonormalize=[[True], [False]]
    )
    return bases | {"APST + orth": with_orth, "APST as printed": printed}


def run(figure, rng, effort):
    n_runs, findings = gallery.trials(30, effort), {}
    error_axes, angle_axes, residual_axes, travel_axes, *drift_axes = gallery.panels(figure, 2, 3)
    truths = np.array([jumping(rng) for _ in range(n_runs)])
    snapshots, truths = gallery.observe(rng, truths, 0.01), truths[:, MARKS - 1]
    bases, fresh = follow_all(snapshots), gallery.observe(rng, truths, 0.01)
    for axes, title, measure in [
        (error_axes, "Jumps: subspace error", lambda basis: grassmann.subspace_error(basis, truths)),
        (angle_axes, "Jumps: largest angle, rad", lambda basis: grassmann.largest_angle(basis, truths)),
        (residual_axes, "Jumps: residual energy", lambda basis: grassmann.residual_cost(basis, fresh)),
    ]:
        curves = {name: measure(basis).mean(axis=0) for name, basis in bases.items()}
        gallery.plot(axes, MARKS, curves, title=title, yscale="log")
        axes.get_legend().remove()
    for name, basis in bases.items():
        error = grassmann.subspace_error(basis, truths).mean(axis=0)
        findings[f"{name} floor"] = error[(MARKS > 1800) & (MARKS <= 2000)].mean()
        findings[f"{name} at 2050"] = error[MARKS == 2050][0]
    for axes, speed in zip(drift_axes, (0.001, 0.005), strict=True):
        truths = np.array([drifting(rng, speed) for _ in range(n_runs)])
        bases, marked = follow_all(gallery.observe(rng, truths, 0.01)), truths[:, MARKS - 1]
        errors = {name: grassmann.subspace_error(basis, marked).mean(axis=0) for name, basis in bases.items()}
        gallery.plot(axes, MARKS, errors, title=f"Speed {speed}: subspace error", yscale="log", xlabel="snapshot")
        axes.get_legend().remove()
        travel_rad = grassmann.largest_angle(truths[0, :1000:5], truths[0, 0])
        travel_axes.plot(np.arange(0, 1000, 5), np.degrees(travel_rad), "k-" if speed == 0.001 else "k:", label=speed)
        findings |= {f"{name} at speed {speed}": error[MARKS > 1000].mean() for name, error in errors.items()}
    travel_axes.set(title="Drift: degrees from the start", xlabel="snapshot")
    travel_axes.legend(title="speed")
    figure.legend(*error_axes.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return findings


if __name__ == "__main__":
    gallery.main(run, __file__)
