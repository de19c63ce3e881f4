import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisespace import mimo
from noisespace.core.given import GivenBasis
from noisespace.core.grassmann import standard_normal
from noisespace.core.lowrank import LowRank
from noisespace.core.trackers import Fapi, Grouse, TrackerModel

BASE = mimo.load_scenario("four-paths")


def run_with(*faults, **changes):
    return mimo.simulate(BASE.replace(fault=list(faults), **changes))


def found(diagnosis):
    return {fault.element: fault.kind for fault in diagnosis.faults}


def error_db(estimate, signal):
    return 10 * np.log10(np.sum(np.abs(estimate - signal) ** 2) / np.sum(np.abs(signal) ** 2))


@pytest.mark.parametrize("start", [0, 403])
@pytest.mark.parametrize("kind", ["dead", "attenuated", "phase-shifted", "stuck", "offset", "noisy", "intermittent"])
def test_finds_and_names_each_fault_with_its_onset(kind, start):
    diagnosis = mimo.diagnose(run_with({"kind": kind, "elements": [0, 17, 40], "start": start}))

    assert found(diagnosis) == dict.fromkeys([0, 17, 40], kind)
    assert np.median([abs(fault.snapshot - start) for fault in diagnosis.faults]) <= 4
    assert np.median([fault.detected - start for fault in diagnosis.faults]) <= 40
    assert min(fault.confidence for fault in diagnosis.faults) >= 0.99


def test_measures_gain_phase_noise_and_scatter():
    faults = {"attenuated": {"gain_db": -9}, "phase-shifted": {"phase_deg": -70}, "noisy": {"power_db": 15}}
    faults = [{"kind": kind, "elements": [10 * i + 5], **size} for i, (kind, size) in enumerate(faults.items())]
    weak, turned, noisy = sorted(mimo.diagnose(run_with(*faults)).faults, key=lambda fault: fault.element)

    assert weak.gain_db == pytest.approx(-9, abs=1)
    assert turned.phase_deg == pytest.approx(-70, abs=4)
    assert noisy.noise_db == pytest.approx(15, abs=1)
    assert mimo.diagnose(run_with(receiver={"scatter": 0.1})).scatter == pytest.approx(0.1, abs=0.025)


def test_fills_a_passing_fault_from_onset_to_end_and_touches_nothing_else():
    run = run_with({"kind": "dead", "elements": [9], "start": 203, "length": 300})
    diagnosis, signal = mimo.diagnose(run), run["signal"].values

    assert diagnosis.faults[0].end == pytest.approx(503, abs=3)
    assert np.sum(diagnosis.filled != run["faulty"].values) <= 6
    np.testing.assert_array_equal(diagnosis.corrected[~diagnosis.filled], run["received"].values[~diagnosis.filled])
    assert error_db(diagnosis.corrected[203:503, 9], signal[203:503, 9]) < -19
    assert error_db(diagnosis.signal, signal) < 10 * np.log10(4 / 640) + 1


def test_a_fault_that_returns_is_intermittent():
    spells = [{"kind": "dead", "elements": [9], "start": start, "length": 60} for start in (100, 800)]

    assert found(mimo.diagnose(run_with(*spells))) == {9: "intermittent"}


@pytest.mark.parametrize("known", [True, False])
def test_an_outage_is_no_fault_and_neither_is_interference_or_a_burst(known):
    run = run_with(
        outage=[{"start": 200, "length": 300, "new_paths": True}],
        interferer=[{"start": 600, "length": 200, "power_db": 20}],
        noise_burst=[{"start": 850, "length": 67}],
    )
    (outage,) = mimo.diagnose(run if known else run["received"]).findings

    assert (outage.element, outage.kind) == (None, "outage")
    assert (outage.snapshot, outage.end) == pytest.approx((200, 500), abs=8)


@pytest.mark.parametrize("model", ["geometric", "CDL-A", "CDL-B", "CDL-C", "CDL-D", "CDL-E"])
@pytest.mark.parametrize(("snr_db", "scatter"), [(10, 0), (30, 0.1)])
def test_no_false_flag_on_hard_channels(model, snr_db, scatter):
    changes = {"receiver": {"scatter": scatter}, "transmitter": {"array": 16}, "channel": {"model": model}}

    assert not mimo.diagnose(run_with(snr_db=snr_db, **changes)).faults


