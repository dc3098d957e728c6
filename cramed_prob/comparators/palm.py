"""PALM: each taxon's change in absolute abundance, assuming that the median change is zero."""

import numpy as np

from cramed_prob.comparators.method import StudyArrays
from cramed_prob.comparators.regression import Slopes
from cramed_prob.core.linear_algebra import compute_orthonormal_basis
from cramed_prob.fitting.newton import maximise_batch


def fit_palm_slopes(data: StudyArrays) -> Slopes:
    """Return one-step Poisson estimates, centred at their median, with robust standard errors."""
    counts, taxon_count = data.counts, len(data.counts)
    x = compute_orthonormal_basis(data.covariates) * np.sqrt(len(data.depth))
    rank = x.shape[1]
    products = (x[:, :, None] * x[:, None, :]).reshape(len(x), -1)

    def evaluate_null_model(coef: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the means, leverages and information matrices of the model without exposure."""
        mean = data.depth * np.exp(np.clip(coef @ x.T, -200, 50))
        information = (mean @ products).reshape(-1, rank, rank)
        information += 1e-12 * information[:, :1, :1] * np.eye(rank)
        leverage = mean * (np.linalg.inv(information).reshape(len(coef), -1) @ products.T)
        return mean, leverage, information

    def evaluate_firth_objective(coef: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        mean, leverage, information = evaluate_null_model(coef)
        value = (counts[rows] * np.log(mean) - mean).sum(1) + np.linalg.slogdet(information)[1] / 2
        return [value, (counts[rows] - mean + leverage / 2) @ x, -information]

    start, upper = np.zeros((taxon_count, rank)), np.full(rank, np.inf)
    start[:, 0] = np.log((counts.sum(1) + 0.5) / data.depth.sum())
    fit = maximise_batch(evaluate_firth_objective, start, np.ones(start.shape, bool), upper, 1e-8)
    mean, leverage, information = evaluate_null_model(fit.params)

    projection = np.linalg.solve(information, ((mean * data.exposure) @ x)[:, :, None])[:, :, 0]
    exposure_residuals = data.exposure - projection @ x.T
    scores = exposure_residuals * (counts - mean + leverage / 2)
    precision = (mean * exposure_residuals**2).sum(1)
    coef = scores.sum(1) / precision
    variance = np.maximum((scores**2).sum(1) / precision**2, 1e-24)
    median_variance = taxon_count / (2 * ((2 * np.pi * variance) ** -0.5).sum()) ** 2
    return Slopes(coef - np.median(coef), np.sqrt(variance + median_variance))
