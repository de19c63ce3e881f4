import numpy as np
import pytest
from subspaces import TRACKERS, real_and_complex, stream

from noisespace.core.grassmann import standard_normal, subspace_error
from noisespace.core.holdout import held_out
from noisespace.core.screening import screen
from noisespace.core.sparse import ConstantAnomalies, SubspaceDualAscent
from noisespace.core.trackers import Fapi, TrackerModel

ALL = TRACKERS | {
    "SubspaceDualAscent": lambda *shape: SubspaceDualAscent(Fapi(*shape), 0.001),
    "ConstantAnomalies": lambda *shape: ConstantAnomalies(Fapi(*shape)),
}


def six_sigma(held, weights):
    return np.abs(held.residual) ** 2 / held.variance / 36


def fit_all(model, snapshots, weights=None, length=8):
    weights = np.ones(snapshots.shape) if weights is None else weights
    for start in range(0, len(snapshots), length):
        subspace = model.fit(snapshots[start : start + length], weights[start : start + length])
    return subspace


@pytest.mark.parametrize("make", ALL.values(), ids=ALL)
@real_and_complex
def test_screen_finds_spikes_among_gaps(make, real):
    rng = np.random.default_rng(1)
    truth, snapshots = stream(rng, 320, 24, 2, snr_db=30, real=real)
    weights = (rng.random(snapshots.shape) > 0.1).astype(float)
    spikes = np.zeros(snapshots.shape, bool)
    spikes[[100, 170, 171, 300], [3, 20, 5, 3]] = True
    weights[spikes] = 1
    snapshots = np.where(weights > 0, snapshots + spikes, np.nan)
    model = TrackerModel(make(24, 2))

    results = [
        screen(model, *part, six_sigma) for part in zip(np.split(snapshots, 10), np.split(weights, 10), strict=True)
    ]

    np.testing.assert_array_equal(np.concatenate([result.flagged for result in results]), spikes)
    assert subspace_error(results[-1].subspace.basis, truth) < 1e-3
    assert results[-1].subspace.noise_variance == pytest.approx(0.001, rel=0.3)
    assert results[-1].subspace.basis.dtype == snapshots.dtype


def test_refit_replaces_the_fit_and_the_given_tracker_is_untouched():
    snapshots, tracker = stream(np.random.default_rng(2), 32, 8, 2)[1], Fapi(8, 2)
    start, ones, fewer = tracker.basis, np.ones((16, 8)), np.tile(np.arange(8.0) != 3, (16, 1)).astype(float)
    twice, once = TrackerModel(tracker), TrackerModel(tracker)
    for model in (twice, once):
        model.fit(snapshots[:16], ones)
    twice.fit(snapshots[16:], ones)
    np.testing.assert_array_equal(twice.refit(fewer).basis, once.fit(snapshots[16:], fewer).basis)
    np.testing.assert_array_equal(tracker.basis, start)


@real_and_complex
def test_a_channel_that_arrives_is_predicted_in_its_first_block(real):
    snapshots, weights = stream(np.random.default_rng(3), 96, 12, 2, snr_db=40, real=real)[1], np.ones((96, 12))
    weights[:70, 0] = weights[40:, 5] = 0
    subspace = fit_all(TrackerModel(Fapi(12, 2)), snapshots, weights, length=32)
    assert np.abs(held_out(snapshots[64:], subspace, weights[64:]).residual).max() < 0.06


def test_a_strong_common_signal_is_learned_through_gaps_in_every_channel():
    rng = np.random.default_rng(4)
    snapshots = 1000 * rng.normal(size=(48, 1)) + rng.normal(scale=0.01, size=(48, 12))
    weights = np.ones(snapshots.shape)
    weights[4 * np.arange(12), np.arange(12)] = 0
    assert TrackerModel(Fapi(12, 1)).fit(snapshots, weights).noise_variance == pytest.approx(1e-4, rel=0.5)


@pytest.mark.parametrize("snr_db", [0, 10])
@pytest.mark.parametrize("length", [1, 8])
def test_an_outage_keeps_the_subspace_and_a_weaker_new_one_is_learned(snr_db, length):
    rng, model = np.random.default_rng(5), TrackerModel(Fapi(64, 4))
    truth, snapshots = stream(rng, 400, 64, 4, snr_db=snr_db)
    before = subspace_error(fit_all(model, snapshots).basis, truth)
    noise = 10 ** (-snr_db / 20) * standard_normal(rng, (1000, 64))
    assert subspace_error(fit_all(model, noise, length=length).basis, truth) < 1.2 * before
    truth, snapshots = stream(rng, 800, 64, 4, snr_db=snr_db)
    assert subspace_error(fit_all(model, snapshots / 2, length=length).basis, truth) < 2 * before


def test_zeros_and_empty_blocks_give_a_usable_subspace():
    model = TrackerModel(Fapi(6, 2))
    for block, weights in [(np.zeros((4, 6)), np.ones((4, 6))), (np.full((4, 6), np.nan), np.zeros((4, 6)))]:
        result = screen(model, block, weights, six_sigma)
        assert not result.flagged.any()
        assert np.isfinite(result.held.fit).all()


def test_bad_input_says_what_to_change():
    model = TrackerModel(Fapi(6, 2))
    with pytest.raises(ValueError, match="call fit first"):
        model.refit(np.ones((4, 6)))
    with pytest.raises(ValueError, match="must be finite"):
        model.fit(np.full((4, 6), np.nan), np.ones((4, 6)))
    with pytest.raises(ValueError, match=r"shape \(time, 6\)"):
        model.fit(np.ones((4, 5)), np.ones((4, 5)))
    with pytest.raises(ValueError, match="weights must have"):
        model.fit(np.ones((4, 6)), np.ones(6))
