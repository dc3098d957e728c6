"""The outcome model's unpenalised fit, with robust (HC2 or CR2) measures of its error."""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaincinv, stdtr

from cramed_prob.fitting.mixed import fit_mixed_model
from cramed_prob.fitting.outcome_modes import find_outcome_mode
from cramed_prob.models.outcome_families import NormalFamily, OutcomeFamily
from cramed_prob.resampling import ResamplingScheme
from cramed_prob.resampling.leverage import MAX_LEVERAGE


class RegressionFit(NamedTuple):
    """The coefficients of a standardised design."""

    coef: np.ndarray
    influence: np.ndarray  # (columns, samples): each sample's part in the coefficients' error
    degrees_of_freedom: np.ndarray  # per column (Satterthwaite): few if a few samples decide it

    def compute_p_value(self, column: int, scheme: ResamplingScheme) -> float:
        error = max(np.linalg.norm(scheme.aggregate_influence(self.influence[column])), 1e-12)
        return 2 * stdtr(self.degrees_of_freedom[column], -abs(self.coef[column]) / error)

    def draw_coefficients(
        self, scheme: ResamplingScheme, draw_count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw from the wild bootstrap. Variances are estimated, so the errors have t tails."""
        influence = scheme.aggregate_influence(self.influence)
        errors = rng.standard_normal((draw_count, influence.shape[1])) @ influence.T
        factors = compute_t_factors(rng.random((draw_count, 1)), self.degrees_of_freedom)
        return self.coef + errors * factors


def compute_t_factors(quantiles: np.ndarray, degrees_of_freedom: np.ndarray | float) -> np.ndarray:
    """Return the factors that give normal errors a t distribution, for uniform `quantiles`."""
    return np.sqrt(degrees_of_freedom / 2 / gammaincinv(degrees_of_freedom / 2, quantiles))


def fit_outcome(
    x: np.ndarray, y: np.ndarray, family: OutcomeFamily, scheme: ResamplingScheme | None = None
) -> RegressionFit:
    """With clusters, a normal outcome gets random intercepts, and any other a marginal model."""
    if scheme is not None and scheme.levels and type(family) is NormalFamily:
        whitening = fit_mixed_model(x, y, scheme.levels).whitening
        x, y = whitening.apply(x.T).T, whitening.apply(y)
    mode, residual_count = find_outcome_mode(x, y, family), len(y) - x.shape[1]
    curvature = (x.T * mode.information) @ x + mode.prior_precision * np.eye(x.shape[1])
    projection = np.linalg.solve(curvature, x.T)
    leverage = np.einsum("ij,ji->i", x, projection) * mode.information
    influence = projection * mode.scores if mode.influence is None else mode.influence
    if scheme is not None and scheme.levels:
        root = np.sqrt(np.maximum(mode.information, 1e-12))
        basis = np.linalg.solve(np.linalg.cholesky(curvature), x.T * root).T
        weights, degrees_of_freedom = scheme.adjust_for_leverage(projection * root, basis)
        influence = influence + (weights / root - projection) * mode.scores
        return RegressionFit(mode.coef, influence, degrees_of_freedom)
    influence = influence / np.sqrt(1 - np.minimum(leverage, MAX_LEVERAGE))
    # A sample that the fit interpolates shows nothing of its own noise: it gets the average.
    average_score = np.sqrt((mode.scores**2).sum() / max(1, residual_count))
    is_interpolated = (leverage > MAX_LEVERAGE) & (np.abs(mode.scores) <= average_score)
    influence = np.where(is_interpolated, projection * average_score, influence)
    variances = projection**2 * mode.information
    degrees_of_freedom = variances.sum(1) ** 2 / np.maximum((variances**2).sum(1), 1e-300)
    return RegressionFit(mode.coef, influence, degrees_of_freedom.clip(2, max(2, residual_count)))
