import gzip
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from noisespace.gnss import simulate as simulator
from noisespace.gnss.ephemerides import gps_seconds
from noisespace.gnss.navigation import read_sky
from noisespace.gnss.orbits import EARTH_RAD_PER_S, propagate, turn
from noisespace.gnss.rinex import RinexError, read
from noisespace.gnss.simulate_rinex import to_rinex

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def worst_degrees(first, second):
    return max(np.degrees(np.linalg.norm(first[sv] - second[sv], axis=1)).max() for sv in second)


@pytest.fixture
def precise(tmp_path, monkeypatch):
    """Simulate a recording, and write its satellites' orbits as an SP3 file."""

    def make(**options):
        orbits = dict(simulator._satellites("G", np.random.default_rng(0)))
        monkeypatch.setattr(simulator, "_satellites", lambda *_: orbits.items())
        names = [*orbits, *["  0"] * 4]
        lines = ["#cP2024  3  1  0  0  0.00000000      12 ORBIT IGS20 FIT  SIM", "## 2303"]
        lines += ["+   30   " + "".join(names[:17]), "+        " + "".join(names[17:]), "%c G  cc GPS ccc"]
        for minutes in range(0, 180, 15):
            lines.append(f"*  2024  3  1 {minutes // 60:2} {minutes % 60:2}  0.00000000")
            for sv, state in orbits.items():
                km = turn(propagate(*state, np.array(minutes * 60.0)), -EARTH_RAD_PER_S * minutes * 60) / 1000
                lines.append(f"P{sv}" + "".join(f"{value:14.6f}" for value in (*km * (minutes != 30 or sv > "G09"), 0)))
        del lines[100]
        (tmp_path / "orbits.sp3.gz").write_bytes(gzip.compress("\n".join([*lines, "EOF\n"]).encode()))
        return tmp_path / "orbits.sp3.gz", simulator.simulate("G", **options)

    return make


@pytest.mark.parametrize("motion", ["static", "aircraft", "orbit"])
@pytest.mark.parametrize("header", ["right", "missing", "zero", "elsewhere"])
def test_sp3_gives_the_true_directions_whatever_the_header_says(precise, motion, header):
    path, truth = precise(motion=motion)
    position_m = {"right": truth.position_m, "missing": None, "zero": np.zeros(3), "elsewhere": -truth.position_m}[
        header
    ]
    sky = read_sky(path, truth.observations, position_m, "GPS")
    errors = np.concatenate([sky.lines_of_sight[sv] - wanted for sv, wanted in truth.sky.lines_of_sight.items()])
    degrees = np.degrees(np.linalg.norm(errors, axis=1))
    assert np.quantile(degrees, 0.9) < 0.02
    # Over the pole, all satellites stand equally high for some minutes, and code gives no position.
    assert degrees.max() < (0.5 if motion == "orbit" else 0.03)


def test_a_satellite_with_a_wrong_code_does_not_move_the_receiver(precise):
    path, truth = precise(n_epochs=20)
    truth.observations.tracks[0].code_m[:] += 299_792.458
    sky = read_sky(path, truth.observations, None, "GPS")
    assert worst_degrees(sky.lines_of_sight, truth.sky.lines_of_sight) < 0.03


def test_the_time_system_counts(precise):
    path, truth = precise(n_epochs=20)
    in_utc = replace(truth.observations, times=truth.observations.times - np.timedelta64(18, "s"))
    assert (
        worst_degrees(read_sky(path, in_utc, truth.position_m, "GLO").lines_of_sight, truth.sky.lines_of_sight) < 0.01
    )


