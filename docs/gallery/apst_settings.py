"""Figures 1 to 6 of the thesis's annex on APST: its gain and window, and its recovery beside PAST and GRAD."""

import gallery
import numpy as np
import published_apst

from noisespace.core import grassmann
from noisespace.core.trackers import Grad, Past

MARKS = np.arange(100, 30_001, 100)
# Each is (gain, window, orthonormalize).
APST = {
    "gain 0.01": (0.01, 3, True),
    "gain 0.001, window 3": (0.001, 3, True),
    "as printed": (0.001, 3, False),
    "window 1": (0.001, 1, True),
    "window 10": (0.001, 10, True),
}
OTHERS = {"PAST": lambda: Past(5, 3, forgetting=0.999), "GRAD": lambda: Grad(5, 3, step=0.001)}
COLUMNS = [
    ("Gain", 0, ["gain 0.01", "gain 0.001, window 3", "as printed", *OTHERS]),
    ("Window", 0, ["window 1", "gain 0.001, window 3", "window 10", *OTHERS]),
    ("A new subspace", 1, ["gain 0.01", "gain 0.001, window 3", "as printed", *OTHERS]),
]


def run(figure, rng, effort):
    first, second = grassmann.random_basis(rng, (2, gallery.trials(5, effort), 1, 5, 3), real=True)
    truths = np.concatenate([[first, first], [first, second]], axis=2).repeat(MARKS[-1] // 2, axis=2)
    snapshots, truths = gallery.observe(rng, truths, 1e-4), truths[:, :, MARKS - 1]  # Axes: case, run, time.
    gain, window, orthonormalize = (np.reshape(setting, (-1, 1, 1)) for setting in zip(*APST.values(), strict=True))
    apst = published_apst.follow(snapshots, 3, MARKS, gain=gain, window=window, orthonormalize=orthonormalize)
    bases = dict(zip(APST, apst, strict=True))
    for name, make in OTHERS.items():
        bases[name] = np.array([[gallery.follow(make(), run, MARKS) for run in case] for case in snapshots])
    fresh, lines = gallery.observe(rng, truths, 1e-4), {}
    for (title, case, names), (above, below) in zip(COLUMNS, gallery.panels(figure, 2, 3).reshape(2, 3).T, strict=True):
        for name in names:
            colour = f"C{list(bases).index(name)}"
            above.semilogy(MARKS, grassmann.residual_cost(bases[name], fresh)[case].mean(axis=0), colour)
            distance = grassmann.chordal_distance(bases[name], truths)[case].mean(axis=0)
            (lines[name],) = below.semilogy(MARKS, distance, colour)
        above.set(title=title, ylabel="residual energy")
        below.set(xlabel="snapshot", ylabel="chordal distance")
    figure.legend(lines.values(), lines.keys(), loc="outside upper center", ncols=len(lines))
    findings = {}
    for name, basis in bases.items():
        steady, changed = grassmann.subspace_error(basis, truths).mean(axis=1)
        findings[f"{name} floor"] = steady[MARKS > 25_000].mean()
        findings[f"{name} at 15500, 16000 and 20000"] = changed[np.isin(MARKS, [15_500, 16_000, 20_000])]
    return findings


if __name__ == "__main__":
    gallery.main(run, __file__)
