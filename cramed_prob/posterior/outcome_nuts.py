"""NUTS for `outcome_model` under any family.

NUTS cannot sample the taxa's classes, so it samples the model given which taxa are in it.
A reported taxon outside that set is added to it alone, in a separate run.
"""

import jax
import numpy as np

from cramed_prob.core.devices import configure_jax
from cramed_prob.fitting.outcome_autodiff import maximise_outcome_density
from cramed_prob.models.outcome import OutcomeDensity
from cramed_prob.posterior.nuts import Tuning, compute_matrix_root, run_nuts
from cramed_prob.posterior.outcome_draws import ClassDraws, OutcomeDraws, OutcomeProblem


def sample_by_nuts(
    problem: OutcomeProblem,
    model_taxa: np.ndarray,
    reported: np.ndarray,
    classes: ClassDraws,
    thinning: int,
    rng: np.random.Generator,
) -> OutcomeDraws:
    """Return draws to go with `classes`, and in their shape. More thinning takes finer steps."""
    shape = classes.outcome_associated.shape[:2]

    def sample_model(taxa: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray], np.ndarray]:
        """Return the coefficients of all columns, the family's parameters, and the divergences."""
        columns = np.append(np.arange(problem.fixed_count), problem.fixed_count + taxa)
        density = OutcomeDensity(problem.family, problem.priors, len(taxa))
        data = problem.x[:, columns], problem.y
        mode, covariance = maximise_outcome_density(density, *data)
        tuning = Tuning(mode, compute_matrix_root(covariance), 1 - 0.2 / thinning, thinning)
        draws = run_nuts(density, data, tuning, shape, rng)
        coef = np.zeros((*shape, problem.x.shape[1]))
        coef[..., columns], unconstrained = np.split(draws.sampled, [len(columns)], -1)
        with configure_jax():
            parameters = density.constrain_parameters(np.moveaxis(unconstrained, -1, 0))
        return coef, jax.tree.map(np.asarray, parameters), draws.diverging

    coef, parameters, diverging = sample_model(model_taxa)
    fixed, slab_beta = np.split(coef, [problem.fixed_count], -1)
    for taxon in np.setdiff1d(reported, model_taxa):
        extended_coef, _, extended_diverging = sample_model(np.append(model_taxa, taxon))
        slab_beta[..., taxon] = extended_coef[..., problem.fixed_count + taxon]
        diverging = diverging | extended_diverging
    in_model = np.tile(np.isin(np.arange(problem.taxon_count), model_taxa), (*shape, 1))
    return OutcomeDraws(fixed, slab_beta, in_model, parameters, classes, diverging)