def test_orbits_of_another_day_give_nothing(precise):
    path, truth = precise(n_epochs=5, start="2024-03-05")
    assert read_sky(path, truth.observations, truth.position_m, "GPS").lines_of_sight == {}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a RINEX navigation file"),
        (b"<html>", "not a RINEX navigation file"),
        (to_rinex(simulator.simulate(n_epochs=1).observations), "this is an observation file"),
        (b"#cP2024\n*\n*\n", "the orbits cannot be read"),
        (f"{'3.04':>9}{'N':>12}{'':39}RINEX VERSION / TYPE\n".encode(), "no END OF HEADER"),
        (f"{'3.04':>9}{'N':>12}{'':39}RINEX VERSION / TYPE\n{'':60}END OF HEADER\n".encode(), "holds no orbit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(content, cause, tmp_path):
    (tmp_path / "nav").write_bytes(content)
    with pytest.raises(RinexError, match=cause):
        read_sky(tmp_path / "nav", simulator.simulate(n_epochs=1).observations, None, "GPS")


@pytest.mark.skipif(not shutil.which("rnx2rtkp"), reason="RTKLIB is not installed")
@pytest.mark.parametrize(("name", "systems"), [("legacy/usno-2005-30s", "G"), ("ionosphere/bele-2024-30s", "CEGR")])
def test_directions_agree_with_rtklib(shared, name, systems, tmp_path):
    """The second file gives R10 the orbit of another satellite for some hours."""
    folder = shared / "recordings" / name
    rinex = read(next(folder.glob("obs.*")))
    sky = read_sky(folder / "nav.rnx.gz", rinex.observations, None, rinex.time_system)
    (tmp_path / "in.obs").write_bytes(rinex.text)
    (tmp_path / "in.nav").write_bytes(gzip.decompress((folder / "nav.rnx.gz").read_bytes()))
    options = ["-p", "0", "-y", "2", "-ti", "1800", "-sys", ",".join(systems), "-o", "out"]
    subprocess.run(["rnx2rtkp", *options, "in.obs", "in.nav"], cwd=tmp_path, capture_output=True, check=True)

    times_s = gps_seconds(rinex.observations.times, "GPS")
    seen_s = {track.sv: times_s[track.epochs] for track in rinex.observations.tracks}
    ours, theirs = {}, {}
    for line in re.findall(r"\$SAT,.*", (tmp_path / "out.stat").read_text()):
        _, week, seconds, sv, _, azimuth, elevation, *_ = line.split(",")
        azimuth, elevation = np.radians([float(azimuth), float(elevation)])
        row = np.abs(seen_s[sv] - int(week) * 604800 - float(seconds)).argmin()
        ours[line] = sky.lines_of_sight[sv][[row]]
        theirs[line] = np.sin(azimuth) * np.cos(elevation), np.cos(azimuth) * np.cos(elevation), np.sin(elevation)
    assert {line.split(",")[3][0] for line in theirs} == set(systems)
    assert worst_degrees(ours, theirs) < 0.08  # RTKLIB prints tenths of a degree.


def test_version_4_and_cut_files_give_the_same_sky(shared, tmp_path):
    folder = shared / "recordings/static/algo-2019-30s"
    rinex, text = read(folder / "obs.rnx.gz"), gzip.decompress((folder / "nav.rnx.gz").read_bytes())
    wanted = read_sky(folder / "nav.rnx.gz", rinex.observations, rinex.position_m, "GPS")
    assert wanted.glonass_channels == {
        own.sv: own.glonass_channel for own in rinex.observations.tracks if own.sv[0] == "R"
    }
    newer = re.sub(rb"(?m)^([GR]\d\d)(?= 20)", rb"> EPH \1 LNAV\n\1", text.replace(b"3.03", b"4.00", 1))
    (tmp_path / "nav").write_bytes(newer.replace(b"\n", b"\r\n") + b"G01 2019 01 25 00 00 00-1.0")
    found = read_sky(tmp_path / "nav", rinex.observations, rinex.position_m, "GPS")
    assert worst_degrees(found.lines_of_sight, wanted.lines_of_sight) == 0
    assert found.glonass_channels == wanted.glonass_channels
