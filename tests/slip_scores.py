"""Judge findings against the slips that were added."""

from collections import Counter

import numpy as np

from noisespace.gnss.simulate_faults import add_slips
from noisespace.gnss.slips.search import find_steps


def listed(observations, findings):
    """Every step, by satellite, epoch and signal."""
    return {
        (track.sv, int(track.epochs[step["row"]]), track.signals[step["signal"]]): step
        for track, steps in zip(observations.tracks, findings.steps, strict=True)
        for step in steps
    }


def judge(observations, slips, **options):
    """Count the slips that come out exact, flagged or silent, and the repairs and flags where there was none."""
    steps = listed(observations, find_steps(add_slips(observations, slips), **options))
    signals, counts = {track.sv: track.signals for track in observations.tracks}, Counter()
    for slip in slips:
        found = [(steps.pop((slip.sv, slip.epoch, name), None), slip.cycles.get(name, 0)) for name in signals[slip.sv]]
        silent = any(
            truth != 0 if step is None else step["certain"] and step["cycles"] != truth for step, truth in found
        )
        flagged = any(step is not None and not step["certain"] for step, _ in found)
        counts["silent" if silent else "flagged" if flagged else "exact"] += 1
    counts["false repairs"] = len({key[:2] for key, step in steps.items() if step["certain"] and step["cycles"]})
    counts["false flags"] = len({key[:2] for key, step in steps.items() if not step["certain"]})
    counts["epochs"] = sum(np.isfinite(track.phase_cycles).any(axis=1).sum() for track in observations.tracks)
    return counts
