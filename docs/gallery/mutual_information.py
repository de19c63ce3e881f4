"""The thesis's annex on mutual information: the bias of its estimators, the channels found, and the detectors."""

import gallery
import numpy as np

from noisespace.core import information

N_ACTIVE = 20
THRESHOLDS = {"ML": 0, "BIC": 1, "4 x BIC": 4, "BIC / 4": 0.25}
DETECTORS = {
    "BIC": information.bic_information,
    "GLRT": information.ml_information,
    "LMPIT": information.total_coherence,
}


def draw(rng, n_trials, n_samples, n_channels, nats):
    """Return real coherences. Only the active channels need samples: an idle one's coherence has a beta law."""
    true = information.linear_profile(nats, N_ACTIVE, real=True)
    first, other = rng.normal(size=(2, n_trials, n_samples, N_ACTIVE))
    active = information.coherences(first, np.sqrt(true) * first + np.sqrt(1 - true) * other).values
    idle = rng.beta(0.5, (n_samples - 1) / 2, (n_trials, n_channels - N_ACTIVE))
    return information.Coherences(np.hstack([active, idle]), n_samples, real=True)


def by_threshold(measure, cases):
    return {
        name: np.array([measure(case, factor * information.bic_threshold(case.n_samples)) for case in cases])
        for name, factor in THRESHOLDS.items()
    }


def bias(observed, threshold):
    return information.bic_information(observed, threshold).mean() - 3


def order(observed, threshold):
    return information.active_channels(observed, threshold).sum(axis=-1).mean()


def run(figure, rng, effort):
    n_trials, findings, axes = gallery.trials(400, effort), {}, iter(gallery.panels(figure, 2, 3))
    sizes = [30, 100, 300, 1000]
    for title, label, shapes in [
        ("100 samples", "channels", [(100, size) for size in sizes]),
        ("100 channels", "samples", [(size, 100) for size in sizes]),
        ("1000 channels", "samples", [(size, 1000) for size in sizes]),
    ]:
        curves = by_threshold(bias, [draw(rng, n_trials, *shape, 3) for shape in shapes])
        gallery.plot(next(axes), sizes, curves, title=f"Bias in nats, {title}", xlabel=label, xscale="log")
        findings |= {f"bias, {title}, {name}": curve for name, curve in curves.items()}
    nats = [0.3, 1, 3, 6, 10]
    curves = by_threshold(order, [draw(rng, n_trials, 100, 100, total) for total in nats])
    del curves["ML"]
    gallery.plot(next(axes), nats, curves, title="Channels found, of 20 active", xlabel="nats")
    findings |= {f"found at 3 nats, {name}": curve[2] for name, curve in curves.items()}
    for n_channels, middle in [(100, 0.2), (1000, 0.6)]:
        nats = middle * np.array([0.25, 0.5, 1, 1.5, 2])
        cases, curves = [draw(rng, 5 * n_trials, 100, n_channels, total) for total in nats], {}
        for name, statistic in DETECTORS.items():
            detector = information.Detector(statistic, 100, n_channels, rng, real=True)
            curves[name] = [detector.detect(case).mean() for case in cases]
            findings[f"detected, {n_channels} channels, {name}"] = curves[name][2]
        gallery.plot(next(axes), nats, curves, title=f"Share detected, {n_channels} channels", xlabel="nats")
    return findings


if __name__ == "__main__":
    gallery.main(run, __file__)
