import numpy as np
import pytest
from subspaces import real_and_complex, stream

from noisespace.core.grassmann import standard_normal
from noisespace.core.rank import edge_rank, estimate_rank, mdl_rank

both_rules = pytest.mark.parametrize("rule", [edge_rank, mdl_rank])


@both_rules
@real_and_complex
def test_noise_alone_has_rank_0(rule, real):
    blocks = standard_normal(np.random.default_rng(0), (300, 24, 64), real=real)
    assert np.mean([estimate_rank(block, rule) == 0 for block in blocks]) >= 0.98


@both_rules
@real_and_complex
@pytest.mark.parametrize("snr_db", [10, np.inf])
def test_clear_signals_are_counted_at_any_scale(rule, real, snr_db):
    rng = np.random.default_rng(1)
    blocks = [scale * stream(rng, 24, 64, 4, snr_db=snr_db, real=real)[1] for scale in np.logspace(-100, 100, 40)]
    assert np.mean([estimate_rank(block, rule) == estimate_rank(block.T, rule) == 4 for block in blocks]) >= 0.95


def test_the_edge_test_sees_weak_signals_sooner():
    rng = np.random.default_rng(2)
    blocks = [stream(rng, 64, 64, 4, snr_db=0)[1] for _ in range(40)]
    assert np.mean([estimate_rank(block) == 4 for block in blocks]) >= 0.95
    assert np.mean([estimate_rank(block, mdl_rank) == 4 for block in blocks]) < 0.5


@both_rules
@pytest.mark.parametrize("shape", [(8, 8), (1, 8), (0, 8)])
def test_zeros_have_rank_0(rule, shape):
    assert estimate_rank(np.zeros(shape), rule) == 0


def test_bad_input_says_what_to_change():
    with pytest.raises(ValueError, match="must be finite"):
        estimate_rank(np.full((4, 4), np.nan))
    with pytest.raises(ValueError, match=r"singular_values must have shape \(8\)"):
        edge_rank([3, 2, 1], (8, 20), real=True)
