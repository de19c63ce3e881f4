"""``repair`` and ``detect`` on one file."""

import csv
import gzip
import io
import json
import os
import resource
import zipfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from repairs import marks, messages, observed, recording, run, save, spawn, unmarked_steps

from noisespace.app.console import announcing_compilation, progress_bar
from noisespace.gnss.simulate_faults import add_gap
from noisespace.gnss.simulate_rinex import to_rinex
from noisespace.gnss.splicing import cut


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save("site.rnx", recording()[1])


def listing():
    return sorted(str(path) for path in Path().rglob("*") if path.is_file() and ".noisespace" not in path.parts)


def detected(*arguments):
    return json.loads(run("detect", "--format", "json", *arguments).stdout)


def test_repair_writes_to_its_own_folder_and_sums_up(site):
    before = site.read_bytes()
    done = run("repair", site)
    assert (done.exit_code, messages(done.stderr), site.read_bytes()) == (0, [], before)
    assert listing() == ["repaired/site.rnx", "site.rnx"]
    assert unmarked_steps(observed("repaired/site.rnx"), recording()[0]) == []
    rows = {line.split()[0]: line.split() for line in done.stdout.splitlines()}
    assert int(rows["GPS"][3]) + int(rows["Galileo"][3]) == 3


@pytest.mark.parametrize(
    ("name", "start"), [("o.rnx.gz", b"\x1f\x8b"), ("o.rnx.bz2", b"BZ"), ("o.crx", b"3.0"), ("o.24d.Z", b"\x1f\x9d")]
)
def test_the_name_of_the_output_decides_its_compression(site, name, start):
    for _ in range(2):  # The second run must know the file as its own.
        assert run("repair", site, "-o", name).exit_code == 0
    assert Path(name).read_bytes().startswith(start)
    assert unmarked_steps(observed(name), recording()[0]) == []


def test_zip_becomes_gzip_and_the_summary_says_so(site):
    with zipfile.ZipFile("site.rnx.zip", "w") as archive:
        archive.write(site)
    assert "written with gzip" in run("repair", "site.rnx.zip").stdout
    assert marks(observed(gzip.decompress(Path("repaired/site.rnx.gz").read_bytes()))) == {59}


def test_detect_lists_what_repair_does_and_writes_nothing(site):
    printed = run("detect", site, "--format", "csv").stdout
    assert listing() == ["site.rnx"]
    run("repair", site, "--events", "events.csv")
    run("repair", site, "--events", "events.json")
    assert printed == Path("events.csv").read_text()
    assert json.loads(Path("events.json").read_text()) == detected(site)
    slip = recording()[2][0]
    header, first, *_ = csv.reader(io.StringIO(printed))
    assert header[:6] == ["time", "sv", "signal", "cycles", "action", "cause"]
    assert first[:6] == ["2024-03-01T00:06:00", slip.sv, *slip.cycles, "7", "repaired", "slip"]
    assert run("detect", site).stdout.splitlines()[1].split()[:6] == first[:6]


def test_each_option_reaches_the_repair(site):
    slip = recording()[2][0]
    save("gap.rnx", add_gap(recording()[0], 20, 22, [slip.sv]))

    def actions(*arguments):
        return {event["action"] for event in detected(*arguments)}

    assert actions(site) == {"repaired", "noted"}
    assert actions(site, "--standalone") == {"repaired"}
    assert actions(site, "--flag-only") == {"flagged"}
    assert actions(site, "--systems", "g" if slip.sv[0] == "E" else "e") == set()
    assert actions("gap.rnx") == {"repaired"}
    assert actions("gap.rnx", "--keep-lli") == {"noted"}
    assert "repaired" not in actions("gap.rnx", "--max-gap", 60)


def test_nav_adds_elevations(shared):
    folder = shared / "recordings/legacy/bell-2002-30s"
    events = detected(*folder.glob("obs.*"), "--nav", *folder.glob("nav.*"))
    elevations_deg = np.array([event["elevation_deg"] for event in events if event["sv"]], float)
    assert np.mean((elevations_deg > -1) & (elevations_deg <= 90)) > 0.9


def test_standard_input_goes_to_standard_output_or_to_a_file(site):
    run("repair", site, "-o", "expected.rnx")
    done = spawn("repair", "-", input=gzip.compress(site.read_bytes()))
    assert (done.returncode, done.stdout) == (0, Path("expected.rnx").read_bytes())
    assert b"standard input: 60 epochs" in done.stderr
    with Path("expected.rnx").open("rb") as file:
        assert b"is an input" in spawn("repair", "-", "-o", "expected.rnx", stdin=file).stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"<html><body>404</body></html>", "HTML"),
        (b"     3.04           N: GNSS NAV DATA    M: MIXED            RINEX VERSION / TYPE\n", "navigation"),
        (gzip.compress(b"1" * 5000)[:-12], "bad.rnx"),
        (None, "No such file"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(content, cause):
    if content is not None:
        Path("bad.rnx").write_bytes(content)
    before = listing()
    done = run("repair", "bad.rnx", "--events", "events.csv", "--report", "report.html")
    (line,) = done.stderr.splitlines()
    assert (done.exit_code, done.stdout, listing()) == (1, "", before)
    assert "bad.rnx" in line
    assert cause in line
    assert not Path("repaired").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ["--systems", "X"],
        ["--max-gap", "-1"],
        ["--jobs", "0"],
        ["--mend-clock", "--flag-only"],
        ["-"],
        [""],
        ["-o", ""],
        ["b.rnx", "-o", "one.rnx"],
    ],
)
def test_bad_usage_has_status_2(site, arguments):
    assert run("repair", site, *arguments).exit_code == 2
    assert listing() == ["site.rnx"]


