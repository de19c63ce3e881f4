"""The forms that valid files take."""

import subprocess
import sys

import numpy as np
import pytest
from rinex_text import counting, epoch2, epoch3, fields, file, phases, record, track, types

from noisespace.gnss.rinex import read

COUNTED = {f"G0{sv}": {second: 1000 * sv + second for second in range(4)} for sv in (1, 2)}
NAN = np.nan


@pytest.mark.parametrize("version", ["2", "2.10", "2.11", "2.12", "2.20", "3.00", "3.02", "3.05", "4.00", "4.02"])
def test_every_version_is_read_whatever_the_name(version, tmp_path):
    path = tmp_path / "site.21n.gz"
    path.write_bytes(file(version, *counting(float(version))))
    rinex = read(path)
    assert (phases(rinex), rinex.version, rinex.compression, rinex.warnings) == (COUNTED, float(version), "", ())
    assert rinex.observations.times[3] == np.datetime64("2024-03-01T00:00:03")


def test_a_path_may_be_a_string(tmp_path):
    path = tmp_path / "site.rnx"
    path.write_bytes(file("3.04", *counting()))
    assert phases(read(str(path))) == COUNTED


def test_fields_are_sliced_and_zero_is_missing():
    body = [
        epoch3(0, 1),
        "G 7  20000000.500 7  98414080.64743         -.353",
        epoch3(1, 1),
        "G07           0.0           0.0001",
    ]
    own = track(read(file(3.04, [types("C1C", "L1C", "D1C", system="G")], body)), "G07")
    np.testing.assert_array_equal(
        np.hstack([own.code_m, own.phase_cycles, own.doppler_hz]), [[20000000.5, 98414080.647, -0.353], [NAN] * 3]
    )
    assert own.lli.tolist() == [[4], [1]]


def test_header_facts():
    header, body = counting()
    header += [
        record("Z\x1bürich", "MARKER NAME"),
        record("  4331297.3480   567555.6390  4633133.7190", "APPROX POSITION XYZ"),
        record("  2024     3     1     0     0    0.0000000     GAL", "TIME OF FIRST OBS"),
        record("  3 R01  1 R 2 -4 R25 -7", "GLONASS SLOT / FRQ #"),
        record("anything", "A LABEL OF TOMORROW"),
        record("END OF HEADER", "COMMENT"),
        types("L1C", "L3Q", system="R"),
    ]
    body += [epoch3(9, 2), "R02" + fields(1, 2), "R03" + fields(1, 2)]
    rinex = read(file(3.04, header, body))
    assert (rinex.marker, rinex.time_system, rinex.position_m[1], rinex.warnings) == (
        r"Z\x1bürich",
        "GAL",
        567555.639,
        (),
    )
    assert (track(rinex, "R02").glonass_channel, track(rinex, "R03").glonass_channel) == (-4, None)
    assert track(rinex, "R02").frequency_hz.tolist() == [1602e6, 1202.025e6]
    assert track(rinex, "R02").channel_step_hz.tolist() == [562500, 0]


def test_version_2_continues_lists_and_counts_empty_lines():
    names = ["C1", "S1", "S2", "D1", "D2", "C2", "P2", "P1", "S5", "C5", "L1", "L2"]
    svs = "".join(f"{number:3}" for number in range(1, 13))
    body = [f" 99 12 31 23 59 30.0000000  0 13{svs}-0.123456789", " " * 32 + "R 5"]
    for number in range(1, 14):
        body += ["", fields(21e6, 22e6), fields(number, -number)]
    rinex = read(file(2.11, [types(*names)], body))
    assert rinex.observations.times[0] == np.datetime64("1999-12-31T23:59:30")
    assert track(rinex, "G12").phase_cycles.tolist() == [[12, -12]]
    assert track(rinex, "R05").phase_cycles.tolist() == [[13, -13]]
    np.testing.assert_array_equal(track(rinex, "R05").code_m, [[NAN, 22e6]])


def test_long_type_lists_and_unknown_signals():
    names = [f"{kind}{band}{mode}" for band in "1259" for mode in "CWX" for kind in "LS"] + ["X1", "I1"]
    rinex = read(file(3.04, [types(*names, system="G")], [epoch3(0, 1), "G01" + fields(*range(1, 27))]))
    assert track(rinex, "G01").signals == tuple(name for name in names[:18] if name[0] == "L")
    assert track(rinex, "G01").phase_cycles.tolist() == [list(range(1, 19, 2))]


def test_code_is_the_signals_own_or_else_of_its_band():
    header = [types("C2L", "L2L", "C2W", "L2W", "L5Q", "L1C", system="G")]
    body = [epoch3(0, 1), "G01" + fields(10, 1, 20, 2, 3), epoch3(1, 1), "G01" + fields(None, 1, 21, 2, 3)]
    own = track(read(file(3.04, header, body)), "G01")
    assert (own.signals, own.doppler_hz) == (("L2L", "L2W", "L5Q"), None)
    np.testing.assert_array_equal(own.code_m, [[10, 20, NAN], [21, 21, NAN]])


