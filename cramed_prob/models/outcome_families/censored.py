"""The base of the families with logistic noise whose values may be censored on one side.

The response is (samples, 2): each value, and 1 where that is only a bound.
"""

import math
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy.special import expit, logit

from cramed_prob.models.kaplan_meier import compute_rank_scores, estimate_kaplan_meier
from cramed_prob.models.outcome_families.logistic_terms import LogisticTerm, LogisticTermFamily
from cramed_prob.models.outcome_priors import OutcomePriors

if TYPE_CHECKING:
    import numpyro.distributions as dist

LOGISTIC_SD = math.pi / math.sqrt(3)
_LOG_SIGMA_SD = 2.0


class CensoredFamily(LogisticTermFamily):
    direction: ClassVar[int]  # 1 if a censored value lies above its bound, -1 if below

    def get_prior_settings(self, priors: OutcomePriors) -> dict[str, tuple[float, float]]:
        return {"sigma": (priors.sigma / LOGISTIC_SD, _LOG_SIGMA_SD)}

    def build_distribution(self, linear: Any, **parameters: Any) -> dist.Distribution:
        import numpyro.distributions as dist

        return dist.Logistic(linear, parameters["sigma"])

    def build_observation(
        self, distribution: dist.Distribution, response: Any
    ) -> tuple[dist.Distribution, Any]:
        import numpyro.distributions as dist

        is_right = self.direction > 0
        censor = dist.RightCensoredDistribution if is_right else dist.LeftCensoredDistribution
        return censor(distribution, response[:, 1] > 0), response[:, 0]

    def compute_mean(self, linear: np.ndarray) -> np.ndarray:
        return linear

    def compute_location_and_scale(self, response: np.ndarray) -> tuple[float, float]:
        """Fit a line to the logistic probability plot of the Kaplan-Meier estimate."""
        values, is_censored = self.direction * response[:, 0], response[:, 1] > 0
        curve = estimate_kaplan_meier(values, is_censored)
        mass = curve.previous_survival - curve.survival
        if (is_step := mass > 0).sum() < 2:
            return response[:, 0].mean(), response[:, 0].std() or 1.0
        quantiles = -logit((curve.survival + mass / 2)[is_step])
        slope, median = np.polyfit(quantiles, curve.values[is_step], 1, w=np.sqrt(mass[is_step]))
        return self.direction * median, slope * LOGISTIC_SD

    def compute_working_response(self, response: np.ndarray) -> np.ndarray:
        scores = compute_rank_scores(self.direction * response[:, 0], response[:, 1] > 0)
        return self.direction * scores * self.compute_location_and_scale(response)[1] / LOGISTIC_SD

    def count_effective_samples(self, response: np.ndarray) -> int:
        return int(len(response) - response[:, 1].sum())

    def initialise_parameters(self, response: np.ndarray) -> dict[str, float]:
        return {"sigma": 1 / LOGISTIC_SD}

    def approximate_errors(self, response: np.ndarray) -> np.ndarray:
        return np.array([(self.count_effective_samples(response) + 1) ** -0.5])

    def build_terms(self, response: np.ndarray, values: np.ndarray) -> list[LogisticTerm]:
        return [LogisticTerm(1.0, 2 - response[:, 1], response[:, 0], self.direction / values)]

    def compute_log_likelihoods(
        self, response: np.ndarray, linear: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        [term] = self.build_terms(response, values)
        return term.compute_logarithm(linear) - (1 - response[:, 1]) * np.log(values)

    def compute_cdf_limits(
        self, response: np.ndarray, linear: np.ndarray, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        cdf = expit((response[:, 0] - linear) / values)
        other = np.where(response[:, 1], float(self.direction > 0), cdf)
        return np.minimum(cdf, other), np.maximum(cdf, other)
