"""The mode of `outcome_model` for any family, by automatic differentiation."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from cramed_prob.core.devices import configure_jax
from cramed_prob.fitting.modes import OutcomeMode, get_prior_precision, maximise_density
from cramed_prob.models.outcome import OutcomeDensity
from cramed_prob.models.outcome_families import OutcomeFamily
from cramed_prob.models.outcome_priors import OutcomePriors


def find_mode_by_autodiff(
    x: np.ndarray, y: np.ndarray, family: OutcomeFamily, priors: OutcomePriors | None = None
) -> OutcomeMode:
    """Return the mode of the model itself. The influence allows for the family's parameters."""
    density = OutcomeDensity(family, priors or OutcomePriors(), taxon_count=0)
    vector, covariance = maximise_outcome_density(density, x, y)
    with configure_jax():
        derivatives = _differentiate_samples(density, x, y, vector)
    gradients, scores, information = map(np.asarray, derivatives)
    coef, influence = vector[: x.shape[1]], (covariance @ gradients.T)[: x.shape[1]]
    precision = get_prior_precision(family, density.priors)
    return OutcomeMode(coef, scores, np.maximum(information, 0.0), precision, influence)


def maximise_outcome_density(
    density: OutcomeDensity, x: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the vector at the mode, and the inverse curvature there."""
    size = x.shape[1] + len(density.parameter_priors)
    with configure_jax():
        compute_derivatives = partial(_differentiate_density, density, x, y)
        return maximise_density(compute_derivatives, np.zeros(size), density.family)


@partial(jax.jit, static_argnums=0)
def _differentiate_density(density: OutcomeDensity, x: Any, y: Any, vector: Any) -> list[Any]:
    compute_potential = partial(density.compute_potential, (x, y))
    value, gradient = jax.value_and_grad(compute_potential)(vector)
    return [-value, -gradient, -jax.hessian(compute_potential)(vector)]


@partial(jax.jit, static_argnums=0)
def _differentiate_samples(density: OutcomeDensity, x: Any, y: Any, vector: Any) -> list[jax.Array]:
    """Return each sample's gradient, and its score and information in the linear predictor."""

    def compute_log_likelihoods(vector: jax.Array, shift: Any = 0.0) -> jax.Array:
        coef, unconstrained = jnp.split(vector, [x.shape[1]])
        parameters = density.constrain_parameters(unconstrained)
        distribution = density.family.build_distribution(x @ coef + shift, **parameters)
        distribution, observed = density.family.build_observation(distribution, y)
        return distribution.log_prob(observed)

    compute_scores = jax.jacfwd(partial(compute_log_likelihoods, vector))
    gradients, zero = jax.jacfwd(compute_log_likelihoods)(vector), jnp.zeros(())
    return [gradients, compute_scores(zero), -jax.jacfwd(compute_scores)(zero)]
