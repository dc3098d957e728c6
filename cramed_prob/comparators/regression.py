"""Unpenalised regressions with classical standard errors, vectorised over taxa."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, stdtr

from cramed_prob.comparators.method import StudyArrays
from cramed_prob.comparators.penalised import compute_logistic_loss
from cramed_prob.core import linear_algebra
from cramed_prob.fitting.newton import maximise_batch
from cramed_prob.parallel import split_range

_MAX_DESIGN_CELLS = 2**22


class Slopes(NamedTuple):
    """Coefficients and their standard errors, which are infinite if not estimable."""

    coef: np.ndarray
    standard_error: np.ndarray
    degrees_of_freedom: float = np.inf

    @property
    def z_scores(self) -> np.ndarray:
        return self.coef / np.maximum(self.standard_error, 1e-100)

    @property
    def p_values(self) -> np.ndarray:
        """Two-sided p-values from Student's t distribution."""
        return 2 * stdtr(self.degrees_of_freedom, -np.abs(self.z_scores))

    @property
    def normal_p_values(self) -> np.ndarray:
        return 2 * ndtr(-np.abs(self.z_scores))


def fit_exposure_slopes(data: StudyArrays) -> Slopes:
    """Return the exposure's coefficient in each taxon's `log_count ~ exposure + covariates`."""
    basis = linear_algebra.compute_orthonormal_basis(data.covariates)
    return _fit_linear(data.log_counts, data.exposure, basis)


def fit_marginal_slopes(data: StudyArrays) -> Slopes:
    """Return each taxon's coefficient in its own `outcome ~ log_count + exposure + covariates`."""
    basis = linear_algebra.compute_orthonormal_basis(data.covariates, data.exposure)
    if not data.is_binary:
        return _fit_linear(data.outcome, data.log_counts, basis)
    residuals = linear_algebra.project_out(data.log_counts, basis)
    estimable = np.flatnonzero(residuals.any(1))
    coef, error = np.zeros(len(residuals)), np.full(len(residuals), np.inf)
    for block in split_range(len(estimable), _MAX_DESIGN_CELLS // basis.size):
        rows = estimable[block]
        scale = residuals[rows].std(1)
        nuisance = np.broadcast_to(basis * np.sqrt(len(basis)), (len(rows), *basis.shape))
        fit = _fit_logistic(np.dstack([nuisance, residuals[rows] / scale[:, None]]), data.outcome)
        coef[rows], error[rows] = fit.coef[:, -1] / scale, fit.standard_error[:, -1] / scale
    return Slopes(coef, error)


def fit_joint_slopes(data: StudyArrays, taxa: np.ndarray) -> Slopes:
    """Return the coefficients of `taxa` in one `outcome ~ log_counts + exposure + covariates`."""
    log_counts, _, scale = linear_algebra.standardise_columns(data.log_counts[taxa].T)
    design = linear_algebra.add_intercept(data.exposure, data.covariates, log_counts)
    is_kept = linear_algebra.find_independent_columns(design)[0]
    x, y = design[:, is_kept], data.outcome
    residual_df = len(y) - x.shape[1]
    coef, error = np.zeros(len(is_kept)), np.full(len(is_kept), np.inf)
    if residual_df > 0 and data.is_binary:
        fit = _fit_logistic(x[None], y)
        coef[is_kept], error[is_kept] = fit.coef[0], fit.standard_error[0]
    elif residual_df > 0:
        pseudoinverse = np.linalg.pinv(x)
        coef[is_kept] = pseudoinverse @ y
        sigma = np.linalg.norm(y - x @ coef[is_kept]) / np.sqrt(residual_df)
        error[is_kept] = sigma * np.linalg.norm(pseudoinverse, axis=1)
    start, test_df = len(is_kept) - len(taxa), np.inf if data.is_binary else max(residual_df, 1)
    return Slopes(coef[start:] / scale, error[start:] / scale, test_df)


def _fit_linear(response: np.ndarray, predictor: np.ndarray, basis: np.ndarray) -> Slopes:
    """Regress `response` on `predictor`, given `basis`. One of the two has a row per taxon."""
    y, x = linear_algebra.project_out(response, basis), linear_algebra.project_out(predictor, basis)
    residual_df = len(basis) - basis.shape[1] - 1
    is_estimable, test_df = x.any(-1) & (residual_df > 0), max(residual_df, 1)
    sum_of_squares = np.where(is_estimable, (x * x).sum(-1), 1.0)
    coef = (x * y).sum(-1) / sum_of_squares
    variance = ((y - coef[:, None] * x) ** 2).sum(-1) / test_df
    return Slopes(coef, np.where(is_estimable, np.sqrt(variance / sum_of_squares), np.inf), test_df)


def _fit_logistic(designs: np.ndarray, y: np.ndarray) -> Slopes:
    """Fit `y` on each of `designs` (fits, samples, columns), with Wald standard errors."""

    def compute_derivatives(coef: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        x = designs[rows]
        linear = (x @ coef[:, :, None])[:, :, 0]
        risk, log_likelihood = expit(linear), -compute_logistic_loss(y, linear).sum(1)
        information = (x.mT * (risk * (1 - risk))[:, None]) @ x
        return [log_likelihood, ((y - risk)[:, None] @ x)[:, 0], -information]

    start, upper = np.zeros(designs.shape[::2]), np.full(designs.shape[2], np.inf)
    fit = maximise_batch(compute_derivatives, start, np.ones(start.shape, bool), upper, 1e-9)
    error = np.sqrt(np.einsum("bii->bi", fit.covariance))
    return Slopes(fit.params, np.where(fit.converged[:, None], error, np.inf))
