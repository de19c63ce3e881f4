"""Time every feature, beside RTKLIB's convbin and PyPI's pygnss-tec where they are installed.

    python tests/benchmarks/speed.py [SECTION ...] [--recordings ../shared/recordings]

Each figure is the best of a few runs after compilation. The day is esbc-2020-30s, decompressed: 33 MB. Run it on an
idle machine with 4 GB of free memory and 3 GB of free temporary space.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from noisespace import gnss
from noisespace.app.report.gnss import write_report
from noisespace.gnss import rinex
from noisespace.gnss.corrections import Carry, Sequel, plan_edits
from noisespace.gnss.events import list_events
from noisespace.gnss.simulate import simulate
from noisespace.gnss.simulate_faults import add_slips, random_slips
from noisespace.gnss.simulate_rinex import to_rinex
from noisespace.gnss.slips.search import find_steps

HERE = Path(__file__).resolve().parent
NOISESPACE = Path(sysconfig.get_path("scripts"), "noisespace")
BATCH = 20
# A process starts with the peak memory of the one that forked it, so a small one stands between us and the command.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3 * 1.024)
sys.exit(done.stderr.decode() if done.returncode else 0)
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def cost(*command, n_runs=3):
    launch = [sys.executable, "-c", LAUNCHER, *map(str, command)]
    runs = [subprocess.run(launch, stdout=subprocess.PIPE, check=True).stdout.split() for _ in range(n_runs)]
    return Cost(*np.array(runs, float).min(axis=0))


def cpu_s(work, n_runs=3):
    times_s = []
    for _ in range(n_runs):
        start_s = time.process_time()
        work()
        times_s.append(time.process_time() - start_s)
    return min(times_s)


def row(work, figure, ratio="", target="", met=None):
    verdict = "" if met is None else ", met" if met else ", MISSED"
    print(f"| {work} | {figure} | {ratio} | {target}{verdict} |", flush=True)


def n_values(observations):
    return sum(int(np.isfinite(track.phase_cycles).sum()) for track in observations.tracks)


class Bench:
    """Each public method is a section."""

    def __init__(self, recordings, folder):
        self._recordings, self._folder, self._out = recordings, folder, folder / "out.rnx"
        self._day, self._nav = folder / "day.rnx", self._recording("static/esbc-2020-30s", "nav")
        self._file = rinex.read(self._recording("static/esbc-2020-30s"))
        self._day.write_bytes(self._file.text)
        self._result = gnss.repair(self._day)
        self._result.write(self._out)

    def _recording(self, name, kind="obs"):
        return next((self._recordings / name).glob(f"{kind}.*"))

    @cached_property
    def _convbin(self):
        if shutil.which("convbin") is None:
            row("convbin", "not installed")
            return Cost(np.nan, np.nan, np.nan)
        copy = cost(
            "convbin", "-r", "rinex", "-v", "3.04", "-od", "-os", "-f", 6, "-o", self._folder / "copy", self._day
        )
        row("convbin reads and rewrites the day", f"{copy.wall_s:.2f} s, {copy.cpu_s:.2f} s of CPU")
        return copy

    def _repair(self, *arguments, n_runs=3):
        return cost(NOISESPACE, "repair", *arguments, "--force", n_runs=n_runs)

    def command(self):
        help_s = cost(NOISESPACE, "--help").wall_s
        row("`--help`", f"{help_s:.2f} s", "", "0.3 s", help_s <= 0.3)
        row(
            "`repair` on the sample",
            f"{self._repair(HERE.parents[1] / 'data/sample.rnx.gz', '-o', self._out).wall_s:.2f} s",
        )
        whole = self._repair(self._day, "-o", self._out, n_runs=5)
        ratio = whole.wall_s / self._convbin.wall_s
        row(
            "`repair` on the day",
            f"{whole.wall_s:.2f} s, {whole.peak_mb:.0f} MB",
            f"{ratio:.2f} of convbin",
            "0.9",
            ratio <= 0.9,
        )
        row("with `--nav`", f"{self._repair(self._day, '-o', self._out, '--nav', self._nav, n_runs=2).wall_s:.2f} s")
        row("`detect` on the day", f"{cost(NOISESPACE, 'detect', self._day, n_runs=2).wall_s:.2f} s")

    def batch(self):
        inputs = self._folder / "batch"
        inputs.mkdir()
        for number in range(BATCH):
            shutil.copy(self._day, inputs / f"{number}.rnx")
        one, two = (self._repair(inputs, "-o", self._folder / "done", "--jobs", jobs, n_runs=2) for jobs in (1, 2))
        ratio = one.cpu_s / BATCH / self._convbin.cpu_s
        row(
            f"Per file in a batch of {BATCH}",
            f"{one.cpu_s / BATCH:.2f} s of CPU",
            f"{ratio:.2f} of convbin",
            "0.3",
            ratio <= 0.3,
        )
        speedup = one.wall_s / two.wall_s
        row("That batch on two cores", f"{two.wall_s:.1f} s", f"{speedup:.2f} times one core", "1.8", speedup >= 1.8)
        row("Its rerun", f"{cost(NOISESPACE, 'repair', inputs, '-o', self._folder / 'done', n_runs=1).wall_s:.2f} s")
        for made in (inputs, self._folder / "done"):
            shutil.rmtree(made)

        inputs.mkdir()
        header, *hours = re.split(rb"(?m)^(?=> \d{4} .. .. .. 00 [ 0]0\.)", self._file.text)
        for number, hour in enumerate(hours):
            (inputs / f"{number}.rnx").write_bytes(header + hour)
        joined = self._repair(inputs, "-o", self._folder / "done", n_runs=2)
        row(f"The day as {len(hours)} consecutive files", f"{joined.wall_s:.2f} s, {joined.peak_mb:.0f} MB")

    def python(self):
        observations, result = self._file.observations, self._result
        read_s = cpu_s(lambda: rinex.read(self._day))
        try:
            import gnss_tec
        except ImportError:
            row("Reading the day", f"{read_s * 1e3:.0f} ms", "pygnss-tec is not installed")
        else:
            ratio = cpu_s(lambda: gnss_tec.read_rinex_obs(self._day)[1].collect()) / read_s
            row(
                "Reading the day", f"{read_s * 1e3:.0f} ms", f"{ratio:.1f} times as fast as pygnss-tec", "2", ratio >= 2
            )

        def edit():
            edits, _ = plan_edits(
                observations, result.findings, result.options, result.recording.unwritable, Carry(), Sequel()
            )
            list_events(observations, result.findings, edits, result.options, None)

        stages = {
            "The search": lambda: find_steps(observations),
            "Edits and events": edit,
            "`write`": lambda: result.write(self._out),
            "`gnss.repair` and `write`": lambda: gnss.repair(self._day).write(self._out),
            "`gnss.repair` with `nav`, once that is loaded": lambda: gnss.repair(self._day, nav=self._nav),
            "`to_xarray`": result.to_xarray,
            "`residuals`": lambda: replace(result).residuals,
        }
        for stage, work in stages.items():
            row(stage, f"{cpu_s(work) * 1e3:.0f} ms")

    def moving(self):
        def repair_s(motion):
            clean = simulate("GREC", n_epochs=3600, interval_s=1, motion=motion).observations
            text = to_rinex(add_slips(clean, random_slips(clean, 300)))
            return cpu_s(lambda: gnss.repair(text).write(self._out))

        static_s, car_s = repair_s("static"), repair_s("car")
        row(
            "A simulated car, an hour at 1 Hz",
            f"{car_s:.2f} s",
            f"{car_s / static_s:.2f} of the same at rest",
            "2",
            car_s <= 2 * static_s,
        )

    def compression(self):
        for ending in (".rnx.gz", ".crx", ".crx.gz", ".crx.Z", ".crx.bz2"):
            packed = self._result.write(self._folder / f"day{ending}")
            row(
                f"`repair` from and to `{ending}`",
                f"{self._repair(packed, '-o', self._folder / f'out{ending}', n_runs=1).wall_s:.2f} s",
            )

    def report(self):
        arguments = [self._day, "-o", self._out, "--nav", self._nav]
        page = self._folder / "report.html"
        added_s = (
            self._repair(*arguments, "--report", page, n_runs=2).wall_s - self._repair(*arguments, n_runs=2).wall_s
        )
        row(
            "`--report` adds, with a sky plot",
            f"{added_s:.1f} s, {page.stat().st_size / 1e6:.1f} MB",
            "",
            "5 s",
            added_s < 5,
        )

    def large(self):
        """A quarter of an hour of real 1 Hz data, over and over with a restart at each seam, up to 1 GB."""
        piece = rinex.read(self._recording("highrate/gras-2022-1s"))
        header, *records = re.split(rb"(?m)^> .{27}  0", piece.text)
        n_copies, path = round(1e9 / len(piece.text)), self._folder / "large.rnx"
        with path.open("wb") as file:
            file.write(header)
            for epoch in range(n_copies * len(records)):
                tag = datetime(2022, 1, 1) + timedelta(seconds=epoch)
                file.write(f"> {tag:%Y %m %d %H %M}{tag.second:11.7f}  {epoch % len(records) == 0:d}".encode())
                file.write(records[epoch % len(records)])

        whole = self._repair(path, "-o", self._out, n_runs=1)
        limit_mb = 2 * path.stat().st_size / 1e6 + 300
        row(
            "`repair` on 1 GB at 1 Hz",
            f"{whole.wall_s:.1f} s, {whole.peak_mb:.0f} MB",
            "",
            f"{limit_mb:.0f} MB",
            whole.peak_mb < limit_mb,
        )
        results = []
        large_s = cpu_s(lambda: results.append(gnss.repair(path)) or results[0].write(self._out), 1) / n_values(
            results[0].observations
        )
        ratio = large_s / (cpu_s(lambda: gnss.repair(self._day).write(self._out)) / n_values(self._file.observations))
        row(
            "Its time per phase value", f"{large_s * 1e6:.2f} µs", f"{ratio:.2f} of the 30 s day's", "1.3", ratio <= 1.3
        )
        page = self._folder / "large.html"
        report_s = cpu_s(lambda: write_report(results[0], page), 1)
        size_mb = page.stat().st_size / 1e6
        row("Its report", f"{report_s:.1f} s, {size_mb:.1f} MB", "", "5 s, 5 MB", report_s < 5 and size_mb < 5)
        path.unlink()


GNSS_SECTIONS = [name for name in vars(Bench) if not name.startswith("_")]
OTHER_SECTIONS = {"toolbox": ["toolbox.py", "speed", "scaling", "solvers", "filters"], "mimo": ["mimo_speed.py"]}


def main():
    sections = [*GNSS_SECTIONS, *OTHER_SECTIONS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(sections)}; by default all")
    parser.add_argument("--recordings", type=Path, default=HERE.parents[2] / "shared/recordings")
    arguments = parser.parse_args()
    chosen = arguments.sections or sections
    if unknown := set(chosen) - set(sections):
        parser.error(f"there is no section {unknown.pop()}")

    if ours := [name for name in GNSS_SECTIONS if name in chosen]:
        if not arguments.recordings.is_dir():
            parser.error(f"the recordings are not in {arguments.recordings}")
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(arguments.recordings, Path(folder))
            print("| Work | Measured | Compared | Target |\n| --- | --- | --- | --- |")
            for name in ours:
                getattr(bench, name)()
    for name, (script, *options) in OTHER_SECTIONS.items():
        if name in chosen:
            print(flush=True)
            subprocess.run([sys.executable, HERE / script, *options], check=True)


if __name__ == "__main__":
    main()
