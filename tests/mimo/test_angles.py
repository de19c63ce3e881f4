import numpy as np
import pytest

from noisespace.core.batch import principal_subspace
from noisespace.core.grassmann import orthonormal, standard_normal, subspace_error
from noisespace.mimo.angle_filter import AngleFilter
from noisespace.mimo.angles import esprit, find_directions
from noisespace.mimo.geometry import Geometry

LINE = np.array([[-0.7], [0.1], [0.25]])
PLANE = np.array([[-0.5, 0.3], [0.2, 0.3], [0.4, -0.6]])


def observe(rng, responses, n_snapshots, noise_rms):
    signal = standard_normal(rng, (n_snapshots, responses.shape[1])) @ responses.T
    return signal + noise_rms * standard_normal(rng, signal.shape)


@pytest.mark.parametrize(("find", "atol"), [(esprit, 1e-10), (find_directions, 1e-4)])
@pytest.mark.parametrize(
    ("geometry", "directions"),
    [
        (Geometry.grid(16), LINE),
        (Geometry.grid(4), LINE),
        (Geometry.grid(16, spacing=0.3, calibration=np.exp((0.1 + 1j) * np.arange(16))), LINE),
        (Geometry(0.5 * np.array([7, 0, 3, 1, 2, 9, 8, 4])), LINE),
        (Geometry.grid("4x6"), PLANE),
    ],
)
def test_exact_without_noise(find, atol, geometry, directions):
    gains = 1 if geometry.calibration is None else geometry.calibration[:, None]
    basis = gains * geometry.steering(directions) @ standard_normal(np.random.default_rng(0), (3, 3))
    np.testing.assert_allclose(find(geometry, basis), directions, atol=atol)


def test_refinement_beats_esprit_in_noise():
    rng, geometry = np.random.default_rng(1), Geometry.grid(64)
    bases = [principal_subspace(observe(rng, geometry.steering(LINE), 32, 1), 3) for _ in range(20)]
    rough, fine = (np.std([find(geometry, basis) - LINE for basis in bases]) for find in (esprit, find_directions))
    assert fine < rough / 3


def test_an_irregular_array_is_refused():
    geometry = Geometry(np.random.default_rng(2).uniform(0, 8, 16))
    with pytest.raises(ValueError, match="regular line or grid"):
        esprit(geometry, geometry.steering(LINE))
    with pytest.raises(ValueError, match=r"shape \(16, rank\)"):
        esprit(geometry, np.eye(8, 2))


@pytest.mark.parametrize(
    ("geometry", "start", "rate"),
    [(Geometry.grid(64, calibration=np.exp(1j * np.arange(64) ** 2)), LINE, 3e-4), (Geometry.grid("8x8"), PLANE, 1e-3)],
)
def test_particles_on_the_angles_follow_a_large_array(geometry, start, rate):
    rng = np.random.default_rng(3)
    particles, filtered, single = AngleFilter(geometry, 3, rng), [], []
    gains = 1 if geometry.calibration is None else geometry.calibration[:, None]
    for step in range(50):
        responses = gains * geometry.steering(start + rate * step)
        block, truth = observe(rng, responses, 8, 1), orthonormal(responses)
        filtered.append(subspace_error(particles.update(block).basis, truth))
        single.append(subspace_error(principal_subspace(block, 3), truth))
    assert np.mean(filtered) < np.mean(single) / 20
    np.testing.assert_allclose(particles.directions, start + rate * step, atol=20 * rate)
