"""The search on real recordings, end to end."""

import shutil
import subprocess
import sys

import hatanaka
import numpy as np
import pytest
from slip_scores import judge, listed

from noisespace import gnss
from noisespace.gnss import rinex
from noisespace.gnss.navigation import read_sky
from noisespace.gnss.simulate import add_motion
from noisespace.gnss.simulate_faults import random_slips
from noisespace.gnss.slips.search import find_steps


def recording(shared, name, kind="obs"):
    return next((shared / "recordings").glob(f"*/{name}-*/{kind}.*"))


def test_one_satellite_is_enough(shared):
    """The sample joins two passes at its epoch 58, where the range jumps by 1,249 km: no arc can go on there."""
    folder = shared / "formats" / "orekit"
    (clean,) = rinex.read(folder / "WithoutCycleSlip.16o").observations.tracks

    result = gnss.repair(folder / "WithCycleSlip.16o", standalone=True)

    (repaired,) = rinex.read(b"".join(result.pieces())).observations.tracks
    np.testing.assert_array_equal(repaired.phase_cycles[:58], clean.phase_cycles[:58])
    unmarked_steps = np.diff(repaired.phase_cycles - clean.phase_cycles, axis=0) * (repaired.lli[1:] & 1 == 0)
    np.testing.assert_allclose(unmarked_steps, 0, atol=1e-4)
    assert np.flatnonzero((repaired.lli & 1).any(axis=1)).tolist() == [58, 59]


@pytest.mark.parametrize(
    ("name", "least_exact"),
    [("opec", 95), ("gsi3034", 99), ("usno", 95), ("sept265", 96), ("ublox", 99), ("rosalia", 96)],
)
def test_added_slips_come_out(shared, name, least_exact):
    observations = rinex.read(recording(shared, name)).observations

    counts = judge(observations, random_slips(observations, 100, seed=5))

    assert counts["exact"] >= least_exact
    assert counts["silent"] == 0


@pytest.mark.parametrize("motion", ["car", "drone", "aircraft"])
def test_a_static_recording_set_in_motion(shared, motion):
    read = rinex.read(recording(shared, "sept078"))
    sky = read_sky([recording(shared, "sept078", "nav")], read.observations, read.position_m, read.time_system)
    observations = add_motion(read.observations, sky, motion)

    counts = judge(observations, random_slips(observations, 100, seed=6))

    assert counts["exact"] >= 98
    assert counts["silent"] == counts["false repairs"] == 0


@pytest.mark.parametrize("name", ["berlin", "ceda"])
def test_a_dirty_recording_is_flagged_and_hardly_repaired(shared, name):
    observations = rinex.read(recording(shared, name)).observations

    steps = listed(observations, find_steps(observations)).values()

    assert sum(step["certain"] for step in steps) < 20
    assert sum(not step["certain"] for step in steps) > 5000


@pytest.mark.skipif(not shutil.which("rnx2rtkp"), reason="RTKLIB's rnx2rtkp is not installed")
def test_a_real_client_gains(shared, tmp_path):
    def unpacked(name, kind="obs"):
        path = tmp_path / f"{name}.{kind}"
        path.write_bytes(hatanaka.decompress(recording(shared, name, kind).read_bytes()))
        return path

    def slipped(path, seed):
        out = tmp_path / f"{seed}-{path.name}"
        scorer = [sys.executable, "-B", shared / "tools" / "slipbench.py", "inject", path, out]
        subprocess.run([*scorer, "--rate", "0.02", "--seed", str(seed)], check=True)
        return out

    def repaired(path):
        return gnss.repair(path).write(tmp_path / f"repaired-{path.name}", force=True)

    def solve(rover, base):
        """The position in metres, and whether its ambiguities are fixed, by second."""
        options = ["-p", "2", "-f", "2", "-sys", "G,E,J", "-e", "-r", *map(str, base_m)]
        text = subprocess.run(["rnx2rtkp", *options, rover, base, nav], capture_output=True, check=True).stdout
        table = np.loadtxt(text.decode().splitlines(), comments="%", usecols=range(1, 6))
        return {row[0]: (row[1:4], row[4] == 1) for row in table}

    def errors_m(track, only_fixed=False):
        common = [t for t in reference if t in track and (not only_fixed or (track[t][1] and reference[t][1]))]
        return np.array([np.linalg.norm(track[t][0] - reference[t][0]) for t in common])

    def n_fixed(track):
        return sum(fixed for _, fixed in track.values())

    rover, base, nav = unpacked("sept265"), unpacked("gsi3034"), unpacked("sept265", "nav")
    base_m = rinex.read(base).position_m
    reference, close = solve(rover, base), 0
    pairs = [(rover, base)]
    for seed in range(1, 6):
        bad_rover = slipped(rover, seed)
        pairs.append((bad_rover, slipped(base, seed + 10)))
        before, after = (np.percentile(errors_m(solve(path, base)), 95) for path in (bad_rover, repaired(bad_rover)))
        assert before > 1
        close += after < 0.1
    assert close >= 4
    for pair in pairs:
        before, after = solve(*pair), solve(*map(repaired, pair))
        assert n_fixed(after) >= n_fixed(before)
        assert errors_m(after, only_fixed=True).max(initial=0) < 0.1
