"""Damaged files, other files, and the limits."""

import gzip
import pickle
import re

import hatanaka
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rinex_text import body_of, counting, epoch3, fields, file, patched, phases, record, track, types

from noisespace.gnss.rinex import RinexError, compression, read, text, unwritable

GOOD = file(3.04, *counting())


def spoilt(version, start, stop, *lines):
    """The counting file with some lines of its body, which starts at line 4, replaced."""
    header, body = counting(version)
    body[start:stop] = lines
    return read(file(version, header, body))


def seconds(rinex):
    """The seconds at which each satellite has a phase. Every one of those must be right."""
    found = phases(rinex)
    assert all(value == 1000 * int(sv[2]) + second for sv in found for second, value in found[sv].items())
    return ["".join(f"{second:.0f}" for second in own) for own in found.values()]


@pytest.mark.parametrize(
    "line",
    [
        "G01  20000001.000        10",
        "G01  20000001.000        1x01.000",
        "G01  20000001.000       1001.0007",
        "G01  20000001.000        1001.000x",
        "G01  20000001.000       1 001.000",
        "G01  20000001.000        1001,000",
        "#\xff1  20000001.000        1001.000",
    ],
)
def test_a_corrupt_record_is_named_and_kept(line):
    rinex = spoilt(3.04, 4, 5, line)
    assert seconds(rinex) == ["023", "0123"]
    assert [warning[:8] for warning in rinex.warnings] == ["line 8: "]
    assert f"\n{line}\n".encode() in patched(rinex, 7, lost_lock=True)


@pytest.mark.parametrize("version", [2.11, 3.04])
@pytest.mark.parametrize("damage", [("24", "2?"), (" 1.0", "61.0"), ("1  0  0", "32 0  0"), ("  0  2", "  7  2")])
def test_records_under_a_corrupt_epoch_line_join_no_other_epoch(version, damage):
    line = counting(version)[1][3].replace("01 00 00", " 1  0  0").replace(*damage)
    rinex = spoilt(version, 3, 4, line)
    assert seconds(rinex) == ["023", "023"]
    assert rinex.warnings == ("line 7: no readable epoch line; the text up to line 9 is left as it is",)


def test_a_lost_epoch_line_is_not_taken_for_a_wrong_count():
    assert seconds(spoilt(3.04, 3, 4)) == ["023", "023"]
    assert seconds(spoilt(3.04, 2, 4)) == ["023", "23"]


@pytest.mark.parametrize("change", [(4, 5), (4, 4, ""), (4, 4, "junk")])
def test_version_2_cannot_tell_its_records_apart_when_a_line_is_lost_or_added(change):
    rinex = spoilt(2.11, *change)
    assert seconds(rinex) == ["023", "023"]
    assert rinex.warnings[0].startswith("line 7: 2 satellites need 2 lines, but")


@pytest.mark.parametrize("change", [(2.11, 7, 8), (3.04, 7, 8, "G01  20000001.000       1002.0007")])
def test_a_correction_ends_before_damage_that_others_may_read(change):
    rinex = spoilt(*change)
    assert unwritable(rinex, track(rinex, "G01"), np.ones(track(rinex, "G01").lli.shape)).nonzero()[0].tolist() == [1]


@pytest.mark.parametrize("version", [2.11, 3.04])
def test_a_file_cut_anywhere_in_its_body_gives_no_wrong_value(version):
    whole = file(version, *counting(version))
    for length in range(whole.index(b"2000.000") + 8, len(whole)):
        rinex = read(whole[:length])
        assert len("".join(seconds(rinex))) == len(re.findall(rb" [12]00\d\.000", whole[:length]))
        assert body_of(patched(rinex)) == body_of(whole[:length])
        assert rinex.warnings or whole[:length].endswith((b"0", b"\n", b"G01", b"G02", b"0 ", b"0  ", b"\n "))


def test_a_cut_is_noticed_in_a_type_that_the_search_does_not_need():
    rinex = read(file(3.04, [types("L1C", "S1C", system="G")], [epoch3(0, 1), "G01" + fields(1, 45)[:-2]]))
    assert rinex.warnings[0].startswith("line 5: S1C of G01 is cut short")


def test_a_signal_whose_only_value_is_damaged_is_no_signal():
    rinex = read(file(3.04, [types("L1C", "L2W", system="G")], [epoch3(0, 1), "G01" + fields(1, (2, "x"))]))
    assert track(rinex, "G01").signals == ("L1C",)


def test_blocks_of_zeros_from_a_power_cut():
    assert seconds(spoilt(3.04, 5, 6, "\0" * 100_000)) == ["0123", "023"]


