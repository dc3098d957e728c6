"""The hurdle log-normal family, for relative abundances."""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator
from scipy.special import expit, log_expit, logit, ndtr

from cramed_prob.models.effects import Scale, compute_depth_factors
from cramed_prob.models.layout import ParameterLayout
from cramed_prob.models.mediator import Design, Predictors
from cramed_prob.models.mediator_families.protocol import ArrayPair, MediatorFamily

if TYPE_CHECKING:
    import numpyro.distributions as dist

# A taxon with no more non-zero values than coefficients would otherwise be fitted exactly.
MIN_SIGMA = 0.1
_MAX_LOG_PHI = -2 * math.log(MIN_SIGMA)
_MAX_EXPONENT = 300.0  # exp of twice this is finite
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(48)


class HurdleLogNormalFamily(MediatorFamily):
    """Given presence, the log value is normal with mean `abundance` and precision phi."""

    description = "hurdle log-normal"
    requires_counts = False

    def build_layout(self, design: Design) -> ParameterLayout:
        layout = design.layout
        layout.upper_bounds[layout.dispersion] = _MAX_LOG_PHI
        return layout

    @staticmethod
    def build_distribution(predictors: Predictors) -> dist.Distribution:
        from cramed_prob.models.mediator_families.hurdle_distribution import LogitHurdleLogNormal

        return LogitHurdleLogNormal(predictors)

    def initialise_parameters(
        self, values: np.ndarray, design: Design, weights: np.ndarray, free: np.ndarray
    ) -> np.ndarray:
        """Use slopes of 0, and the moments of the non-zero log proportions."""
        layout, start, present = design.layout, np.zeros(free.shape), weights * (values > 0)
        levels, present_count = _compute_logs(values) - design.log_depth, present.sum(1)
        mean = np.vecdot(levels, present) / np.maximum(present_count, 1e-9)
        variance = (np.vecdot((levels - mean[:, None]) ** 2, present) + 1) / (present_count + 1)
        start[:, layout.abundance.intercept] = mean
        start[:, layout.absence.intercept] = -logit((present_count + 0.5) / (weights.sum(1) + 1))
        start[:, layout.dispersion] = np.minimum(-np.log(variance), _MAX_LOG_PHI)
        return start

    def get_model_names(self, free: np.ndarray, layout: ParameterLayout) -> np.ndarray:
        return np.where(free[:, layout.absence.intercept], "hurdle_lognormal", "lognormal")

    def draw_values(
        self, predictors: Predictors, rng: Generator, draw_count: int | None = None
    ) -> np.ndarray:
        shape = predictors.abundance.shape
        shape = shape if draw_count is None else (draw_count, *shape)
        is_present = rng.random(shape) >= expit(predictors.absence)
        return is_present * np.exp(_scale_deviates(rng.standard_normal(shape), predictors))

    def draw_present_pairs(
        self, first: Predictors, second: Predictors, rng: Generator, draw_count: int
    ) -> ArrayPair:
        deviates = rng.standard_normal((draw_count, *first.abundance.shape))
        return np.exp(_scale_deviates(deviates, first)), np.exp(_scale_deviates(deviates, second))

    def compute_cdf(self, values: np.ndarray, predictors: Predictors) -> np.ndarray:
        location, gate_logit, log_phi = predictors
        present_cdf = ndtr((_compute_logs(values) - location) * np.exp(log_phi / 2))
        return expit(gate_logit) * (values >= 0) + expit(-gate_logit) * present_cdf * (values > 0)

    def compute_moments(self, predictors: Predictors) -> ArrayPair:
        present_mean, gate_logit = _compute_present_mean(predictors), predictors.absence
        relative_variance = np.expm1(np.minimum(np.exp(-predictors.dispersion), 100.0))
        mean = expit(-gate_logit) * present_mean
        return mean, mean * present_mean * (relative_variance + expit(gate_logit))

    def compute_component_means(
        self, predictors: Predictors, log_depth: np.ndarray, scale: Scale
    ) -> ArrayPair:
        if scale == "counts":
            return expit(predictors.absence), _compute_present_mean(predictors)
        log_factors = np.log(compute_depth_factors(log_depth))
        levels = [np.logaddexp(0, _scale_deviates(x, predictors) + log_factors) for x in _NODES]
        return expit(predictors.absence), np.average(levels, 0, _NODE_WEIGHTS)

    def compute_absence_posterior(self, values: np.ndarray, predictors: Predictors) -> np.ndarray:
        return (values == 0) * np.ones_like(predictors.absence)

    def compute_derivatives(self, values: np.ndarray, predictors: Predictors) -> np.ndarray:
        (location, gate_logit, log_phi), is_present = predictors, values > 0
        logs, precision, absence = (
            _compute_logs(values),
            is_present * np.exp(log_phi),
            expit(gate_logit),
        )
        score, zero = (logs - location) * precision, np.zeros(values.shape)
        half_square = score * (logs - location) / 2
        log_density = (log_phi - math.log(2 * math.pi)) / 2 - logs - half_square
        value = np.where(is_present, log_density, gate_logit) + log_expit(-gate_logit)
        gradient = score, ~is_present - absence, is_present / 2 - half_square
        hessian = -precision, zero, absence * (absence - 1), score, zero, -half_square
        return np.stack([value, *gradient, *hessian], 1)


def _compute_logs(values: np.ndarray) -> np.ndarray:
    """Return the log of the positive `values`, and 0 for the others."""
    return np.log(np.where(values > 0, values, 1.0))


def _scale_deviates(deviates: np.ndarray | float, predictors: Predictors) -> np.ndarray:
    """Convert standard normal `deviates` to log values."""
    logs = predictors.abundance + deviates * np.exp(-predictors.dispersion / 2)
    return logs.clip(-_MAX_EXPONENT, _MAX_EXPONENT)


def _compute_present_mean(predictors: Predictors) -> np.ndarray:
    log_mean = predictors.abundance + np.exp(-predictors.dispersion) / 2
    return np.exp(np.minimum(log_mean, _MAX_EXPONENT))
