"""The rules that turn findings into edits, on findings made by hand."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisespace.gnss.corrections import Carry, Sequel, plan_edits
from noisespace.gnss.events import list_events
from noisespace.gnss.findings import STEP, Cause, ClockJump, Findings
from noisespace.gnss.observations import Observations, Track
from noisespace.gnss.options import Options
from noisespace.gnss.sky import Sky
from noisespace.gnss.splicing import cut, narrow

N_EPOCHS = 30


def one_signal(*, sv="G01", missing=(), marked=(), restarts=(), channel=None, sign=1):
    phase_cycles = sign * (1e8 + 1e4 * np.arange(N_EPOCHS)[:, None])
    phase_cycles[list(missing)] = np.nan
    epochs = np.arange(N_EPOCHS)
    lli = np.isin(epochs, marked).astype(np.uint8)[:, None]
    frequency_hz, step_hz = (1602e6, 562.5e3) if sv[0] == "R" else (1575.42e6, 0.0)
    code_m = np.abs(phase_cycles) * 299_792_458 / (frequency_hz + (channel or 0) * step_hz)
    if sv[0] == "R" and channel is None:
        code_m[:] = np.nan  # Or the channel could be estimated.
    track = Track(
        sv, ("L1C",), epochs, np.array([frequency_hz]), np.array([step_hz]), channel, phase_cycles, lli, code_m
    )
    times = np.datetime64("2024-03-01", "ns") + epochs * np.timedelta64(30, "s")
    return Observations(times, epochs * 30.0, np.isin(epochs, restarts), (track,))


def certain(row, cycles, cause=Cause.SLIP):
    return row, 0, cycles, True, 0.9999, cause


def doubtful(row, cycles=0.4, cause=Cause.SLIP):
    return row, 0, cycles, False, 0.6, cause


def found(steps, jumps=()):
    blank = (np.zeros(N_EPOCHS),)
    return Findings((np.array(sorted(steps), STEP),), blank, blank, np.ones(N_EPOCHS, int), tuple(jumps), {})


def anything_fits(track, correction_cycles):
    return np.zeros(correction_cycles.shape, bool)


def edited(observations, steps, *, jumps=(), unwritable=anything_fits, **choices):
    """The corrections, the rows that end up with bit 0, and the events as (row, action, cause)."""
    options, findings = Options(**choices), found(steps, jumps)
    edits, _ = plan_edits(observations, findings, options, unwritable, Carry(), Sequel())
    events = list_events(observations, findings, edits, options, None)
    rows = np.searchsorted(observations.times, events["time"]).tolist()
    (edit,) = edits.values()
    told = [(row, event.action, event.cause) for row, event in zip(rows, events, strict=True)]
    return edit.correction_cycles[:, 0].tolist(), np.flatnonzero(edit.lost_lock).tolist(), told


def test_a_correction_runs_to_the_last_epoch_and_hands_back_there():
    corrections, marks, events = edited(one_signal(), [certain(5, 3), certain(9, 2)])
    assert corrections == [0] * 5 + [-3] * 4 + [-5] * 20 + [0]
    assert marks == [29]
    assert events == [(5, "repaired", "slip"), (9, "repaired", "slip"), (29, "noted", "hand_back")]


def test_standalone_corrects_the_last_epoch_too():
    assert edited(one_signal(), [certain(29, 3)], standalone=True) == ([0] * 29 + [-3], [], [(29, "repaired", "slip")])


def test_a_slip_at_the_last_epoch_can_only_be_flagged():
    assert edited(one_signal(), [certain(29, 3)]) == (
        [0] * 30,
        [29],
        [(29, "flagged", "slip"), (29, "noted", "hand_back")],
    )


def test_slips_that_cancel_need_no_hand_back():
    assert edited(one_signal(), [certain(5, 3), certain(9, -3)])[1] == []


@pytest.mark.parametrize(("last", "marks"), [(19, [19]), (18, [])])
def test_an_arc_that_may_resume_in_the_next_file_hands_back(last, marks):
    assert edited(one_signal(missing=range(last + 1, 30)), [certain(5, 3)], max_gap_s=60)[1] == marks


def test_a_flag_ends_the_correction():
    corrections, marks, events = edited(one_signal(), [certain(5, 3), doubtful(10)])
    assert (corrections, marks) == ([0] * 5 + [-3] * 5 + [0] * 20, [10])
    assert events[-1] == (10, "flagged", "slip")


@pytest.mark.parametrize("broken", [{"missing": range(8, 20)}, {"restarts": [20]}, {"missing": [19], "restarts": [19]}])
def test_a_break_that_was_not_tried_ends_the_correction_with_a_mark(broken):
    corrections, marks, events = edited(one_signal(**broken), [certain(5, 3)])
    assert (corrections[7], corrections[20:], marks) == (-3, [0] * 10, [20])
    assert events[-1] == (20, "noted", "hand_back")


def test_neighbouring_epochs_stay_one_arc_whatever_the_longest_gap():
    assert edited(one_signal(), [certain(5, 3)], max_gap_s=0)[1] == [29]


def test_bit_0_is_cleared_only_where_continuity_is_proven():
    steps = [certain(5, 0, Cause.LOST_LOCK), doubtful(10, cause=Cause.LOST_LOCK)]
    _, marks, events = edited(one_signal(marked=[0, 5, 10]), steps)
    assert marks == [0, 10]
    assert events == [(5, "repaired", "lost_lock"), (10, "flagged", "lost_lock")]


def test_a_bridged_gap_that_changes_nothing_is_no_event():
    assert edited(one_signal(missing=[4]), [certain(5, 0, Cause.GAP)]) == ([0] * 30, [], [])


def test_a_wrap_stays():
    assert edited(one_signal(), [certain(5, -1e9, Cause.WRAP)]) == ([0] * 30, [5], [(5, "flagged", "wrap")])


def test_flag_only_changes_no_value_and_clears_no_bit():
    steps = [certain(5, 3), certain(10, 0, Cause.LOST_LOCK), certain(15, 0, Cause.GAP)]
    assert edited(one_signal(marked=[10]), steps, flag_only=True)[:2] == ([0] * 30, [5, 10])


def test_keep_lli_leaves_the_receivers_breaks_and_repairs_the_rest():
    steps = [certain(5, 3), certain(10, 4, Cause.LOST_LOCK)]
    corrections, marks, events = edited(one_signal(marked=[10]), steps, keep_lli=True)
    assert (corrections, marks) == ([0] * 5 + [-3] * 5 + [0] * 20, [10])
    assert events[-1] == (10, "noted", "lost_lock")


def test_other_systems_are_left_alone():
    assert (
        plan_edits(one_signal(), found([certain(5, 3)]), Options(systems="E"), anything_fits, Carry(), Sequel())[0]
        == {}
    )


def test_a_correction_ends_where_it_cannot_be_written_and_later_repairs_go_on():
    def beyond_ten(track, correction_cycles):
        return (np.abs(correction_cycles) > 10) & (track.epochs >= 8)[:, None]

    corrections, marks, events = edited(
        one_signal(), [certain(5, 50), certain(12, 2)], unwritable=beyond_ten, standalone=True
    )
    assert (corrections, marks) == ([0] * 5 + [-50] * 3 + [0] * 4 + [-2] * 18, [8])
    assert (8, "flagged", "unwritable") in events


@pytest.mark.parametrize(
    ("code_ms", "phase_ms", "sign", "cycles"), [(1, 0, 1, 1575420), (0, 1, 1, -1575420), (1, 0, -1, -1575420)]
)
def test_mending_makes_the_phase_follow_the_code_and_hands_back(code_ms, phase_ms, sign, cycles):
    jumps = [ClockJump(10, 0, code_ms, phase_ms)]
    corrections, marks, events = edited(one_signal(sign=sign), [], jumps=jumps, mend_clock=True)
    assert (corrections, marks) == ([0] * 10 + [cycles] * 19 + [0], [29])
    assert events[0] == (10, "repaired", "clock_jump")


def test_a_jump_in_both_code_and_phase_needs_no_mending():
    jumps = [ClockJump(10, 0, 1, 1)]
    assert edited(one_signal(), [], jumps=jumps, mend_clock=True) == ([0] * 30, [], [(10, "noted", "clock_jump")])


def test_new_arcs_on_odd_glonass_channels_keep_the_half_cycle_of_a_mend():
    jumps = [ClockJump(10, 0, 1, 0)]
    corrections, marks, _ = edited(one_signal(sv="R01", channel=1), [doubtful(20)], jumps=jumps, mend_clock=True)
    assert (corrections, marks) == ([0] * 10 + [1602562.5] * 10 + [0.5] * 9 + [0], [20, 29])


def test_an_unknown_glonass_channel_is_flagged_where_the_others_are_mended():
    corrections, marks, events = edited(one_signal(sv="R01"), [], jumps=[ClockJump(10, 0, 1, 0)], mend_clock=True)
    assert (corrections, marks, events[-1]) == ([0] * 30, [10], (10, "flagged", "unknown_channel"))


def test_events_carry_size_confidence_and_elevation():
    observations, findings = one_signal(), found([certain(5, 3), doubtful(9, 1.4)])
    sky = Sky({"G01": np.tile([np.sqrt(0.75), 0, 0.5], (N_EPOCHS, 1))}, {})
    edits, _ = plan_edits(observations, findings, Options(), anything_fits, Carry(), Sequel())
    events = list_events(observations, findings, edits, Options(), sky)
    assert [(event.cycles, event.confidence) for event in events] == [(3, 0.9999), (1.4, 0.6)]
    np.testing.assert_allclose(events["elevation_deg"], 30)


ROWS = st.integers(1, N_EPOCHS - 1)


@given(
    sizes=st.dictionaries(ROWS, st.none() | st.integers(-3, 3), min_size=1),
    missing=st.sets(st.integers(2, N_EPOCHS - 2), max_size=15),
    boundary=ROWS,
    mend_clock=st.booleans(),
)
def test_two_files_with_a_carry_are_edited_like_one(sizes, missing, boundary, mend_clock):
    whole = one_signal(missing=missing)
    steps = [doubtful(row) if size is None else certain(row, size) for row, size in sizes.items() if row not in missing]
    findings, options = found(steps, [ClockJump(12, 0, 1, 0)]), Options(max_gap_s=90, mend_clock=mend_clock)
    findings = replace(findings, steps=(np.array(sorted([*steps, *([] if steps else [certain(1, 1)])]), STEP),))

    def changes(start, stop, carry, sequel):
        part = cut(whole, start, stop)
        edits, carry = plan_edits(
            part, narrow(findings, None, whole, part, start)[0], options, anything_fits, carry, sequel
        )
        if not edits:
            return np.zeros((stop - start, 2)), carry
        return np.hstack([edits["G01"].correction_cycles, edits["G01"].lost_lock]), carry

    first, carry = changes(0, boundary, Carry(), Sequel(frozenset(["G01 L1C"]), 30.0 * (N_EPOCHS - boundary)))
    second, _ = changes(boundary, N_EPOCHS, carry, Sequel())
    np.testing.assert_array_equal(np.vstack([first, second]), changes(0, N_EPOCHS, Carry(), Sequel())[0])
