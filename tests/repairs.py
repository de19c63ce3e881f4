"""Recordings with known slips, and ways to run the command on them."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

from noisespace.app.main import commands
from noisespace.gnss.rinex import read
from noisespace.gnss.simulate import simulate
from noisespace.gnss.simulate_faults import Slip, add_slips
from noisespace.gnss.simulate_rinex import to_rinex
from noisespace.gnss.splicing import cut

COMMAND = [sys.executable, "-c", "from noisespace.app.main import main; main()"]


def run(*arguments):
    """In this process, which is quick."""
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)


def spawn(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, timeout=300, check=False, **options)


def messages(stderr):
    """Whichever test comes first is told of the compilation."""
    return [line for line in stderr.splitlines() if not line.startswith("Compiling")]


@cache
def recording(n_epochs=60, systems="GE", seed=0):
    """Clean observations, the same with slips, and the slips: each on a satellite of its own that never sets."""
    clean = simulate(systems, n_epochs=n_epochs, seed=seed).observations
    steady = [track for track in clean.tracks if len(track.epochs) == n_epochs]
    slips = [
        Slip(track.sv, n_epochs * (number + 1) // 5, {track.signals[0]: cycles})
        for number, (track, cycles) in enumerate(zip(steady, (7, -20, 3), strict=False))
    ]
    return clean, add_slips(clean, slips), slips


def save(path, observations, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(to_rinex(observations, **options))
    return path


def save_parts(folder, observations, epochs_each, marker="SIMU"):
    n_epochs = len(observations.times)
    return [
        save(
            Path(folder, f"{marker}{number:03}.rnx"),
            cut(observations, start, min(start + epochs_each, n_epochs)),
            marker=marker,
        )
        for number, start in enumerate(range(0, n_epochs, epochs_each))
    ]


def observed(source):
    return read(source).observations


def unmarked_steps(observations, truth):
    """Where the phase steps away from the truth with loss-of-lock bit 0 clear, as (sv, signal, epoch)."""
    found = []
    for track, true in zip(observations.tracks, truth.tracks, strict=True):
        for column, signal in enumerate(track.signals):
            rows = np.flatnonzero(np.isfinite(true.phase_cycles[:, column]))
            steps = np.abs(np.diff(track.phase_cycles[rows, column] - true.phase_cycles[rows, column])) > 0.01
            found += [
                (track.sv, signal, int(track.epochs[row])) for row in rows[1:][steps] if not track.lli[row, column] & 1
            ]
    return found


def marks(observations):
    """The epochs after a track's first at which loss-of-lock bit 0 is set."""
    return {int(epoch) for track in observations.tracks for epoch in track.epochs[1:][(track.lli[1:] & 1).any(axis=1)]}
