import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from repairs import marks, observed, recording, save, save_parts, unmarked_steps

from noisespace import gnss
from noisespace.gnss.simulate_faults import Slip, add_gap, add_slips
from noisespace.gnss.splicing import cut, join
from noisespace.gnss.stations import Span, find_chains, possible_neighbours


def joined(paths, **choices):
    return join([observed(b"".join(result.pieces())) for result in gnss.repair_many(paths, gnss.Options(**choices))])


@pytest.mark.parametrize("epochs_each", [30, 12, 7])
def test_a_repair_carries_across_files_given_in_any_order(tmp_path, epochs_each):
    clean, slipped, _ = recording()
    whole = joined(save_parts(tmp_path, slipped, epochs_each)[::-1])
    assert unmarked_steps(whole, clean) == []
    assert marks(whole) == {59}


def test_a_gap_over_the_boundary_is_bridged(tmp_path):
    clean, _, (slip, *_) = recording()
    slipped = add_gap(add_slips(clean, [Slip(slip.sv, 31, slip.cycles)]), 29, 31, [slip.sv])
    whole = joined(save_parts(tmp_path, slipped, 30), standalone=True)
    assert unmarked_steps(whole, add_gap(clean, 29, 31, [slip.sv])) == []
    assert marks(whole) == set()


def test_an_arc_that_ends_just_before_a_short_last_file_hands_back(tmp_path):
    _, slipped, (slip, *_) = recording()
    whole = joined(save_parts(tmp_path, add_gap(slipped, 55, 60, [slip.sv]), 57))
    assert marks(whole) == {54, 59}


def test_repaired_files_are_searched_again_only_after_one_that_is_not(tmp_path):
    clean, slipped, _ = recording()
    paths = save_parts(tmp_path / "in", slipped, 20)
    outputs = [result.write(tmp_path / result.recording.path.name) for result in gnss.repair_many(paths)]
    assert [b"".join(again.pieces()) for again in gnss.repair_many(outputs)] == [path.read_bytes() for path in outputs]
    assert unmarked_steps(joined([paths[0], *outputs[1:]]), clean) == []


def test_cut_and_join_undo_each_other():
    whole = add_gap(recording(240, "GR")[0], 50, 170, [recording(240, "GR")[2][0].sv])
    again = join([cut(whole, 0, 1), cut(whole, 1, 60), cut(whole, 60, 150), cut(whole, 150, 240)])
    np.testing.assert_array_equal(again.elapsed_s, whole.elapsed_s)
    for track, original in zip(again.tracks, whole.tracks, strict=True):
        assert (track.sv, track.signals, track.glonass_channel) == (
            original.sv,
            original.signals,
            original.glonass_channel,
        )
        np.testing.assert_array_equal(track.phase_cycles, original.phase_cycles[np.isin(original.epochs, track.epochs)])
        assert np.isfinite(track.phase_cycles).sum() == np.isfinite(original.phase_cycles).sum()


def test_only_files_of_one_station_and_version_may_be_neighbours(tmp_path):
    slipped = recording()[1]
    ours = save_parts(tmp_path, slipped, 30)
    others = [
        save(tmp_path / "else.rnx", cut(slipped, 30, 60), marker="ELSE"),
        save(tmp_path / "copy.rnx", cut(slipped, 30, 60), marker="ELSE"),
        save(tmp_path / "old.rnx", cut(slipped, 30, 60), version=2.11),
        save(tmp_path / "minor.rnx", cut(slipped, 30, 60), version=3.02),  # BeiDou's L2I is L1I there.
    ]
    assert possible_neighbours([*ours, *others]) == [ours]


@pytest.mark.parametrize(
    ("files", "chains"),
    [
        ({"a": (0, 3570), "b": (3600, 7170), "c": (7200, 9000)}, ["abc"]),
        ({"a": (0, 3570), "b": (3720, 7170)}, ["ab"]),  # A few epochs were lost.
        ({"a": (0, 3570), "b": (7200, 9000)}, []),
        ({"a": (0, 60), "c": (180, 240)}, []),  # A file could lie between them.
        ({"a": (0, 3600), "b": (3600, 7200)}, []),
        ({"a": (0, 3570), "b": (3600, 7170), "d": (0, 86370)}, []),
        ({"a": (0, 3570), "b": (3600, 3630), "B": (3600, 3630), "c": (3660, 7170), "d": (7200, 9000)}, ["cd"]),
        ({"a": (0, 3570), "b": (3600, 7199, 1)}, []),
    ],
)
def test_which_files_follow_each_other(files, chains):
    spans = [Span(Path(name), s[0] * 10**9, s[1] * 10**9, (*s, 30)[2], "GPS") for name, s in files.items()]
    assert ["".join(span.path.name for span in chain) for chain in find_chains(spans, gnss.Options())] == chains


def test_memory_does_not_grow_with_the_number_of_files(tmp_path):
    paths = save_parts(tmp_path, recording(1440, "G")[0], 120)
    gnss.repair(paths[0])

    def peak_bytes(some):
        tracemalloc.start()
        for _ in gnss.repair_many(some):
            pass
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(paths) < 1.4 * peak_bytes(paths[:4])


def test_only_force_puts_a_lone_repair_among_joined_ones(tmp_path):
    paths = save_parts(tmp_path / "in", recording()[1], 30)
    for _ in range(2):
        first, _ = (result.write(tmp_path / result.recording.path.name) for result in gnss.repair_many(paths))
    with pytest.raises(FileExistsError, match="neighbours"):
        gnss.repair(paths[0]).write(first)
    assert marks(observed(gnss.repair(paths[0]).write(first, force=True))) == {29}


def test_one_string_is_not_taken_for_many_paths():
    with pytest.raises(TypeError, match="several paths"):
        next(gnss.repair_many("data/*.rnx"))
