import csv
import json

import h5py
import numpy as np
import pytest
from browser import open_page
from scipy.io import savemat
from typer.testing import CliRunner

from noisespace import mimo
from noisespace.app.main import commands
from noisespace.app.mimo import ModelName

FAULTS = [{"kind": "dead", "elements": [5], "start": 200}, {"kind": "phase-shifted", "elements": [20]}]
RUN = mimo.simulate(mimo.load_scenario("four-paths").replace(snapshots=400, receiver={"array": 32}, fault=FAULTS))
SNAPSHOTS = RUN["received"].values
BOTH = {5: "dead", 20: "phase-shifted"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("y.npy", SNAPSHOTS)
    return tmp_path


def call(line, *more, status=0):
    result = CliRunner().invoke(commands, ["mimo", *line.split(), *more], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def found(line):
    return {row["element"]: row["kind"] for row in json.loads(call(f"diagnose {line} --format json").stdout)}


def test_the_default_run_is_simulated_diagnosed_and_corrected():
    call("simulate -o run.nc")
    result = call("diagnose run.nc --format csv -o out.nc")
    header, *rows = csv.reader(result.stdout.splitlines())
    run, out = mimo.load_run("run.nc"), mimo.load_run("out.nc")

    assert header[:3] == ["element", "kind", "snapshot"]
    assert [row[:2] for row in rows] == [["11", "dead"], ["29", "phase-shifted"], ["", "outage"], ["47", "noisy"]]
    assert "fully digital" in result.stderr
    assert (out["filled"] != run["faulty"]).sum() < 10
    np.testing.assert_array_equal(out["corrected"] != run["received"], out["filled"])
    assert found("out.nc") == found("run.nc --variable healthy") == {None: "outage"}


def test_npy_output_has_a_mask_beside_it():
    call("diagnose y.npy --array 32 -o out.npy")

    np.testing.assert_array_equal(np.load("out.npy"), mimo.diagnose(RUN).corrected)
    np.testing.assert_array_equal(np.load("out.filled.npy"), np.load("out.npy") != SNAPSHOTS)


def test_every_format_gives_the_same_findings(folder):
    np.save("rows.npy", SNAPSHOTS.T.astype(">c16"))
    savemat("old.mat", {"y": SNAPSHOTS.T, "rate": 1e6})
    with h5py.File("new.mat", "w", userblock_size=512) as file:
        file["y"] = np.ascontiguousarray(SNAPSHOTS.T).view([("real", "f4"), ("imag", "f4")])
    with (folder / "new.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")

    for name in ("y.npy", "rows.npy", "old.mat", "new.mat"):
        assert found(f"{name} --array 32") == BOTH
    assert found("old.mat --transpose") == found("y.npy") == {5: "dead"}


def test_a_mat_file_may_hold_a_struct_and_other_variables(folder):
    savemat("old.mat", {"rx": {"y": SNAPSHOTS, "name": "roof"}, "gain": 1j, "weights": SNAPSHOTS[0]})
    with h5py.File("new.mat", "w", userblock_size=512) as file:
        file["rx/y"] = np.ascontiguousarray(SNAPSHOTS.T).view([("real", "f4"), ("imag", "f4")])
        file["gain"] = file["rx/y"][:1, :1]
    with (folder / "new.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")

    for name in ("old.mat", "new.mat"):
        assert found(f"{name} --array 32") == found(f"{name} --array 32 --variable rx.y") == BOTH


@pytest.mark.parametrize("datatype", ["cf32_le", "ci16_le"])
def test_sigmf(folder, datatype):
    pytest.importorskip("sigmf")
    samples = SNAPSHOTS if datatype == "cf32_le" else (1000 * SNAPSHOTS.view(np.float32)).astype("<i2")
    samples.tofile("y.sigmf-data")
    about = {"core:datatype": datatype, "core:num_channels": 32, "core:version": "1.2.0"}
    (folder / "y.sigmf-meta").write_text(json.dumps({"global": about, "captures": [], "annotations": []}))

    assert found("y.sigmf-meta --array 32") == found("y.sigmf-data --array 32") == BOTH
    assert "is an input" in call("diagnose y.sigmf-meta --report y.sigmf-data --force", status=1).stderr


def test_positions_and_calibration_come_from_files(folder):
    rng = np.random.default_rng(0)
    order, gains = rng.permutation(32), np.exp(2j * np.pi * rng.random(32))
    np.save("mixed.npy", SNAPSHOTS[:, order] * gains)
    rows = "".join(f"{index};{0.005 * place};0\r\n" for index, place in enumerate(order))
    (folder / "at.csv").write_text(f"element;X;Y\r\n{rows}\r\n", "utf-8-sig", newline="")
    np.savetxt("gains.txt", np.column_stack([gains.real, gains.imag]))

    findings = found("mixed.npy --array at.csv --wavelength 0.01 --calibration gains.txt")

    assert {order[element]: kind for element, kind in findings.items()} == BOTH


@pytest.mark.parametrize("model", [name.value for name in ModelName if name != "auto"])
def test_every_model_finds_a_sudden_loud_fault(model):
    np.save("loud.npy", np.where((np.arange(400)[:, None] >= 300) & (np.arange(32) == 9), 9, 1) * RUN["healthy"].values)

    assert list(found(f"loud.npy --model {model}")) == [9]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("diagnose none.npy", 1, "none.npy: No such file"),
        ("diagnose text.npy", 1, "text.npy: not a readable .npy file"),
        ("diagnose text.nc", 1, "text.nc: not a readable netCDF-4 file"),
        ("diagnose text.mat", 1, "text.mat: not a readable .mat file"),
        ("diagnose cut.npy -o out.nc", 1, "cut.npy: not a readable .npy file"),
        ("diagnose two.mat", 1, "--variable: the complex ones are a, b"),
        ("diagnose two.mat --variable b", 1, "give --transpose"),
        ("diagnose y.npy --array 8x8 -o out.nc", 1, "64 elements, but the snapshots have 32"),
        ("diagnose y.npy -o y.npy --force", 1, "is an input"),
        ("diagnose y.npy -o text.npy", 1, "--force"),
        ("diagnose y.npy --array comma.csv", 1, "decimals with a point"),
        ("diagnose y.npy --array error.csv", 1, "'#N/A'"),
        ("diagnose y.npy --array twice.csv", 1, "the same position"),
        ("diagnose y.npy --array eight", 2, "--array"),
        ("diagnose y.npy --spacing 0.4", 2, "needs --array"),
        ("diagnose y.npy --rank 2", 2, "only a tracker"),
        ("simulate -o text.nc", 1, "--force"),
        ("simulate nothing", 1, "nor one of the shipped scenarios"),
        ("evaluate --snr nan", 1, "snr_db: should be a finite number"),
    ],
)
def test_bad_input_is_named_and_changes_no_file(folder, line, status, message):
    for name in ("text.npy", "text.nc", "text.mat"):
        (folder / name).write_text("<html>Not found</html>")
    (folder / "cut.npy").write_bytes((folder / "y.npy").read_bytes()[:5000])
    (folder / "comma.csv").write_text("0,5;0\n1,0;0\n")
    (folder / "error.csv").write_text("# In wavelengths\n0,0,\n#N/A,0,\n")
    (folder / "twice.csv").write_text("x\n0\n1\n0\n")
    savemat("two.mat", {"a": SNAPSHOTS, "b": SNAPSHOTS.T})
    before = {path: path.read_bytes() for path in folder.iterdir()}

    assert message in call(line, status=status).stderr
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_printed_scenario_can_be_evaluated(folder):
    (folder / "mine.toml").write_text(call("scenarios four-paths").stdout)

    rows = json.loads(call("evaluate mine.toml --trials 2 --snr 0 --snr 10 --format json --report e.html").stdout)

    assert {"snr_db": 0, "subject": "noisespace", "measure": "detected", "value": 1} in rows
    assert (folder / "e.html").read_text().count("<img") == 3


@pytest.mark.parametrize(("array", "n_figures"), [("", 2), ("--array 4x8", 3)])
def test_reports_for_unknown_and_planar_arrays(folder, array, n_figures):
    call(f"diagnose y.npy {array} --report r.html")

    assert (folder / "r.html").read_text().count("<img") == n_figures


def test_the_report_opens_in_a_browser_and_names_stay_text(folder):
    mimo.save_run(RUN, "<img src=x>.nc")
    call("diagnose --report r.html", "<img src=x>.nc")

    page = open_page(folder / "r.html")

    assert page.messages == []
    assert "2 faulty elements found among 32" in page.dom
    assert page.dom.count("<img") == 3
