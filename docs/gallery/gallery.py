"""What the scripts of the gallery share.

Each has ``run(figure, rng, effort)``, which draws an experiment and returns its findings. ``effort`` scales the number
of trials. Run as a program, a script saves its picture beside itself and prints the findings.
"""

import io
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from noisespace.core import grassmann

STYLE = {"font.size": 8, "lines.linewidth": 1.1, "legend.fontsize": 7, "axes.titlesize": 9, "lines.markersize": 3}


def main(run, script):
    picture = io.BytesIO()
    with mpl.rc_context(STYLE):
        figure = Figure(layout="constrained")
        findings = run(figure, np.random.default_rng(0), 1.0)
        figure.savefig(picture, dpi=90)
    small = Image.open(picture).convert("RGB").quantize(64, Image.Quantize.FASTOCTREE)
    small.save(Path(script).with_suffix(".png"), optimize=True)
    with np.printoptions(formatter={"float": "{:.3g}".format}, linewidth=120):
        for name, value in findings.items():
            print(f"{name}: {np.array(value, float, ndmin=1)}")


def panels(figure, n_rows, n_columns):
    figure.set_size_inches(min(3.3 * n_columns, 10), 2.5 * n_rows)
    return figure.subplots(n_rows, n_columns, squeeze=False).ravel()


def plot(axes, x, curves, **settings):
    """Draw named curves, and apply settings such as ``title`` or ``yscale``."""
    for name, curve in curves.items():
        axes.plot(x, curve, label=name)
    axes.set(**settings)
    if len(curves) > 1:
        axes.legend()


def trials(full, effort):
    return max(round(full * effort), 1)


def observe(rng, truths, noise_variance):
    """Return real snapshots of unit signal power per direction, from true bases of shape (..., time, channel, rank)."""
    signal = truths @ rng.normal(size=(*truths.shape[:-2], truths.shape[-1], 1))
    return signal[..., 0] + rng.normal(scale=noise_variance**0.5, size=truths.shape[:-1])


def still(basis, n_snapshots):
    return np.broadcast_to(basis, (n_snapshots, *basis.shape))


def follow(tracker, snapshots, marks):
    """Return the tracker's bases after these numbers of snapshots."""
    bases = []
    for part in np.split(snapshots, marks)[:-1]:
        tracker.track(part)
        bases.append(tracker.basis)
    return np.array(bases)


def mean_error(make_tracker, runs, marks, average=np.mean):
    """Return the average subspace error at each mark, over runs of (true basis, snapshots)."""
    errors = [grassmann.subspace_error(follow(make_tracker(), snapshots, marks), truth) for truth, snapshots in runs]
    return average(errors, axis=0)


def log_marks(decades):
    return np.unique(np.logspace(0, decades, 10 * decades + 1).round().astype(int))
