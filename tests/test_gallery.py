"""Runs each script of docs/gallery with few trials, and checks what docs/gallery.md says that it shows."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

GALLERY = Path(__file__).resolve().parents[1] / "docs" / "gallery"


@pytest.fixture
def run(monkeypatch):
    monkeypatch.syspath_prepend(GALLERY)
    return lambda name, effort: runpy.run_path(str(GALLERY / f"{name}.py"))["run"](
        Figure(), np.random.default_rng(0), effort
    )


def test_every_script_has_a_small_picture_on_the_page_and_a_test():
    page = GALLERY.with_suffix(".md").read_text()
    scripts = [path for path in GALLERY.glob("*.py") if "\ndef run(" in path.read_text()]
    assert {path.stem for path in scripts} == {path.stem for path in GALLERY.glob("*.png")}
    for script in scripts:
        assert script.with_suffix(".png").stat().st_size < 60_000
        assert f"(gallery/{script.stem}.png)" in page
        assert f"test_{script.stem}" in globals()


def test_sparse_model(run):
    assert list(run("sparse_model", 1)["samples that pass the threshold"]) == [30]


def test_dual_ascent(run):
    found = run("dual_ascent", 1)
    assert found["misfit over bound at 0.0005"] > 10
    assert found["misfit over bound at 0.0005, step 1e5"] == pytest.approx(1, abs=0.02)
    assert found["misfit over bound at 0.3"] == pytest.approx(1, abs=0.02)
    assert found["jumps found at 0.0005"] > 0.9 > found["jumps found at 0.3"]


def test_level_variance(run):
    found = run("level_variance", 0.06)
    assert found["16a sparse-aware"][2] < 3 < found["16a convex"][2] < found["16a ML"][2] < found["16a printed rule"][2]
    assert found["16b exact + refit"][2] < found["16b convex"][2] / 5 < found["16b ML"][2] / 20
    assert found["16c convex"][2] > 3 * found["16c ML"][2]
    assert found["17 convex"][0] * 3 < found["17 convex"][-1] == pytest.approx(found["17 ML"][-1], rel=0.2)
    assert found["18 sparse-aware"][0] > 50 * found["18 sparse-aware"][-1]
    assert found["19 convex"][-1] > found["19 convex"][0] > 30


def test_weighted_grouse(run):
    plain, first, second, printed = run("weighted_grouse", 0.35).values()
    assert printed[1] > 0.3
    assert min(first[0], second[0]) > plain[0] / 3
    assert max(first[1], second[1]) < plain[1] / 30


def test_falling_steps(run):
    found = run("falling_steps", 0.3)
    assert found["26 GROUSE"][0] > found["26 DPM"][0]
    assert found["26 GROUSE"][1] < found["26 DPM"][1] / 3
    assert found["27, small GROUSE"][2] < found["27, small DPM"][2] / 1000
    assert found["27, large GROUSE"][2] > found["27, large DPM"][2] * 5
    assert found["31 GROUSE"][2] > found["26 GROUSE"][2] * 1000


def test_moving_subspace(run):
    found = run("moving_subspace", 0.14)
    floors, after = (
        [found[f"{name} {what}"] for name in ("PAST", "DPM", "APST + orth")] for what in ("floor", "at 2050")
    )
    assert floors == sorted(floors)
    assert after == sorted(after, reverse=True)
    assert found["APST as printed floor"] > 0.3
    assert found["Apst floor"] < 0.002
    assert found["PAST at speed 0.001"] > 5 * found["GROUSE at speed 0.001"]
    assert found["GROUSE at speed 0.005"] > 20 * found["GROUSE floor"]


def test_tracked_anomalies(run):
    found = {name.split(":")[0]: value for name, value in run("tracked_anomalies", 0.25).items()}
    assert found["0.75 noise share 0.1"][0] >= 0.8
    assert found["0.75 noise share 0.1"][2] > found["error without anomalies"]
    assert found["2.25 noise share 0.1"][0] == 0
    assert found["0.75 ConstantAnomalies"][:2] == found["2.25 ConstantAnomalies"][:2] == [1, 0]


def test_apst_settings(run):
    found = run("apst_settings", 0.2)
    floor = {name.removesuffix(" floor"): value for name, value in found.items() if name.endswith("floor")}
    later = {name.split(" at ")[0]: value for name, value in found.items() if " at " in name}
    usual = "gain 0.001, window 3"
    assert floor["PAST"] < floor["window 10"] < floor[usual] < floor["gain 0.01"] < 0.01 < floor["as printed"]
    assert floor["window 1"] > 0.01
    assert later["gain 0.01"][1] < later[usual][1] < min(later[name][1] for name in ("window 10", "PAST", "GRAD"))
    assert later["PAST"][2] < later["GRAD"][2]


def test_mutual_information(run):
    found = run("mutual_information", 0.25)
    ml, bic = found["bias, 100 samples, ML"], found["bias, 100 samples, BIC"]
    assert ml[-1] == pytest.approx(1000 / 2 / 99, rel=0.05)
    assert 2 * bic[1] < bic[-1] < ml[-1] / 3
    assert (
        found["found at 3 nats, 4 x BIC"] < 16 < found["found at 3 nats, BIC"] < 24 < found["found at 3 nats, BIC / 4"]
    )
    assert found["detected, 1000 channels, BIC"] > found["detected, 1000 channels, GLRT"]
    assert found["detected, 100 channels, BIC"] < found["detected, 100 channels, GLRT"]


def test_particle_filter(run):
    found = run("particle_filter", 0.1)
    assert found["4 elements, window"] < found["4 elements, filter"] < found["4 elements, ML"]
    assert found["4 elements, bursts, filter"] < found["4 elements, bursts, window"] / 2
    assert found["64 elements, angles"] * 10 < found["64 elements, window"] < found["64 elements, filter"] / 10
    assert found["64 elements, effective particles"] < 2
