"""A right-censored time, by a log-logistic accelerated failure time model.

The response is the log of the time, so the effects are log time ratios.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from cramed_prob.models.outcome_families.censored import CensoredFamily

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
_TAIL = 14.0  # a logistic or an exponential tail this long holds under 1e-6


@dataclass(frozen=True)
class SurvivalFamily(CensoredFamily):
    name = "survival"
    description = "log-logistic accelerated failure time"
    direction = 1

    event: str = "event"  # the column and the value that mark it
    horizon: float = 1.0  # of the restricted mean survival time

    def encode_response(self, values: np.ndarray) -> np.ndarray:
        return np.log(values)

    def describe_effect_unit(self, outcome_name: str, event: str | None) -> str:
        return f"log {outcome_name}"

    def compute_survival(
        self, log_time: np.ndarray, linear: np.ndarray, sigma: np.ndarray
    ) -> np.ndarray:
        return expit((linear - log_time) / sigma)

    def compute_restricted_mean(self, linear: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """Integrate the survival function from 0 to the horizon, by quadrature in log time."""
        linear, sigma = linear[..., None], sigma[..., None]
        upper = np.minimum(np.log(self.horizon), linear + _TAIL * sigma)
        lower = np.clip(linear - _TAIL * sigma, upper - _TAIL, upper)
        log_time = lower + (upper - lower) * (_NODES + 1) / 2
        area = np.exp(log_time) * self.compute_survival(log_time, linear, sigma) * (upper - lower)
        return np.exp(lower[..., 0]) + area @ _WEIGHTS / 2
