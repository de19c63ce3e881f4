import numpy as np
import plain_trackers as plain
import pytest
from subspaces import assert_orthonormal, every_tracker, random_covariance, real_and_complex, stream

from noisespace.core.grassmann import orthonormal, random_basis, residual_cost, standard_normal, subspace_error
from noisespace.core.trackers import Apst, Dpm, Fapi, Grad, Grouse, NoiseDpm, Past, WeightedGrouse


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def tracked(tracker, snapshots):
    tracker.track(snapshots)
    return tracker.basis


@every_tracker
@real_and_complex
def test_noiseless_data_are_learned_exactly(make, real, rng):
    truth, snapshots = stream(rng, 8000, 10, 3, snr_db=np.inf, real=real)
    basis = tracked(make(10, 3), snapshots)
    assert subspace_error(basis, truth) < 1e-15
    assert np.isrealobj(basis) == real


@every_tracker
def test_defaults_work_at_any_scale(make, rng):
    truth, snapshots = stream(rng, 2000, 64, 4)
    errors = [subspace_error(tracked(make(64, 4), amplitude * snapshots), truth) for amplitude in (1e-6, 1, 1e6)]
    assert max(errors) < 0.02
    np.testing.assert_allclose(errors, errors[0], rtol=1e-6)


@every_tracker
def test_a_million_snapshots_with_a_long_run_of_zeros(make, rng):
    tracker, zeros = make(64, 4), np.zeros((2000, 64), complex)
    for n_parts, n_silent in [(200, 100), (200, 0)]:
        truth, snapshots = stream(rng, 2000, 64, 4)
        for part in [snapshots] * n_parts + [zeros] * n_silent:
            tracker.track(part)
        assert subspace_error(tracker.basis, truth) < 0.02
    basis = tracker.basis
    assert_orthonormal(basis)
    # The residual shows the tracker's own matrix, which PAST and GRAD keep only nearly orthonormal.
    leak = np.linalg.norm(tracker.update(basis[:, 0]))
    assert leak < (0.05 if make in (Past, Grad) else 1e-9)


@every_tracker
@pytest.mark.parametrize("leap", [1e-12, 1e12])
def test_a_leap_in_level_is_survived(make, leap, rng):
    tracker = make(64, 4)
    tracker.track(stream(rng, 500, 64, 4)[1])
    truth, snapshots = stream(rng, 6000, 64, 4)
    assert subspace_error(tracked(tracker, leap * snapshots), truth) < 0.02


@every_tracker
def test_directions_that_carry_nothing_do_no_harm(make, rng):
    tracker = make(16, 4)
    tracker.track(stream(rng, 50_000, 16, 1, snr_db=np.inf)[1])
    truth, snapshots = stream(rng, 3000, 16, 4, snr_db=20)
    assert subspace_error(tracked(tracker, snapshots), truth) < 0.01


@every_tracker
def test_dead_first_channels_do_not_trap_the_start(make, rng):
    truth = np.vstack([np.zeros((4, 2)), random_basis(rng, (12, 2))])
    assert subspace_error(tracked(make(16, 2), standard_normal(rng, (3000, 2)) @ truth.T), truth) < 1e-8


@every_tracker
def test_data_inside_the_span_and_zeros_change_nothing(make, rng):
    tracker = make(10, 3)
    tracker.basis = start = random_basis(rng, (10, 3))
    assert np.abs(tracker.track(standard_normal(rng, (50, 3)) @ start.T)).max() < 1e-10
    before = tracker.basis
    assert subspace_error(before, start) < 1e-20
    assert not tracker.track(np.zeros((5, 10))).any()
    np.testing.assert_array_equal(tracker.basis, before)


@every_tracker
def test_update_is_track_one_row_at_a_time(make, rng):
    snapshots, one, other = stream(rng, 30, 10, 3)[1], make(10, 3), make(10, 3)
    start = one.basis
    residuals = one.track(snapshots)
    np.testing.assert_allclose([other.update(snapshot) for snapshot in snapshots], residuals, atol=1e-10)
    np.testing.assert_allclose(residuals[0], snapshots[0] - start @ (start.T @ snapshots[0]), atol=1e-12)
    assert_orthonormal(np.hstack([one.basis, one.noise_basis]))


@real_and_complex
@pytest.mark.parametrize(
    ("make", "options", "reference"),
    [
        (Past, {}, plain.past),
        (Fapi, {}, plain.fapi),
        (Grad, {"step": 0.001}, plain.grad),
        (Grouse, {"step": 0.001}, plain.grouse),
    ],
)
def test_kernels_follow_the_published_formulas(make, options, reference, real, rng):
    tracker, snapshots = make(12, 3, **options), stream(rng, 200, 12, 3, real=real)[1]
    expected = orthonormal(reference(tracker.basis, snapshots))
    np.testing.assert_allclose(tracked(tracker, snapshots), expected, atol=1e-9)


def test_past_inverts_the_weighted_covariance_of_its_coordinates(rng):
    tracker, snapshots = Past(8, 2, forgetting=0.9), stream(rng, 40, 8, 2)[1]
    covariance = np.eye(2) * np.linalg.norm(snapshots[0]) ** 2 / 2
    for snapshot in snapshots:
        coordinates = tracker._rows.conj() @ snapshot
        covariance = 0.9 * covariance + np.outer(coordinates, coordinates.conj())
        tracker.update(snapshot)
    np.testing.assert_allclose(np.linalg.inv(tracker._memory), covariance, atol=1e-9)


