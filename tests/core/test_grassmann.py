import numpy as np
import pytest
import scipy.linalg
from subspaces import assert_orthonormal

from noisespace.core import grassmann as g

DISTANCES = [g.principal_angles, g.subspace_error, g.chordal_distance, g.geodesic_distance, g.largest_angle]


@pytest.fixture(params=[True, False], ids=["real", "complex"])
def draw(request):
    rng = np.random.default_rng(0)
    return lambda *shape: g.standard_normal(rng, shape, real=request.param)


@pytest.fixture
def point(draw):
    return g.orthonormal(draw(9, 3))


@pytest.fixture
def cloud(draw, point):
    return g.exp(point, g.gradient(point, 0.1 * draw(40, 9, 3))), np.abs(draw(40))


def test_orthonormal_has_a_positive_diagonal(draw):
    matrix = draw(9, 3)
    triangle = g.adjoint(g.orthonormal(matrix)) @ matrix
    np.testing.assert_allclose(triangle, np.linalg.cholesky(g.adjoint(matrix) @ matrix).conj().T, atol=1e-12)


@pytest.mark.parametrize("shape", [(9, 3), (5, 4), (2, 1)])
def test_angles_and_distances_agree_with_scipy(draw, shape):
    a, b = g.orthonormal(draw(2, *shape))
    angles_rad = scipy.linalg.subspace_angles(a, b)[::-1]
    np.testing.assert_allclose(g.principal_angles(a, b), angles_rad, atol=1e-7)
    assert g.chordal_distance(a, b) == pytest.approx(np.linalg.norm(a @ g.adjoint(a) - b @ g.adjoint(b)))
    assert g.chordal_distance(a, b) == pytest.approx(np.sqrt(2 * np.sum(np.sin(angles_rad) ** 2)))
    assert g.subspace_error(a, b) == pytest.approx(np.mean(np.sin(angles_rad) ** 2))
    assert g.geodesic_distance(a, b) == pytest.approx(np.linalg.norm(angles_rad))
    assert g.largest_angle(a, b) == pytest.approx(angles_rad.max())


def test_tiny_and_right_angles_are_resolved():
    angles_rad = np.array([1e-13, 1e-9, np.pi / 2])
    a, b = np.eye(6, 3), np.vstack([np.diag(np.cos(angles_rad)), np.diag(np.sin(angles_rad))])
    np.testing.assert_allclose(g.principal_angles(a, b), angles_rad, rtol=1e-6)
    assert g.subspace_error(g.exp(a, g.log(a, b)), b) < 1e-25


@pytest.mark.parametrize("distance", DISTANCES)
def test_distances_are_symmetric_and_ignore_the_basis(draw, distance):
    (a, b), unitary = g.orthonormal(draw(2, 9, 3)), g.orthonormal(draw(3, 3))
    np.testing.assert_allclose(distance(b, a), distance(a, b))
    np.testing.assert_allclose(distance(a @ unitary, b), distance(a, b))


def test_mean_error_of_random_pairs_and_mean_cost_of_noise(draw, point):
    assert g.subspace_error(g.orthonormal(draw(2000, 9, 3)), point).mean() == pytest.approx(1 - 3 / 9, abs=0.01)
    assert g.residual_cost(point, 5 * draw(4000, 3) @ point.T + draw(4000, 9)).mean() == pytest.approx(6, rel=0.03)


def test_a_geodesic_is_the_matrix_exponential(draw, point):
    tangent = g.gradient(point, 0.3 * draw(9, 3))
    assert np.abs(g.adjoint(point) @ tangent).max() < 1e-14
    rest = scipy.linalg.null_space(g.adjoint(point))
    turn = -g.adjoint(tangent) @ rest
    generator = np.block([[np.zeros((3, 3)), turn], [-g.adjoint(turn), np.zeros((6, 6))]])
    frame = np.hstack([point, rest])
    rotation = frame @ scipy.linalg.expm(generator) @ g.adjoint(frame)
    end, velocity = g.geodesic(point, tangent)
    other = g.gradient(point, draw(9, 3))

    np.testing.assert_allclose(end, rotation @ point, atol=1e-13)
    np.testing.assert_allclose(velocity, rotation @ tangent, atol=1e-13)
    np.testing.assert_allclose(g.transport(point, tangent, other), rotation @ other, atol=1e-13)
    assert_orthonormal(end)
    assert np.abs(g.adjoint(end) @ velocity).max() < 1e-13
    assert np.linalg.norm(velocity) == pytest.approx(np.linalg.norm(tangent))


