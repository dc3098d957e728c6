"""The log densities of the NumPyro models at each posterior draw."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from numpyro import handlers
from scipy.stats import norm

from cramed_prob.core.compilation import MODEL_TRACE_LOCK
from cramed_prob.core.devices import configure_jax
from cramed_prob.models.outcome import outcome_model
from cramed_prob.models.outcome_families import OutcomeFamily
from cramed_prob.models.outcome_priors import OutcomePriors
from cramed_prob.models.padding import compute_padded_length, pad_samples
from cramed_prob.posterior.outcome_draws import OutcomeDraws, OutcomeProblem
from cramed_prob.posterior.sampler import PosteriorProblem, SamplerState, stack_taxon_draws
from cramed_prob.resampling.nesting import Grouping

_BLOCK_DRAWS = 250
_CLASS_SITES = "exposure_associated", "counts", "outcome_associated", "terms", "slab_beta"


class LogDensities(NamedTuple):
    """Each has leading axes (chain, draw). The outcome's are on the standardised scale."""

    outcome_priors: dict[str, np.ndarray]  # by top-level site of `outcome_model`
    mediator_priors: dict[str, np.ndarray]  # by site of `mediator_model`, per reported taxon
    outcome: np.ndarray  # per sample
    total: np.ndarray


def compute_log_densities(problem: PosteriorProblem, state: SamplerState) -> LogDensities:
    """Return the densities, without those of clusters' intercepts and of fixed entries."""
    sites = _compute_outcome_sites(problem.model.problem, state.outcome)
    outcome = sites.pop("outcome")
    sites["terms"] = state.outcome.in_model * problem.model.problem.term_evidence
    sites = {name: values.sum(-1) for name, values in sites.items()}
    sampled, free = stack_taxon_draws(state.taxa, "sampled"), problem.fits.free[problem.reported]
    means, scales, shift = problem.compute_mediator_priors()
    priors = norm.logpdf(sampled @ shift.T, means, scales)
    by_taxon = -stack_taxon_draws(state.taxa, "potential_energy") - (priors * ~free).sum(-1)
    mediator_sites = problem.result.study.design.layout.split_sites(priors * free)
    return LogDensities(
        {name: values for name, values in sites.items() if name not in _CLASS_SITES},
        {name: each.reshape(*by_taxon.shape, -1).sum(-1) for name, each in mediator_sites.items()},
        outcome,
        sum(sites.values()) + outcome.sum(-1) + by_taxon.sum(-1),
    )


def _compute_outcome_sites(problem: OutcomeProblem, draws: OutcomeDraws) -> dict[str, np.ndarray]:
    """Return (chain, draw, elements) for each site, with the sites over taxa summed.

    Columns, samples and draws are padded to a few lengths, so that a new table compiles nothing.
    """
    shape, beta, classes = draws.diverging.shape, draws.slab_beta * draws.in_model, draws.classes
    scalars, vectors = dict(draws.parameters), {"fixed": draws.fixed}
    log_bayes_factors = None
    if problem.family.has_gibbs_step:
        scalars |= classes.hyperparameters
        vectors["exposure_associated"] = classes.exposure_associated
        vectors["outcome_associated"] = classes.outcome_associated
        vectors["slab_beta"], log_bayes_factors = beta, pad_samples(problem.log_bayes_factors)
    else:
        vectors["beta"] = beta
    if draws.cluster_sd is not None and draws.intercepts is not None:
        # Only the sum of the levels' intercepts is drawn. It takes the first level's site.
        for index, sd in enumerate(np.moveaxis(draws.cluster_sd, -1, 0)):
            scalars[f"cluster_sd_{index}"] = sd
            vectors[f"intercept_{index}"] = np.where(index == 0, draws.intercepts, 0.0)
    scalars, vectors, beta = jax.tree.map(
        lambda values: values.reshape(-1, *values.shape[2:]), (scalars, vectors, beta)
    )
    fixed_columns, taxon_columns = map(
        pad_samples, np.split(problem.x, [problem.fixed_count], axis=1)
    )
    rows = np.arange(compute_padded_length(len(problem.x))) % len(problem.x)
    x = np.hstack([fixed_columns, taxon_columns])[rows]
    beta_shapes = problem.priors.compute_beta_shapes(problem.taxon_count)
    priors = vars(problem.priors) | {"beta_shapes": beta_shapes}

    def compute_block(data: tuple, indices: np.ndarray) -> dict[str, np.ndarray]:
        values = {name: 1.0 * each[indices] for name, each in scalars.items()}
        values |= {name: pad_samples(each[indices]) for name, each in vectors.items()}
        sites = _evaluate_sites(
            problem.family, taxon_columns.shape[1], len(problem.levels), data, values
        )
        sites = {name: np.reshape(np.asarray(sites[name]), (len(indices), -1)) for name in sites}
        for name in sites.keys() & {*_CLASS_SITES, "beta"}:
            # The coefficient of a taxon outside the model is integrated out.
            is_counted = beta[indices] != 0 if name.endswith("beta") else True
            sites[name] = sites[name][:, : problem.taxon_count].sum(
                1, where=is_counted, keepdims=True
            )
        sites["fixed"] = sites["fixed"][:, : problem.fixed_count]
        return sites | {"outcome": sites["outcome"][:, : len(problem.x)]}

    count = len(beta)
    blocks = (np.arange(count + -count % _BLOCK_DRAWS) % count).reshape(-1, _BLOCK_DRAWS)
    with configure_jax():
        data = jax.device_put((x, priors, log_bayes_factors, 1.0 * problem.y[rows]))
        parts = [compute_block(data, indices) for indices in blocks]
    return {
        name: np.concatenate([part[name] for part in parts])[:count].reshape(*shape, -1)
        for name in parts[0]
    }


@dataclass(frozen=True)
class _PaddedPriors(OutcomePriors):
    """Priors that keep the beta shapes of the number of taxa before padding."""

    beta_shapes: Any = None

    def compute_beta_shapes(self, taxon_count: int) -> np.ndarray:
        return self.beta_shapes


@partial(jax.jit, static_argnums=(0, 1, 2))
@partial(jax.vmap, in_axes=(None, None, None, None, 0))
def _evaluate_sites(
    family: OutcomeFamily, taxon_count: int, level_count: int, data: tuple, values: dict[str, Any]
) -> dict[str, jax.Array]:
    x, priors, log_bayes_factors, y = data
    levels = [Grouping(np.arange(len(x)))] * level_count
    with MODEL_TRACE_LOCK, handlers.trace() as sites, handlers.substitute(data=values):
        outcome_model(x, taxon_count, family, _PaddedPriors(**priors), log_bayes_factors, y, levels)
    samples = {name: site for name, site in sites.items() if site["type"] == "sample"}
    return {
        name: site["fn"].log_prob(site["value"])
        for name, site in samples.items()
        if not name.startswith("intercept_")
    }