def test_a_damaged_record_is_kept_and_warned_of(site):
    lines = site.read_bytes().split(b"\n")
    lines[-5] = lines[-5][:24] + b"#?#" + lines[-5][27:]
    site.write_bytes(b"\n".join(lines))
    done = run("repair", site, "-o", "out.rnx")
    assert (done.exit_code, b"#?#" in Path("out.rnx").read_bytes()) == (0, True)
    assert f"warning: site.rnx, line {len(lines) - 4}:" in done.stderr


def no_phase(observations):
    return (
        to_rinex(observations)
        .replace(b" L1", b" S1")
        .replace(b" L2", b" S2")
        .replace(b" L5", b" S5")
        .replace(b" L7", b" S7")
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [(no_phase, "no carrier phase"), (lambda whole: to_rinex(cut(whole, 11, 14)), "too short to judge")],
)
def test_what_cannot_be_judged_is_copied_with_a_message(site, make, message):
    site.write_bytes(make(recording()[1]))
    done = run("repair", site, "-o", "out.rnx", "--report", "report.html")
    assert (done.exit_code, message in done.stderr) == (0, True)
    assert Path("out.rnx").read_bytes().split(b"END OF HEADER")[1] == site.read_bytes().split(b"END OF HEADER")[1]
    assert "was not searched" in Path("report.html").read_text()


@pytest.mark.parametrize("option", ["-o", "--events", "--report", "--summary"])
def test_no_output_replaces_an_input_or_a_file_of_someone_elses(site, option):
    before = site.read_bytes()
    Path("mine").write_text("precious")
    assert run("repair", site, option, site, "--force").exit_code == 1
    assert run("repair", site, option, "mine").exit_code == 1
    assert (site.read_bytes(), Path("mine").read_text(), listing()) == (before, "precious", ["mine", "site.rnx"])
    assert run("repair", site, option, "mine", "--force").exit_code == 0
    assert run("repair", site, option, "mine").exit_code == 0


def test_one_name_cannot_serve_two_outputs(site):
    assert "two different outputs" in run("repair", site, "-o", "out", "--events", "out").stderr


def test_a_named_pipe_is_not_replaced(site):
    os.mkfifo("pipe")
    assert "not a regular file" in run("repair", site, "-o", "pipe", "--force").stderr


def test_a_write_that_fails_leaves_the_earlier_output_whole(site):
    run("repair", site, "-o", "out.rnx", "--flag-only")
    earlier = Path("out.rnx").read_bytes()
    half = len(earlier) // 2  # A limit on file size fails a write just as a full disk does.
    done = spawn(
        "repair", site, "-o", "out.rnx", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (half, half))
    )
    assert (done.returncode, done.stderr) == (1, b"error: out.rnx: cannot be written: File too large\n")
    assert (Path("out.rnx").read_bytes(), listing()) == (earlier, ["out.rnx", "site.rnx"])


def test_ctrl_c_while_writing_leaves_nothing(site, monkeypatch):
    def interrupted(*_):
        yield b"the start"
        raise KeyboardInterrupt

    monkeypatch.setattr("noisespace.gnss.result.patch", interrupted)
    done = run("repair", site, "-o", "out.rnx")
    assert (done.exit_code, messages(done.stderr), listing()) == (130, ["interrupted"], ["site.rnx"])


def test_a_file_name_stays_text(site):
    name = "=cmd\x1b[2J.rnx"
    site.rename(name)
    done = run("repair", name, "--events", "events.csv")
    assert "\x1b" not in done.output
    assert Path("events.csv").read_text().splitlines()[1].endswith(",'=cmd\\x1b[2J.rnx")


def test_a_name_that_the_console_cannot_spell_is_no_failure(site):
    done = spawn("repair", site.rename("站.rnx"), env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, b"\\u7ad9.rnx" in done.stdout) == (0, True)


def test_fractions_of_a_second_are_kept_in_events(site):
    slipped = recording()[1]
    save(site, replace(slipped, times=slipped.times + np.timedelta64(442_760_200, "ns")))
    assert detected(site)[0]["time"] == "2024-03-01T00:06:00.442760200"


def test_long_work_shows_progress_on_a_terminal_only(monkeypatch, capsys):
    monkeypatch.setattr("noisespace.app.console._PATIENCE_S", 0)
    monkeypatch.setenv("TERM", "xterm")
    for on_terminal in (False, True):
        monkeypatch.setattr("sys.stderr.isatty", lambda answer=on_terminal: answer)
        with progress_bar("Searching") as advance:
            advance(0.5)
        assert ("50%" in capsys.readouterr().err) == on_terminal


def test_compiling_is_announced_once(capsys):
    import numba

    with announcing_compilation():
        assert numba.njit(lambda: 1)() + numba.njit(lambda: 2)() == 3
    assert capsys.readouterr().err.count("first run") == 1


@pytest.mark.parametrize("option", ["--events", "--summary", "--report"])
def test_a_dash_never_becomes_the_name_of_a_file(site, option):
    assert (run("repair", site, option, "-").exit_code, listing()) == (2, ["site.rnx"])


def test_the_version_is_told():
    assert run("--version").stdout == f"noisespace {version('noisespace')}\n"