def test_low_orbit_files_have_a_civil_phase_and_scale_factors():
    header = [types("L1", "LA", "C1", "P1", "SA"), record("    10     1    LA", "OBS SCALE FACTOR")]
    own = track(read(file(2.20, header, [epoch2(0, "  9"), fields(5, 71.25, 100, 200, 40)], "GPS")), "G09")
    assert (own.signals, own.frequency_hz.tolist()) == (("L1", "LA"), [1575.42e6] * 2)
    assert (own.phase_cycles.tolist(), own.code_m.tolist()) == ([[5, 7.125]], [[200, 100]])


@pytest.mark.parametrize(
    ("scale", "code"), [("G  100   1 L1C", 20000001), ("G  100", 200000.01), ("G  100   0", 200000.01)]
)
def test_scale_factors_are_divided_out(scale, code):
    header, body = counting()
    own = track(read(file(3.04, [*header, record(scale, "SYS / SCALE FACTOR")], body)), "G01")
    assert (own.phase_cycles[1, 0], own.code_m[0, 0]) == (10.01, code)


@pytest.mark.parametrize(
    ("version", "signal", "megahertz"),
    [
        (3.02, "L1I", 1561.098),
        (3.02, "L1X", 1561.098),
        (3.02, "L2I", 1561.098),
        (3.04, "L1I", 1561.098),
        (3.04, "L1X", 1575.42),
        (3.03, "L1P", 1575.42),
    ],
)
def test_beidou_band_names_go_by_version(version, signal, megahertz):
    rinex = read(file(version, [types(signal, system="C")], [epoch3(0, 1), "C20" + fields(1)]))
    assert track(rinex, "C20").frequency_hz[0] == pytest.approx(megahertz * 1e6, abs=1)


@pytest.mark.parametrize("megahertz", [(1561.098, 1207.14), (1575.42, 1561.098)])
def test_beidou_in_version_2_is_told_by_the_rates_of_its_phases(megahertz):
    body = [line for at in range(3) for line in (epoch2(at, "C20"), fields(*(1 + at * one for one in megahertz)))]
    assert track(read(file(2.11, [types("L1", "L2")], body)), "C20").frequency_hz / 1e6 == pytest.approx(megahertz)


@pytest.mark.parametrize("version", [2.11, 3.04])
def test_events_of_every_flag(version):
    header, body = counting(version)
    blank_time = " " * 28 if version < 3 else ">" + " " * 30

    def event(second, flag, count):
        return epoch2(second, "", flag)[:-3] + f"{count:3}" if version < 3 else epoch3(second, count, flag)

    slips = [epoch2(0, "G01", 6), fields(None, 5)] if version < 3 else [epoch3(0, 1, 6), "G01" + fields(None, 5)]
    body[9] = body[9].replace("  0  2", "  1  2")
    body[6:6] = [f"{blank_time}3  1", record("NEW", "MARKER NAME")]
    body[3:3] = [*slips, event(0.5, 5, 0), f"{blank_time}4  2", record(body[0], "COMMENT"), record("", "COMMENT")]
    rinex = read(file(version, header, [event(0, 2, 0), *body]))
    assert (phases(rinex), rinex.warnings, rinex.marker) == (COUNTED, (), "")
    assert rinex.observations.restarts.tolist() == [False, False, True, True]


def test_types_change_in_the_body():
    header, body = counting(3.04, 2)
    body += [epoch3(2, 1, 4), types("L2W", "L1C", system="G"), epoch3(2, 1), "G01" + fields(7, 1002)]
    np.testing.assert_array_equal(
        track(read(file(3.04, header, body)), "G01").phase_cycles, [[1000, NAN], [1001, NAN], [1002, 7]]
    )

    header, body = counting(2.11, 2)
    body += [
        " " * 28 + "4  1",
        types("S1", "S2", "C1", "P2", "L2", "L1"),
        epoch2(2, "G01"),
        fields(1, 1, 1, 1, 7),
        fields(1002),
    ]
    np.testing.assert_array_equal(
        track(read(file(2.11, header, body)), "G01").phase_cycles, [[1000, NAN], [1001, NAN], [1002, 7]]
    )


@pytest.mark.parametrize("version", [2.11, 3.04])
def test_files_joined_with_their_headers(version):
    header, body = counting(version)
    first, second = (file(version, [record("HERE", "MARKER NAME"), *header], part) for part in (body[:6], body[6:]))
    assert phases(read(first + second)) == COUNTED
    assert not read(first + second).observations.restarts.any()
    assert read(first + second.replace(b"HERE", b"AWAY")).observations.restarts.tolist() == [False, False, True, False]


