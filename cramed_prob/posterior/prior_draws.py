"""Draws of the parameters and the effects from the priors."""

from typing import NamedTuple

import jax
import numpy as np
from numpyro.infer import Predictive

from cramed_prob.core.compilation import MODEL_TRACE_LOCK
from cramed_prob.core.devices import configure_jax
from cramed_prob.effects.decomposition import Decomposer, Effects
from cramed_prob.models.outcome import outcome_model
from cramed_prob.posterior.outcome_draws import ClassDraws, OutcomeDraws
from cramed_prob.posterior.sampler import PosteriorProblem

_SHAPE = 1, 500  # chains, draws


class ModelDraws(NamedTuple):
    """Prior or posterior draws, with leading axes (chain, draw)."""

    params: np.ndarray  # of the reported taxa's count models
    outcome: OutcomeDraws
    effects: Effects


def draw_priors(
    problem: PosteriorProblem, template: OutcomeDraws, rng: np.random.Generator
) -> ModelDraws:
    """Draw each site that `template`, the posterior's draws, has."""
    result, (means, scales, shift) = problem.result, problem.compute_mediator_priors()
    layout = result.procedure.mediator_family.build_layout(result.study.design)
    params = rng.normal(means, scales, (*_SHAPE, *means.shape)) @ np.linalg.inv(shift).T
    params = np.where(problem.fits.free[problem.reported], params, layout.fixed_values)
    model = problem.model.problem
    with configure_jax(), MODEL_TRACE_LOCK:
        predict = Predictive(outcome_model, num_samples=_SHAPE[1], parallel=True)
        sites = predict(jax.random.PRNGKey(rng.integers(2**31)), *model)
        sites = {name: np.asarray(values)[None] for name, values in sites.items()}
    is_changed, is_included = sites["exposure_associated"] > 0, sites["outcome_associated"] > 0
    hyperparameters = {name: sites[name] for name in template.classes.hyperparameters}
    probabilities = is_changed.mean(1), is_included.mean(1), (is_changed & is_included).mean(1)
    classes = ClassDraws(is_changed, is_included, *probabilities, hyperparameters)
    parameters = {name: sites[name] for name in template.parameters}
    coefficients = sites["fixed"], sites["slab_beta"], is_included
    outcome = OutcomeDraws(*coefficients, parameters, classes, np.zeros(_SHAPE, bool))
    if levels := [*enumerate(model.levels)]:
        by_level = [sites[f"intercept_{index}"][..., level.codes] for index, level in levels]
        outcome = outcome._replace(
            cluster_sd=np.stack([sites[f"cluster_sd_{index}"] for index, _ in levels], -1),
            intercepts=np.sum(by_level, 0),
        )
    effects = _compute_effects(problem, params[0], outcome.marginalise(model.family))
    return ModelDraws(params, outcome, effects)


def _compute_effects(
    problem: PosteriorProblem, params: np.ndarray, outcome: OutcomeDraws
) -> Effects:
    """Return the effects given the observed taxa. The observed outcome gives only their unit."""
    result, design, coef = problem.result, problem.design, outcome.coef[0]
    decomposer = Decomposer(result, result.regression, design.taxa, problem.reported)
    own_beta = design.rescale_beta(outcome.slab_beta[0], design.taxa)
    effects = decomposer.compute_effects(design.convert_to_data_units(coef), params, None, own_beta)
    mean = design.family.compute_mean(coef @ design.x.T) * design.y_scale
    total = np.vecdot(mean, decomposer.contrast.perturb_weights(np.zeros(mean.shape)))
    effects = effects._replace(nde=total - effects.nie_total, conditional=effects.nie[:, :0])
    return Effects(*(values[None] for values in effects))
