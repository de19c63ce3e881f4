"""Thesis figures 10 to 15: the course of dual ascent under a tight and a loose constraint."""

import gallery
import numpy as np
import ramps

from noisespace.core.sparse import Covariance, decide_jumps, dual_ascent

JUMP, NOISE = 0.75, Covariance.differenced(0.01, ramps.SIZE)


def run(figure, rng, effort):
    runs, findings = [ramps.draw(rng, 0.01, JUMP, 0.1) for _ in range(8)], {}
    for share, (misfit, threshold, norm, found) in zip(
        (0.0005, 0.3), gallery.panels(figure, 2, 4).reshape(2, 4), strict=True
    ):
        solutions = [dual_ascent(values, NOISE, misfit_share=share, step=100) for values, _ in runs]
        for solution in solutions:
            iterations = 1 + np.arange(len(solution.constraint))
            misfit.loglog(iterations, 1 + solution.constraint / solution.allowed_misfit)
            threshold.loglog(iterations[1:], 1 / solution.multiplier[1:])
            norm.semilogx(iterations, solution.l1_norm)
        misfit.set(title="Misfit over its bound", xlabel="iteration", ylabel=f"misfit share {share}")
        threshold.set(title="Threshold", xlabel="iteration")
        norm.set(title="l1 norm", xlabel="iteration")
        found.plot(runs[0][1], "ko", fillstyle="none", markersize=6, label="true")
        decided = [decide_jumps(solution.anomaly, JUMP) for solution in solutions]
        found.plot(decided[0], "C1.", label="detected")
        gallery.plot(found, range(ramps.SIZE), {"estimated": solutions[0].anomaly}, title="Jumps", xlabel="entry")
        found.legend()
        truth = np.array([jumps for _, jumps in runs])
        findings[f"misfit over bound at {share}"] = _final_misfit(solutions)
        findings[f"jumps found at {share}"] = np.mean((decided == truth)[truth != 0])
    patient = [dual_ascent(values, NOISE, misfit_share=0.0005, step=1e5, max_iterations=50_000) for values, _ in runs]
    return findings | {"misfit over bound at 0.0005, step 1e5": _final_misfit(patient)}


def _final_misfit(solutions):
    return np.median([1 + solution.constraint[-1] / solution.allowed_misfit for solution in solutions])


if __name__ == "__main__":
    gallery.main(run, __file__)
