import gzip
import subprocess
import sys
from dataclasses import replace

import georinex
import numpy as np
import pandas as pd
import pytest
from repairs import marks, observed, recording, save, unmarked_steps
from rinex_text import body_of

from noisespace import gnss
from noisespace.core.lowrank import LowRank
from noisespace.gnss.findings import ClockJump
from noisespace.gnss.quality import assess_signals
from noisespace.gnss.simulate import simulate
from noisespace.gnss.simulate_rinex import to_rinex
from noisespace.gnss.splicing import cut, join


def text_of(result):
    return b"".join(result.pieces())


@pytest.fixture
def slipped(tmp_path):
    return save(tmp_path / "site.rnx", recording()[1])


def test_known_slips_come_back_out(slipped):
    clean, _, slips = recording()
    result = gnss.repair(str(slipped), standalone=True)
    assert body_of(text_of(result)) == body_of(to_rinex(clean))
    truth = [(clean.times[slip.epoch], slip.sv, *next(iter(slip.cycles.items())), "repaired", "slip") for slip in slips]
    assert [event[:6] for event in result.events] == truth


@pytest.mark.parametrize("name", ["recordings/legacy/bell-2002-30s", "recordings/lowcost/s20-2020-1s"])
def test_repairing_a_real_file_twice_changes_nothing_more(shared, name):
    first = gnss.repair(next((shared / name).glob("obs.*")))
    second = gnss.repair(text_of(first))
    assert len(first.events)
    assert text_of(second) == text_of(first)
    assert "already repaired" in second.warnings[-1]


def test_a_repaired_file_is_known_again_through_hatanaka(slipped):
    assert not gnss.repair(gnss.repair(slipped).write(slipped.with_suffix(".crx")), max_gap_s=300).searched


def test_other_options_or_an_edit_make_a_repaired_file_an_ordinary_input(slipped):
    once = text_of(gnss.repair(slipped, flag_only=True))
    assert "repaired" in gnss.repair(once).events["action"]
    assert gnss.repair(once[: once.rindex(b"\n>") + 1], flag_only=True).searched
    value = f"{observed(once).tracks[0].phase_cycles[9, 0]:14.3f}"
    edited = once.replace(value.encode(), f"{float(value) + 5:14.3f}".encode())
    again = gnss.repair(edited, flag_only=True)
    assert observed(once).times[9] in again.events["time"]
    assert not gnss.repair(text_of(again), flag_only=True).searched


def test_halves_repaired_apart_join_without_an_unmarked_step():
    clean, slipped, _ = recording()
    halves = [observed(text_of(gnss.repair(to_rinex(cut(slipped, *ends))))) for ends in ((0, 30), (30, 60))]
    assert unmarked_steps(join(halves), clean) == []
    assert marks(join(halves)) == {29, 59}


def test_a_repair_that_would_overflow_its_field_is_flagged():
    clean, slipped, (slip, *_) = recording()
    index, track = next((index, track) for index, track in enumerate(slipped.tracks) if track.sv == slip.sv)
    phase_cycles = track.phase_cycles.copy()
    phase_cycles[:, 0] -= phase_cycles[40, 0] - slip.cycles[track.signals[0]]  # Repaired, this value would be 0.000.
    tracks = (*slipped.tracks[:index], replace(track, phase_cycles=phase_cycles), *slipped.tracks[index + 1 :])
    result = gnss.repair(to_rinex(replace(slipped, tracks=tracks)))
    (event,) = result.events[result.events["cause"] == "unwritable"]
    assert (event.sv, event.time, event.action) == (slip.sv, clean.times[40], "flagged")
    assert observed(text_of(result)).tracks[index].phase_cycles[40, 0] == slip.cycles[track.signals[0]]


