"""Thesis figures 16 to 19: the error of each estimator of the level, over the Cramér-Rao bound."""

import gallery
import numpy as np
import ramps

from noisespace.core import sparse

NAMES = "oracle", "ML", "median", "convex", "sparse-aware", "exact + refit", "printed rule"
NOISE_VARIANCES = [1e-4, 1e-3, 0.01, 0.1]
SWEEPS = {
    "16a": ("noise_variance", NOISE_VARIANCES, {"jump_chance": 0.01, "jump_size": 2}),
    "16b": ("noise_variance", NOISE_VARIANCES, {}),
    "16c": ("noise_variance", NOISE_VARIANCES, {"jump_chance": 0.05, "jump_size": 0.1}),
    "17": ("misfit_share", [1e-4, 0.05, 0.3, 0.9], {}),
    "18": ("jump_size", [0.3, 0.5, 1, 2], {}),
    "19": ("jump_chance", [0.01, 0.1, 0.3, 0.5], {}),
}


def relative_errors(rng, n_trials, noise_variance=0.01, jump_size=1, jump_chance=0.1, misfit_share=0.0005):
    noise, levels = sparse.Covariance.differenced(noise_variance, ramps.SIZE), []
    for _ in range(n_trials):
        values, jumps = ramps.draw(rng, noise_variance, jump_size, jump_chance)
        convex = sparse.dual_ascent(values, noise, misfit_share=misfit_share, step=100)
        printed = jump_size * (convex.anomaly > 0.02 * jump_size)  # Too low a bar, and blind to negative jumps.
        levels.append(
            [
                sparse.oracle_level(values, noise, jumps),
                sparse.ml_level(values, noise),
                sparse.median_level(values),
                convex.level,
                sparse.sparse_aware_level(values, noise, convex.anomaly, jump_size),
                sparse.refit(values, noise, sparse.solve_exactly(values, noise)).level,
                sparse.oracle_level(values, noise, printed),
            ]
        )
    return np.mean((np.array(levels) - ramps.SLOPE) ** 2, axis=0) / sparse.cramer_rao_bound(noise, ramps.SIZE)


def run(figure, rng, effort):
    findings = {}
    for axes, (name, (varied, values, fixed)) in zip(gallery.panels(figure, 2, 3), SWEEPS.items(), strict=True):
        errors = [relative_errors(rng, gallery.trials(500, effort), **fixed, **{varied: value}) for value in values]
        curves = dict(zip(NAMES, np.transpose(errors), strict=True))
        findings |= {f"{name} {estimator}": curve for estimator, curve in curves.items()}
        gallery.plot(axes, values, curves, title=f"Figure {name}", xlabel=varied.replace("_", " "))
        axes.set(
            xscale="log" if values[-1] > 10 * values[0] else "linear", yscale="log", ylabel="squared error / bound"
        )
        axes.get_legend().remove()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=len(NAMES))
    return findings


if __name__ == "__main__":
    gallery.main(run, __file__)
