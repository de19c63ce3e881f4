"""Thesis figures 24 and 25: plain against weighted least squares, in correlated noise."""

from functools import partial

import gallery
import numpy as np

from noisespace.core import grassmann
from noisespace.core.trackers import Grouse, WeightedGrouse

NOISE = 0.2 * 0.9 ** np.abs(np.subtract.outer(np.arange(10), np.arange(10)))


def step(count):
    return 2 / (count + 20)


def run(figure, rng, effort):
    marks, runs = gallery.log_marks(4), []
    for truth in grassmann.random_basis(rng, (gallery.trials(20, effort), 10, 5), real=True):
        noise = rng.multivariate_normal(np.zeros(10), NOISE, marks[-1])
        runs.append((truth, rng.normal(size=(marks[-1], 5)) @ truth.T + noise))
    trackers = {
        "plain": lambda: Grouse(10, 5, step=step),
        "variant 1": lambda: WeightedGrouse(10, 5, noise_covariance=NOISE, variant=1, step=step),
        "variant 2": lambda: WeightedGrouse(10, 5, noise_covariance=NOISE, variant=2, step=step),
    }
    # The median, since a weighted run now and then lingers far from the truth.
    errors = {name: gallery.mean_error(make, runs, marks, np.median) for name, make in trackers.items()}
    printed = [
        gallery.mean_error(
            partial(WeightedGrouse, 10, 5, noise_covariance=NOISE + run[0] @ run[0].T, step=step), [run], marks
        )
        for run in runs
    ]
    errors["data covariance"] = np.median(printed, axis=0)
    (axes,) = gallery.panels(figure, 1, 1)
    gallery.plot(axes, marks, errors, xscale="log", yscale="log", xlabel="snapshot", ylabel="median error")
    return {f"{name} at 100 and 10000": error[np.isin(marks, [100, 10_000])] for name, error in errors.items()}


if __name__ == "__main__":
    gallery.main(run, __file__)
