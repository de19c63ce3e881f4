"""How often a repair is wrong, against the confidence that it was given.

    python tests/benchmarks/confidence.py ../shared/recordings/{static,legacy,ionosphere,moving,canopy,orbit,lowcost}/*

Slips are added to real recordings. Places where the untouched recording has a step of its own are left out.
"""

import itertools
import sys
from pathlib import Path

import numpy as np

from noisespace.gnss import rinex
from noisespace.gnss.simulate_faults import add_slips, random_slips
from noisespace.gnss.slips.search import find_steps

sys.path.insert(0, str(Path(__file__).parents[1]))
from slip_scores import listed

EDGES = (0.97, 0.99, 0.999, 1.0)
N_SEEDS, SLIP_RATE = 5, 0.01


def repairs(observations):
    """The confidence of each repair of an added slip, and whether it was wrong."""
    own = {key[:2] for key in listed(observations, find_steps(observations))}
    n_slips = int(SLIP_RATE * sum(np.isfinite(track.phase_cycles).all(axis=1).sum() for track in observations.tracks))
    for seed in range(N_SEEDS):
        slips = {(slip.sv, slip.epoch): slip for slip in random_slips(observations, n_slips, seed)}
        steps = listed(observations, find_steps(add_slips(observations, slips.values())))
        for (sv, epoch, signal), step in steps.items():
            if step["certain"] and (sv, epoch) not in own and ((sv, epoch) in slips or step["cycles"]):
                truth = slips[sv, epoch].cycles.get(signal, 0) if (sv, epoch) in slips else 0
                yield step["confidence"], step["cycles"] != truth


def main():
    recordings = (rinex.read(next(Path(folder).glob("obs.*"))).observations for folder in sys.argv[1:])
    confidence, wrong = np.array([repair for observations in recordings for repair in repairs(observations)]).T
    print("| Confidence | Repaired values | Wrong | Share |\n| --- | --- | --- | --- |")
    for low, high in itertools.pairwise(EDGES):
        chosen = wrong[(low <= confidence) & ((confidence < high) | (high == 1))]
        print(f"| {low:.1%} to {high:.1%} | {len(chosen):,} | {chosen.sum():.0f} | {chosen.mean():.3%} |")


if __name__ == "__main__":
    main()
