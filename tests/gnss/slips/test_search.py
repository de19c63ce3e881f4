from dataclasses import replace

import numpy as np
import pytest
from slip_scores import judge, listed

from noisespace.core.given import GivenBasis
from noisespace.core.trackers import Fapi, TrackerModel
from noisespace.gnss.findings import Cause, ClockJump
from noisespace.gnss.simulate import simulate
from noisespace.gnss.simulate_faults import Slip, add_gap, add_slips, random_slips
from noisespace.gnss.slips.search import find_steps
from noisespace.gnss.splicing import cut

pytestmark = pytest.mark.filterwarnings("error")


def steady(observations, system="G"):
    """The tracks of a system that never set."""
    n_epochs = len(observations.times)
    return [track for track in observations.tracks if len(track.epochs) == n_epochs and track.sv[0] == system]


def changed(observations, change):
    return replace(observations, tracks=tuple(change(track) for track in observations.tracks))


def steps_after(observations, slips, **options):
    return listed(observations, find_steps(add_slips(observations, slips), **options))


def repairs(steps):
    return {key: step["cycles"] for key, step in steps.items() if step["certain"] and step["cycles"]}


@pytest.mark.parametrize(
    ("systems", "n_bands", "motion", "interval_s"),
    [
        ("GRECJI", 3, "static", 30),
        ("G", 1, "static", 30),
        ("G", 2, "orbit", 10),
        ("GE", 1, "car", 1),
        ("GE", 1, "car", 0.05),
        ("GEC", 1, "car", 5),
        ("GE", 2, "drone", 0.2),
        ("GE", 1, "drone", 1),
        ("GE", 1, "aircraft", 1),
        ("GEC", 3, "aircraft", 30),
    ],
)
def test_slips_come_out_exactly_on_one_path(systems, n_bands, motion, interval_s):
    observations = simulate(systems, n_bands=n_bands, motion=motion, interval_s=interval_s, seed=11).observations

    counts = judge(observations, random_slips(observations, 40, seed=11))

    assert counts["exact"] >= 38
    assert counts["silent"] == counts["false repairs"] == 0
    assert counts["false flags"] < 0.003 * counts["epochs"]


def test_a_storm_costs_flags_but_no_wrong_repair():
    observations = simulate("GE", ionosphere="stormy", interval_s=10, seed=12).observations

    counts = judge(observations, random_slips(observations, 60, seed=12))

    assert counts["exact"] >= 50
    assert counts["silent"] == counts["false repairs"] == 0


def test_the_rank_follows_a_car_that_stops_and_starts():
    static, car = (simulate("GE", motion=motion, interval_s=0.2, n_epochs=900) for motion in ("static", "car"))

    assert np.median(find_steps(static.observations).rank) == 1
    assert {1, 4} <= set(find_steps(car.observations).rank)


def test_any_model_fits_and_a_wrong_one_does_worse():
    observations = simulate("GE", n_bands=1, motion="car", interval_s=1, seed=13).observations
    slips = random_slips(observations, 40, seed=13)

    clock_only = judge(observations, slips, model=lambda n: GivenBasis(np.ones((n, 1))))
    tracked = judge(observations, slips, model=lambda n: TrackerModel(Fapi(n, 5)))

    assert clock_only["exact"] < tracked["exact"] <= judge(observations, slips)["exact"]
    assert clock_only["exact"] < 25


def test_uneven_steps_and_missing_epochs():
    observations = simulate("GE", n_bands=2, interval_s=1, motion="car", seed=14).observations
    kept = np.random.default_rng(14).random(len(observations.times)) > 0.1
    places = np.cumsum(kept) - 1

    def thinned(track):
        rows = kept[track.epochs]
        tables = {name: getattr(track, name)[rows] for name in ("phase_cycles", "lli", "code_m", "doppler_hz")}
        return replace(track, epochs=places[track.epochs[rows]], **tables)

    whole = changed(observations, thinned)
    uneven = replace(whole, times=whole.times[kept], elapsed_s=whole.elapsed_s[kept], restarts=whole.restarts[kept])
    counts = judge(uneven, random_slips(uneven, 40))

    assert counts["exact"] >= 38
    assert counts["silent"] == counts["false repairs"] == 0


