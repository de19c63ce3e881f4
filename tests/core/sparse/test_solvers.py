import numpy as np
import pytest
from subspaces import random_covariance, real_and_complex

from noisespace.core import sparse
from noisespace.core.grassmann import standard_normal

SIZE = 49
NOISE = sparse.Covariance.differenced(0.01, SIZE)
MATRIX = 0.01 * (2 * np.eye(SIZE) - np.eye(SIZE, k=1) - np.eye(SIZE, k=-1))


def ramp(seed, *, real=True, jump_size=2.0):
    """Return the differences of a noisy ramp of slope 3, and their four jumps."""
    rng, jumps = np.random.default_rng(seed), np.zeros(SIZE, float if real else complex)
    jumps[rng.choice(SIZE, 4, replace=False)] = jump_size * np.sign(standard_normal(rng, (4,), real=real))
    return 3 + jumps + 0.1 * np.diff(standard_normal(rng, (SIZE + 1,), real=real)), jumps


def whitened_energy(residual):
    summed = np.r_[0, residual.cumsum()]
    return np.sum(np.abs(summed - summed.mean()) ** 2) / 0.01


@real_and_complex
def test_the_soft_threshold_keeps_phase_and_moves_at_most_the_threshold(real):
    values = np.r_[0, standard_normal(np.random.default_rng(0), (99,), real=real)].reshape(10, 10)
    shrunk = sparse.soft_threshold(values, 0.7)
    np.testing.assert_allclose(np.abs(values - shrunk), np.minimum(np.abs(values), 0.7))
    np.testing.assert_allclose(np.sign(shrunk), np.sign(values) * (np.abs(values) > 0.7))


@real_and_complex
def test_the_oracle_reaches_the_bound(real):
    bound = sparse.cramer_rao_bound(NOISE, SIZE)
    assert bound == pytest.approx(12 * 0.01 / (50 * (50**2 - 1)))
    levels = [sparse.oracle_level(values, NOISE, jumps) for values, jumps in (ramp(s, real=real) for s in range(1000))]
    assert np.mean(np.abs(np.array(levels) - 3) ** 2) == pytest.approx(bound, rel=0.1)


@real_and_complex
def test_knowing_the_jump_size_nearly_matches_the_oracle(real):
    values, jumps = ramp(1, real=real)
    anomaly = sparse.dual_ascent(values, NOISE).anomaly
    np.testing.assert_allclose(sparse.decide_jumps(anomaly, 2), jumps, atol=0.3)
    assert sparse.sparse_aware_level(values, NOISE, anomaly, 2) == pytest.approx(3, abs=0.01)
    assert sparse.median_level(values) == pytest.approx(3, abs=0.05)


@real_and_complex
@pytest.mark.parametrize("stop_rule", ["constraint", "multiplier", "l1_norm"])
@pytest.mark.parametrize("step_rule", ["constant", "harmonic", "geometric", "backtracking"])
def test_dual_ascent_meets_its_constraint(real, step_rule, stop_rule):
    values, _ = ramp(2, real=real)
    step = 2000 if step_rule == "harmonic" else None
    solution = sparse.dual_ascent(values, NOISE, misfit_share=0.3, step=step, step_rule=step_rule, stop_rule=stop_rule)
    assert solution.converged
    left = whitened_energy(values - solution.anomaly - solution.level)
    assert left == pytest.approx(0.3 * whitened_energy(values - sparse.ml_level(values, NOISE)), rel=0.011)
    assert solution.multiplier.min() > 0
    np.testing.assert_array_equal(np.diff(solution.multiplier) > 0, solution.constraint[:-1] > 0)
    assert solution.l1_norm[-1] == pytest.approx(np.abs(solution.anomaly).sum())


@pytest.mark.parametrize(
    ("rule", "shape"), [("constant", [1, 1, 1]), ("harmonic", [1, 1 / 2, 1 / 3]), ("geometric", [0.5, 0.25, 0.125])]
)
def test_step_rules(rule, shape):
    solution = sparse.dual_ascent(ramp(3)[0], NOISE, step=7, step_rule=rule, decay=0.5, max_iterations=4)
    np.testing.assert_allclose(np.diff(solution.multiplier) / solution.constraint[:-1], 7 * np.array(shape))


def test_a_stalled_ascent_says_so():
    solution = sparse.dual_ascent(ramp(3)[0], NOISE, step=1e-3, stop_rule="l1_norm")
    assert not solution.anomaly.any()
    assert not solution.converged


def test_a_loose_constraint_gives_the_ml_level():
    values, _ = ramp(4)
    for solution in (
        sparse.dual_ascent(values, NOISE, misfit_share=1),
        sparse.solve_exactly(values, NOISE, allowed_energy=1e9),
    ):
        assert solution.converged
        assert not solution.anomaly.any()
        assert solution.level == sparse.refit(values, NOISE, solution).level == sparse.ml_level(values, NOISE)


