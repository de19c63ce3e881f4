"""Time the RINEX reader and writer: ``python tests/benchmarks/reading.py OBS [--nav NAV] [--repeat N]``.

PyPI's pygnss-tec is timed beside them if it is installed. ``--repeat`` also joins so many copies of a version 3 file,
each a year after the last, and measures that in a new process: 30 copies of a day at 30 s are a day at 1 Hz.
"""

import argparse
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

import numpy as np

from noisespace.gnss import rinex


def best_ms(work, n_runs=5):
    """The least CPU time, child processes included."""

    def now():
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    times_s = []
    for _ in range(n_runs):
        start = now()
        work()
        times_s.append(now() - start)
    return 1000 * min(times_s)


def write(file, name=""):
    """Change every phase value, which is the worst case. The edits share two tables, as they are not being measured."""
    size = max(track.lli.size for track in file.observations.tracks)
    tables = np.full(size, 3.0), np.zeros(size, bool)
    edits = {
        track.sv: rinex.TrackEdits(*(table[: track.lli.size].reshape(track.lli.shape) for table in tables))
        for track in file.observations.tracks
    }
    deque(rinex.pack(file, rinex.patch(file, rinex.Edits(edits)), name), maxlen=0)


def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure_large(path):
    write(rinex.read(Path(__file__).parents[2] / "data/sample.rnx.gz"))
    before, size = peak_bytes(), path.stat().st_size
    total_ms = best_ms(lambda: write(rinex.read(path)), 2)
    print(f"read and patch {size / 1e6:.0f} MB: {total_ms:.0f} ms, {total_ms * 1e6 / size:.2f} ms per MB")
    print(f"peak memory: {(peak_bytes() - before) / size:.2f} times the text")


def measure(source, nav, repeat, folder):
    from noisespace.gnss import dataset, ephemerides, navigation

    file = rinex.read(source)
    plain = folder / "plain.rnx"
    plain.write_bytes(file.text)
    jobs = {"read": lambda: rinex.read(plain), "patch": lambda: write(file)}
    jobs["read and patch"] = lambda: write(rinex.read(plain))
    try:
        import gnss_tec

        jobs["read with pygnss-tec"] = lambda: gnss_tec.read_rinex_obs(plain)[1].collect()
    except ImportError:
        print("pygnss-tec is not installed")
    jobs["to_dataset"] = lambda: dataset.to_dataset(file)
    if nav:
        jobs["read orbits"] = lambda: ephemerides.read_states(nav)
        jobs["lines of sight"] = lambda: navigation.read_sky(nav, file.observations, file.position_m, file.time_system)
    print(f"{source}: {len(file.text) / 1e6:.0f} MB")
    for name, work in jobs.items():
        print(f"{name:24}{best_ms(work):8.0f} ms")
    for ending in (".rnx.gz", ".crx", ".crx.gz", ".crx.Z", ".crx.bz2"):
        packed = folder / f"packed{ending}"
        packed.write_bytes(b"".join(rinex.pack(file, [file.text], packed.name)))
        read_ms = best_ms(lambda packed=packed: rinex.read(packed), 2)
        write_ms = best_ms(lambda packed=packed: write(file, packed.name), 2)
        print(f"{ending:10} read {read_ms:6.0f} ms, write {write_ms:6.0f} ms, {packed.stat().st_size / 1e6:.1f} MB")
    if repeat:
        start = file.text.index(b"\n>")
        with plain.open("wb") as large:
            large.write(file.text[:start])
            for copy in range(repeat):
                large.write(re.sub(rb"\n> \d{4}", b"\n> %d" % (2000 + copy), file.text[start:].rstrip()))
        subprocess.run([sys.executable, __file__, plain, "--large"], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("obs", type=Path)
    parser.add_argument("--nav", type=Path)
    parser.add_argument("--repeat", type=int)
    parser.add_argument("--large", action="store_true", help="measure only reading and patching, and their memory")
    arguments = parser.parse_args()
    if arguments.large:
        measure_large(arguments.obs)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            measure(arguments.obs, arguments.nav, arguments.repeat, Path(scratch))
