"""The solver and its penalties, against closed forms and a direct search."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import multivariate_normal

from movehab.core.fitting.newton import maximise
from movehab.core.fitting.penalties import Penalty, inverse
from movehab.core.runtime.errors import MoveHabError


def poisson(matrix, counts):
    def objective(coefficients):
        predictor = matrix @ coefficients
        mean = np.exp(predictor)
        score, information = matrix.T @ (counts - mean), matrix.T @ (mean[:, None] * matrix)
        return counts @ predictor - mean.sum(), score, information

    return objective


def gaussian(matrix, values):
    def objective(coefficients):
        residuals = values - matrix @ coefficients
        return -residuals @ residuals / 2, matrix.T @ residuals, matrix.T @ matrix

    return objective


def test_poisson_rates_are_the_groups_means():
    groups, counts = np.eye(2)[[0, 0, 0, 1, 1]], np.array([2, 3, 7, 40, 60])
    fit = maximise(poisson(groups, counts), np.zeros(2))
    np.testing.assert_allclose(np.exp(fit.coefficients), [4, 50])
    np.testing.assert_allclose(fit.covariance, np.diag([1 / 12, 1 / 100]), rtol=1e-5)


def test_a_group_without_counts_has_no_finite_estimate():
    fit = maximise(poisson(np.eye(2)[[0, 0, 1, 1]], np.array([2, 3, 0, 0])), np.zeros(2))
    assert fit.flat.tolist() == [False, True]
    with pytest.raises(MoveHabError, match="'bog' separates"):
        fit.checked(["forest", "bog"])


def test_a_repeated_column_is_named_as_collinear():
    x = np.arange(6.0)
    fit = maximise(gaussian(np.column_stack([x, 2 * x, x**2]), np.sin(x)), np.zeros(3))
    with pytest.raises(MoveHabError, match="^'a', 'b' are constant or collinear"):
        fit.checked(["a", "b", "c"])


def test_the_tuned_strength_maximises_the_marginal_likelihood():
    rng = np.random.default_rng(1)
    groups = np.eye(12)[rng.integers(12, size=60)]
    values = groups @ rng.normal(0, 0.8, 12) + rng.normal(size=60)
    fit = maximise(gaussian(groups, values), np.zeros(12), [Penalty(np.arange(12), [np.eye(12)])])

    def deviance(strength):
        return -multivariate_normal(cov=np.eye(60) + groups @ groups.T / strength).logpdf(values)

    best = minimize_scalar(deviance, bounds=(0.05, 50), method="bounded").x
    assert fit.strengths[0] == pytest.approx(best, rel=1e-3)
    sizes = groups.sum(axis=0)
    np.testing.assert_allclose(fit.coefficients, groups.T @ values / (sizes + best), rtol=1e-3)
    assert fit.edf.sum() == pytest.approx(np.sum(sizes / (sizes + best)), rel=1e-3)


def test_the_inverse_does_not_depend_on_units():
    correlations, units = np.array([[1, 0.9], [0.9, 1]]), np.array([1e-9, 1e9])
    scaled = inverse(units[:, None] * correlations * units)
    np.testing.assert_allclose(units[:, None] * scaled * units, np.linalg.inv(correlations))