def test_exp_undoes_log(draw, point):
    others = g.orthonormal(draw(20, 9, 3))
    tangents = g.log(point, others)
    assert g.subspace_error(g.exp(point, tangents), others).max() < 1e-25
    np.testing.assert_allclose(np.linalg.norm(tangents, axis=(1, 2)), g.geodesic_distance(point, others))
    assert np.abs(g.log(point, point)).max() < 1e-14


def test_the_means_agree_on_a_tight_cloud(draw, point):
    bases = g.exp(point, g.gradient(point, 0.02 * draw(40, 9, 3))) @ g.orthonormal(draw(40, 3, 3))
    assert g.subspace_error(g.extrinsic_mean(bases), g.intrinsic_mean(bases)) < 1e-7
    assert g.subspace_error(g.extrinsic_mean(bases), point) < 2e-4


def test_many_light_points_outweigh_the_heaviest():
    heavy, light = np.eye(4, 2), np.eye(4, 2, -2)
    assert g.subspace_error(g.extrinsic_mean([heavy, light, light], [3, 2, 2]), light) < 1e-25


def test_two_points_have_the_midpoint_as_both_means(draw, point):
    tangent = g.gradient(point, 0.2 * draw(9, 3))
    for mean in (g.extrinsic_mean, g.intrinsic_mean):
        assert g.subspace_error(mean([point, g.exp(point, tangent)]), g.exp(point, tangent / 2)) < 1e-15


@pytest.mark.parametrize("spread_rad", [0.01, 0.1, 0.2, 1])
def test_the_chordal_bound_is_what_the_top_eigenvalues_leave(draw, point, spread_rad):
    bases, weights = g.exp(point, g.gradient(point, spread_rad * draw(40, 9, 3))), np.abs(draw(40))
    projector = np.average(bases @ g.adjoint(bases), axis=0, weights=weights)
    assert g.mean_and_bound(bases, weights)[1] == pytest.approx(2 * (3 - np.linalg.eigvalsh(projector)[-3:].sum()))


@pytest.mark.parametrize(("intrinsic", "distance"), [(False, g.chordal_distance), (True, g.geodesic_distance)])
def test_no_other_point_beats_the_bound(draw, cloud, intrinsic, distance):
    bases, weights = cloud
    mean, bound = g.mean_and_bound(bases, weights, intrinsic=intrinsic)
    assert np.average(distance(mean, bases) ** 2, weights=weights) == pytest.approx(bound)
    for other in g.exp(mean, g.gradient(mean, 1e-4 * draw(10, 9, 3))):
        assert np.average(distance(other, bases) ** 2, weights=weights) > bound


@pytest.mark.parametrize("seed", range(5))
def test_means_on_the_circle(seed):
    angles_rad, grid = np.random.default_rng(seed).normal(3, 2, 9), np.linspace(-np.pi, np.pi, 20_001)
    arcs = np.angle(np.exp(1j * np.subtract.outer(grid, angles_rad)))
    assert g.circular_mean(angles_rad, intrinsic=True) == pytest.approx(grid[np.argmin((arcs**2).sum(1))], abs=1e-3)
    assert g.circular_mean(angles_rad) == pytest.approx(grid[np.argmax(np.cos(arcs).sum(1))], abs=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: g.subspace_error(np.ones((4, 2)), np.eye(4, 2)), "grassmann.orthonormal first"),
        (lambda: g.subspace_error(np.eye(4, 2), np.eye(4, 3)), "the same"),
        (lambda: g.orthonormal(np.ones((4, 2))), "linearly independent"),
        (lambda: g.orthonormal(np.eye(2, 4)), "rank <= n_channels"),
        (lambda: g.exp(np.eye(4, 2), np.ones((4, 2))), "grassmann.gradient first"),
        (lambda: g.log(np.eye(4, 2), np.full((4, 2), np.nan)), "must be finite"),
        (lambda: g.extrinsic_mean([np.eye(4, 2)], [0]), "positive weight"),
    ],
)
def test_bad_input_says_what_to_change(call, message):
    with pytest.raises(ValueError, match=message):
        call()
