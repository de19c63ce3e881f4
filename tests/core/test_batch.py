import numpy as np
import pytest
from subspaces import real_and_complex, stream

from noisespace.core import batch
from noisespace.core.grassmann import random_basis, subspace_error


@real_and_complex
def test_the_svd_reaches_the_expected_error_and_shows_both_powers(real):
    rng = np.random.default_rng(0)
    runs = [stream(rng, 400, 12, 2, snr_db=0, real=real) for _ in range(60)]
    errors = [subspace_error(batch.principal_subspace(block, 2), truth) for truth, block in runs]
    assert np.mean(errors) == pytest.approx(
        batch.expected_error(12, 2, 400, signal_power=[8, 4], noise_power=1), rel=0.1
    )
    powers = [batch.signal_and_noise_power(block, 2) for _, block in runs]
    np.testing.assert_allclose(np.mean(powers, axis=0), [6, 1], rtol=0.03)


@pytest.mark.parametrize("step", [None, 1.0])
def test_power_steps_find_orthogonal_signal_and_noise_subspaces(step):
    rng = np.random.default_rng(1)
    truth, signal, noise = (random_basis(rng, (6, rank)) for rank in (2, 2, 4))
    covariance = truth @ truth.conj().T + 0.1 * np.eye(6)
    for _ in range(60):
        signal, noise = batch.power_step(signal, covariance, step), batch.power_step(noise, covariance, -0.5)
    assert subspace_error(signal, truth) < 1e-20
    assert np.abs(signal.conj().T @ noise).max() < 1e-10


def test_the_window_forgets_older_blocks():
    blocks, window = np.random.default_rng(2).normal(size=(5, 3, 6)), batch.SlidingWindow(2, n_blocks=2)
    bases = [window.update(block) for block in blocks]
    assert subspace_error(bases[-1], batch.principal_subspace(blocks[-2:].reshape(6, 6), 2)) < 1e-20
    with pytest.raises(ValueError, match="at least 2 snapshots"):
        window.update(blocks[0, :1])
