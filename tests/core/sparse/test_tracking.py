import numpy as np
import pytest
from subspaces import random_covariance, real_and_complex, stream

from noisespace.core.grassmann import standard_normal, subspace_error
from noisespace.core.sparse import ConstantAnomalies, SubspaceDualAscent, soft_threshold
from noisespace.core.trackers import Dpm, Fapi

OFFSETS = np.zeros(50)
OFFSETS[[3, 17, 40]] = 1, -1, 1


def frozen_at(truth):
    tracker = Dpm(*truth.shape, step=np.zeros_like)
    tracker.basis = truth
    return tracker


@real_and_complex
def test_dual_ascent_follows_its_formula(real):
    rng = np.random.default_rng(0)
    snapshots, covariance = stream(rng, 60, 8, 2, real=real)[1], 0.1 * random_covariance(rng, 8, real=real)
    ascent, tracker, precision = (
        SubspaceDualAscent(Fapi(8, 2), covariance, step=3),
        Fapi(8, 2),
        np.linalg.inv(covariance),
    )
    anomaly, multiplier = 0, ascent.multiplier
    for snapshot, found in zip(snapshots, ascent.track(snapshots), strict=True):
        tracker.update(snapshot - anomaly)
        outside = np.eye(8) - tracker.basis @ tracker.basis.conj().T
        anomaly = soft_threshold(outside @ snapshot, 1 / multiplier)
        rest = outside @ (snapshot - anomaly)
        multiplier += 3 * ((rest.conj() @ precision @ rest - 0.2 * 6) / precision.sum()).real
        np.testing.assert_allclose(found, anomaly, atol=1e-9)
    assert ascent.anomaly.any()


@real_and_complex
def test_with_the_true_basis_and_no_noise(real):
    truth, snapshots = stream(np.random.default_rng(1), 1000, 50, 3, snr_db=np.inf, real=real)
    ascent, constant = SubspaceDualAscent(frozen_at(truth), 0.02), ConstantAnomalies(frozen_at(truth), 0.02)
    ascent.track(snapshots + OFFSETS)
    expected = soft_threshold(OFFSETS - truth @ (truth.conj().T @ OFFSETS), 1 / ascent.multiplier)
    np.testing.assert_allclose(ascent.update(snapshots[0] + OFFSETS), expected, atol=1e-12)
    np.testing.assert_array_equal(constant.track(snapshots + OFFSETS)[-1] != 0, OFFSETS != 0)


@real_and_complex
@pytest.mark.parametrize("onset", [0, 500])
@pytest.mark.parametrize("size", [0.75, 2.25])
def test_constant_anomalies_stay_out_of_the_subspace(real, onset, size):
    truth, snapshots = stream(np.random.default_rng(2), 1000, 50, 3, snr_db=17, real=real)
    snapshots[onset:] += size * OFFSETS
    tracker = ConstantAnomalies(Fapi(50, 3))
    anomaly = tracker.track(snapshots)[-1]
    np.testing.assert_array_equal(anomaly != 0, OFFSETS != 0)
    np.testing.assert_allclose(anomaly, size * OFFSETS, atol=0.12)
    assert subspace_error(tracker.basis, truth) < 0.002


@pytest.mark.parametrize("make", [SubspaceDualAscent, ConstantAnomalies])
def test_any_scale_gives_the_same_anomalies_and_zeros_are_skipped(make):
    rng = np.random.default_rng(3)
    snapshots = stream(rng, 200, 50, 3, snr_db=17)[1] + OFFSETS * standard_normal(rng, (1,))
    expected = make(Fapi(50, 3), 0.02).track(snapshots)
    assert expected.any()
    for scale in (1e-6, 1e6):
        anomalies = make(Fapi(50, 3), 0.02 * scale**2).track(scale * np.insert(snapshots, [50] * 9, 0, axis=0))
        np.testing.assert_allclose(np.delete(anomalies, range(50, 59), axis=0) / scale, expected, atol=1e-8)
