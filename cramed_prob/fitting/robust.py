"""Regression with Student-t noise, by iteratively reweighted least squares."""

from typing import NamedTuple

import numpy as np

from cramed_prob.core.errors import InputError
from cramed_prob.models.outcome_families.student_t import (
    MAX_NU,
    compute_log_likelihood,
    compute_minimum_nu,
)

_NU_GRID_SIZE = 16
_MAX_ITERATIONS = 100_000  # convergence is linear, and slow where two modes nearly merge
_ADAPTIVE_ITERATIONS = 30  # nu is then kept, so that it cannot alternate between two grid points
_TOLERANCE = 1e-7  # on the change of the fitted values, in units of sigma
_NEGLIGIBLE_NOISE = 1e-9


class RobustFit(NamedTuple):
    """A fit whose least-squares equivalent has the response `x @ coef + pseudo_residuals`."""

    coef: np.ndarray
    pseudo_residuals: np.ndarray  # Huber (1981, section 7.6): the scores over their mean slope
    weights: np.ndarray  # 1 for a residual of 0
    nu: float
    sigma: float


def fit_student_t(x: np.ndarray, y: np.ndarray, minimum_nu: float | None = None) -> RobustFit:
    """Maximise the likelihood. sigma and nu allow for the degrees of freedom that `x` takes."""
    basis, singular_values, rotation = np.linalg.svd(x, full_matrices=False)
    is_kept = singular_values > 1e-9 * singular_values[0]
    basis, inverse_root = basis[:, is_kept], rotation[is_kept].T / singular_values[is_kept]
    (sample_count, rank), coef = basis.shape, basis.T @ y
    residuals, residual_count = y - basis @ coef, sample_count - basis.shape[1]
    if residual_count < 2 or np.abs(residuals).max() <= _NEGLIGIBLE_NOISE * np.abs(y).max():
        return RobustFit(inverse_root @ coef, residuals, np.ones(sample_count), MAX_NU, 0.0)

    grid = np.geomspace(minimum_nu or compute_minimum_nu(y, rank), MAX_NU, _NU_GRID_SIZE)
    inflation = sample_count / residual_count
    variances = np.full(len(grid), inflation * np.mean(residuals**2))  # one for each nu
    floor = _NEGLIGIBLE_NOISE**2 * variances[0]
    for iteration in range(_MAX_ITERATIONS):
        squares = inflation * residuals**2
        for _ in range(3):
            weights = 1 / (1 + squares / (variances * grid)[:, None])
            variances = np.maximum(weights @ squares / weights.sum(1), floor)
        if iteration < _ADAPTIVE_ITERATIONS:
            log_likelihoods = list(
                map(compute_log_likelihood, squares / variances[:, None], grid, strict=True)
            )
            best = np.argmax(log_likelihoods - sample_count * np.log(variances) / 2)
        weights = 1 / (1 + residuals**2 / (variances[best] * grid[best]))
        step = np.linalg.solve((basis.T * weights) @ basis, basis.T @ (weights * residuals))
        coef, residuals = coef + step, residuals - basis @ step
        if step @ step <= _TOLERANCE**2 * sample_count * variances[best]:
            break
    else:
        raise InputError("The Student-t regression did not converge. Pass outcome_family='normal'.")

    # With many columns the in-sample slopes overstate the information (Bellec and Shen 2022).
    slopes = weights * (2 * weights - 1)
    curvature = (basis.T * np.maximum(slopes, 1e-6)) @ basis
    leverage = np.maximum(slopes, 0) * np.vecdot(basis, np.linalg.solve(curvature, basis.T).T)
    mean_slope = max(slopes @ (1 - leverage) / residual_count, weights.mean() / 4)
    pseudo_residuals, sigma = weights * residuals / mean_slope, np.sqrt(variances[best])
    return RobustFit(inverse_root @ coef, pseudo_residuals, weights, grid[best], sigma)
