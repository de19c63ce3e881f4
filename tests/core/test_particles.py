import numpy as np
import pytest
from subspaces import assert_orthonormal, real_and_complex, stream

from noisespace.core.batch import principal_subspace
from noisespace.core.grassmann import exp, gradient, random_basis, standard_normal, subspace_error
from noisespace.core.particles import GrassmannFilter


@real_and_complex
@pytest.mark.parametrize("options", [{}, {"persistence": 0.95}, {"intrinsic": True}, {"resampling": "multinomial"}])
def test_the_filter_beats_single_blocks(real, options):
    rng = np.random.default_rng(0)
    truth, snapshots = stream(rng, 240, 4, 2, real=real)
    particles, blocks = GrassmannFilter(4, 2, rng, n_particles=100, **options), np.split(snapshots, 40)
    filtered = [particles.update(block).basis for block in blocks]
    single = [principal_subspace(block, 2) for block in blocks]
    assert subspace_error(filtered[15:], truth).mean() < 0.5 * subspace_error(single, truth).mean()
    assert_orthonormal(particles.particles)
    assert np.isrealobj(particles.particles) == real


@real_and_complex
def test_the_bound_is_the_error_when_the_prior_is_true(real):
    rng = np.random.default_rng(1)
    truth, errors, bounds = random_basis(rng, (3, 1), real=real), [], []
    particles = GrassmannFilter(3, 1, rng, start=truth, diffusion_rad=0.05)
    for _ in range(400):
        truth = exp(truth, gradient(truth, 0.05 * standard_normal(rng, (3, 1), real=real)))
        posterior = particles.update(stream(rng, 1, 3, 1, real=real, truth=truth)[1], signal_power=3, noise_power=0.1)
        errors.append(subspace_error(posterior.basis, truth))
        bounds.append(posterior.bound / 2)
    assert np.mean(errors) == pytest.approx(np.mean(bounds), rel=0.25)


def test_velocity_helps_on_a_steady_drift():
    rng = np.random.default_rng(2)
    start = random_basis(rng, (3, 1))
    truths = exp(start, 0.02 * np.arange(80)[:, None, None] * gradient(start, np.ones((3, 1))))
    blocks, errors = [stream(rng, 4, 3, 1, truth=truth)[1] for truth in truths], []
    for persistence in (0, 0.98):
        particles = GrassmannFilter(3, 1, rng, start=start, persistence=persistence, diffusion_rad=0.005)
        errors.append(subspace_error([particles.update(block).basis for block in blocks], truths)[40:].mean())
    assert errors[1] < errors[0] / 5


def test_weights_ignore_the_choice_of_basis_and_the_scale():
    rng = np.random.default_rng(3)
    block, bases, posteriors = stream(rng, 4, 4, 2, snr_db=0)[1], random_basis(rng, (200, 4, 2)), []
    for scale, turns in [(1, np.eye(2)), (1e-6, random_basis(rng, (200, 2, 2)))]:
        particles = GrassmannFilter(4, 2, rng, start=bases[0], diffusion_rad=1e-12)
        particles.particles = bases @ turns
        posteriors.append(particles.update(scale * block))
    assert 1.01 < posteriors[0].effective_particles == pytest.approx(posteriors[1].effective_particles)
    assert subspace_error(posteriors[0].basis, posteriors[1].basis) < 1e-15


def test_a_flat_likelihood_keeps_every_particle_and_exact_data_stay_finite():
    rng = np.random.default_rng(4)
    particles = GrassmannFilter(4, 2, rng)
    assert particles.update(np.zeros((4, 4))).effective_particles == pytest.approx(200)
    truth, block = stream(rng, 4, 4, 2, snr_db=np.inf)
    assert subspace_error(particles.update(block).basis, truth) < 1e-3


def test_one_seed_gives_one_result():
    block = stream(np.random.default_rng(5), 4, 4, 2)[1]
    first, second = (GrassmannFilter(4, 2, np.random.default_rng(6)).update(block) for _ in range(2))
    np.testing.assert_array_equal(first.basis, second.basis)


def test_bad_input_says_what_to_change():
    rng = np.random.default_rng(7)
    with pytest.raises(ValueError, match="rng must be a generator"):
        GrassmannFilter(4, 2, 0)
    with pytest.raises(ValueError, match="give signal_power and noise_power"):
        GrassmannFilter(4, 2, rng).update(np.ones((2, 4)))
    with pytest.raises(ValueError, match=r"shape \(time, 4\)"):
        GrassmannFilter(4, 2, rng).update(np.ones((4, 3)))