def test_near_field_and_coupling_accuse_nobody():
    snapshots = run_with(snr_db=20)["received"].values
    curved = snapshots * np.exp(1j * np.pi * np.linspace(-15.75, 15.75, 64) ** 2 / 2000)
    coupled = snapshots @ (np.eye(64) + 0.2j * (np.eye(64, k=1) + np.eye(64, k=-1)))

    assert not mimo.diagnose(curved, 64).faults
    assert not mimo.diagnose(coupled, 64).faults


def test_falls_back_and_says_so_without_the_calibration_and_not_with_it():
    run = run_with({"kind": "dead", "elements": [7]}, {"kind": "phase-shifted", "elements": [30]})
    calibration = np.exp(2j * np.pi * np.random.default_rng(0).random(64))
    snapshots = run["received"].values * calibration

    blind = mimo.diagnose(snapshots, 64)
    calibrated = mimo.diagnose(snapshots, mimo.Geometry.grid(64, calibration=calibration))

    assert found(blind) == {7: "dead"}
    assert "did not fit" in " ".join(blind.notes)
    assert not blind.filled.any()
    assert found(calibrated) == {7: "dead", 30: "phase-shifted"}
    assert error_db(calibrated.signal, run["signal"].values * calibration) < -20


def test_returns_to_plane_waves_when_they_fit_again():
    snapshots = run_with({"kind": "phase-shifted", "elements": [30]}, snapshots=2048)["received"].values
    snapshots[:300] = snapshots[:300, np.random.default_rng(0).permutation(64)]
    monitor = mimo.Monitor(mimo.Geometry.grid(64))

    monitor.update(snapshots)

    assert 300 <= monitor.fallback_snapshots < 1500
    assert monitor.flagged == [30]


def test_the_free_subspace_finds_what_it_says_it_can():
    faults = [
        ("dead", 3, 0),
        ("noisy", 20, 0),
        ("phase-shifted", 35, 0),
        ("phase-shifted", 45, 600),
        ("stuck", 50, 300),
    ]
    faults = [{"kind": kind, "elements": [element], "start": start} for kind, element, start in faults]
    faults[1]["power_db"] = 12
    diagnosis = mimo.diagnose(run_with(*faults, snr_db=13)["received"])

    assert found(diagnosis) == {3: "dead", 20: "noisy", 45: "phase-shifted", 50: "stuck"}
    assert np.flatnonzero(diagnosis.filled.any(axis=0)).tolist() == [20]
    assert "cannot see a wrong gain or phase that is there from the start" in diagnosis.notes[0]


def test_accepts_any_model_and_is_worse_with_a_wrong_one():
    rng, geometry = np.random.default_rng(0), mimo.Geometry.grid(32)
    basis = geometry.steering([-0.6, 0.1, 0.45])
    signal = standard_normal(rng, (512, 3)) @ basis.T
    snapshots = signal + 0.3 * standard_normal(rng, signal.shape)
    snapshots[256:, 12] *= -1
    right = [mimo.PlaneWaves(geometry), GivenBasis(basis), TrackerModel(Fapi(32, 3)), TrackerModel(Grouse(32, 3))]
    wrong = [mimo.PlaneWaves(mimo.Geometry(rng.uniform(0, 16, 32))), GivenBasis(geometry.steering([-0.2, 0.3, 0.8]))]

    for model in right:
        diagnosis = mimo.diagnose(snapshots, model=model)
        assert found(diagnosis) == {12: "phase-shifted"}
        assert error_db(diagnosis.signal, signal) < -18
    for model in wrong:
        diagnosis = mimo.diagnose(snapshots, model=model)
        assert 12 not in found(diagnosis)
        assert error_db(diagnosis.signal, signal) > -8
    errors_db = [error_db(mimo.diagnose(snapshots, model=LowRank(rank)).signal, signal) for rank in (3, 1)]
    assert errors_db[0] < errors_db[1] - 3


