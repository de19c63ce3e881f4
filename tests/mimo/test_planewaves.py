import numpy as np
import pytest

from noisespace.core.grassmann import standard_normal
from noisespace.mimo import Geometry, PlaneWaves
from noisespace.mimo.wavefit import phases_of, refine_directions, steer

RING = 3 * np.column_stack([np.cos(np.arange(40) * np.pi / 20), np.sin(np.arange(40) * np.pi / 20)])
GEOMETRIES = {
    "line": Geometry.grid(32),
    "column": Geometry.grid("32x1", 0.4),
    "plane": Geometry.grid("6x8"),
    "irregular line": Geometry(np.random.default_rng(0).uniform(0, 16, 32)),
    "tilted ring": Geometry(RING @ [[0.6, 0, 0.8], [0, 1, 0]]),
}


@pytest.mark.parametrize("name", GEOMETRIES)
def test_finds_the_paths_without_the_missing_element(name):
    geometry, rng = GEOMETRIES[name], np.random.default_rng(1)
    directions = np.array([[-0.5, 0.2], [0.1, -0.4], [0.6, 0.3]])[:, : geometry.axes.shape[1]]
    block = standard_normal(rng, (8, 3)) @ geometry.steering(directions).T
    block += 0.03 * standard_normal(rng, block.shape)
    block[2, 5] = np.nan
    model = PlaneWaves(geometry)

    subspace = model.fit(block, np.isfinite(block) * 1.0)

    np.testing.assert_allclose(model.directions[np.argsort(model.directions[:, 0])], directions, atol=3e-3)
    assert subspace.noise_variance == pytest.approx(0.03**2, rel=0.25)


def test_noise_seldom_gives_a_path():
    model, noise = PlaneWaves(Geometry.grid(64)), standard_normal(np.random.default_rng(0), (300, 8, 64))

    assert np.mean([model.fit(block, np.ones(block.shape)).rank for block in noise]) < 0.05


def test_the_polynomial_equals_the_exponential():
    geometry, direction, wave = Geometry.grid("40x50", 3), np.array([0.83, -0.41]), np.empty(2000, complex)

    steer(phases_of(geometry), direction, wave)

    np.testing.assert_allclose(wave, geometry.steering(direction)[:, 0], atol=1e-11)


def test_refinement_is_exact_without_noise():
    geometry, directions = GEOMETRIES["plane"], np.array([[0.1, 0.3], [-0.5, 0.2]])

    refined = refine_directions(geometry, geometry.steering(directions).T, directions + 0.05)

    np.testing.assert_allclose(refined, directions, atol=1e-8)


@pytest.mark.parametrize(
    ("positions", "message"),
    [
        (np.eye(4, 3), "one plane"),
        ([0, 1, np.nan], "finite"),
        (np.zeros(8), "three different"),
        (RING * 1e3, "too sparse"),
    ],
)
def test_impossible_positions_are_refused(positions, message):
    with pytest.raises(ValueError, match=message):
        PlaneWaves(Geometry(positions))
