"""Thesis figures 26, 27 and 31: DPM and GROUSE with steps C / k, without and with a constant anomaly."""

from functools import partial

import gallery
import numpy as np

from noisespace.core import grassmann
from noisespace.core.batch import expected_error
from noisespace.core.trackers import Dpm, Grouse

CASES = {"26": (1, 10, 0), "27, small": (0.1, 1, 0), "27, large": (10, 100, 0), "31": (1, 10, 0.75)}


def run(figure, rng, effort):
    marks, findings = gallery.log_marks(4), {}
    truths = grassmann.random_basis(rng, (gallery.trials(10, effort), 10, 5), real=True)
    clean = [gallery.observe(rng, gallery.still(truth, marks[-1]), 0.001) for truth in truths]
    batch = [expected_error(10, 5, mark, signal_power=1, noise_power=0.001) for mark in marks]
    for axes, (case, (dpm, grouse, anomaly)) in zip(gallery.panels(figure, 1, 4), CASES.items(), strict=True):
        runs = [
            (truth, snapshots + anomaly * (np.arange(10) < 2)) for truth, snapshots in zip(truths, clean, strict=True)
        ]
        errors = {
            name: gallery.mean_error(partial(tracker, 10, 5, step=partial(np.divide, constant)), runs, marks)
            for name, tracker, constant in [("DPM", Dpm, dpm), ("GROUSE", Grouse, grouse)]
        }
        title = f"{dpm}/k and {grouse}/k" + (", with an anomaly" if anomaly else "")
        gallery.plot(axes, marks, errors | {"batch": batch}, xscale="log", yscale="log", title=title, xlabel="snapshot")
        findings |= {f"{case} {name}": error[np.isin(marks, [10, 1000, 10_000])] for name, error in errors.items()}
    figure.supylabel("subspace error")
    return findings


if __name__ == "__main__":
    gallery.main(run, __file__)
