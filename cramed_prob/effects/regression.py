"""The total effect: the outcome's regression on the exposure and the covariates, without taxa."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from cramed_prob.core.linear_algebra import standardise_columns
from cramed_prob.effects.contrast import AdjustedContrast
from cramed_prob.effects.outcome_design import standardise_response
from cramed_prob.fitting.outcome import fit_outcome
from cramed_prob.fitting.unequal_scales import select_scale_model
from cramed_prob.models.outcome_families import NormalFamily, OutcomeFamily
from cramed_prob.study.record import Study

_MIN_ROBUST_DEGREES_OF_FREEDOM = 5


class TotalEffect(NamedTuple):
    """The adjusted regression's effect across the contrast, in the outcome's units."""

    estimate: float
    influence: np.ndarray  # each sample's contribution to the error (HC2)
    standard_error: float
    degrees_of_freedom: float

    def excludes_zero(self, level: float) -> bool:
        """Return whether the confidence interval at `level` excludes zero."""
        critical_value = stdtrit(self.degrees_of_freedom, (1 + level) / 2)
        return bool(abs(self.estimate) > critical_value * self.standard_error)


class TotalModel(NamedTuple):
    """The standardised regression without taxa."""

    x: np.ndarray  # the exposure is the last column
    y: np.ndarray
    family: OutcomeFamily
    endpoints: np.ndarray  # the exposure's two contrasted values
    y_location: float
    y_scale: float


def build_total_model(study: Study, contrast: AdjustedContrast) -> TotalModel:
    exposure, mean, scale = standardise_columns(study.exposure[:, None])
    x = np.column_stack([contrast.covariate_basis * np.sqrt(len(exposure)), exposure])
    y, *y_units = standardise_response(study)
    family = select_scale_model(x, y, study.outcome_family, study.resampling_scheme)
    return TotalModel(x, y, family, (study.contrast.coded - mean) / scale, *y_units)


def estimate_total_effect(study: Study, contrast: AdjustedContrast) -> TotalEffect:
    """Fit the outcome without taxa, and average its predictions at both ends of the contrast."""
    if study.clusters is not None and type(study.outcome_family) is NormalFamily:
        return _estimate_clustered_total(study.outcome, contrast)
    x, y, family, endpoints, _, y_scale = build_total_model(study, contrast)
    fit = fit_outcome(x, y, family, study.resampling_scheme)

    estimate, gradient = 0.0, np.zeros(x.shape[1])
    for sign, value in zip((-1, 1), endpoints, strict=True):
        x[:, -1] = value
        linear = x @ fit.coef
        estimate += sign * family.compute_mean(linear).mean()
        gradient += sign * family.compute_slope(linear) @ x / len(x)
    influence = gradient @ fit.influence * y_scale
    error = float(np.hypot.reduce(study.resampling_scheme.aggregate_influence(influence)))
    return TotalEffect(float(estimate * y_scale), influence, error, contrast.degrees_of_freedom)


def _estimate_clustered_total(y: np.ndarray, contrast: AdjustedContrast) -> TotalEffect:
    """Return the mixed model's estimate.

    A few clusters can agree by chance, so with them the error is at least the model's own.
    """
    influence, error = contrast.compute_influence(y), float(contrast.compute_standard_errors(y))
    if contrast.degrees_of_freedom < _MIN_ROBUST_DEGREES_OF_FREEDOM:
        factor = max(1.0, contrast.compute_model_error(y) / max(error, 1e-300))
        influence, error = influence * factor, error * factor
    return TotalEffect(float(contrast.weights @ y), influence, error, contrast.degrees_of_freedom)
