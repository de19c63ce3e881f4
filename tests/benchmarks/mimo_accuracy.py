"""Measure the antenna diagnosis on simulated runs, and print the tables of docs/mimo-accuracy.md.

python tests/benchmarks/mimo_accuracy.py [faults] [events] [hard] [free] [--trials 200] [--seed 100000]
"""

import argparse
from collections import defaultdict

import numpy as np

from noisespace import mimo
from noisespace.mimo.evaluation import Tally, true_onsets

BASE = mimo.load_scenario("four-paths")
KINDS = ("noisy", "offset", "dead", "attenuated", "phase-shifted")
EVENTS = {
    "None": {},
    "Outage of 300 snapshots, new paths after": {"outage": [{"start": 300, "length": 300, "new_paths": True}]},
    "Blockage by 30 dB": {"blockage": {}},
    "Fade by 12 dB for 400 snapshots": {"outage": [{"start": 300, "length": 400, "loss_db": 12}]},
    "Interferer 20 dB above the signal": {"interferer": [{"start": 650, "length": 200, "power_db": 20}]},
    "Noise 20 dB higher for 67 snapshots": {"noise_burst": [{"start": 900, "length": 67}]},
}
MIXED = [{"kind": kind, "start": start} for start in (403, 0) for kind in ("dead", "phase-shifted")] + [
    {"kind": "noisy", "start": 403}
]


class Case:
    """Runs a scenario on seeds that no other case uses."""

    next_seed = 0
    trials = 0

    def __init__(self, *, free=False, jitter=False, **changes):
        scenario = BASE.replace(**changes)
        self.all, self.by_fault, errors, self.right_kind = Tally(), defaultdict(Tally), [], 0
        for seed in range(Case.next_seed, Case.next_seed + Case.trials):
            # Where in a block a fault starts changes its delay.
            faults = [each.model_dump() | {"start": each.start + jitter * (seed % 8)} for each in scenario.fault]
            run = mimo.simulate(scenario.replace(fault=faults), seed=seed)
            diagnosis = mimo.diagnose(run["received"].values if free else run)
            flagged, onsets = {fault.element: fault.detected for fault in diagnosis.faults}, true_onsets(run)
            self.all.add(flagged, onsets)
            kinds = dict(zip(run["fault_element"].values.tolist(), run["fault_kind"].values.tolist(), strict=True))
            self.right_kind += sum(kinds.get(fault.element) == fault.kind for fault in diagnosis.faults)
            for element, onset in onsets.items():
                self.by_fault[kinds[element], onset > 0].add(flagged, {element: onset})
            signal = run["signal"].values[-256:]
            errors.append(np.sum(np.abs(diagnosis.signal[-256:] - signal) ** 2) / np.sum(np.abs(signal) ** 2))
        Case.next_seed += Case.trials
        self.error_db = 10 * np.log10(np.mean(errors))


def found(tally):
    summary = tally.summary(0, "")
    return f"{100 * summary.detected:.1f}% ({summary.delay:.0f})" if tally.delays else "0%"


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def faults():
    header("SNR", "Fault", "Mid-run", "From the start", "False runs", "Right kind", "Channel error (dB)")
    for snr_db in (0, 10):
        for kind in KINDS:
            cases = [
                Case(snr_db=snr_db, fault=[{"kind": kind, "count": 3, "start": start}], jitter=start > 0)
                for start in (400, 0)
            ]
            right = sum(case.right_kind for case in cases) / sum(len(case.all.delays) for case in cases)
            false_runs = "; ".join(str(case.all.n_false_runs) for case in cases)
            error_db = f"{max(case.error_db for case in cases):.1f}"
            row(f"{snr_db} dB", kind, *(found(case.all) for case in cases), false_runs, f"{right:.1%}", error_db)
        healthy = Case(snr_db=snr_db, fault=[])
        row(f"{snr_db} dB", "none", "", "", healthy.all.n_false_runs, "", f"{healthy.error_db:.1f}")


def events():
    together = {key: value for name, event in EVENTS.items() if "Fade" not in name for key, value in event.items()}
    cases = {name: event | {"fault": []} for name, event in EVENTS.items() if event}
    cases["All but the fade, and 3 elements die in the outage"] = together
    cases["Coherent paths, and 3 elements turn by 45°"] = {
        "channel": {},
        "fault": [{"kind": "phase-shifted", "count": 3, "start": 403}],
    }
    header("Event", "False runs, 0 dB", "10 dB", "Found, 0 dB", "10 dB")
    for name, changes in cases.items():
        tallies = [Case(snr_db=snr_db, **changes).all for snr_db in (0, 10)]
        row(name, *(tally.n_false_runs for tally in tallies), *(found(each) * (each.n_faults > 0) for each in tallies))


def mixed(cases, *, free=False):
    header("Array", "Channel", "SNR", "Scatter", "False runs", "Dead", "45°", "Noisy", "Dead from 0", "45° from 0")
    columns = [("dead", True), ("phase-shifted", True), ("noisy", True), ("dead", False), ("phase-shifted", False)]
    for array, channel, snr_db, scatter in cases:
        changes = {"receiver": {"array": array, "scatter": scatter, "pattern": "isotropic"}}
        if channel.startswith("CDL"):
            changes = {"receiver": {"array": array, "scatter": scatter}, "transmitter": {"array": 16}}
            changes["channel"] = {"model": channel}
        else:
            changes["channel"] = {"fading": "doppler" if channel == "coherent" else "independent"}
            changes["channel"]["max_elevation_deg"] = 30 * ("x" in array)
        case = Case(free=free, snr_db=snr_db, fault=MIXED, **changes)
        row(array, channel, f"{snr_db} dB", scatter, case.all.n_false_runs, *(found(case.by_fault[c]) for c in columns))


def hard():
    channels = ("independent", "coherent", *(f"CDL-{letter}" for letter in "ABCDE"))
    cases = [("64", channel, *level) for channel in channels for level in ((10, 0), (10, 0.1), (20, 0.05), (30, 0.1))]
    cases += [("64", channel, 30, 0) for channel in ("independent", "CDL-A", "CDL-D")]
    mixed(cases + [("16x16", channel, 10, 0.05) for channel in ("independent", "CDL-C", "CDL-D")])


def free():
    mixed([("64", channel, snr, 0.1) for channel in ("independent", "CDL-C") for snr in (10, 30)], free=True)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (faults, events, hard, free)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), help=", ".join(tables))
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=100_000)
    options = parser.parse_args()
    Case.trials = options.trials
    for name in options.tables:
        Case.next_seed = options.seed * (1 + list(tables).index(name))
        tables[name]()
