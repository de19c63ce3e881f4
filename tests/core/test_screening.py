import numpy as np
import pytest

from noisespace.core.given import GivenBasis
from noisespace.core.grassmann import orthonormal, standard_normal, subspace_error
from noisespace.core.holdout import held_out
from noisespace.core.lowrank import LowRank
from noisespace.core.screening import screen
from noisespace.core.subspace import Subspace

both_kinds = pytest.mark.parametrize("unit", [0, 1j], ids=["real", "complex"])


def normal(rng, shape, unit):
    return standard_normal(rng, shape, real=not unit)


def low_rank_block(rng, unit, rank, sigma=0.05, shape=(60, 16)):
    basis = normal(rng, (shape[1], rank), unit)
    return normal(rng, (shape[0], rank), unit) @ basis.T + sigma * normal(rng, shape, unit), basis


def entry_score(held, weights):
    return np.abs(held.residual) ** 2 / (30 * held.variance)


@both_kinds
def test_held_out_equals_a_fit_without_the_entry(unit):
    rng = np.random.default_rng(0)
    block, basis = low_rank_block(rng, unit, 2, shape=(3, 7))
    weights, noise_variance = rng.uniform(0.5, 2, block.shape), rng.uniform(0.5, 2, 7)
    weights[1, 2], block[1, 2] = 0, np.nan

    held = held_out(block, Subspace(basis, noise_variance), weights)

    for t, channel in np.ndindex(block.shape):
        others = np.flatnonzero((np.arange(7) != channel) & (weights[t] > 0))
        root = np.sqrt(weights[t] / noise_variance)[others]
        predictor = basis[channel] @ np.linalg.pinv(root[:, None] * basis[others])
        np.testing.assert_allclose(held.residual[t, channel], block[t, channel] - predictor @ (root * block[t, others]))
        assert held.variance[t, channel] == pytest.approx(noise_variance[channel] + np.sum(np.abs(predictor) ** 2))


def test_an_entry_that_nothing_predicts_has_a_huge_variance():
    weights = np.array([[1.0, 0, 0], [0, 0, 0]])

    held = held_out(np.ones((2, 3)), Subspace(np.ones((3, 1)), 1.0), weights)

    assert np.isfinite(held.variance).all()
    assert held.variance[0, 0] > 1e8
    assert held.variance[1].min() > 1e8


@both_kinds
@pytest.mark.parametrize("rank", [0, 1, 3])
@pytest.mark.parametrize(("scale", "n_channels"), [(1e-6, 16), (1e6, 90)])
def test_low_rank_finds_rank_basis_and_noise_despite_gaps(unit, rank, scale, n_channels):
    rng = np.random.default_rng(rank)
    block, basis = low_rank_block(rng, unit, rank, shape=(60, n_channels))
    weights = (rng.random(block.shape) > 0.1) * 1.0
    weights[:25, 3] = weights[:, 5] = 0
    block[weights == 0] = np.nan

    subspace = LowRank().fit(scale * block, weights)

    present = weights.any(axis=0)
    assert subspace.rank == rank
    assert np.median(subspace.noise_variance[present]) == pytest.approx((0.05 * scale) ** 2, rel=0.3)
    if rank:
        assert subspace_error(orthonormal(subspace.basis[present]), orthonormal(basis[present])) < 1e-3


def test_low_rank_tells_trends_from_a_shared_clock():
    rng = np.random.default_rng(1)
    regressors = np.vander(np.linspace(-1, 1, 50), 4)
    sigma = np.where(np.arange(10) < 7, 0.01, 0.1)
    healthy = regressors @ (1000 * rng.normal(size=(4, 10))) + 30 * rng.normal(size=(50, 1))
    weights = np.ones(healthy.shape)
    weights[20:23, 0] = weights[:30, 1] = 0

    block = healthy + sigma * rng.normal(size=healthy.shape)
    subspace = LowRank(known_basis=np.ones((10, 1)), regressors=regressors).fit(block, weights)

    assert subspace.rank == 1
    np.testing.assert_allclose(np.sqrt(subspace.noise_variance[2:]), sigma[2:], rtol=0.5)
    np.testing.assert_allclose(held_out(block, subspace, weights).fit[20:23, 0], healthy[20:23, 0], atol=0.03)


@both_kinds
@pytest.mark.parametrize("given", [False, True])
def test_screen_flags_exactly_the_spikes_and_measures_them(unit, given):
    rng = np.random.default_rng(2)
    block, basis = low_rank_block(rng, unit, 3)
    spikes = np.zeros(block.shape)
    spikes[[5, 5, 5, 30, 31, 50], [1, 2, 9, 4, 4, 15]] = 1e4, 2, -3, 1.5, 1.5, -40

    found = screen(GivenBasis(basis) if given else LowRank(), block + spikes, np.ones(block.shape), entry_score)

    np.testing.assert_array_equal(found.flagged, spikes != 0)
    np.testing.assert_allclose(found.held.residual[found.flagged], spikes[found.flagged], atol=0.3)


def test_screen_flags_a_loud_channel_but_not_those_that_it_disturbs():
    rng = np.random.default_rng(3)
    block, basis = low_rank_block(rng, 1j, 2)
    block[:, 6] += 10 * normal(rng, (len(block),), 1j)

    def channel_score(held, weights):
        return np.mean(np.abs(held.residual) ** 2, axis=0) / 0.05

    found = screen(GivenBasis(basis), block, np.ones(block.shape), channel_score)

    assert np.flatnonzero(found.flagged).tolist() == [6]
    assert not found.weights[:, 6].any()


@pytest.mark.parametrize("weight", [0.0, 1.0])
def test_a_block_of_zeros_has_rank_zero_and_no_fault(weight):
    found = screen(LowRank(), np.zeros((20, 6)), np.full((20, 6), weight), entry_score)

    assert found.subspace.rank == 0
    assert not found.flagged.any()


def test_bad_blocks_are_refused_with_the_cause():
    with pytest.raises(ValueError, match="weight 0"):
        LowRank().fit(np.full((8, 4), np.nan), np.ones((8, 4)))
    with pytest.raises(ValueError, match="shape"):
        LowRank().fit(np.ones((8, 4)), np.ones(4))
    with pytest.raises(ValueError, match="one row per channel"):
        held_out(np.ones((8, 4)), Subspace(np.ones((3, 1)), 1.0), np.ones((8, 4)))
