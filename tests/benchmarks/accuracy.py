"""Score the command with slipbench, regime by regime, and print a table.

    python tests/benchmarks/accuracy.py [--model rank-1|dual-ascent] [--seed 101] [REGIME...]

The scorer and the recordings lie in ../shared. Small regimes are scored with several seeds.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

SHARED = Path(__file__).resolve().parents[3] / "shared"

# The recordings, how many seeds, and which (satellite, signal) keep their phase if not all do.
REGIMES = {
    "static": ("static/*", 1, None),
    "highrate": ("highrate/*", 1, None),
    "legacy": ("legacy/*", 2, None),
    "gps-l1-l2": ("static/esbc-*", 3, lambda sv, signal: sv[0] == "G" and signal in ("L1C", "L2W")),
    "ionosphere": ("ionosphere/*", 1, None),
    "moving": ("moving/*", 8, None),
    "moving-one-band": ("moving/*", 8, lambda sv, signal: signal[1] == "1"),
    "canopy": ("canopy/*", 4, None),
    "orbit": ("orbit/*", 2, None),
    "lowcost": ("lowcost/*", 4, None),
}
DUAL_ASCENT_RANK, DUAL_ASCENT_NOISE_M = 4, 0.02  # It has to be told both.


def repair_with(model, source, target):
    import numpy as np

    from noisespace import gnss
    from noisespace.core.given import GivenBasis
    from noisespace.core.sparse import SubspaceDualAscent
    from noisespace.core.trackers import Fapi, TrackerModel

    models = {
        "rank-1": lambda n: GivenBasis(np.ones((n, 1))),
        "dual-ascent": lambda n: TrackerModel(SubspaceDualAscent(Fapi(n, DUAL_ASCENT_RANK), DUAL_ASCENT_NOISE_M**2)),
    }
    gnss.repair(source, model=models[model]).write(target)


def cut_down(folder, keeps, scratch):
    import numpy as np

    sys.dont_write_bytecode = True
    sys.path.insert(0, str(SHARED / "tools"))
    import phasefile

    whole, path = phasefile.read(next(folder.glob("obs.*"))), scratch / f"{folder.name}.rnx"
    whole.write(path, np.where([keeps(*channel) for channel in whole.channels], whole.cycles, np.nan), whole.lli)
    return path


def score(regime, command, first_seed):
    pattern, n_seeds, keeps = REGIMES[regime]
    totals = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        recordings, report = sorted((SHARED / "recordings").glob(pattern)), Path(scratch) / "scores.json"
        if keeps:
            recordings = [cut_down(folder, keeps, Path(scratch)) for folder in recordings]
        for seed in range(first_seed, first_seed + n_seeds):
            scorer = [sys.executable, "-B", SHARED / "tools" / "slipbench.py", "score", *recordings, "--run", command]
            subprocess.run([*scorer, "--seed", str(seed), "--json", report], check=True, stdout=subprocess.DEVNULL)
            for row in json.loads(report.read_text()).values():
                totals.update({name: count for name, count in row.items() if name != "kinds"})
    silent = totals["missed"] + totals["wrong"] + totals["stray"]
    return (
        f"| {regime} | {totals['slips']:,} | {totals['exact'] / totals['slips']:.2%} | {silent / totals['slips']:.2%} "
        f"| {1000 * totals['alarms'] / totals['steady']:.2f} | {totals['harm'] // n_seeds} "
        f"| {totals['guesses']} of {totals['claims']:,} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("regimes", nargs="*", default=list(REGIMES))
    parser.add_argument("--model", choices=["rank-1", "dual-ascent"])
    parser.add_argument("--seed", type=int, default=101)
    parser.add_argument("--repair", nargs=2, help=argparse.SUPPRESS)  # How the scorer calls another model.
    arguments = parser.parse_args()
    if arguments.repair:
        repair_with(arguments.model, *arguments.repair)
        return
    command = f"{Path(sys.executable).with_name('noisespace')} repair {{obs}} -o {{out}}"
    if arguments.model:
        command = f"{sys.executable} {__file__} --model {arguments.model} --repair {{obs}} {{out}}"
    print("| Regime | Slips | Exact | Silent | Alarms per 1,000 | Harm | Guesses |\n|" + " --- |" * 7)
    for regime in arguments.regimes:
        print(score(regime, command, arguments.seed), flush=True)


if __name__ == "__main__":
    main()