@pytest.mark.parametrize("form", [(1, 0, 0), (0, 1, 1), (0, -1, 0), (0, 0, 1), (1, 1, 1)])
def test_clock_jumps_are_noted_and_a_slip_at_one_is_still_exact(form):
    jump = ClockJump(60, *form)
    observations = simulate("GR", n_epochs=120, clock_jumps=[jump]).observations
    track = next(track for track in steady(observations, "R") if track.glonass_channel % 2)

    findings = find_steps(add_slips(observations, [Slip(track.sv, 60, {"L1C": 2})]))

    assert findings.clock_jumps == (jump,)
    steps = listed(observations, findings)
    assert repairs(steps) == {(track.sv, 60, "L1C"): 2}
    assert all(step["certain"] for (_, epoch, _), step in steps.items() if epoch == 60)


@pytest.mark.parametrize("cycles", [0.5, -7.5, 3.3])
def test_a_step_that_is_not_whole_is_flagged_and_spares_the_other_signals(cycles):
    observations = simulate("GE", n_epochs=100).observations
    sv = steady(observations, "E")[0].sv

    steps = steps_after(observations, [Slip(sv, 50, {"L1C": 4, "L5Q": cycles})])

    assert repairs(steps) == {(sv, 50, "L1C"): 4}
    assert not steps[sv, 50, "L5Q"]["certain"]
    assert steps[sv, 50, "L5Q"]["cycles"] == pytest.approx(cycles, abs=0.1)


def test_half_cycles_are_repaired_only_where_the_wavelength_factor_is_two():
    observations = simulate("G", n_bands=2, n_epochs=100).observations
    slip = Slip(steady(observations)[0].sv, 50, {"L2W": 2.5})
    squared = changed(observations, lambda t: replace(t, half_steps=np.tile([False, True], (len(t.epochs), 1))))
    unsure = changed(observations, lambda track: replace(track, lli=track.lli | 2))

    assert repairs(steps_after(squared, [slip])) == {(slip.sv, 50, "L2W"): 2.5}
    step = steps_after(unsure, [slip])[slip.sv, 50, "L2W"]
    assert (step["certain"], step["cause"]) == (False, Cause.HALF_CYCLE)


@pytest.mark.parametrize("cycles", [25, 3.37])
def test_an_outlier_is_flagged_on_both_sides(cycles):
    observations = simulate(n_epochs=100).observations
    sv = steady(observations)[0].sv

    steps = steps_after(observations, [Slip(sv, 50, {"L1C": cycles}), Slip(sv, 51, {"L1C": -cycles})])

    assert not repairs(steps)
    assert steps[sv, 50, "L1C"]["cause"] == steps[sv, 51, "L1C"]["cause"] == Cause.OUTLIER


def test_a_wrap_stays():
    observations = simulate(n_epochs=100).observations
    sv = steady(observations)[0].sv

    steps = steps_after(observations, [Slip(sv, 50, {"L1C": -1e9})])

    assert not repairs(steps)
    assert steps[sv, 50, "L1C"]["cause"] == Cause.WRAP


@pytest.mark.parametrize(("interval_s", "n_missing"), [(30, 1), (30, 4), (1, 10), (1, 45)])
@pytest.mark.parametrize("everyone", [False, True])
def test_gaps_are_bridged_up_to_the_limit(interval_s, n_missing, everyone):
    observations = simulate("GE", interval_s=interval_s, n_epochs=100 + 10 * n_missing).observations
    stop = len(observations.times) // 2
    tracks = sorted(steady(observations, "E"), key=lambda track: np.nanmean(track.code_m))
    slip = Slip(tracks[0].sv, stop, {"L1C": 12, "L5Q": -3, "L7Q": 40})
    gapped = add_gap(observations, stop - n_missing, stop, None if everyone else [slip.sv])

    assert repairs(steps_after(gapped, [slip])) == {(slip.sv, stop, name): n for name, n in slip.cycles.items()}
    capped = steps_after(gapped, [slip], max_gap_s=n_missing * interval_s)
    assert not any(step["certain"] for (_, epoch, _), step in capped.items() if epoch == stop)


def test_when_one_band_drops_everywhere_nothing_pins_the_common_cycle():
    observations = add_gap(simulate("GE", n_bands=1, interval_s=1, n_epochs=100).observations, 48, 50)

    steps = steps_after(observations, [Slip(track.sv, 50, {"L1C": 1}) for track in observations.tracks])

    assert len(steps) >= len(steady(observations))
    assert not any(step["certain"] for step in steps.values())


def test_with_too_few_satellites_steps_are_flagged_as_unchecked():
    observations = simulate("G", n_bands=1, motion="car", interval_s=1, n_epochs=100).observations
    few = replace(observations, tracks=tuple(replace(t, doppler_hz=None) for t in steady(observations)[:2]))

    steps = steps_after(few, [Slip(few.tracks[0].sv, 20, {"L1C": 1})])

    assert not repairs(steps)
    assert steps[few.tracks[0].sv, 20, "L1C"]["cause"] == Cause.UNCHECKED