def test_warnings_are_few_and_printable():
    body = [line for second in range(50) for line in (epoch3(second, 1), "G01\x1b[2J{0}".ljust(19) + fields(1))]
    warnings = read(file(3.04, counting()[0], body)).warnings
    assert len(warnings) == 5
    assert warnings[-1].endswith(r"'\x1b[2J{0}'; it is left as it is (and 45 more like it)")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "site: the file is empty"),
        (b"\n<!DOCTYPE html><html>404</html>", "site, line 1: this is an HTML"),
        (gzip.compress(b"<html>" + b" " * 5000), "site, line 1: this is an HTML"),
        (bytes(range(256)), "site, line 1: not a RINEX file"),
        (GOOD.replace(b"OBSERVATION DATA", b"N: GNSS NAV DATA"), "line 1: this is a RINEX navigation file"),
        (GOOD.replace(b"3.04", b"5.00"), "line 1: RINEX version 5.00 is not supported"),
        (GOOD.decode().encode("utf-16"), "line 1: the text is UTF-16"),
        (GOOD.replace(b"\n", b"\r"), "line 1: lines end in a bare carriage return"),
        (GOOD[:130], "line 2: no END OF HEADER"),
        (file(3.04, [], []), "line 2: the header lists no observation types"),
        (GOOD.replace(b"G    2", b"G    x"), "line 2: SYS / # / OBS TYPES cannot be read"),
        (file(3.04, [types("L1C", system="G"), record("G    0", "SYS / SCALE FACTOR")], []), "line 3: SYS / SCALE"),
        (GOOD.replace(b">", b"<"), "line 4: no epoch line can be read"),
        (GOOD.replace(b".000 ", b",000 ").replace(b".000\n", b",000\n"), "line 5: no phase can be read"),
        (GOOD + file(2.11, *counting(2.11)), "line 16: a file of another RINEX version"),
        (GOOD + file(3.04, [record("B", "MARKER NAME")], [epoch3(0, 0, minute="2024 01 01 00 00")]), "another station"),
        (file(3.04, [types(*["L1C"] * 251, system="G")], []), "line 2: more than the limit of 250 observation types"),
        (GOOD + b"\n" * 10**6, "line 13: more than the limit of 1,000,000 lines follow"),
        (gzip.compress(GOOD + b"x" * 10**6) + b"never reached", "line 16: longer than the limit"),
        (GOOD + b"x" * 9000, "line 16: longer than the limit of 8,192 bytes"),
        (
            GOOD + "\n".join(f"{epoch3(0, 1, 4)}\n{types(f'L{n % 2}C', system='G')}" for n in range(1001)).encode(),
            "1000 changes",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_is_one_line_with_its_cause(content, message):
    with pytest.raises(RinexError, match=message) as caught:
        read(content, "site")
    assert str(caught.value).isprintable()
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.rnx").open("wb") as sparse:
        sparse.write(GOOD)
        sparse.truncate(text.MAX_BYTES + 1)
    with pytest.raises(RinexError, match="more than the limit of 4 GB"):
        read(tmp_path / "huge.rnx")


def test_unpacking_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(compression, "MAX_BYTES", 200_000)
    with pytest.raises(RinexError, match="more than the limit"):
        read(gzip.compress(GOOD + b"\n" * 10**6) + b"damage that is never reached")
    header, body = counting()
    with pytest.raises(RinexError, match="more than the limit"):
        read(gzip.compress(hatanaka.rnx2crx(file(3.04, header, body[:3] * 3000))))


def test_too_many_lines(monkeypatch):
    for module in (text, compression):
        monkeypatch.setattr(module, "MAX_LINES", 100)
    for content in (GOOD + b"\n" * 100, gzip.compress(GOOD + b"\n" * 10**6) + b"never reached"):
        with pytest.raises(RinexError, match=text.TOO_MANY_LINES):
            read(content)


@settings(max_examples=300)
@given(
    st.sampled_from([2.11, 3.04]),
    st.lists(st.tuples(st.integers(0, 700), st.integers(0, 40), st.text("0129 .->GL\r\n\0é", max_size=4)), max_size=4),
)
def test_any_damage_is_refused_or_comes_back_byte_for_byte(version, cuts):
    content = file(version, *counting(version))
    for start, length, new in cuts:
        content = content[:start] + new.encode() + content[start + length :]
    try:
        rinex = read(content)
    except RinexError:
        return
    assert body_of(patched(rinex)) == body_of(content)
    for before, after in zip(rinex.observations.tracks, read(patched(rinex, 0.5)).observations.tracks, strict=True):
        np.testing.assert_allclose(after.phase_cycles, before.phase_cycles + 0.5, rtol=0, atol=1e-6)
