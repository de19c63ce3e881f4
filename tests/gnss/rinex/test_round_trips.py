"""Whatever form a file takes, it gets the repairs of the clean file."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rinex_text import assert_only_phase_changed, body_of, record, types

from noisespace import gnss
from noisespace.gnss.findings import ClockJump
from noisespace.gnss.rinex import read
from noisespace.gnss.simulate import simulate
from noisespace.gnss.simulate_faults import Slip, add_slips, random_slips
from noisespace.gnss.simulate_rinex import to_rinex

CLEAN = simulate("GE", n_epochs=60, n_bands=2, start="2023-12-31T23:45").observations  # Over the end of a year.
SLIPS = random_slips(CLEAN, 8)
SLIPPED = add_slips(CLEAN, SLIPS)
SEEDS = st.integers(0, 10**6)


def repaired(text, **options):
    output = b"".join(gnss.repair(text, **{"standalone": True} | options).pieces())
    assert_only_phase_changed(text, output)
    return output


def assert_restored(output, clean):
    for found, wanted in zip(read(output).observations.tracks, clean.tracks, strict=True):
        np.testing.assert_array_equal(found.phase_cycles, wanted.phase_cycles, found.sv)
        if len(wanted.epochs) >= 10:  # A shorter arc may be too short to check.
            np.testing.assert_array_equal(found.lli, wanted.lli, found.sv)


def by_epoch(change):
    """Make a change to the text out of one to its list of epochs."""

    def changed(text):
        head, *epochs = re.split(rb"(?m)^(?=>)", text)
        return head + b"".join(change(epochs))

    return changed


def in_header(line):
    return lambda text: text.replace(b"\n", b"\n" + line + b"\n", 1)


def swap_signals(text):
    """Put each record's second three fields first."""
    text = re.sub(rb"(?m)^([GE]    6)(.{12})(.{12})", rb"\1\3\2", text)
    return re.sub(rb"(?m)^([GE]\d\d)(.{48})(.*)", lambda match: match[1] + match[3].ljust(48) + match[2], text)


def swap_signals_midway(epochs):
    lists = [
        types("C2W", "L2W", "D2W", "C1C", "L1C", "D1C", system="G"),
        types("C5Q", "L5Q", "D5Q", "C1C", "L1C", "D1C", system="E"),
    ]
    return [*epochs[:30], "\n".join([f">{'':30}4  2", *lists, ""]).encode(), *map(swap_signals, epochs[30:])]


FORMS = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "no last newline": lambda text: text[:-1],
    "trailing blank lines": lambda text: text + b"\n  \n",
    "latin-1": in_header(record("Zürich", "COMMENT").encode("latin-1")),
    "utf-8": in_header(record("Zürich 東京", "COMMENT").encode()),
    "wrong interval": in_header(record("     1.000", "INTERVAL").encode()),
    "picoseconds": lambda text: re.sub(
        rb"(?m)^(>.*)", rb"\1" + b" " * 22 + b"12345", text.replace(b"3.05", b"4.02", 1)
    ),
    "wrong counts": lambda text: re.sub(rb"(?m)^(>.{31}).*", rb"\1  3", text),
    "flag early": lambda text: re.sub(rb"(?m)^(>.{29}) 0", rb"\g<1>0 ", text),
    "repeated": by_epoch(lambda epochs: epochs[:40] + epochs[20:]),
    "disordered": by_epoch(lambda epochs: epochs[30:] + epochs[:30]),
    "splice": by_epoch(
        lambda epochs: [*epochs[:30], f">{'':30}4  1\n{record('splice', 'COMMENT')}\n".encode(), *epochs[30:]]
    ),
    "slip records": by_epoch(
        lambda epochs: [*epochs[:30], epochs[29].replace(b"0000  0", b"0000  6", 1), *epochs[30:]]
    ),
    "types change": by_epoch(swap_signals_midway),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gets_the_same_repairs(form):
    text = FORMS[form](to_rinex(SLIPPED))
    assert text != to_rinex(SLIPPED)
    assert_restored(repaired(text), CLEAN)


def test_version_2_gets_the_same_repairs():
    assert_restored(repaired(to_rinex(SLIPPED, 2.11)), CLEAN)


def test_reversed_phase_gets_the_same_repairs():
    def reverse(observations):
        tracks = tuple(replace(track, phase_cycles=-track.phase_cycles) for track in observations.tracks)
        return replace(observations, tracks=tracks)

    assert_restored(repaired(to_rinex(reverse(SLIPPED))), reverse(CLEAN))


def test_the_rest_of_a_damaged_file_is_repaired():
    text = to_rinex(SLIPPED)
    output = repaired(text[: text.rindex(b"\n>") + 60])
    for found, wanted in zip(read(output).observations.tracks, CLEAN.tracks, strict=True):
        np.testing.assert_array_equal(found.phase_cycles[found.epochs < 59], wanted.phase_cycles[wanted.epochs < 59])


@pytest.mark.parametrize(
    "steps_ms", [(1, 0, 0), (0, 1, 1), (0, -1, 0), (0, 0, 1)], ids=["tag", "both", "code", "phase"]
)
def test_a_clock_jump_is_no_slip(steps_ms):
    clean = simulate("GR", n_epochs=60, n_bands=2, clock_jumps=[ClockJump(31, *steps_ms)]).observations
    assert_restored(repaired(to_rinex(add_slips(clean, random_slips(clean, 4)))), clean)


def test_a_wrap_stays_and_is_flagged():
    sv = next(track.sv for track in CLEAN.tracks if len(track.epochs) == 60)
    wrapped, flagged = (add_slips(CLEAN, [Slip(sv, 30, {"L1C": -1e9}, announced)]) for announced in (False, True))
    assert_restored(repaired(to_rinex(wrapped)), flagged)


@settings(max_examples=10)
@given(SEEDS, st.sampled_from([2.11, 3.05]))
def test_added_integer_slips_come_back_out(seed, version):
    clean = simulate("GE", n_epochs=60, n_bands=2, seed=seed).observations
    assert_restored(repaired(to_rinex(add_slips(clean, random_slips(clean, 6, seed)), version)), clean)


@settings(max_examples=10)
@given(SEEDS, st.booleans())
def test_repairing_twice_changes_nothing_more(seed, standalone):
    once = repaired(to_rinex(add_slips(CLEAN, random_slips(CLEAN, 8, seed))), standalone=standalone)
    assert repaired(once, standalone=standalone) == once


@settings(max_examples=5)
@given(SEEDS)
def test_the_order_of_satellites_and_signals_changes_no_result(seed):
    rng = np.random.default_rng(seed)

    def shuffled(epoch):
        first, *lines = epoch.splitlines(keepends=True)
        return first + b"".join(lines[index] for index in rng.permutation(len(lines)))

    text = to_rinex(add_slips(CLEAN, random_slips(CLEAN, 8, seed)))
    reordered = swap_signals(by_epoch(lambda epochs: map(shuffled, epochs))(text))
    assert_restored(repaired(reordered), read(repaired(text)).observations)


def test_a_clean_file_comes_back_byte_for_byte():
    steady = replace(CLEAN, tracks=tuple(track for track in CLEAN.tracks if len(track.epochs) == 60))
    assert body_of(repaired(to_rinex(steady), standalone=False)) == body_of(to_rinex(steady))
