import numpy as np
import pytest
from subspaces import real_and_complex

from noisespace.core import information as info
from noisespace.core.grassmann import standard_normal


def pairs(rng, shape, true, real):
    first, other = standard_normal(rng, (2, *shape), real=real)
    return first, np.sqrt(true) * first + np.sqrt(1 - true) * other


@real_and_complex
def test_both_estimators_find_the_information_whatever_the_scale(real):
    true = np.r_[info.linear_profile(3, 5, real=real), np.zeros(5)]
    first, second = pairs(np.random.default_rng(0), (20_000, 10), true, real)
    observed, scaled = (
        info.coherences(first, second),
        info.coherences(first * np.logspace(-100, 100, 10), 1e99 * second),
    )
    assert 0 <= info.bic_information(observed) <= info.ml_information(observed) == pytest.approx(3, rel=0.02)
    np.testing.assert_array_equal(info.active_channels(observed), true > 0)
    np.testing.assert_allclose(scaled.values, observed.values)


@real_and_complex
def test_each_idle_channel_adds_its_share(real):
    observed = info.coherences(*pairs(np.random.default_rng(1), (50, 8000), 0, real))
    assert info.ml_information(observed) / 8000 == pytest.approx((0.5 if real else 1) / 49, rel=0.05)


@real_and_complex
def test_the_order_minimises_the_criterion(real):
    observed = info.coherences(*pairs(np.random.default_rng(2), (60, 40), np.linspace(0, 0.2, 40), real))
    factor, falling = observed.nats_factor, np.sort(observed.values)[::-1]
    criterion = np.r_[0, np.cumsum(factor * np.log1p(-falling) + factor * np.log(60) / 60)]
    assert info.active_channels(observed).sum() == criterion.argmin()


@real_and_complex
@pytest.mark.parametrize("statistic", [info.ml_information, info.total_coherence, info.bic_information])
def test_detectors_keep_their_false_alarm_rate(real, statistic):
    rng = np.random.default_rng(3)
    detector = info.Detector(statistic, 20, 8, rng, real=real, false_alarm_rate=0.05)
    assert detector.detect(info.coherences(*pairs(rng, (3000, 20, 8), 0, real))).mean() == pytest.approx(0.05, abs=0.02)
    assert detector.detect(info.coherences(*pairs(rng, (200, 20, 8), 0.3, real))).mean() > 0.95


def test_dead_and_identical_channels():
    first = np.array([[0, 1], [0, 0], [0, 0]])
    observed = info.coherences(first, first)
    np.testing.assert_array_equal(observed.values, [0, 1])
    assert info.ml_information(observed) == np.inf


def test_bad_input_says_what_to_change():
    rng = np.random.default_rng(4)
    with pytest.raises(ValueError, match="must share a shape"):
        info.coherences(np.ones((5, 2)), np.ones((5, 3)))
    with pytest.raises(ValueError, match="false_alarm_rate must be"):
        info.Detector(info.ml_information, 20, 8, rng, real=True, false_alarm_rate=1e-12)
    with pytest.raises(ValueError, match="make one for"):
        info.Detector(info.ml_information, 20, 8, rng, real=True).detect(info.coherences(np.eye(3), np.eye(3)))