@pytest.mark.parametrize(("code_ms", "phase_ms"), [(1, 0), (0, -1)])
def test_a_mended_clock_jump_leaves_code_less_phase_smooth(code_ms, phase_ms):
    jumpy = simulate("GR", n_epochs=60, clock_jumps=[ClockJump(30, 0, code_ms, phase_ms)]).observations
    assert "repaired" not in gnss.repair(to_rinex(jumpy)).events["action"]
    mended = observed(text_of(gnss.repair(to_rinex(jumpy), mend_clock=True)))
    for track in (track for track in mended.tracks if len(track.epochs) == 60):
        phase_m = (
            track.phase_cycles
            * 299_792_458
            / (track.frequency_hz + (track.glonass_channel or 0) * track.channel_step_hz)
        )
        assert np.abs(np.diff((track.code_m - phase_m)[:-1], axis=0)).max() < 20
        assert abs(np.diff(phase_m[29:31, 0] - phase_m[29:31, 1])[0]) < 0.05
        assert (track.lli[-1] & 1).all()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_georinex_dataset_is_repaired_like_its_file(tmp_path):
    clean, slipped, slips = recording(20, "G")
    path = save(tmp_path / "site.rnx", slipped)
    dataset = georinex.load(path, useindicators=True)
    untouched = dataset.copy(deep=True)
    result = gnss.repair(dataset, standalone=True)
    assert dataset.identical(untouched)
    assert len(result.events) == len(slips)
    np.testing.assert_allclose(
        result.to_xarray()["L1C"], gnss.repair(to_rinex(clean)).to_xarray()["L1C"], rtol=0, atol=1e-4
    )
    with pytest.raises(ValueError, match="to_xarray"):
        result.write(tmp_path / "out.rnx")


def test_to_xarray_holds_what_the_written_file_holds(slipped):
    result = gnss.repair(slipped)
    dataset, written = result.to_xarray(), observed(text_of(result))
    for track in written.tracks:
        own = dataset.sel(sv=track.sv).isel(time=track.epochs)
        for column, signal in enumerate(track.signals):
            np.testing.assert_allclose(own[signal], track.phase_cycles[:, column], rtol=0, atol=1e-4)
            np.testing.assert_array_equal(own[f"{signal}lli"].fillna(0), track.lli[:, column])


def test_the_residual_spikes_at_a_slip(slipped):
    residuals = gnss.repair(slipped).residuals
    for slip in recording()[2]:
        assert np.nanargmax(np.abs(residuals["residual_m"].sel(sv=slip.sv))) == slip.epoch
    assert residuals["rank"].median() == 1


def test_events_convert_to_pandas(slipped):
    events = gnss.repair(slipped).events
    frame = events.to_pandas()
    assert list(frame.columns[:6]) == ["time", "sv", "signal", "cycles", "action", "cause"]
    assert frame["time"].dt.minute.tolist()[:3] == [6, 12, 18]
    pd.testing.assert_frame_equal(pd.DataFrame(events), frame)
    assert events[-1][:3] == tuple(frame.iloc[-1, :3])


def test_noise_is_measured_per_signal():
    def noise(**sizes):
        text = to_rinex(simulate("G", n_epochs=100, interval_s=1, **sizes).observations)
        return np.array([row[-2:] for row in assess_signals(gnss.repair(text))])

    quiet = noise(phase_noise_m=1e-3, code_noise_m=0.25)
    assert np.all(
        (quiet > [0.8, 0.2]) & (quiet < [3, 0.75])
    )  # It is given for the zenith, and grows towards the horizon.
    np.testing.assert_allclose(noise(phase_noise_m=3e-3, code_noise_m=0.75) / quiet, 3, rtol=0.2)


def test_a_given_model_does_the_tracking(slipped):
    made = []
    gnss.repair(slipped, model=lambda n_channels: made.append(n_channels) or LowRank(4))
    assert made


def test_write_spares_the_input_and_other_peoples_files(slipped, tmp_path):
    result, other = gnss.repair(slipped), tmp_path / "other.rnx.gz"
    (tmp_path / "link.rnx").symlink_to(slipped)
    other.write_text("precious")
    for path in (slipped, tmp_path / "link.rnx"):
        with pytest.raises(FileExistsError, match="is an input"):
            result.write(path, force=True)
    with pytest.raises(FileExistsError, match="force"):
        result.write(other)
    assert other.read_text() == "precious"
    result.write(other, force=True)
    assert gzip.decompress(result.write(other).read_bytes()) == text_of(result)


@pytest.mark.parametrize(
    "choices", [{"systems": "GX"}, {"max_gap_s": -1}, {"max_gap_s": np.nan}, {"mend_clock": True, "flag_only": True}]
)
def test_impossible_choices_are_refused(slipped, choices):
    with pytest.raises(ValueError, match=r"must be|cannot be"):
        gnss.repair(slipped, **choices)


def test_heavy_libraries_stay_unloaded_until_asked_for(slipped):
    script = f"""
import sys, noisespace.app.main
assert not {{"numpy", "numba"}} & set(sys.modules)
from noisespace import gnss
gnss.repair({str(slipped)!r}).write({str(slipped.with_name("out.rnx"))!r})
assert not {{"pandas", "xarray", "matplotlib"}} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=False).returncode == 0
