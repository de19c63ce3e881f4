"""Data with a known subspace, and every tracker with its default options."""

from functools import partial

import numpy as np
import pytest

from noisespace.core import trackers
from noisespace.core.grassmann import random_basis, standard_normal

TRACKERS = {
    "Past": trackers.Past,
    "Fapi": trackers.Fapi,
    "Grad": trackers.Grad,
    "Grouse": trackers.Grouse,
    "WeightedGrouse 1": partial(trackers.WeightedGrouse, variant=1),
    "WeightedGrouse 2": trackers.WeightedGrouse,
    "Dpm": trackers.Dpm,
    "NoiseDpm": trackers.NoiseDpm,
    "Apst": trackers.Apst,
}
every_tracker = pytest.mark.parametrize("make", TRACKERS.values(), ids=TRACKERS)
real_and_complex = pytest.mark.parametrize("real", [True, False], ids=["real", "complex"])


def stream(rng, n_snapshots, n_channels, rank, *, snr_db=10.0, real=False, truth=None):
    """Return a basis and snapshots of power 1 per entry, plus noise. Each direction is 3 dB below the last."""
    truth = random_basis(rng, (n_channels, rank), real=real) if truth is None else truth
    powers = 0.5 ** np.arange(rank)
    signal = standard_normal(rng, (n_snapshots, rank), real=real) * np.sqrt(n_channels * powers / powers.sum())
    return truth, signal @ truth.T + 10 ** (-snr_db / 20) * standard_normal(rng, (n_snapshots, n_channels), real=real)


def random_covariance(rng, size, *, real):
    root = standard_normal(rng, (size, 2 * size), real=real)
    return root @ root.conj().T / (2 * size)


def assert_orthonormal(bases, atol=1e-12):
    assert np.abs(bases.conj().mT @ bases - np.eye(bases.shape[-1])).max() < atol