SHORT = run_with({"kind": "dead", "elements": [5], "start": 60}, snapshots=203, receiver={"array": 32})


@given(cuts=st.lists(st.integers(0, 203), max_size=6), scale=st.sampled_from([2.0**-40, 1.0, 2.0**40]))
def test_neither_the_size_of_the_pieces_nor_the_scale_matters(cuts, scale):
    whole, monitor = mimo.diagnose(SHORT), mimo.Monitor(mimo.Geometry.grid(32), hindsight=True)

    pieces = [monitor.update(piece) for piece in np.split(SHORT["received"].values * scale, sorted(cuts))]
    corrected = np.concatenate([piece.snapshots for piece in [*pieces, monitor.finish()]])

    assert found(whole) == {5: "dead"}
    assert monitor.findings == whole.findings
    np.testing.assert_allclose(corrected / scale, whole.corrected, atol=1e-5)


def test_live_output_comes_with_each_block_even_from_a_reused_buffer():
    snapshots, monitor, buffer = SHORT["received"].values[:200], mimo.Monitor(32), np.empty((8, 32), complex)

    for block in snapshots.reshape(-1, 8, 32):
        buffer[:] = block
        assert len(monitor.update(buffer).snapshots) == 8

    assert monitor.findings == mimo.diagnose(snapshots).findings != []


def test_memory_does_not_grow():
    snapshots, monitor, sizes = (
        SHORT["received"].values[64:200],
        mimo.Monitor(mimo.Geometry.grid(32), hindsight=True),
        [],
    )
    monitor.update(snapshots)
    tracemalloc.start()
    for _ in range(60):
        monitor.update(snapshots)
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()

    assert sizes[-1] - sizes[20] < 30_000  # One update brings 35,000 bytes.


