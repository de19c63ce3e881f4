"""Thesis figures 6 to 9: the soft threshold, a step, its difference, and the Laplace prior."""

import gallery
import numpy as np

from noisespace.core.sparse import soft_threshold


def run(figure, rng, effort):
    threshold, ramp, difference, priors = gallery.panels(figure, 1, 4)
    x, time = np.linspace(-4, 4, 401), np.arange(50)
    gallery.plot(threshold, x, {"": soft_threshold(x, 1)}, title="Soft threshold at 1", xlabel="value")
    samples = 0.1 * time + 2 * (time >= 30) + rng.normal(scale=0.1, size=50)
    gallery.plot(ramp, time, {"": samples}, title="A ramp with a step", xlabel="sample")
    gallery.plot(difference, time[1:], {"": np.diff(samples)}, title="Its differences", xlabel="sample")
    densities = {"Gaussian": np.exp(-(x**2) / 2) / np.sqrt(2 * np.pi), "Laplace": np.exp(-(2**0.5) * abs(x)) / 2**0.5}
    gallery.plot(priors, x, densities, title="Densities of variance 1", xlabel="value")
    return {"samples that pass the threshold": time[1:][soft_threshold(np.diff(samples), 1) != 0]}


if __name__ == "__main__":
    gallery.main(run, __file__)
