"""An overdispersed count with a log link. Effects are differences in the mean count."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import betainc, betaln, digamma, expit, zeta

from cramed_prob.models.outcome_families.logistic_terms import LogisticTerm, LogisticTermFamily
from cramed_prob.models.outcome_priors import OutcomePriors

if TYPE_CHECKING:
    import numpyro.distributions as dist

_PHI_MEDIAN, _LOG_PHI_SD = math.e, 3.0
_CAP_PER_PHI, _MIN_CAP = 10.0, 15.0


@dataclass(frozen=True)
class NegativeBinomialFamily(LogisticTermFamily):
    name = "negative_binomial"

    mean_count: float = 1.0  # the mean where the linear predictor is 0
    predictor_scale: float = 1.0

    def adapt_to_response(self, response: np.ndarray) -> Self:
        """Centre the priors on the counts' mean, and scale them to their log-scale spread."""
        scale = math.sqrt(math.log1p(response.var() / response.mean() ** 2))
        return replace(self, mean_count=float(response.mean()), predictor_scale=scale)

    def get_prior_settings(self, priors: OutcomePriors) -> dict[str, tuple[float, float]]:
        return {"phi": (_PHI_MEDIAN, _LOG_PHI_SD)}

    def build_distribution(self, linear: Any, **parameters: Any) -> dist.Distribution:
        import jax.numpy as jnp
        import numpyro.distributions as dist

        phi = parameters["phi"]
        return dist.NegativeBinomialLogits(phi, linear + jnp.log(self.mean_count / phi))

    def compute_mean(self, linear: np.ndarray) -> np.ndarray:
        return self.mean_count * np.exp(linear)

    def compute_slope(self, linear: np.ndarray) -> np.ndarray:
        return self.compute_mean(linear)

    def compute_marginal_terms(self, variance: np.ndarray) -> tuple[Any, Any]:
        return 1.0, variance / 2

    def compute_working_response(self, response: np.ndarray) -> np.ndarray:
        """Return a shifted logarithm, which has a slope of about 1 in the linear predictor."""
        shift = 1 + self.mean_count / 4
        return np.log(response + shift) * (1 + shift / self.mean_count)

    def count_effective_samples(self, response: np.ndarray) -> int:
        return int(np.count_nonzero(response))

    def initialise_parameters(self, response: np.ndarray) -> dict[str, float]:
        variance = response.var() / self.mean_count**2
        return {"phi": 1 / max(variance - 1 / self.mean_count, variance / 10, 1e-9)}

    def approximate_errors(self, response: np.ndarray) -> np.ndarray:
        return np.array([2 / np.sqrt(self.count_effective_samples(response) + 1)])

    def compute_log_likelihoods(
        self, response: np.ndarray, linear: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        z = linear - np.log(values / self.mean_count)
        constant = -betaln(response + 1, values) - np.log(response + values)
        return constant - response * np.logaddexp(0, -z) - values * np.logaddexp(0, z)

    def build_terms(self, response: np.ndarray, values: np.ndarray) -> list[LogisticTerm]:
        """Return the exact term, but approximate that of a count far above phi.

        The exact one would slow the chains in proportion to count / phi. As a function of the
        predictor it is the density of a logit-beta(count, phi) variable. That with a capped count
        replaces it, moved and scaled to the same mean and variance.
        """
        cap = _MIN_CAP + _CAP_PER_PHI * values
        capped, large = np.minimum(response, cap), np.maximum(response, cap)
        variance = zeta(2, values)  # the trigamma function; about 1 / (x - 0.5) for large x
        slope = np.sqrt((variance + 1 / (cap - 0.5)) / (variance + 1 / (large - 0.5)))
        shift = digamma(large) - digamma(values) - (digamma(cap) - digamma(values)) / slope
        centre = np.log(values / self.mean_count) + shift
        return [LogisticTerm(capped, capped + values, centre, slope)]

    def compute_cdf_limits(
        self, response: np.ndarray, linear: np.ndarray, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        probability = expit(np.log(values / self.mean_count) - linear)
        lower = betainc(values, np.maximum(response, 1), probability) * (response > 0)
        return lower, betainc(values, response + 1, probability)
