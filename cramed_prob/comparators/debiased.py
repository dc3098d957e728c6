"""Tests of each coefficient of a high-dimensional regression, by de-biasing a LASSO fit."""

import numpy as np
from scipy.special import expit, ndtr

from cramed_prob.comparators.method import StudyArrays
from cramed_prob.comparators.nodewise import NodewiseLasso
from cramed_prob.comparators.penalised import fit_logistic_lasso
from cramed_prob.comparators.regression import Slopes
from cramed_prob.core.linear_algebra import standardise_columns
from cramed_prob.fitting.lasso import LassoFit, PathRules
from cramed_prob.resampling.independent import IndependentSamples


def fit_debiased_slopes(data: StudyArrays, taxa: np.ndarray, seed: int) -> Slopes:
    """Fit the de-biased LASSO (van de Geer et al. 2014) on `taxa`, exposure and covariates."""
    design = np.column_stack([data.log_counts[taxa].T, data.exposure, data.covariates])
    x, scale = _scale_columns(design)
    y, folds = data.outcome, IndependentSamples(len(x)).create_folds(seed)
    if data.is_binary:
        linear = fit_logistic_lasso(x, y, folds)
        risk = np.clip(expit(linear), 1e-5, 1 - 1e-5)
        sqrt_weight = np.sqrt(risk * (1 - risk))
        x, y = x * sqrt_weight[:, None], sqrt_weight * linear + (y - risk) / sqrt_weight
        x -= x.mean(0)
    lasso = NodewiseLasso(x, folds, PathRules())
    initial_fit = lasso.fit_one_standard_error(y)
    sigma = 1.0 if data.is_binary else _estimate_noise_sd(initial_fit)
    tested = slice(len(taxa))
    scores = np.array([fit.residual for fit in lasso.fit_nodewise()[tested]])
    scores /= np.einsum("ji,ij->j", scores, x[:, tested])[:, None]
    coef = initial_fit.coef[tested] + scores @ initial_fit.residual
    return Slopes(coef / scale[tested], sigma * np.linalg.norm(scores, axis=1) / scale[tested])


def compute_ridge_p_values(x: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """Return the p-value of each column of `x` by ridge projection (Bühlmann 2013)."""
    x, folds = _scale_columns(x)[0], IndependentSamples(len(x)).create_folds(seed)
    initial_fit = NodewiseLasso(x, folds, PathRules()).fit_one_standard_error(y)
    left, singular_values, right = np.linalg.svd(x, full_matrices=False)
    nonzero = singular_values > 1e-8 * singular_values[0]
    left, singular_values, right = left[:, nonzero], singular_values[nonzero], right[nonzero]
    ridge = right.T * (singular_values / (singular_values**2 + 1))  # the estimator is this @ left.T
    off_diagonal = right.T @ right  # of the projection on the row space of x
    np.fill_diagonal(off_diagonal, 0.0)
    corrected = ridge @ (y @ left) - off_diagonal @ initial_fit.coef
    # The bound on the remaining bias is in noise standard deviations, so the units of y cancel.
    bias_bound = np.abs(off_diagonal).max(1) * (np.log(x.shape[1]) / len(x)) ** 0.45
    excess = np.maximum(np.abs(corrected) / _estimate_noise_sd(initial_fit) - bias_bound, 0.0)
    z_scores = excess / np.maximum(np.linalg.norm(ridge, axis=1), 1e-100)
    return np.where(x.any(0), 2 * ndtr(-z_scores), 1.0)


def _scale_columns(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centred columns of `x` with unit sample variance, and their divisors."""
    x, _, scale = standardise_columns(x)
    correction = np.sqrt(1 - 1 / len(x))
    return x * correction, scale / correction


def _estimate_noise_sd(fit: LassoFit) -> float:
    degrees_of_freedom = max(1, len(fit.residual) - int(np.count_nonzero(fit.coef)) - 1)
    return max(1e-12, float(np.linalg.norm(fit.residual) / np.sqrt(degrees_of_freedom)))
