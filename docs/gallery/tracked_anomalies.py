"""Thesis figures 32 and 33: subspace-based dual ascent on five constant anomalies, small and large."""

import gallery
import numpy as np

from noisespace.core import grassmann
from noisespace.core.sparse import ConstantAnomalies, Covariance, SubspaceDualAscent
from noisespace.core.trackers import Dpm

NOISE = Covariance.differenced(0.01, 50)
MARKS = np.arange(50, 5001, 50)
METHODS = {
    "noise share 1": lambda tracker: SubspaceDualAscent(tracker, NOISE, step=100, noise_share=1),
    "noise share 0.1": lambda tracker: SubspaceDualAscent(tracker, NOISE, step=100, noise_share=0.1),
    "ConstantAnomalies": ConstantAnomalies,
}


def draw(rng, jump_size):
    truth, jumps = grassmann.random_basis(rng, (50, 5), real=True), np.zeros(50)
    jumps[rng.choice(50, 5, replace=False)] = jump_size * rng.choice([-1, 1], 5)
    noise = np.diff(rng.normal(scale=0.1, size=(MARKS[-1], 51)))
    return truth, jumps, rng.normal(size=(MARKS[-1], 5)) @ truth.T + noise


def follow(tracker, truth, snapshots):
    """Return the last anomaly, and the error and multiplier at each mark."""
    errors, multipliers = [], []
    for part in np.split(snapshots, MARKS[:-1]):
        tracker.track(part)
        errors.append(grassmann.subspace_error(tracker.basis, truth))
        multipliers.append(getattr(tracker, "multiplier", np.nan))
    return tracker.anomaly, errors, multipliers


def run(figure, rng, effort):
    findings = {}
    for size, (anomaly_axes, multiplier_axes, error_axes) in zip(
        (0.75, 2.25), gallery.panels(figure, 2, 3).reshape(2, 3), strict=True
    ):
        runs = [draw(rng, size) for _ in range(gallery.trials(8, effort))]
        true = np.array([jumps for _, jumps, _ in runs])
        for name, method in METHODS.items():
            results = [follow(method(Dpm(50, 5, step=0.01)), truth, clean + jumps) for truth, jumps, clean in runs]
            anomalies, errors, multipliers = map(np.array, zip(*results, strict=True))
            anomaly_axes.plot(anomalies[0], ".")
            multiplier_axes.plot(MARKS, multipliers.mean(axis=0))
            error_axes.semilogy(MARKS, errors.mean(axis=0), label=name)
            detected = np.abs(anomalies) > size / 2
            shares = detected[true != 0].mean(), detected[true == 0].mean()
            findings[f"{size} {name}: found, false, error"] = [*shares, errors[:, -10:].mean()]
        undisturbed = gallery.mean_error(lambda: Dpm(50, 5, step=0.01), [(run[0], run[2]) for run in runs], MARKS)
        findings["error without anomalies"] = undisturbed[-10:].mean()
        error_axes.semilogy(MARKS, undisturbed, "k:", label="no anomalies")
        anomaly_axes.plot(true[0], "ko", fillstyle="none", markersize=5)
        anomaly_axes.set(title=f"Anomalies of {size} (circles: true)", xlabel="channel")
        multiplier_axes.set(title="Multiplier", xlabel="snapshot")
        error_axes.set(title="Subspace error", xlabel="snapshot")
    figure.legend(*error_axes.get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return findings


if __name__ == "__main__":
    gallery.main(run, __file__)
