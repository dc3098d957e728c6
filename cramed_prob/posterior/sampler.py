"""Sample the outcome model and each reported taxon's model separately, and combine the draws."""

from typing import NamedTuple

import numpy as np

from cramed_prob.core.errors import InputError
from cramed_prob.core.random_streams import RandomStream
from cramed_prob.effects.decomposition import TAXON_EFFECTS, Decomposer, Effects
from cramed_prob.fitting.mediators import MediatorFits, MediatorFitter
from cramed_prob.parallel import map_parallel
from cramed_prob.posterior import nuts
from cramed_prob.posterior.classes import (
    JointModel,
    build_joint_model,
    estimate_length_factor,
    sample_joint_model,
)
from cramed_prob.posterior.convergence import MIN_ESS, check_convergence, compute_r_hat_and_ess
from cramed_prob.posterior.effect_draws import draw_effects
from cramed_prob.posterior.joint_design import JointDesign
from cramed_prob.posterior.outcome_draws import OutcomeDraws
from cramed_prob.posterior.outcome_nuts import sample_by_nuts
from cramed_prob.posterior.priors import Priors
from cramed_prob.results.result import Result
from cramed_prob.selection.bayes_factors import compute_exposure_evidence

_MAX_ROUNDS = 6
_MARGIN = 1.5  # a block that is barely within the limits can cause an effect to exceed them
_INITIAL_THINNING, _MIN_THINNING_LIMIT, _MAX_THINNING = 2, 8, 256
_MAX_THINNING_TIMES_TAXA = 2**17  # a step's cost is proportional to the taxa


