"""An ordered outcome, by the proportional-odds model. Effects are log cumulative odds ratios.

The response is each level's index. One cutpoint is 0, and the parameters are the gaps between them.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import expit, logit

from cramed_prob.models.kaplan_meier import compute_rank_scores
from cramed_prob.models.outcome_families.censored import LOGISTIC_SD
from cramed_prob.models.outcome_families.logistic_terms import LogisticTerm, LogisticTermFamily
from cramed_prob.models.outcome_priors import OutcomePriors

if TYPE_CHECKING:
    import numpyro.distributions as dist

_CUTPOINT_RANGE, _LOG_GAP_SD = 5.0, 2.0


@dataclass(frozen=True)
class OrdinalFamily(LogisticTermFamily):
    name = "ordinal"
    description = "proportional-odds"
    predictor_scale = 2.0

    levels: tuple[str, ...] = ("0", "1", "2", "3")
    anchor: int = 1  # the index of the cutpoint that is 0

    def adapt_to_response(self, response: np.ndarray) -> Self:
        """Anchor the cutpoint nearest the median, on which the intercept's prior is centred."""
        return replace(self, anchor=int(np.abs(self._compute_marginal_logits(response)).argmin()))

    def get_prior_settings(self, priors: OutcomePriors) -> dict[str, tuple[float, float]]:
        prior = _CUTPOINT_RANGE / len(self.levels), _LOG_GAP_SD
        return dict.fromkeys(self._gap_names, prior)

    def build_distribution(self, linear: Any, **parameters: Any) -> dist.Distribution:
        import jax.numpy as jnp
        import numpyro.distributions as dist

        gaps = jnp.broadcast_arrays(0.0, *(parameters[name] for name in self._gap_names))
        cutpoints = jnp.cumsum(jnp.stack(gaps, -1), -1)
        return dist.OrderedLogistic(linear, cutpoints - cutpoints[..., self.anchor, None])

    def build_observation(
        self, distribution: dist.Distribution, response: Any
    ) -> tuple[dist.Distribution, Any]:
        return distribution, response.astype(int)

    def compute_mean(self, linear: np.ndarray) -> np.ndarray:
        """Return the mean of the latent variable."""
        return linear

    def compute_attenuation(self, taxon_variance: np.ndarray) -> np.ndarray:
        return 1 / np.sqrt(1 + taxon_variance / LOGISTIC_SD**2)

    def compute_marginal_terms(self, variance: np.ndarray) -> tuple[Any, Any]:
        return self.compute_attenuation(variance), 0.0

    def compute_working_response(self, response: np.ndarray) -> np.ndarray:
        return compute_rank_scores(response, np.zeros(len(response), bool))

    def count_effective_samples(self, response: np.ndarray) -> int:
        """Return the samples outside the most frequent level, as for a binary outcome."""
        return int(len(response) - self._count_levels(response).max())

    def describe_effect_unit(self, outcome_name: str, event: str | None) -> str:
        return f"log odds of a higher {outcome_name}"

    def initialise_parameters(self, response: np.ndarray) -> dict[str, float]:
        gaps = np.diff(self._compute_marginal_logits(response))
        return dict(zip(self._gap_names, gaps, strict=True))

    def approximate_errors(self, response: np.ndarray) -> np.ndarray:
        return (self._count_levels(response)[1:-1] + 1) ** -0.5

    def build_terms(self, response: np.ndarray, values: np.ndarray) -> list[LogisticTerm]:
        """A level's probability is P(above its lower cutpoint) P(below its upper) (1 - e^-gap)."""
        index, zero = response.astype(int), np.zeros((*values.shape[:-1], 1))
        # The outer two entries are placeholders, whose terms have no trials.
        cutpoints = np.concatenate([zero, zero, values, zero], -1).cumsum(-1)
        cutpoints -= cutpoints[..., [self.anchor + 1]]
        has_lower, has_upper = 1.0 * (index > 0), 1.0 * (index < len(self.levels) - 1)
        return [
            LogisticTerm(has_lower, has_lower, cutpoints.take(index, -1)),
            LogisticTerm(0.0, has_upper, cutpoints.take(index + 1, -1)),
        ]

    def compute_log_likelihoods(
        self, response: np.ndarray, linear: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        lower, upper = self.build_terms(response, values)
        zero = np.zeros((*values.shape[:-1], 1))
        constants = np.concatenate([zero, np.log(-np.expm1(-values)), zero], -1)
        constant = constants.take(response.astype(int), -1)
        return lower.compute_logarithm(linear) + upper.compute_logarithm(linear) + constant

    def compute_cdf_limits(
        self, response: np.ndarray, linear: np.ndarray, values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = self.build_terms(response, values)
        return (
            np.where(lower.trials, expit(lower.centre - linear), 0.0),
            np.where(upper.trials, expit(upper.centre - linear), 1.0),
        )

    @property
    def _gap_names(self) -> list[str]:
        return [f"gap{index}" for index in range(1, len(self.levels) - 1)]

    def _count_levels(self, response: np.ndarray) -> np.ndarray:
        return np.bincount(response.astype(int), minlength=len(self.levels))

    def _compute_marginal_logits(self, response: np.ndarray) -> np.ndarray:
        totals = np.cumsum(self._count_levels(response) + 0.5)
        return logit(totals[:-1] / totals[-1])