@pytest.mark.parametrize(
    ("header", "half_steps", "lli"),
    [
        ([], [[False, False], [False, True]], [[0, 0], [2, 4]]),
        ([record("CONVBIN 2.4.3", "PGM / RUN BY / DATE")], None, [[0, 0], [2, 6]]),
        ([record("     1     2", "WAVELENGTH FACT L1/2")], [[False, True], [False, False]], [[0, 0], [2, 4]]),
        (
            [record("     2     2     2   G 1   G12", "WAVELENGTH FACT L1/2")],
            [[True, True], [False, False]],
            [[0, 0], [0, 4]],
        ),
        (
            [record("     1     2     1   G12", "WAVELENGTH FACT L1/2")],
            [[False, False], [False, True]],
            [[0, 0], [2, 4]],
        ),
    ],
)
def test_bit_1_of_version_2_toggles_the_wavelength_factor(header, half_steps, lli):
    body = [epoch2(0, "G01"), fields(1, 1), epoch2(1, "G01"), fields((2, "2"), (2, "6"))]
    own = track(read(file(2.11, [*header, types("L1", "L2")], body)), "G01")
    assert (None if own.half_steps is None else own.half_steps.tolist(), own.lli.tolist()) == (half_steps, lli)


def test_repeated_and_disordered_epochs_are_merged():
    header, body = counting()
    rinex = read(file(3.04, header, body[:3] + body[6:9] + body[3:6] + body[6:]))
    assert phases(rinex) == COUNTED
    assert rinex.warnings == tuple(f"line {line}: this epoch is repeated or out of order" for line in (10, 13))


def tagged(time_system, *tags):
    header = [types("L1C", system="G"), record(time_system.rjust(51), "TIME OF FIRST OBS")]
    body = [line for minute, seconds in tags for line in (epoch3(seconds, 1, minute=minute), "G01" + fields(1))]
    return read(file(3.04, header, body)).observations


@pytest.mark.parametrize(("time_system", "step_s"), [("GPS", 30), ("GLO", 31)])
def test_only_utc_has_leap_seconds(time_system, step_s):
    assert tagged(time_system, ("2016 12 31 23 59", 30), ("2017 01 01 00 00", 0)).elapsed_s.tolist() == [0, step_s]


def test_second_60():
    last, first = "2016 12 31 23 59", "2017 01 01 00 00"
    leaping = tagged("GLO", (last, 59.5), (last, 60), (last, 60.5), (first, 0))
    assert leaping.elapsed_s.tolist() == [0, 0.5, 1, 1.5]
    assert (np.diff(leaping.times) > np.timedelta64(0, "ns")).all()
    assert tagged("GPS", (last, 60)).times[0] == np.datetime64("2017-01-01")


def test_tags_keep_every_digit():
    times = tagged("GPS", ("2024 02 29 00 00", 1.2), ("2024 02 29 00 00", 16.4427602)).times
    assert times.astype(str).tolist() == ["2024-02-29T00:00:01.200000000", "2024-02-29T00:00:16.442760200"]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text.replace(b"0000000  0  2", b"0000000 0   2"),
        lambda text: text.replace(b"0000000  0  2", b"0000000 0  2"),
        lambda text: text.replace(b"0000000  0  2", b"0000000  0  1"),
        lambda text: text.replace(b"0000000  0  2", b"0000000  0 12"),
        lambda text: text.replace(b"0000000  0  2", b"0000000  0  2" + b" " * 22 + b"12345"),
        lambda text: text.replace(b".000\n", b".000 c\n"),
        lambda text: text.replace(b"      SYS /", b"SYS /"),
        lambda text: text.replace(b"\n", b"\n\n"),
        lambda text: text.replace(b"\n", b"\r\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
    ],
)
def test_loose_files_whose_meaning_is_certain(spoil):
    assert phases(read(spoil(file(3.04, *counting())))) == COUNTED


def test_strengths_without_their_digit_columns():
    header = [types("L1C", "S1C", "L5Q", "S5Q", system="G")]
    line = "G01" + fields(1).ljust(16) + fields(40) + fields((2, "1")).ljust(16) + fields(30)
    rinex = read(file(3.03, header, [epoch3(0, 1), line]))
    assert (track(rinex, "G01").phase_cycles.tolist(), track(rinex, "G01").lli.tolist()) == ([[1, 2]], [[0, 1]])

    # One such line among ordinary ones is damage.
    rinex = read(file(3.03, header, [epoch3(0, 2), line, "G02" + fields(1, 40, 2, 30)]))
    assert (track(rinex, "G01").signals, track(rinex, "G02").signals) == (("L1C",), ("L1C", "L5Q"))


@pytest.mark.parametrize("body", [[], [epoch3(0, 0)], [epoch3(0, 1), "G01" + fields(2e7, 0)]])
def test_a_file_without_phase_has_no_tracks(body):
    assert read(file(3.04, counting()[0], body)).observations.tracks == ()


def test_plain_files_need_no_heavy_library():
    code = (
        "import sys, noisespace.gnss.errors; assert 'numba' not in sys.modules;"
        "import noisespace.gnss.rinex; assert not {'hatanaka', 'xarray', 'georinex'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