@pytest.mark.parametrize("solver", [sparse.dual_ascent, sparse.solve_exactly])
def test_solvers_work_at_any_scale_and_on_a_constant(solver):
    values, _ = ramp(5)
    expected = solver(values, NOISE).anomaly
    for scale in (1e-6, 1e6):
        solution = solver(scale * values, scale**2 * MATRIX)
        assert solution.converged
        np.testing.assert_allclose(solution.anomaly / scale, expected, atol=1e-5)
    flat = solver(np.full(SIZE, 0.7), NOISE)
    assert flat.converged
    assert not flat.anomaly.any()


@real_and_complex
@pytest.mark.parametrize("kind", ["differenced", "white", "dense"])
def test_the_exact_solver_meets_the_optimality_conditions_and_agrees_with_cvxpy(real, kind):
    import cvxpy

    values, _ = ramp(6, real=real)
    dense = 0.02 * random_covariance(np.random.default_rng(0), SIZE, real=real)
    matrix = {"differenced": MATRIX, "white": 0.02 * np.eye(SIZE), "dense": dense}[kind]
    solution = sparse.solve_exactly(values, matrix)
    assert solution.converged

    slope, found = np.linalg.solve(matrix, values - solution.anomaly - solution.level), solution.anomaly != 0
    assert np.abs(slope).max() < solution.penalty * (1 + 1e-6)
    np.testing.assert_allclose(slope[found], solution.penalty * np.sign(solution.anomaly[found]), rtol=1e-6)

    anomaly, level = cvxpy.Variable(SIZE, complex=not real), cvxpy.Variable(complex=not real)
    whitened = np.linalg.inv(np.linalg.cholesky(matrix)) @ (values - anomaly - level)
    cvxpy.Problem(cvxpy.Minimize(cvxpy.norm1(anomaly)), [cvxpy.norm2(whitened) <= np.sqrt(SIZE - 1)]).solve("CLARABEL")
    np.testing.assert_allclose(solution.anomaly, anomaly.value, atol=3e-4)
    assert np.abs(solution.anomaly).sum() == pytest.approx(np.abs(anomaly.value).sum(), rel=1e-6)
    assert solution.level == pytest.approx(level.value, abs=1e-4)


@pytest.mark.parametrize("noise", [NOISE, np.logspace(-6, 0, SIZE)], ids=["differenced", "unequal"])
def test_the_exact_solver_copes_with_huge_jumps_on_a_huge_level(noise):
    values, jumps = ramp(9, jump_size=1e5)
    solution = sparse.solve_exactly(values + 1e6, noise)
    assert solution.converged
    np.testing.assert_allclose(solution.anomaly, jumps, atol=3)


def test_dual_ascent_is_optimal_only_in_white_noise():
    values, _ = ramp(7)
    excess = []
    for noise in (0.02, NOISE):
        ascent = sparse.dual_ascent(values, noise, misfit_share=0.3)
        allowed = ascent.allowed_misfit / sparse.cramer_rao_bound(noise, SIZE)
        excess.append(
            ascent.l1_norm[-1] / np.abs(sparse.solve_exactly(values, noise, allowed_energy=allowed).anomaly).sum()
        )
    assert excess[0] == pytest.approx(1, abs=1e-3)
    assert excess[1] > 1.1


@real_and_complex
def test_refit_leaves_the_true_jumps_at_their_least_squares_size(real):
    values, jumps = ramp(8, real=real)
    refitted = sparse.refit(values, NOISE, sparse.solve_exactly(values, NOISE))
    np.testing.assert_array_equal(refitted.anomaly != 0, jumps != 0)
    whiten, design = (
        np.linalg.inv(np.linalg.cholesky(MATRIX)),
        np.column_stack([np.ones(SIZE), np.eye(SIZE)[:, jumps != 0]]),
    )
    expected = np.linalg.lstsq(whiten @ design, whiten @ values)[0]
    np.testing.assert_allclose([refitted.level, *refitted.anomaly[jumps != 0]], expected, atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sparse.dual_ascent([1, np.nan, 3], 1), "must be finite"),
        (lambda: sparse.dual_ascent([1, 2, 3], 1, step_rule="fast"), "step_rule must be one of constant, harmonic"),
        (lambda: sparse.dual_ascent([1, 2, 3], NOISE), "must have size 3"),
        (lambda: sparse.solve_exactly(np.eye(3), 1), "must have shape"),
        (lambda: sparse.solve_exactly([1], 1), "at least 2"),
        (lambda: sparse.refit(np.ones(3000), 1, sparse.Solution(0, np.ones(3000), True)), "at most 2048"),
        (lambda: sparse.soft_threshold([1], -1), "must not be negative"),
    ],
)
def test_bad_input_says_what_to_change(call, message):
    with pytest.raises(ValueError, match=message):
        call()