class PosteriorProblem(NamedTuple):
    """Everything that determines the draws."""

    result: Result
    reported: np.ndarray  # indices into `study.taxa`
    priors: Priors
    shape: tuple[int, int]  # chains, draws
    seed: int
    fits: MediatorFits  # the modes under `priors`
    model: JointModel

    @property
    def design(self) -> JointDesign:
        return self.model.design

    def compute_mediator_priors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the count models' prior means (reported taxa, entries), scales and shift.

        The normal priors are those of `params @ shift.T`.
        """
        priors, design = self.priors.mediator, self.result.study.design
        means = priors.compute_means(self.result.study.counts[self.reported], design)
        shift = design.layout.build_intercept_shift(priors.compute_exposure_centre(design))
        return means, priors.build_scales(design.layout), shift


class TaxonState(NamedTuple):
    tuning: nuts.Tuning
    draws: nuts.NutsDraws


class SamplerState(NamedTuple):
    """The draws after a round of sampling, with leading axes (chain, draw)."""

    round_count: int
    outcome: OutcomeDraws
    taxa: dict[int, TaxonState]  # in the order of `reported`
    effects: Effects


def build_problem(
    result: Result, reported: np.ndarray, priors: Priors, shape: tuple[int, int], seed: int
) -> PosteriorProblem:
    study, fits = result.study, result.fits
    if priors.mediator != result.procedure.priors:
        fitter = MediatorFitter(result.procedure.mediator_family, priors.mediator)
        fits = fitter.fit_taxa(study.counts, study.design)
    evidence = compute_exposure_evidence(study.mediators, result.procedure.mediator_family, fits)
    lasso_beta = result.table.loc[study.taxa, "beta_lasso"].to_numpy()
    inputs = evidence.log_bayes_factors, result.is_duplicate, lasso_beta
    model = build_joint_model(result, priors.outcome, *inputs)
    return PosteriorProblem(result, reported, priors, shape, seed, fits, model)


def run_sampler(problem: PosteriorProblem) -> SamplerState:
    """Sample, then sample again the blocks that have not converged."""
    scales = problem.priors.mediator.build_scales(problem.result.study.design.layout)
    params, covariance, free = problem.fits.params, problem.fits.covariance, problem.fits.free
    tunings = {
        taxon: nuts.build_tuning_at_mode(params[taxon], covariance[taxon], free[taxon], scales)
        for taxon in problem.reported.tolist()
    }
    thinning = _INITIAL_THINNING  # of the outcome's chains
    outcome, taxa = _sample_outcome_chains(problem, thinning), _sample_taxa(problem, 0, tunings)
    state = SamplerState(1, outcome, taxa, _combine_draws(problem, 0, outcome, taxa))
    limit = _MAX_THINNING_TIMES_TAXA // problem.model.problem.taxon_count
    limit = min(max(limit, _MIN_THINNING_LIMIT), _MAX_THINNING)
    for round_index in range(1, _MAX_ROUNDS):
        tunings, outcome_unconverged = _find_unconverged_blocks(problem, state)
        outcome_unconverged &= thinning < limit
        if not tunings and not outcome_unconverged:
            break
        if outcome_unconverged:
            thinning = min(_estimate_thinning_factor(state.effects) * thinning, limit)
            outcome = _sample_outcome_chains(problem, thinning)
        taxa = taxa | _sample_taxa(problem, round_index, tunings)
        effects = _combine_draws(problem, round_index, outcome, taxa)
        state = SamplerState(round_index + 1, outcome, taxa, effects)
    return state


def _estimate_thinning_factor(effects: Effects) -> int:
    """Return by how much to lengthen the chains: R-hat needs about twice the minimum ESS."""
    ess = compute_r_hat_and_ess(np.dstack([effects.nie, effects.nde]))[1].min()
    return max(4, int(min(2 * MIN_ESS, effects.nde.size / 2) / ess))


def stack_taxon_draws(taxa: dict[int, TaxonState], field: str) -> np.ndarray:
    """Return one field of `NutsDraws` with leading axes (chain, draw, reported taxon)."""
    return np.stack([getattr(state.draws, field) for state in taxa.values()], 2)


def _sample_outcome_chains(problem: PosteriorProblem, thinning: int) -> OutcomeDraws:
    draws = sample_joint_model(problem.model, problem.shape, problem.seed, [thinning])
    if problem.design.family.has_gibbs_step:
        return draws
    if problem.model.problem.levels:
        raise InputError(
            f"outcome_family {problem.design.family.name!r} has no Gibbs step, which a posterior "
            "with clusters needs. Use bootstrap, or define its draw_working_regression."
        )
    result, rng = problem.result, RandomStream.OUTCOME_NUTS.create_generator(problem.seed, thinning)
    taxa = result.outcome_fit.taxa, problem.reported[~result.is_duplicate[problem.reported]]
    return sample_by_nuts(problem.model.problem, *taxa, draws.classes, thinning, rng)


def _sample_taxa(
    problem: PosteriorProblem, round_index: int, tunings: dict[int, nuts.Tuning]
) -> dict[int, TaxonState]:
    study, family = problem.result.study, problem.result.procedure.mediator_family
    scales = problem.priors.mediator.build_scales(study.design.layout)
    # Capturing `problem` would send the whole result to each worker.
    seed, free, shape = problem.seed, problem.fits.free, problem.shape
    priors = problem.priors.mediator

    def sample_taxon(task: tuple[int, nuts.Tuning]) -> TaxonState:
        taxon, tuning = task
        model = family, study.counts[taxon], study.design, scales, free[taxon]
        rng = RandomStream.NUTS.create_generator(seed, round_index, taxon)
        means = priors.compute_means(study.counts[taxon], study.design)
        centres = means, priors.compute_exposure_centre(study.design)
        return TaxonState(tuning, nuts.sample_mediator(*model, tuning, *shape, rng, *centres))

    states = map_parallel(sample_taxon, [*tunings.items()], "Sampling taxa")
    return dict(zip(tunings, states, strict=True))


def _combine_draws(
    problem: PosteriorProblem, round_index: int, outcome: OutcomeDraws, taxa: dict[int, TaxonState]
) -> Effects:
    result, design = problem.result, problem.design
    decomposer = Decomposer(
        result, result.regression, design.taxa, problem.reported, result.outcome_fit
    )
    params = stack_taxon_draws(taxa, "params")
    return draw_effects(decomposer, design, outcome, params, problem.seed, round_index)


def _find_unconverged_blocks(
    problem: PosteriorProblem, state: SamplerState
) -> tuple[dict[int, nuts.Tuning], bool]:
    """Return new tunings for the taxa to sample again, and whether the outcome must be too."""
    effects, tunings, layout = state.effects, {}, problem.result.study.design.layout
    converged = check_convergence(np.stack([effects.nie, effects.niea, effects.niep], -1))
    nie_converged = converged[:, TAXON_EFFECTS.index("nie")]
    overall = np.stack([effects.nde, effects.nie_total, effects.nde + effects.nie_total], -1)
    outcome_unconverged = not (check_convergence(overall).all() and nie_converged.all())
    outcome_unconverged |= bool(state.outcome.diverging.any())
    outcome_unconverged |= estimate_length_factor(state.outcome.classes) > 1
    for index, (taxon, (tuning, draws)) in enumerate(state.taxa.items()):
        if converged[index].all():
            is_mixed = check_convergence(draws.params[..., layout.exposure_slopes]).all()
        else:
            is_mixed = check_convergence(draws.params, _MARGIN).all()
            outcome_unconverged |= bool(is_mixed)
        if not is_mixed or draws.diverging.any():
            tunings[taxon] = nuts.update_tuning(tuning, draws, not is_mixed)
    return tunings, outcome_unconverged
