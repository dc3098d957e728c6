"""A censored regression whose noise scale changes with the exposure.

Without censoring, a wrong scale only affects the errors, which are robust. With it, one scale for
groups that differ in spread biases the difference between their locations.
"""

import numpy as np

from cramed_prob.core.errors import InputError
from cramed_prob.fitting.outcome_modes import find_outcome_mode
from cramed_prob.models.outcome_families import OutcomeFamily
from cramed_prob.models.outcome_families.censored import CensoredFamily
from cramed_prob.models.outcome_priors import OutcomePriors
from cramed_prob.resampling import ResamplingScheme

_MIN_SCALE_Z = 1.5  # lenient, because a needless second scale costs little precision
_LOG_RATIO_SD = 0.5  # prior, per standard deviation of the exposure
_MIN_UNCENSORED_COUNT = 10  # on each side of the exposure's mean


class UnequalScales(CensoredFamily):
    """`family`, with the scale `sigma * sigma_ratio ** exposure`. It is fitted, never sampled."""

    def __init__(self, family: CensoredFamily, exposure: np.ndarray) -> None:
        self._family, self._exposure = family, exposure

    @property
    def name(self) -> str:
        return self._family.name

    def get_prior_settings(self, priors: OutcomePriors) -> dict[str, tuple[float, float]]:
        return super().get_prior_settings(priors) | {"sigma_ratio": (1.0, _LOG_RATIO_SD)}

    def initialise_parameters(self, response: np.ndarray) -> dict[str, float]:
        return super().initialise_parameters(response) | {"sigma_ratio": 1.0}

    def compute_log_likelihoods(
        self, response: np.ndarray, linear: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        sigma = values[..., :1] * values[..., 1:] ** self._exposure
        return self._family.compute_log_likelihoods(response, linear, sigma)


def select_scale_model(
    x: np.ndarray, y: np.ndarray, family: OutcomeFamily, scheme: ResamplingScheme
) -> OutcomeFamily:
    """Return `family`, or `UnequalScales` if the data favour it. `x` ends with the exposure."""
    if not isinstance(family, CensoredFamily):
        return family
    exposure, is_uncensored = x[:, -1].copy(), y[:, 1] == 0
    uncensored_counts = np.bincount(exposure[is_uncensored] > 0, minlength=2)
    if is_uncensored.all() or uncensored_counts.min() < _MIN_UNCENSORED_COUNT:
        return family
    extended = UnequalScales(family, exposure)
    try:
        parameters = find_outcome_mode(x, y, extended).parameters
    except InputError:  # the data do not determine a second scale
        return family
    assert parameters is not None
    error = np.linalg.norm(scheme.aggregate_influence(parameters.influence[-1]))
    return extended if abs(parameters.logs[-1]) > _MIN_SCALE_Z * error else family