def test_glonass_channels_come_from_the_data_or_else_nothing_is_repaired():
    def unlabelled(n_epochs, interval_s):
        observations = simulate("GR", n_epochs=n_epochs, interval_s=interval_s).observations
        return steady(observations, "R"), changed(observations, lambda track: replace(track, glonass_channel=None))

    tracks, observations = unlabelled(120, 30)
    findings = find_steps(add_slips(observations, [Slip(tracks[0].sv, 60, {"L1C": 900})]))
    assert all(findings.glonass_channels[track.sv] == track.glonass_channel for track in tracks)
    assert repairs(listed(observations, findings)) == {(tracks[0].sv, 60, "L1C"): 900}

    tracks, observations = unlabelled(60, 0.1)
    step = steps_after(observations, [Slip(tracks[0].sv, 30, {"L1C": 900})])[tracks[0].sv, 30, "L1C"]
    assert (step["certain"], step["cause"]) == (False, Cause.UNKNOWN_CHANNEL)


@pytest.mark.parametrize(
    "change",
    [
        lambda track: replace(track, phase_cycles=-track.phase_cycles),
        lambda track: replace(track, doppler_hz=-track.doppler_hz),
        lambda track: replace(track, doppler_hz=track.doppler_hz / 5.25),
        lambda track: replace(track, doppler_hz=None, code_m=np.full_like(track.code_m, np.nan)),
    ],
    ids=["reversed phase", "reversed Doppler", "Doppler in m/s", "phase alone"],
)
def test_odd_conventions_change_no_repair(change):
    observations = changed(simulate("GE", n_bands=2, interval_s=1, motion="car", n_epochs=120).observations, change)

    counts = judge(observations, random_slips(observations, 20))

    assert (counts["exact"], counts["false repairs"]) == (20, 0)


def test_lines_of_sight_lose_no_repair_even_if_partial_or_wrong():
    simulation = simulate("GE", n_bands=1, motion="drone", interval_s=5, seed=15)
    observations, sights = simulation.observations, simulation.sky.lines_of_sight
    slips = random_slips(observations, 60, seed=15)
    without = judge(observations, slips)

    for given in (sights, dict(list(sights.items())[::2]), {sv: sight[::-1] for sv, sight in sights.items()}):
        counts = judge(observations, slips, sky=replace(simulation.sky, lines_of_sight=given))
        assert counts["exact"] >= without["exact"]
        assert counts["silent"] <= without["silent"]


@pytest.mark.parametrize("n_epochs", [5, 6, 9, 17, 33, 57])
def test_short_recordings_get_no_false_repair(n_epochs):
    observations = cut(simulate("GR", n_epochs=60).observations, 0, n_epochs)

    assert not repairs(steps_after(observations, []))


def test_phase_at_a_single_epoch_has_no_steps():
    observations = add_gap(simulate("G", n_epochs=10).observations, 1, 10)

    assert not steps_after(observations, [])


def test_a_long_recording_is_searched_in_stretches_without_a_seam():
    jump = ClockJump(16_001, 0, 1, 1)
    observations = simulate("G", n_bands=2, interval_s=1, n_epochs=32_000, clock_jumps=[jump]).observations
    svs = [track.sv for track in observations.tracks if {15_000, 17_000} <= set(track.epochs)]
    slips = [Slip(sv, epoch, {"L1C": 5}) for sv, epoch in zip(svs, (15_999, 16_000, 16_001, 16_010), strict=False)]
    shares = []

    findings = find_steps(add_slips(add_gap(observations, 15_990, 16_010, [svs[3]]), slips), progress=shares.append)

    assert repairs(listed(observations, findings)) == {(slip.sv, slip.epoch, "L1C"): 5 for slip in slips}
    assert findings.clock_jumps == (jump,)
    assert findings.rank[1:].min() >= 1
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_where_every_satellite_takes_an_odd_step_none_is_repaired():
    observations, rng = simulate("GR", n_bands=2, n_epochs=400).observations, np.random.default_rng(16)
    slips = [
        Slip(track.sv, epoch, dict(zip(track.signals, rng.uniform(-50, 50, 2), strict=True)))
        for track in observations.tracks
        for epoch in range(20, 400, 40)
    ]

    steps = [step for (_, epoch, _), step in steps_after(observations, slips).items() if epoch % 40 == 20]

    assert len(steps) > 300
    assert not any(step["certain"] for step in steps)