def test_a_whole_turn_takes_the_snapshot_in(rng):
    tracker, snapshot = Grouse(8, 2, turn=1), standard_normal(rng, (8,))
    tracker.update(snapshot)
    assert residual_cost(tracker.basis, snapshot) < 1e-25


@pytest.mark.parametrize("make", [Grouse, WeightedGrouse, Dpm, NoiseDpm])
def test_steps_far_too_long_keep_the_basis_orthonormal(make, rng):
    tracker = make(10, 3, step=0.3)
    tracker.track(stream(rng, 20_000, 10, 3, snr_db=30)[1])
    assert np.linalg.norm(tracker.update(tracker.basis[:, 0])) < 1e-9


@pytest.mark.parametrize("variant", [1, 2])
@real_and_complex
def test_weighted_grouse_follows_its_formula_and_is_grouse_in_white_noise(variant, real, rng):
    snapshots, covariance = stream(rng, 100, 8, 2, real=real)[1], random_covariance(rng, 8, real=real)
    tracker = WeightedGrouse(8, 2, noise_covariance=covariance, variant=variant, step=0.001)
    expected = plain.weighted_grouse(tracker.basis, snapshots, covariance, variant)
    np.testing.assert_allclose(tracked(tracker, snapshots), expected, atol=1e-10)
    white = WeightedGrouse(8, 2, noise_covariance=0.3, variant=variant)
    assert subspace_error(tracked(white, snapshots), tracked(Grouse(8, 2), snapshots)) < 1e-20


@real_and_complex
def test_both_forms_of_dpm_span_what_their_qr_forms_do(real, rng):
    snapshots, signal, noise = stream(rng, 1000, 8, 3, snr_db=30, real=real)[1], Dpm(8, 3), NoiseDpm(8, 3)
    expected_signal, expected_noise = (
        plain.dpm(signal.basis, snapshots, 0.2),
        plain.dpm(noise.noise_basis, snapshots, -0.1),
    )
    signal.track(snapshots)
    noise.track(snapshots)
    assert subspace_error(signal.basis, expected_signal) < 1e-20
    assert subspace_error(noise.noise_basis, expected_noise) < 1e-20
    assert np.abs(signal.basis.conj().T @ noise.noise_basis).max() < 0.02


@pytest.mark.parametrize("window", [1, 3, 6])
@pytest.mark.parametrize("by_window", [False, True])
def test_apst_agrees_with_both_forms_of_its_update(window, by_window, rng):
    tracker, snapshots = Apst(8, 3, window=window), stream(rng, 60, 8, 3)[1]
    expected = plain.apst(tracker.basis, snapshots, window, by_window=by_window)
    np.testing.assert_allclose(tracked(tracker, snapshots * rng.uniform(0.01, 100, (60, 1))), expected, atol=1e-10)


def test_a_whole_unregularised_apst_step_meets_its_constraint(rng):
    tracker, recent = Apst(8, 3, window=5, gain=1, regularization=1e-14), stream(rng, 5, 8, 3)[1]
    start = tracker.basis
    move, image = plain.apst_move(start, recent / np.linalg.norm(recent, axis=1, keepdims=True), 1e-14)
    np.testing.assert_allclose((start + move).conj().T @ image, 5 * np.eye(3), atol=1e-6)
    assert subspace_error(tracked(tracker, recent), orthonormal(start + move)) < 1e-12


def test_a_falling_step_counts_snapshots_across_calls(rng):
    snapshots, whole, parts = stream(rng, 50, 8, 2)[1], *(Dpm(8, 2, step=lambda k: 0.1 / k) for _ in range(2))
    parts.track(snapshots[:20])
    np.testing.assert_allclose(tracked(parts, snapshots[20:]), tracked(whole, snapshots), atol=1e-12)


def test_any_numeric_layout_is_taken_and_left_alone(rng):
    counts = rng.integers(-100, 100, (20, 6))
    expected = Past(6, 2).track(counts.astype(float))
    for snapshots in (counts.astype(np.int8), counts.tolist(), np.asfortranarray(counts, np.complex64)):
        np.testing.assert_allclose(Past(6, 2).track(snapshots), expected, atol=1e-9)
        np.testing.assert_array_equal(snapshots, counts)
    assert Past(6, 2).track(np.empty((0, 6))).shape == (0, 6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Past(4, 4), "rank must be a whole number from 1 to 3"),
        (lambda: Past(4, 1.5), "rank must be"),
        (lambda: Fapi(4, 2, forgetting=98), "forgetting must be in"),
        (lambda: Grad(4, 2, forgetting=1), "forgetting must be in"),
        (lambda: Grouse(4, 2, step=-1), "step must be positive"),
        (lambda: Grouse(4, 2, step=lambda k: -k).update(np.ones(4)), "step must return"),
        (lambda: Grad(4, 2, step=9).track(np.ones((99, 4))), "diverged"),
        (lambda: Apst(4, 2, window=0), "window must be"),
        (lambda: WeightedGrouse(4, 2, variant=3), "variant must be"),
        (lambda: Past(4, 2).track(np.ones((4, 9))), r"shape \(time, 4\), got \(4, 9\)"),
        (lambda: Past(4, 2).update(np.ones((1, 4))), r"shape \(4\)"),
        (lambda: Past(4, 2).update([1, 2, np.nan, 4]), "must be finite"),
        (lambda: Past(4, 2).update(list("abcd")), "real or complex numbers"),
        (lambda: setattr(Past(4, 2), "basis", np.ones((4, 2))), "linearly independent"),
    ],
)
def test_bad_input_says_what_to_change(call, message):
    with pytest.raises(ValueError, match=message):
        call()
