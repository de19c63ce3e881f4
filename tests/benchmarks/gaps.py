"""The share of gaps that are bridged to the exact cycle, against their length.

    python tests/benchmarks/gaps.py ../shared/recordings/highrate/zim3-2018-1s [MORE FOLDERS]

Phase is cut out of steadily tracked signals, and comes back with lost lock and random whole cycles.
"""

import dataclasses
import sys
from collections import Counter
from pathlib import Path

import numpy as np

from noisespace.gnss import rinex
from noisespace.gnss.slips.search import find_steps

LENGTHS_S = (1, 2, 5, 10, 30, 60, 120, 270)
LEAST_TRIALS = 150
STEADY_EPOCHS = 6


def cut_gaps(observations, n_missing, all_at_once, rng):
    """Returns the damaged observations, and (track, row, signals, cycles) for each gap."""
    spacing = 60 + (4 if all_at_once else 8) * n_missing
    common_start, tracks, truth = rng.integers(spacing), [], []
    for index, track in enumerate(observations.tracks):
        phase, lli = track.phase_cycles.copy(), track.lli.copy()
        for start in range(common_start if all_at_once else rng.integers(spacing), len(observations.times), spacing):
            first, row = np.searchsorted(track.epochs, [start, start + n_missing])
            near = slice(max(first - STEADY_EPOCHS, 0), row + STEADY_EPOCHS)
            steady = (np.isfinite(track.phase_cycles[near]) & (track.lli[near] & 3 == 0)).all(axis=0)
            cycles = rng.integers(-50, 51, len(steady))
            phase[first:row] = np.nan
            phase[row:] += cycles
            lli[row : row + 1] |= 1
            epochs = track.epochs[near]
            whole = len(epochs) == n_missing + 2 * STEADY_EPOCHS == np.ptp(epochs) + 1 if len(epochs) else False
            if whole and steady.any() and track.sv[0] != "S":
                truth.append((index, row, np.flatnonzero(steady), cycles[steady]))
        tracks.append(dataclasses.replace(track, phase_cycles=phase, lli=lli))
    return dataclasses.replace(observations, tracks=tuple(tracks)), truth


def outcomes(observations, n_missing, all_at_once):
    counts, rng = Counter(), np.random.default_rng(n_missing)
    for _ in range(30):
        damaged, truth = cut_gaps(observations, n_missing, all_at_once, rng)
        steps = find_steps(damaged).steps
        for index, row, signals, cycles in truth:
            found = steps[index][(steps[index]["row"] == row) & np.isin(steps[index]["signal"], signals)]
            wrong = (found["certain"] & (found["cycles"] != cycles)).any()
            counts["wrong" if wrong else "exact" if found["certain"].all() else "flagged"] += 1
        if counts.total() >= LEAST_TRIALS:
            break
    return counts


def main():
    print("| Recording | Gap in | " + " | ".join(f"{length_s} s" for length_s in LENGTHS_S) + " |")
    print("|" + " --- |" * (len(LENGTHS_S) + 2))
    for folder in map(Path, sys.argv[1:]):
        observations = rinex.read(next(folder.glob("obs.*"))).observations
        interval_s = np.median(np.diff(observations.elapsed_s))
        for all_at_once in (False, True):
            cells = []
            for length_s in LENGTHS_S:
                n_missing = round(length_s / interval_s, 2)
                counts = outcomes(observations, int(n_missing), all_at_once) if n_missing % 1 == 0 else Counter()
                wrong = f" ({counts['wrong']} wrong of {counts.total()})" if counts["wrong"] else ""
                cells.append(f"{100 * counts['exact'] / counts.total():.0f}%{wrong}" if counts else "")
            print(f"| {folder.name} | {'all' if all_at_once else 'one'} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
