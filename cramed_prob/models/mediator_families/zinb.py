"""The zero-inflated negative binomial family. The NB and ZIP families are its limits."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.random import Generator
from scipy.special import betaincc, expit, logit

from cramed_prob.models.effects import Scale, compute_depth_factors
from cramed_prob.models.layout import ParameterLayout
from cramed_prob.models.mediator import Design, Predictors
from cramed_prob.models.mediator_families.protocol import ArrayPair, MediatorFamily
from cramed_prob.models.mediator_families.zinb_derivatives import differentiate_counts

if TYPE_CHECKING:
    import numpyro.distributions as dist

MAX_LOG_PHI = float(np.log(1e6))
_MAX_POISSON_RATE = 1e18  # NumPy's sampler rejects a larger one
_NODE_COUNT = 32


class ZINBFamily(MediatorFamily):
    """Given presence, negative binomial with mean exp(abundance) and shape exp(dispersion)."""

    description = "zero-inflated negative binomial"

    def build_layout(self, design: Design) -> ParameterLayout:
        layout = design.layout
        layout.upper_bounds[layout.dispersion] = MAX_LOG_PHI
        return layout

    @staticmethod
    def build_distribution(predictors: Predictors) -> dist.Distribution:
        from cramed_prob.models.mediator_families.zero_inflated_counts import ZeroInflatedCounts

        return ZeroInflatedCounts(*predictors)

    def initialise_parameters(
        self, values: np.ndarray, design: Design, weights: np.ndarray, free: np.ndarray
    ) -> np.ndarray:
        """Use slopes of 0, the rate of the non-zero samples, and 80% of the zeros as absence."""
        layout, depth, start = design.layout, np.exp(design.log_depth), np.zeros(free.shape)
        present = weights * np.where(free[:, layout.absence.intercept, None], values > 0, True)
        rate = ((values * weights).sum(1) + 0.5) / (present @ depth + depth.mean() / 2)
        absence = 0.8 * (1 - present.sum(1) / weights.sum(1)) + 0.01
        start[:, layout.abundance.intercept] = np.log(rate)
        start[:, layout.absence.intercept] = logit(absence)
        return start

    def get_model_names(self, free: np.ndarray, layout: ParameterLayout) -> np.ndarray:
        has_absence, has_dispersion = free[:, [layout.absence.intercept, layout.dispersion]].T
        return np.array(["poisson", "nb", "zip", "zinb"])[2 * has_absence + has_dispersion]

    def draw_values(
        self, predictors: Predictors, rng: Generator, draw_count: int | None = None
    ) -> np.ndarray:
        log_mean, gate_logit, log_phi = predictors
        shape = log_mean.shape if draw_count is None else (draw_count, *log_mean.shape)
        present = np.flatnonzero(rng.random(shape) >= expit(gate_logit))
        cells = present if draw_count is None else present % log_mean.size
        # NumPy's gamma sampler is faster with a scalar shape.
        log_phi = log_phi.ravel()[0 if log_phi.size == 1 else cells // shape[-1]]
        counts = np.zeros(shape)
        counts.ravel()[present] = _draw_negative_binomial(log_mean.ravel()[cells], log_phi, rng)
        return counts

    def draw_present_pairs(
        self, first: Predictors, second: Predictors, rng: Generator, draw_count: int
    ) -> ArrayPair:
        """Draw at the larger mean, and obtain the other count by binomial thinning."""
        log_mean = np.maximum(first.abundance, second.abundance)
        log_means = np.broadcast_to(log_mean, (draw_count, *log_mean.shape))
        larger = _draw_negative_binomial(log_means, first.dispersion, rng)
        log_ratio = second.abundance - first.abundance
        smaller = rng.binomial(larger, np.exp(-np.abs(log_ratio)))
        return np.where(log_ratio <= 0, larger, smaller), np.where(log_ratio >= 0, larger, smaller)

    def compute_cdf(self, values: np.ndarray, predictors: Predictors) -> np.ndarray:
        log_mean, gate_logit, log_phi = predictors
        counts = np.floor(np.maximum(values, 0))
        present_cdf = betaincc(counts + 1, np.exp(log_phi), expit(log_mean - log_phi))
        return np.where(values < 0, 0.0, expit(gate_logit) + expit(-gate_logit) * present_cdf)

    def compute_moments(self, predictors: Predictors) -> ArrayPair:
        log_mean, gate_logit, log_phi = predictors
        present_mean = np.exp(np.minimum(log_mean, 300.0))
        mean = expit(-gate_logit) * present_mean
        return mean, mean * (1 + present_mean * (expit(gate_logit) + np.exp(-log_phi)))

    def compute_component_means(
        self, predictors: Predictors, log_depth: np.ndarray, scale: Scale
    ) -> ArrayPair:
        log_mean, gate_logit, log_phi = predictors
        if scale == "counts":
            return expit(gate_logit), np.exp(log_mean)
        # E log(1 + cM) is the integral of (1 - E exp(-tcM)) exp(-t) / t over t > 0.
        nodes, node_weights = _build_quadrature(float(np.median(log_depth)))
        thinning = -np.expm1(-nodes[:, None] * compute_depth_factors(log_depth))
        odds = np.exp(log_mean - log_phi)[..., None, :] * thinning
        integrand = -np.expm1(-np.exp(log_phi)[..., None] * np.log1p(odds))
        return expit(gate_logit), node_weights @ integrand

    def compute_absence_posterior(self, values: np.ndarray, predictors: Predictors) -> np.ndarray:
        log_mean, gate_logit, log_phi = predictors
        log_zero_probability = -np.exp(log_phi) * np.logaddexp(0.0, log_mean - log_phi)
        absence = expit(gate_logit - np.maximum(log_zero_probability, -1e6))
        return np.where(values == 0, absence, 0.0)

    def compute_derivatives(self, values: np.ndarray, predictors: Predictors) -> np.ndarray:
        out = np.empty((len(values), 10, values.shape[1]))
        arrays = values, predictors.abundance, predictors.absence, predictors.dispersion[:, 0]
        differentiate_counts(*(np.require(each, float, ["C", "W"]) for each in arrays), out)
        return out


def _draw_negative_binomial(
    log_mean: np.ndarray, log_phi: np.ndarray, rng: Generator
) -> np.ndarray:
    """Draw from the gamma-Poisson mixture, in the shape of `log_mean`."""
    rates = rng.standard_gamma(np.exp(log_phi), log_mean.shape)
    rates *= np.exp(np.minimum(log_mean - log_phi, 600.0))
    return rng.poisson(np.minimum(rates, _MAX_POISSON_RATE))


def _build_quadrature(log_median_depth: float) -> ArrayPair:
    """Return nodes t and weights for integrals of f(t) exp(-t) / t over t > 0.

    The nodes are evenly spaced in log t down to one read at the median depth. Below that
    breakpoint f is linear in t, and the spacing grows double-exponentially.
    """
    log_breakpoint = -max(log_median_depth, 5.0) - 2.0
    grid, step = np.linspace(log_breakpoint - 2.5, 3.0, _NODE_COUNT, retstep=True)
    correction = np.exp(log_breakpoint - grid)
    nodes = np.exp(grid - correction)
    return nodes, step * (1 + correction) * np.exp(-nodes)
