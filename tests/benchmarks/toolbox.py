"""Time every tracker, solver and particle filter, and measure how well each tracker follows.

    python tests/benchmarks/toolbox.py [speed] [scaling] [outside] [accuracy] [solvers] [filters]

Times are the least CPU time of several runs, on one thread and after compilation.
"""

import os
import sys
import time
from functools import partial
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np
import plain_trackers as plain
from subspaces import TRACKERS, stream

from noisespace.core import grassmann, information, sparse
from noisespace.core.particles import GrassmannFilter
from noisespace.core.rank import estimate_rank
from noisespace.core.trackers import Fapi, Grouse, TrackerModel
from noisespace.mimo.angle_filter import AngleFilter
from noisespace.mimo.angles import find_directions
from noisespace.mimo.geometry import Geometry

PLAIN_LOOPS = {"Past": plain.past, "Fapi": plain.fapi, "Grad": plain.grad, "Grouse": plain.grouse}
STREAMING = TRACKERS | {
    "SubspaceDualAscent": lambda *shape: sparse.SubspaceDualAscent(Fapi(*shape), 0.1),
    "ConstantAnomalies": lambda *shape: sparse.ConstantAnomalies(Fapi(*shape)),
}


def seconds(function, *arguments, repeats=5):
    times = []
    for _ in range(repeats + 1):
        start = time.process_time()
        function(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def table(title, columns, rows):
    print(f"\n{title}\n\n| | {' | '.join(map(str, columns))} |\n|{' --- |' * (len(columns) + 1)}")
    for name, cells in rows.items():
        rounded = ["" if cell is None else format(float(f"{cell:.2g}"), "g") for cell in cells]
        print(f"| {name} | {' | '.join(rounded)} |")


def each(function, items):
    for item in items:
        function(item)


def speed(rng):
    snapshots, rows = stream(rng, 4000, 64, 4)[1], {}
    for name, make in STREAMING.items():
        tracker, model = make(64, 4), TrackerModel(make(64, 4))
        track = seconds(tracker.track, snapshots)
        update = seconds(each, tracker.update, snapshots)
        fit = seconds(each, partial(model.fit, weights=np.ones((8, 64))), snapshots.reshape(-1, 8, 64), repeats=2)
        loop = seconds(PLAIN_LOOPS[name], tracker.basis, snapshots) if name in PLAIN_LOOPS else None
        rows[name] = [cost and cost * 1e6 / len(snapshots) for cost in (track, update, fit, loop)] + [
            loop and loop / track
        ]
    columns = "track", "update", "TrackerModel, blocks of 8", "NumPy loop", "loop / track"
    table("Microseconds per snapshot; 64 channels, rank 4, complex", columns, rows)


def scaling(rng):
    sizes = 64, 256, 1024, 4096
    data = [stream(rng, 2**19 // size, size, 4)[1] for size in sizes]
    rows = {
        name: [seconds(make(snapshots.shape[1], 4).track, snapshots) * 1e9 / snapshots.size for snapshots in data]
        for name, make in STREAMING.items()
    }
    table("Nanoseconds per snapshot and channel in track, by channels; rank 4, complex", sizes, rows)


def outside(rng):
    try:
        import subtracking
    except ImportError:
        print("\nThe comparison with pysubtracking is left out: it is not installed.")
        return
    rows = {}
    for size in (64, 1024):
        truth, snapshots = stream(rng, 2000, size, 4, real=True)
        step = 0.05 / size
        ours, theirs = Grouse(size, 4, step=step), subtracking.Grouse(size, 4, 2 * step)  # It turns by step |r| |w|.
        theirs.U = ours.basis
        consume = partial(theirs.consume, sample_vec=np.ones((size, 1)))
        costs = (
            seconds(ours.track, snapshots),
            seconds(each, ours.update, snapshots),
            seconds(each, consume, snapshots[..., None]),
        )
        errors = [grassmann.subspace_error(basis, truth) for basis in (ours.basis, theirs.U)]
        rows[f"{size} channels"] = [cost * 1e6 / len(snapshots) for cost in costs] + errors
    columns = "track", "update", "pysubtracking", "our error", "its error"
    table("GROUSE on real data of rank 4: microseconds per snapshot, and final error", columns, rows)


def errors_along(tracker, snapshots, truths):
    """Return the error after every tenth snapshot."""
    bases = []
    for part in snapshots.reshape(-1, 10, snapshots.shape[1]):
        tracker.track(part)
        bases.append(tracker.basis)
    return grassmann.subspace_error(bases, truths)


def accuracy(rng, n_runs=20):
    coloured = 0.95 ** np.abs(np.subtract.outer(np.arange(64), np.arange(64)))
    figures = {name: [] for name in TRACKERS}
    for _ in range(n_runs):
        first, before = stream(rng, 3000, 64, 4)
        second, after = stream(rng, 3000, 64, 4)
        weak = stream(rng, 3000, 64, 4, snr_db=0, truth=first)[1]
        clean = stream(rng, 3000, 64, 4, snr_db=np.inf, truth=first)[1]
        correlated = clean + 0.4**0.5 * grassmann.standard_normal(rng, clean.shape) @ np.linalg.cholesky(coloured).T
        direction = grassmann.gradient(first, grassmann.standard_normal(rng, first.shape))
        path = grassmann.exp(first, 0.002 * np.arange(3000)[:, None, None] * direction / np.linalg.norm(direction) * 2)
        drifting = np.einsum("tcr,tr->tc", path, clean @ first.conj()) + 0.1**0.5 * grassmann.standard_normal(
            rng, clean.shape
        )
        for name, make in TRACKERS.items():
            tracker = make(64, 4)
            cold, changed = errors_along(tracker, before, first), errors_along(tracker, after, second)
            told = make(64, 4, noise_covariance=coloured) if name.startswith("Weighted") else make(64, 4)
            others = [errors_along(make(64, 4), weak, first), errors_along(make(64, 4), drifting, path[9::10])]
            floors = [errors[-100:].mean() for errors in (cold, *others, errors_along(told, correlated, first))]
            figures[name].append(floors + [10 * (1 + np.argmax(np.r_[errors, 0] < 0.02)) for errors in (cold, changed)])
    columns = "error, 10 dB", "0 dB", "drifting", "correlated noise", "snapshots to start", "to recover"
    table(
        "Default options; 64 channels, rank 4, complex", columns, {n: np.median(f, axis=0) for n, f in figures.items()}
    )


def solvers(rng):
    sizes, rows = (49, 490, 4900), {}
    for size in sizes:
        noise, costs = sparse.Covariance.differenced(0.01, size), []
        for _ in range(5):
            values = rng.choice([-1, 0, 1], size, p=[0.05, 0.9, 0.05]) + np.diff(rng.normal(scale=0.1, size=size + 1))
            calls = {
                "dual_ascent": (sparse.dual_ascent, values, noise),
                "solve_exactly": (sparse.solve_exactly, values, noise),
                "refit": (sparse.refit, values, noise, sparse.solve_exactly(values, noise)),
                "estimate_rank, 64 snapshots": (estimate_rank, rng.normal(size=(64, size))),
                "coherences, 100 samples": (information.coherences, *rng.normal(size=(2, 100, size))),
            }
            costs.append([1e3 * seconds(*call, repeats=1) for call in calls.values()])
        for name, cost in zip(calls, np.median(costs, axis=0), strict=True):
            rows.setdefault(name, []).append(cost)
    table("Milliseconds, by size", sizes, rows)


def filters(rng):
    sizes, rows = (4, 64, 640), {}
    for size in sizes:
        geometry = Geometry.grid(size)
        responses = geometry.steering([-0.4, 0.5])
        blocks = grassmann.standard_normal(rng, (5, 4, 2)) @ responses.T + 0.3 * grassmann.standard_normal(
            rng, (5, 4, size)
        )
        for name, function, items in [
            ("GrassmannFilter", GrassmannFilter(size, 2, rng).update, blocks),
            ("GrassmannFilter, intrinsic", GrassmannFilter(size, 2, rng, intrinsic=True).update, blocks),
            ("AngleFilter", AngleFilter(geometry, 2, rng).update, blocks),
            ("find_directions", partial(find_directions, geometry), [responses] * 5),
        ]:
            rows.setdefault(name, []).append(1e3 * seconds(each, function, items, repeats=2) / len(items))
    table("Milliseconds per call, by elements; rank 2, 200 particles", sizes, rows)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, scaling, outside, accuracy, solvers, filters)}
    for chosen in sys.argv[1:] or parts:
        parts[chosen](np.random.default_rng(0))
