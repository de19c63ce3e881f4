"""Time the antenna features through Python and the command line, and print the tables of docs/mimo-accuracy.md.

OPENBLAS_NUM_THREADS=1 python tests/benchmarks/mimo_speed.py
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np
from plain_trackers import past

from noisespace import mimo

BASE = mimo.load_scenario("four-paths")
# Linux counts the peak memory of a parent into its child's, so a small process starts the command and measures it.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def least_cpu_s(*works):
    """Interleave the works, so that a busy machine slows all alike."""
    times = np.empty((4, len(works)))
    for repeat, index in np.ndindex(times.shape):
        start = time.process_time()
        works[index]()
        times[repeat, index] = time.process_time() - start
    return times.min(axis=0)


def python_table():
    print(
        "| Array | Channel | Snapshots | Simulate | Plane waves | Free subspace | NumPy PAST |\n" + "| --- " * 7 + "|"
    )
    cases = [(64, "four paths", 2048), (64, "four paths", 20480), (640, "four paths", 2048)]
    for array, channel, length in [*cases, ("16x16", "four paths", 2048), (64, "CDL-C", 2048)]:
        scenario = BASE.replace(snapshots=length, receiver={"array": array, "pattern": "isotropic"}, seed=77)
        if channel.startswith("CDL"):
            scenario = scenario.replace(channel={"model": channel}, receiver={}, transmitter={"array": 16})
        snapshots = mimo.simulate(scenario)["received"].values.astype(complex)
        works = partial(mimo.diagnose, snapshots, array), partial(mimo.diagnose, snapshots)
        plain = partial(past, np.eye(snapshots.shape[1], 4), snapshots)
        times_us = least_cpu_s(partial(mimo.simulate, scenario), *works, plain) / length * 1e6
        print(f"| {array} | {channel} | {length} |", " | ".join(f"{value:.1f}" for value in times_us), "|", flush=True)


def command_table():
    print("\n| Command | Snapshots | CPU (s) | Peak memory (MB) |\n" + "| --- " * 4 + "|")
    commands = ("simulate s.toml", "diagnose run.nc", "diagnose run.nc -o out.nc", "diagnose run.nc --report r.html")
    cases = [(command, length) for length in (2048, 20480, 204800) for command in commands]
    program = Path(sys.executable).with_name("noisespace")
    with tempfile.TemporaryDirectory() as folder:
        for command, length in [*cases, ("evaluate --trials 50", 2048)]:
            Path(folder, "s.toml").write_text(f'snapshots = {length}\n[[fault]]\nkind = "dead"\ncount = 3\n')
            arguments = [sys.executable, "-c", MEASURE, os.fspath(program), "mimo", *command.split()]
            cpu_s, peak_mb = map(float, subprocess.check_output(arguments, cwd=folder).split())
            print(f"| `{command}` | {length} | {cpu_s:.1f} | {peak_mb:.0f} |", flush=True)


if __name__ == "__main__":
    python_table()
    command_table()
