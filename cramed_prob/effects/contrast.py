"""Covariate-adjusted differences across the contrast, as weighted sums over the samples.

Every difference is the exposure's least-squares coefficient, generalised if there are clusters. It
is linear in the values, so those of the taxa and of the outcome add up exactly, in every draw.
"""

from typing import NamedTuple

import numpy as np

from cramed_prob.core.errors import InputError
from cramed_prob.core.linear_algebra import (
    compute_orthonormal_basis,
    residualise_on_basis,
)
from cramed_prob.fitting.outcome import compute_t_factors
from cramed_prob.resampling.protocol import whiten_basis
from cramed_prob.study.record import Study


class Perturbation(NamedTuple):
    """Random reweightings of the samples, with a leading axis for draws."""

    weights: np.ndarray  # (draws, samples): non-negative, with mean 1 and variance about 1
    quantiles: np.ndarray  # (draws, 1): uniform; they give errors a t distribution
    rng: np.random.Generator  # for draws that do not concern the samples


def draw_perturbation(study: Study, draw_count: int, rng: np.random.Generator) -> Perturbation:
    """Draw the Bayesian bootstrap's weights, which are all positive."""
    weights = study.resampling_scheme.draw_bootstrap_weights(draw_count, rng)
    return Perturbation(weights, rng.random((draw_count, 1)), rng)


class AdjustedContrast:
    """The regression on the exposure and on the covariates of both models."""

    def __init__(self, study: Study) -> None:
        self._scheme, (start, end) = study.resampling_scheme, study.contrast.coded
        frames = study.outcome_covariates, study.mediator_covariates
        covariates = [frame.to_numpy(float) for frame in frames]
        self.covariate_basis = compute_orthonormal_basis(*covariates)
        basis, whiten = whiten_basis(self._scheme, self.covariate_basis), self._scheme.whiten
        residual = residualise_on_basis(whiten(study.exposure), basis)
        norm = np.linalg.norm(residual)
        if norm < 1e-6:
            raise InputError(
                f"mediator_covariates and outcome_covariates together determine the exposure "
                f"{study.contrast.column!r}, so its effect is not identified. Remove a covariate."
            )
        weights = residual / norm**2 * (end - start)
        self.weights, self._weight_norm = whiten(weights, transpose=True), abs(end - start) / norm
        self._basis = np.column_stack([basis, residual / norm])
        adjusted = self._scheme.adjust_for_leverage(weights[None], self._basis)
        [self._error_weights], [self.degrees_of_freedom] = adjusted

    def compute_influence(self, values: np.ndarray) -> np.ndarray:
        """Return each sample's part in the error of each row's difference (HC2 or CR2)."""
        return residualise_on_basis(self._scheme.whiten(values), self._basis) * self._error_weights

    def compute_standard_errors(self, values: np.ndarray) -> np.ndarray:
        """Return the robust standard error of each row's difference."""
        influence = self._scheme.aggregate_influence(self.compute_influence(values))
        return np.linalg.norm(influence, axis=-1)

    def compute_model_error(self, values: np.ndarray) -> float:
        """Return the standard error of the difference if the whitened errors have one variance."""
        residuals = residualise_on_basis(self._scheme.whiten(values), self._basis)
        residual_count = max(1, len(values) - self._basis.shape[1])
        return float(self._weight_norm * np.linalg.norm(residuals) / np.sqrt(residual_count))

    def compute_multipliers(self, perturbation: Perturbation) -> np.ndarray:
        """Return (draws, samples): the factor on each sample's influence."""
        t_factors = compute_t_factors(perturbation.quantiles, self.degrees_of_freedom)
        return (perturbation.weights - 1) * t_factors

    def perturb_weights(self, multipliers: np.ndarray) -> np.ndarray:
        """Return (draws, samples) weights, under which a difference has its robust variance."""
        changes = residualise_on_basis(multipliers * self._error_weights, self._basis)
        return self.weights + self._scheme.whiten(changes, transpose=True)
