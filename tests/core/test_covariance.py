import numpy as np
import pytest
from subspaces import random_covariance

from noisespace.core.covariance import Covariance, whiten_banded

DENSE = random_covariance(np.random.default_rng(0), 6, real=False)
DIFFERENCED = 0.3 * (2 * np.eye(6) - np.eye(6, k=1) - np.eye(6, k=-1))


@pytest.mark.parametrize(
    ("given", "matrix", "n_bands"),
    [
        (2, 2 * np.eye(6), 1),
        (np.arange(1, 7), np.diag(np.arange(1, 7)), 1),
        (DIFFERENCED, DIFFERENCED, 2),
        (Covariance.differenced(0.3, 6), DIFFERENCED, 2),
        (DENSE, DENSE, 6),
    ],
)
def test_every_form_acts_as_its_matrix(given, matrix, n_bands):
    covariance, vector = Covariance.of(given, 6), np.exp(1j * np.arange(6))
    solution = np.linalg.solve(matrix, vector)
    np.testing.assert_allclose(covariance.solve(vector), solution)
    np.testing.assert_allclose(
        covariance.plus_diagonal(np.ones(6)).solve(vector), np.linalg.solve(matrix + np.eye(6), vector)
    )
    assert whiten_banded(covariance.bands, vector.copy()) == pytest.approx(np.vdot(vector, solution))
    assert covariance.bands.shape == (6, n_bands)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (0, "positive"),
        (np.ones(4), "have shape"),
        (np.ones((3, 3)), "positive definite"),
        (-np.eye(3), "positive definite"),
        (np.tri(3), "symmetric"),
        (Covariance.differenced(1, 4), "size 3"),
    ],
)
def test_bad_input_says_what_to_change(given, message):
    with pytest.raises(ValueError, match=message):
        Covariance.of(given, 3)
