"""A binary outcome with a logistic link. Effects are differences in risk."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from cramed_prob.models.outcome_families.protocol import (
    OutcomeFamily,
    Parameters,
    WorkingRegression,
)
from cramed_prob.models.outcome_priors import OutcomePriors

if TYPE_CHECKING:
    import numpyro.distributions as dist

_SERIES = 2 * np.pi**2 * (np.arange(6) + 0.5) ** 2


class BernoulliFamily(OutcomeFamily):
    name = "bernoulli"
    has_event = True
    predictor_scale = 2.0
    latent_noise_sd = math.pi / math.sqrt(3)
    max_effect = 1.0

    def build_distribution(self, linear: Any, **parameters: Any) -> dist.Distribution:
        import numpyro.distributions as dist

        return dist.BernoulliLogits(linear)

    def compute_mean(self, linear: np.ndarray) -> np.ndarray:
        return expit(linear)

    def count_effective_samples(self, response: np.ndarray) -> int:
        return int(min(response.sum(), len(response) - response.sum()))

    def draw_working_regression(
        self,
        response: np.ndarray,
        linear: np.ndarray,
        parameters: Parameters,
        priors: OutcomePriors,
        rng: np.random.Generator,
    ) -> WorkingRegression:
        """Draw Polya-Gamma weights (Polson, Scott and Windle 2013)."""
        weights = draw_polya_gamma(1.0, linear, rng)
        return WorkingRegression((response - 0.5) / weights, weights, {})


def draw_polya_gamma(
    shape: np.ndarray | float, linear: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw PG(shape, linear): the first terms of its series of gammas, and the tail's mean."""
    terms = 1 / (_SERIES[:, None, None] + linear**2 / 2)
    size = np.maximum(np.abs(linear), 1e-6)
    deviations = (terms * (rng.standard_gamma(shape, terms.shape) - shape)).sum(0)
    return shape * np.tanh(size / 2) / (2 * size) + deviations
