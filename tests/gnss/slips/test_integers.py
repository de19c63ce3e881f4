import math

import numpy as np

from noisespace.core.compiled import kernel
from noisespace.gnss.slips.candidates import Prior
from noisespace.gnss.slips.integers import weigh

WAVELENGTH_M = np.array([0.1903, 0.2442])
GLITCHES = np.array([WAVELENGTH_M[0] / WAVELENGTH_M, WAVELENGTH_M / WAVELENGTH_M[0]])
ANNOUNCED = Prior(3, math.log(0.3), math.log(0.01), math.log(0.01))
weigh = kernel(weigh)


def covariance(range_m, ionosphere_m):
    directions = GLITCHES * np.array([[range_m], [ionosphere_m]]) / WAVELENGTH_M[0]
    return directions.T @ directions + 1e-4 * np.eye(2)


def test_the_search_follows_the_correlation_where_rounding_fails():
    truth = np.array([120.0, -35.0])

    exact, chance = weigh(truth + 0.7 * GLITCHES[0], covariance(0.08, 0.002), GLITCHES, np.ones(2), ANNOUNCED, 18.0)

    np.testing.assert_array_equal(exact, truth)
    assert chance.min() > 0.97


def test_the_stated_chance_is_no_higher_than_the_share_that_is_right():
    rng, noise = np.random.default_rng(0), covariance(0.1, 0.03)
    truths = rng.integers(-3000, 3000, (4000, 2))
    errors = rng.multivariate_normal([0, 0], noise, len(truths)) / np.sqrt(rng.chisquare(18, (len(truths), 1)) / 18)

    results = [weigh(cycles, noise, GLITCHES, np.ones(2), ANNOUNCED, 18.0) for cycles in truths + errors]

    exact, chance = np.moveaxis(results, 1, 0)
    right = (exact == truths)[:, 0]
    assert 0.5 < right.mean() < 0.99
    for low, high in [(0, 0.7), (0.7, 0.9), (0.9, 1)]:
        chosen = (low < chance[:, 0]) & (chance[:, 0] <= high)
        assert -0.02 < right[chosen].mean() - chance[chosen, 0].mean() < 0.08
