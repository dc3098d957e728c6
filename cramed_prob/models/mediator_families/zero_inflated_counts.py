"""The zero-inflated negative binomial distribution, in a form that is cheap to differentiate."""

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from jax.typing import ArrayLike
from numpyro.distributions import constraints

from cramed_prob.models.mediator_families.zinb_derivatives import STIRLING_SERIES, STIRLING_SHIFT

_MAX_GATE_LOGIT = 300.0  # above this, the second derivative overflows


class ZeroInflatedCounts(dist.Distribution):
    """Absent with log-odds `gate_logit`, else negative binomial with the given mean and shape.

    It equals NumPyro's `ZeroInflatedDistribution(NegativeBinomialLogits(...))`, but needs no
    polygamma function for its second derivative, and stays exact in the Poisson limit.
    """

    arg_constraints = dict.fromkeys(["log_mean", "gate_logit", "log_phi"], constraints.real)
    support = constraints.nonnegative_integer

    def __init__(self, log_mean: ArrayLike, gate_logit: ArrayLike, log_phi: ArrayLike) -> None:
        arrays = [jnp.asarray(value) for value in (log_mean, gate_logit, log_phi)]
        self.log_mean, self.gate_logit, self.log_phi = arrays
        super().__init__(jnp.broadcast_shapes(*map(jnp.shape, arrays)), validate_args=False)

    def log_prob(self, value: Array) -> Array:
        phi = jnp.exp(self.log_phi)
        log_kernel = -(value + phi) * jnp.log1p(jnp.exp(self.log_mean - self.log_phi))
        gate = jnp.minimum(self.gate_logit, _MAX_GATE_LOGIT)
        maximum = jax.lax.stop_gradient(jnp.maximum(gate, log_kernel))
        log_zero = maximum + jnp.log(jnp.exp(gate - maximum) + jnp.exp(log_kernel - maximum))
        log_coefficient = _compute_log_gamma_ratio(value, phi) - _compute_log_gamma_ratio(value, 1)
        log_positive = log_coefficient + value * self.log_mean + log_kernel
        return jnp.where(value == 0, log_zero, log_positive) - jnp.log1p(jnp.exp(gate))

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        present = dist.NegativeBinomialLogits(jnp.exp(self.log_phi), self.log_mean - self.log_phi)
        counts = dist.ZeroInflatedDistribution(present, gate_logits=self.gate_logit)
        return counts.sample(key, sample_shape)


def _compute_log_gamma_ratio(count: Array, phi: Array | float) -> Array:
    """Return log(Gamma(count + phi) / (Gamma(phi) phi^count)), by a shifted Stirling series."""
    shifted = phi + STIRLING_SHIFT
    shift_factor = 1 + count * (1 / phi)
    for step in range(1, STIRLING_SHIFT):
        shift_factor *= 1 + count * (1 / (phi + step))
    return (
        (count + shifted - 0.5) * jnp.log1p(count * (1 / shifted))
        + count * (jnp.log1p(STIRLING_SHIFT / phi) - 1)
        + (_sum_stirling_series(count + shifted) - _sum_stirling_series(shifted))
        - jnp.log(shift_factor)
    )


def _sum_stirling_series(x: Array | float) -> Array | float:
    inverse, total = 1 / x, 0.0
    for coefficient in STIRLING_SERIES.tolist():
        total = total * (inverse * inverse) + coefficient
    return total * inverse