@pytest.mark.parametrize("array", [None, 32])
def test_degenerate_data_give_no_flag_and_no_nan(array):
    signal, rng = SHORT["signal"].values, np.random.default_rng(0)
    gap = np.where(np.arange(203)[:, None] // 50 == 1, 0, signal)
    for snapshots in (
        0 * signal,
        0 * signal + 1,
        signal,
        gap,
        standard_normal(rng, (17, 32)),
        standard_normal(rng, (300, 32)),
    ):
        diagnosis = mimo.diagnose(snapshots, array, transpose=False)

        assert not diagnosis.faults
        assert np.isfinite(diagnosis.signal).all()


@pytest.mark.parametrize("array", [None, 64])
def test_switched_off_inputs_are_dead_however_many(array):
    snapshots = run_with(snapshots=300)["received"].values
    snapshots[:, 24:] = 0

    assert found(mimo.diagnose(snapshots, array)) == dict.fromkeys(range(24, 64), "dead")


def test_missing_samples_are_filled_where_others_are_there():
    run = run_with()
    snapshots = run["received"].values.copy()
    snapshots[100:300, 4], snapshots[500] = np.nan, np.inf

    diagnosis = mimo.diagnose(snapshots, 64)

    assert not diagnosis.findings
    assert diagnosis.filled.sum() == 200
    assert error_db(diagnosis.corrected[100:300, 4], run["signal"].values[100:300, 4]) < -15
    assert "264 samples were not finite" in " ".join(diagnosis.notes)


@pytest.mark.parametrize("array", [None, "4x16"])  # The wrong array falls back on the free subspace.
@pytest.mark.parametrize("gaps", ["scattered", "element", "snapshots", "dropout", "most"])
def test_gaps_accuse_nobody_and_are_filled_well_or_not_at_all(gaps, array):
    rng = np.random.default_rng(0)
    clean = mimo.simulate(mimo.load_scenario("default").replace(snapshots=800, snr_db=30, fault=[], outage=[]), seed=0)
    clean = clean["received"].values * np.exp(2j * np.pi * rng.random(64))
    missing = rng.random(clean.shape) < {"scattered": 0.02, "most": 0.08}.get(gaps, 0)
    missing[300:700, 5] |= gaps == "element"
    missing[300:500] |= gaps == "dropout"
    missing[::50] |= gaps == "snapshots"

    diagnosis = mimo.diagnose(np.where(missing, np.nan, clean), array)

    assert not diagnosis.findings
    assert ("too many gaps" in " ".join(diagnosis.notes)) == (gaps not in ("scattered", "element"))
    np.testing.assert_array_equal(np.isnan(diagnosis.corrected), missing & ~diagnosis.filled)
    assert gaps != "scattered" or diagnosis.filled.sum() > 0.95 * missing.sum()
    errors = np.abs(diagnosis.corrected - clean)[diagnosis.filled] ** 2
    assert errors.sum() <= (0.1 if gaps == "scattered" else 0.5) * len(errors) * np.mean(np.abs(clean) ** 2)


@pytest.mark.parametrize("seed", range(4))
def test_waves_that_match_only_the_elements_without_gaps_fill_in_nothing(seed):
    rng = np.random.default_rng(seed)
    snapshots = standard_normal(rng, (8, 1)) * np.exp(2j * np.pi * rng.random(64))  # No plane wave.
    snapshots[2:6, rng.choice(64, 28, replace=False)] = np.nan  # Too long for the free subspace too.

    assert not mimo.Monitor(mimo.Geometry.grid("4x16")).update(snapshots).filled.any()


def test_a_tracker_fills_in_no_faulty_element():
    run = run_with({"kind": "dead", "elements": [9], "start": 400})

    diagnosis = mimo.diagnose(run, model=TrackerModel(Fapi(64, 4)))

    assert list(found(diagnosis)) == [9]
    assert not diagnosis.filled.any()


def test_a_row_for_each_element_gives_the_same_findings():
    run = run_with({"kind": "dead", "elements": [9]}, snapshots=200)
    rows, expected = run["received"].values.T, mimo.diagnose(run).findings

    assert mimo.diagnose(rows, 64).findings == mimo.diagnose(run.transpose()).findings == expected != []
    assert mimo.diagnose(rows, transpose=True).findings == mimo.diagnose(rows.T).findings


def test_one_snr_may_be_a_number():
    assert {row.snr_db for row in mimo.evaluate(BASE.replace(snapshots=64, fault=[]), trials=1, snr_db=3).quality} == {
        3
    }


def test_a_monitor_says_what_it_takes():
    with pytest.raises(ValueError, match=r"Geometry\.grid"):
        mimo.Monitor("8x8")
    with pytest.raises(ValueError, match="TrackerModel"):
        mimo.Monitor(64, model=Fapi(64, 4))


@pytest.mark.parametrize(
    ("snapshots", "array", "message"),
    [
        (np.full((99, 8), np.nan, complex), 8, "100% of the samples are NaN"),
        (np.ones((64, 99), complex), None, "transpose=True"),
        (np.ones((99, 8)), None, "must be complex"),
        (np.ones(99, complex), None, r"got \(99,\)"),
        (np.ones((9, 8), complex), None, "at least 16 snapshots"),
        (np.ones((99, 2), complex), None, "needs 4 to"),
        (np.ones((99, 8), complex), "4x4", "16 elements, but the snapshots have 8"),
        (np.full((99, 8), 1e200j), None, "damaged"),
    ],
)
def test_bad_input_is_named(snapshots, array, message):
    with pytest.raises(ValueError, match=message):
        mimo.diagnose(snapshots, array)


def test_evaluation_shows_the_damage_the_repair_and_the_rivals():
    evaluation = mimo.evaluate(trials=4)
    ours, power_test, ascent = evaluation.detection
    healthy, faulty, corrected = evaluation.quality

    assert (ours.detected, ours.false_flag_runs) == (1, 0)
    assert 0.3 < power_test.detected <= 0.67  # It cannot see the wrong phase.
    assert 0.3 < ascent.detected < 1
    assert (
        faulty.channel_error_db - 1.5 > corrected.channel_error_db == pytest.approx(healthy.channel_error_db, abs=0.5)
    )
    assert faulty.sidelobe_db - 6 > corrected.sidelobe_db
    assert faulty.symbol_error_rate > 2 * corrected.symbol_error_rate
