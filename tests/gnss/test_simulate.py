import gzip
from importlib.resources import files

import numpy as np
import pytest
from rinex_text import assert_same_observations

from noisespace.gnss.findings import ClockJump
from noisespace.gnss.rinex import read
from noisespace.gnss.simulate import add_motion, simulate
from noisespace.gnss.simulate_faults import Slip, add_gap, add_slips, random_slips
from noisespace.gnss.simulate_rinex import sample, to_rinex

LIGHT = 299_792_458.0


def wavelength_m(track):
    return LIGHT / (track.frequency_hz + track.channel_step_hz * (track.glonass_channel or 0))


def steady(observations):
    return [track for track in observations.tracks if len(track.epochs) == len(observations.times)]


@pytest.mark.parametrize("motion", ["static", "car", "drone", "aircraft", "orbit"])
def test_code_phase_and_doppler_tell_the_same_story(motion):
    observations = simulate("GRECJSI", n_epochs=100, interval_s=0.1, motion=motion).observations
    for track in steady(observations):
        phase_m, rate = track.phase_cycles * wavelength_m(track), -track.doppler_hz * wavelength_m(track)
        assert np.std(phase_m - track.code_m, axis=0).max() < 1.5
        assert np.std(np.diff(phase_m, axis=0) - 0.05 * (rate[1:] + rate[:-1]), axis=0).max() < 0.03
        assert 18e6 < track.code_m.min() < track.code_m.max() < 43e6


def test_all_seven_systems_are_seen():
    assert {track.sv[0] for track in simulate("GRECJSI").observations.tracks} == set("GRECJSI")


def test_the_ionosphere_delays_code_as_it_advances_phase():
    roughness_m = {}
    for ionosphere in ("quiet", "stormy"):
        track = steady(simulate("E", ionosphere=ionosphere, phase_noise_m=0, code_noise_m=0).observations)[0]
        phase_m, code_m = (
            table[:, 0] - table[:, 1] for table in (track.phase_cycles * wavelength_m(track), track.code_m)
        )
        assert np.std(phase_m + code_m) < 0.02
        roughness_m[ionosphere] = np.std(np.diff(phase_m, 2))
    assert roughness_m["stormy"] > 10 * roughness_m["quiet"]


@pytest.mark.parametrize("steps_ms", [(1, 0, 0), (0, 1, 1), (0, -1, 0), (0, 0, 2)])
def test_a_clock_jump_also_moves_the_instant_of_measurement(steps_ms):
    tag_ms, code_ms, phase_ms = steps_ms
    before, after = (simulate(n_epochs=9, clock_jumps=jumps).observations for jumps in ([], [ClockJump(5, *steps_ms)]))
    assert (after.times - before.times).astype(int).tolist() == [0] * 5 + [tag_ms * 10**6] * 4
    for old, new in zip(steady(before), steady(after), strict=True):
        moved_m = -old.doppler_hz[8] * wavelength_m(old) * (tag_ms - (code_ms or phase_ms)) / 1000
        np.testing.assert_allclose((new.code_m - old.code_m)[8], code_ms * LIGHT / 1000 + moved_m, rtol=0, atol=0.1)
        phase_m = (new.phase_cycles - old.phase_cycles) * wavelength_m(old)
        np.testing.assert_allclose(phase_m[8], phase_ms * LIGHT / 1000 + moved_m, rtol=0, atol=0.1)
        assert not phase_m[:5].any()


def test_added_motion_lies_along_the_lines_of_sight():
    still = simulate("GR", n_epochs=200, interval_s=1)
    moving = add_motion(still.observations, still.sky, "car")
    pairs = list(zip(steady(still.observations), steady(moving), strict=True))
    change_m = np.array([((new.phase_cycles - old.phase_cycles) * wavelength_m(old))[150, :2] for old, new in pairs])
    directions = np.array([still.sky.lines_of_sight[old.sv][150] for old, _ in pairs])
    path_m, misfit = np.linalg.lstsq(directions, change_m)[:2]
    assert np.linalg.norm(path_m[:, 0]) > 10
    assert misfit.max() < 1e-5


def test_slips_and_gaps_are_where_they_are_said_to_be():
    clean = simulate(n_epochs=20, n_bands=2).observations
    old = steady(clean)[0]
    faulty = add_gap(add_slips(clean, [Slip(old.sv, 5, {old.signals[1]: -3}, announced=True)]), 10, 12, [old.sv])
    new = steady(faulty)[0]
    np.testing.assert_allclose(
        (new.phase_cycles - old.phase_cycles)[:, 1], [0] * 5 + [-3] * 5 + [np.nan] * 2 + [-3] * 8
    )
    assert np.argwhere(new.lli).tolist() == [[5, 1], [12, 0], [12, 1]]
    assert not old.lli.any()
    assert random_slips(clean, 10) == random_slips(clean, 10) != random_slips(clean, 10, seed=1)


@pytest.mark.parametrize("version", [2.11, 3.05])
def test_the_text_holds_the_observations(version):
    observations = add_gap(simulate("GRECJSI", n_epochs=20, clock_jumps=[ClockJump(3, -1, 0, 0)]).observations, 5, 7)
    rinex = read(to_rinex(observations, version))
    assert not rinex.warnings
    if version > 3:
        assert_same_observations(rinex.observations, observations)
    for found, wanted in zip(rinex.observations.tracks, observations.tracks, strict=True):
        np.testing.assert_array_equal(found.phase_cycles, wanted.phase_cycles)
        assert found.glonass_channel == (wanted.glonass_channel if version > 3 else None)


def test_the_sample_that_ships_is_the_simulators():
    shipped = read(gzip.decompress((files("noisespace.data") / "sample.rnx.gz").read_bytes())).observations
    for found, wanted in zip(shipped.tracks, read(sample()[0]).observations.tracks, strict=True):
        np.testing.assert_allclose(found.phase_cycles, wanted.phase_cycles, rtol=0, atol=0.0015)
