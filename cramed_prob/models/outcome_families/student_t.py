"""A continuous outcome with Student-t noise, so that skewness and outliers cost little."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from cramed_prob.core.compilation import compile_kernel
from cramed_prob.models.outcome_families.normal import draw_noise_scale
from cramed_prob.models.outcome_families.protocol import (
    OutcomeFamily,
    Parameters,
    WorkingRegression,
)
from cramed_prob.models.outcome_priors import OutcomePriors

if TYPE_CHECKING:
    import numpyro.distributions as dist

MIN_NU, MAX_NU = 1.0, 100.0
_NU_PER_TIE_ODDS = 8.0
_TYPICAL_COLUMN_COUNT = 12
_LOG_NU_STEP = 0.7
_DECILE_RANGE = 2.563  # of a standard normal distribution

_compile = compile_kernel(error_model="numpy", fastmath={"contract"})


class StudentTFamily(OutcomeFamily):
    name = "student_t"
    is_linear = True
    is_robust = True

    def build_parameter_priors(self, priors: OutcomePriors) -> dict[str, dist.Distribution]:
        import numpyro.distributions as dist

        return {"sigma": dist.HalfNormal(priors.sigma), "nu": dist.LogUniform(MIN_NU, MAX_NU)}

    def build_distribution(self, linear: Any, **parameters: Any) -> dist.Distribution:
        import numpyro.distributions as dist

        return dist.StudentT(parameters["nu"], linear, parameters["sigma"])

    def compute_mean(self, linear: np.ndarray) -> np.ndarray:
        return linear

    def compute_location_and_scale(self, response: np.ndarray) -> tuple[float, float]:
        lower, median, upper = np.quantile(response, [0.1, 0.5, 0.9])
        if lower == upper:
            return super().compute_location_and_scale(response)
        return median, upper / _DECILE_RANGE - lower / _DECILE_RANGE

    def initialise_parameters(self, response: np.ndarray) -> dict[str, float]:
        return {"sigma": 1.0, "nu": max(10.0, compute_minimum_nu(response, _TYPICAL_COLUMN_COUNT))}

    def draw_working_regression(
        self,
        response: np.ndarray,
        linear: np.ndarray,
        parameters: Parameters,
        priors: OutcomePriors,
        rng: np.random.Generator,
    ) -> WorkingRegression:
        """Draw nu by a Metropolis step, then each sample's gamma weight, then sigma."""
        sigma, nu = parameters["sigma"].copy(), parameters["nu"].copy()
        response = np.array(response, float)
        minimum_nu = _compute_sampler_minimum_nu(response.tobytes())
        precision = np.empty(linear.shape)
        _draw_precisions(
            response, linear, minimum_nu, float(priors.sigma), rng, sigma, nu, precision
        )
        return WorkingRegression(response, precision, {"sigma": sigma, "nu": nu})


@_compile
def _draw_precisions(
    response: np.ndarray,
    linear: np.ndarray,
    minimum_nu: float,
    prior_scale: float,
    rng: np.random.Generator,
    sigmas: np.ndarray,
    nus: np.ndarray,
    precision: np.ndarray,
) -> None:
    """Update each chain's entry of `sigmas` and `nus`, and fill `precision`."""
    sample_count = len(response)
    squares = np.empty(sample_count)
    for chain in range(len(nus)):
        nu, variance, total = nus[chain], sigmas[chain] * sigmas[chain], 0.0
        for i in range(sample_count):
            residual = response[i] - linear[chain, i]
            squares[i] = residual * residual / variance
        proposal = nu * math.exp(_LOG_NU_STEP * rng.standard_normal())
        if minimum_nu <= proposal <= MAX_NU:
            gain = compute_log_likelihood(squares, proposal) - compute_log_likelihood(squares, nu)
            nu = proposal if rng.random() < math.exp(gain) else nu
        for i in range(sample_count):
            precision[chain, i] = 2 * rng.standard_gamma((nu + 1) / 2) / (nu + squares[i])
            total += precision[chain, i] * squares[i] * variance
        sigma = draw_noise_scale(total, sample_count, sigmas[chain], prior_scale, rng)
        sigmas[chain], nus[chain] = sigma, nu
        for i in range(sample_count):
            precision[chain, i] /= sigma * sigma


@_compile
def compute_log_likelihood(squares: np.ndarray, nu: float) -> float:
    """Sum the standard t log-density over `squares`, the squared residuals."""
    constant = math.lgamma((nu + 1) / 2) - math.lgamma(nu / 2) - math.log(nu * math.pi) / 2
    logarithms, product = 0.0, 1.0
    for square in squares:
        product *= 1 + square / nu
        if product > 1e100:  # one logarithm serves many samples
            logarithms, product = logarithms + math.log(product), 1.0
    return len(squares) * constant - (nu + 1) / 2 * (logarithms + math.log(product))


@lru_cache(64)
def _compute_sampler_minimum_nu(response: bytes) -> float:
    return float(compute_minimum_nu(np.frombuffer(response), _TYPICAL_COLUMN_COUNT))


def compute_minimum_nu(response: np.ndarray, column_count: int = 0) -> float:
    """Return the lower bound of nu, which rises with the samples that a fit can match exactly.

    Those are the largest group of tied values, and one sample per column. If their odds exceed nu,
    the likelihood is unbounded at sigma = 0, where all other samples count as outliers.
    """
    values = np.sort(response)
    tied_count = (np.arange(len(values)) - values.searchsorted(values)).max()
    exact_count = min(tied_count + column_count, len(response) - 1)
    odds = exact_count / (len(response) - exact_count)
    return min(max(_NU_PER_TIE_ODDS * odds, MIN_NU), MAX_NU / 2)
