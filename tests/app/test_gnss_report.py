import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from browser import open_page
from matplotlib.image import imread
from repairs import recording, run, save

from noisespace import gnss
from noisespace.app.report.gnss import write_report
from noisespace.gnss import figures
from noisespace.gnss.events import CAUSES, Events
from noisespace.gnss.simulate import simulate
from noisespace.gnss.simulate_faults import Slip, add_slips
from noisespace.gnss.simulate_rinex import to_rinex


@pytest.fixture(scope="module")
def result():
    return replace(gnss.repair(to_rinex(recording()[1])), sky=simulate("GE", n_epochs=60).sky)


def test_a_report_opens_in_a_browser_with_the_verdict_first(result, tmp_path):
    name = "<img src=x onerror=alert(1)>.rnx"
    write_report(replace(result, recording=replace(result.recording, name=name)), tmp_path / "report.html")
    page = open_page(tmp_path / "report.html")
    assert page.messages == []
    assert "&lt;img src=x onerror=alert(1)&gt;.rnx</h1>" in page.dom
    assert "3 breaks in the carrier phase repaired, 0 flagged" in page.dom.partition("</h1>")[2].partition("</p>")[0]
    assert re.findall(r'(?:src|href)="(.{14})', page.dom) == ["data:image/png"] * 5
    pixels = np.round(255 * imread(page.screenshot)[..., :3])
    assert (pixels == [0x00, 0x72, 0xB2]).all(axis=-1).sum() > 50  # The marks of the repairs were drawn.


def test_a_bad_day_stays_small_and_says_what_it_leaves_out(result, tmp_path):
    columns = {name: np.resize(result.events[name], 200_000) for name in gnss.Event._fields}
    columns |= {"time": np.sort(np.resize(result.observations.times, 200_000)), "cause": np.resize(CAUSES, 200_000)}
    write_report(replace(result, events=Events(columns)), tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert len(page) < 3e6
    assert "5,000 of 200,000 events" in page
    assert all(f"<td>{cause}</td>" in page.partition("<h2>Causes")[2].partition("</table>")[0] for cause in CAUSES)


def test_a_batch_gets_an_index_that_leads_to_each_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save("in/a #1.rnx", recording(20, "G")[0])
    Path("in/<b>.rnx").write_text("")
    assert run("detect", "in", "-j", 1, "--report", "night.html").exit_code == 1
    index = Path("night.html").read_text()
    (link,) = re.findall('href="(.*?)"', index)
    assert "No break" in Path(unquote(link)).read_text()
    assert "1 file failed" in index
    assert "<b>" not in index


def test_the_chart_marks_each_repair_on_its_satellite(result):
    (axes,) = figures.plot_arcs(result).axes
    names = [label.get_text() for label in axes.get_yticklabels()]
    assert {names[line] for line in axes.lines[-1].get_ydata()} == {slip.sv for slip in recording()[2]}


@pytest.mark.parametrize("n_bands", [1, 3])
def test_the_step_shows_before_the_repair_and_not_after(n_bands):
    clean = simulate("GE", n_epochs=60, interval_s=1, n_bands=n_bands).observations
    result = gnss.repair(to_rinex(add_slips(clean, [Slip(clean.tracks[0].sv, 30, {"L1C": -20})])))
    before, after, _ = figures.plot_events(result, figures.largest(result.events, 1)).axes
    assert np.diff(before.lines[0].get_ydata()).min() == pytest.approx(-20, abs=0.3)
    assert np.ptp(after.lines[0].get_ydata()) < 1


def test_the_sky_plot_places_events_at_their_elevation(result):
    slip = recording()[2][0]
    east, north, up = result.sky.lines_of_sight[slip.sv][slip.epoch]
    repairs = figures.plot_sky(result).axes[0].lines[-1].get_xydata()
    assert np.isclose(repairs, [np.arctan2(east, north), 90 - np.degrees(np.arcsin(up))]).all(axis=1).any()
    with pytest.raises(ValueError, match="navigation"):
        figures.plot_sky(replace(result, sky=None))


def test_a_flag_beside_a_repair_is_marked_after_it():
    clean, _, (slip, *_) = recording()
    slips = [Slip(slip.sv, 20, {"L1C": 40}), Slip(slip.sv, 30, {"L1C": 2.5})]
    result = gnss.repair(to_rinex(add_slips(clean, slips)))
    _, after, _ = figures.plot_events(result, figures.largest(result.events, 1)).axes
    assert [line.get_xdata().tolist() for line in after.lines if line.get_marker() == "x"] == [[300]]


def test_the_verdict_is_put_in_context(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clean, slipped, _ = recording(240)
    steady = [track.sv for track in clean.tracks if len(track.epochs) == 240]
    halves = [Slip(steady[0], epoch, {"L7Q": 0.5}) for epoch in range(5, 230, 9)]
    save("site.rnx", add_slips(slipped, [*halves, Slip(steady[-1], 200, {"L1C": 0}, announced=True)]), marker="HILL")

    def page(*arguments):
        run(*arguments, "site.rnx", "--report", "report.html")
        return " ".join(Path("report.html").read_text().split())

    repaired, dry = page("repair"), page("detect", "--keep-lli")
    for text in (
        "Station HILL: 240 epochs",
        "one signal, Galileo L7Q: 25 of",
        "At 1 repaired break the phase had no step",
    ):
        assert text in repaired
    assert ("dry run" in repaired, "dry run" in dry) == (False, True)
    assert "1 break that the receiver had marked" in dry
