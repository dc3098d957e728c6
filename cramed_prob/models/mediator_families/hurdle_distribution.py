"""The hurdle log-normal distribution, as a function of the mediator model's predictors."""

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array

from cramed_prob.models.mediator import Predictors


class LogitHurdleLogNormal(dist.HurdleLogNormal):
    """NumPyro's distribution, with the gate as log-odds so that it is exact near 0 and 1."""

    pytree_data_fields = ("gate_logit",)

    def __init__(self, predictors: Predictors) -> None:
        location, self.gate_logit, log_phi = predictors
        gate = jax.nn.sigmoid(self.gate_logit)
        super().__init__(gate, location, jnp.exp(-log_phi / 2), validate_args=False)

    def log_prob(self, value: Array) -> Array:
        log_positive = self.base_dist.log_prob(jnp.where(value > 0, value, 1.0))
        log_presence = -jax.nn.softplus(self.gate_logit)
        return log_presence + jnp.where(value > 0, log_positive, self.gate_logit)
