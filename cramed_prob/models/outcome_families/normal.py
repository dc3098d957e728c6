"""A continuous outcome with normal noise."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from cramed_prob.core.compilation import compile_kernel
from cramed_prob.models.outcome_families.protocol import (
    OutcomeFamily,
    Parameters,
    WorkingRegression,
)
from cramed_prob.models.outcome_priors import OutcomePriors

if TYPE_CHECKING:
    import numpyro.distributions as dist

_MIN_SIGMA = 1e-5  # for an outcome with no noise


class NormalFamily(OutcomeFamily):
    name = "normal"
    is_linear = True

    def build_parameter_priors(self, priors: OutcomePriors) -> dict[str, dist.Distribution]:
        import numpyro.distributions as dist

        return {"sigma": dist.HalfNormal(priors.sigma)}

    def build_distribution(self, linear: Any, **parameters: Any) -> dist.Distribution:
        import numpyro.distributions as dist

        return dist.Normal(linear, parameters["sigma"])

    def compute_mean(self, linear: np.ndarray) -> np.ndarray:
        return linear

    def initialise_parameters(self, response: np.ndarray) -> dict[str, float]:
        return {"sigma": 1.0}

    def draw_working_regression(
        self,
        response: np.ndarray,
        linear: np.ndarray,
        parameters: Parameters,
        priors: OutcomePriors,
        rng: np.random.Generator,
    ) -> WorkingRegression:
        sums_of_squares = ((response - linear) ** 2).sum(1)
        sigma = np.array(
            [
                draw_noise_scale(total, len(response), current, float(priors.sigma), rng)
                for total, current in zip(sums_of_squares, parameters["sigma"], strict=True)
            ]
        )
        precision = np.repeat(sigma[:, None] ** -2, len(response), 1)
        return WorkingRegression(response, precision, {"sigma": sigma})


@compile_kernel(error_model="numpy", fastmath={"contract"})
def draw_noise_scale(
    sum_of_squares: float,
    sample_count: int,
    sigma: float,
    prior_scale: float,
    rng: np.random.Generator,
) -> float:
    """Update `sigma`, given the weighted sum of squared residuals.

    The proposal is the conditional under a flat prior, so the half-normal's ratio accepts it.
    """
    variance = sum_of_squares / 2 / rng.standard_gamma((sample_count - 1) / 2)
    if rng.random() < math.exp((sigma * sigma - variance) / (2 * prior_scale * prior_scale)):
        return max(math.sqrt(variance), _MIN_SIGMA)
    return sigma
