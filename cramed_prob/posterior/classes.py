"""The joint model of a study, sampled until its probabilities of mediation have converged."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cramed_prob.core.random_streams import RandomStream
from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.models.outcome_families import StudentTFamily
from cramed_prob.models.outcome_priors import OutcomePriors
from cramed_prob.parallel import map_parallel, split_range
from cramed_prob.posterior.gibbs import sample_by_gibbs
from cramed_prob.posterior.joint_design import JointDesign
from cramed_prob.posterior.outcome_draws import (
    ClassDraws,
    OutcomeDraws,
    OutcomeProblem,
    join_chains,
)
from cramed_prob.selection.bayes_factors import NO_EVIDENCE
from cramed_prob.study.record import Study

MAX_PROBABILITY_ERROR = 0.05  # the Monte Carlo standard error
_MAX_ANY_ERROR = 0.04  # likewise, of the probability that any taxon mediates
_MIN_SWITCH_COUNT = 50  # of `has_mediators`, over all chains
_MIN_PARALLEL_CELLS = 2**18
_THINNINGS = 1, 4, 16
_MAX_UNCONVERGED_COUNT = 20  # with more, the chains are in modes that longer ones do not leave
_MIN_CHECKED_PROBABILITY = 0.8  # in some chain; a selected taxon seldom has less
_TERM_PROBABILITY = 0.1  # prior, that a term of an outcome-associated taxon is not 0
_TERM_VARIANCE_RATIO = 9.0  # of such a term's prior variance to its sampling variance


class JointModel(NamedTuple):
    design: JointDesign
    problem: OutcomeProblem
    start: np.ndarray  # the taxa's standardised coefficients from which the chains start


def build_joint_model(
    fitted: FittedStudy,
    priors: OutcomePriors,
    log_bayes_factors: np.ndarray,
    is_duplicate: np.ndarray,
    lasso_beta: np.ndarray,
) -> JointModel:
    """Return the model of all taxa. A duplicate has no column: its representative stands for it."""
    design = JointDesign(fitted.study, fitted.scale)
    design.x[:, design.fixed_count + np.flatnonzero(is_duplicate)] = 0.0
    evidence = np.where(is_duplicate, NO_EVIDENCE, log_bayes_factors)
    problem = OutcomeProblem(
        design.x, len(design.taxa), design.family, priors, evidence, design.y, design.scheme.levels
    )
    problem = problem._replace(term_evidence=_compute_term_evidence(fitted.study))
    return JointModel(design, problem, lasso_beta / design.rescale_beta(np.ones(1), design.taxa))


def _compute_term_evidence(study: Study) -> np.ndarray:
    """Return each taxon's log Bayes factor for outcome association, from its interaction terms."""
    evidence, ratio = np.zeros(len(study.taxa)), _TERM_VARIANCE_RATIO
    for term in study.interactions.terms:
        log_factor = (term.z**2 * ratio / (1 + ratio) - np.log1p(ratio)) / 2
        mixture = np.logaddexp(np.log1p(-_TERM_PROBABILITY), np.log(_TERM_PROBABILITY) + log_factor)
        evidence[term.taxon] += mixture
    return evidence


def sample_joint_model(
    model: JointModel, shape: tuple[int, int], seed: int, thinnings: Sequence[int] = _THINNINGS
) -> OutcomeDraws:
    """Try each of `thinnings` until the chains agree on each probable mediator, and on any.

    A family with no Gibbs step is replaced by a Student-t model of its working response, so only
    the classes of the result then apply to it.
    """
    problem, start = model.problem, model.start
    if not problem.family.has_gibbs_step:
        family, response = StudentTFamily(), problem.family.compute_working_response(problem.y)
        location, scale = family.compute_location_and_scale(response)
        problem = problem._replace(family=family, y=(response - location) / scale)
        start = start / scale
    required_thinning = 0.0
    for thinning in thinnings:
        if thinning < min(required_thinning, thinnings[-1]):
            continue
        draws = _sample_chain_groups(problem, start, shape, thinning, seed)
        count = find_unconverged_taxa(draws.classes).sum()
        required_thinning = thinning * estimate_length_factor(draws.classes)
        if count > _MAX_UNCONVERGED_COUNT or (not count and required_thinning <= thinning):
            break
    has_column = problem.x[:, problem.fixed_count :].any(0)
    draws.slab_beta[..., ~has_column] = 0.0
    return draws


def _sample_chain_groups(
    problem: OutcomeProblem, start: np.ndarray, shape: tuple[int, int], thinning: int, seed: int
) -> OutcomeDraws:
    """Run the chains as two tasks if their steps are long enough to gain from that."""
    chain_count, draw_count = shape
    size = -(-chain_count // 2) if problem.x.size >= _MIN_PARALLEL_CELLS else chain_count

    def sample_group(chains: slice) -> OutcomeDraws:
        rng = RandomStream.OUTCOME.create_generator(seed, thinning, chains.start)
        # The starts alternate within a group, and between groups of one chain.
        beta = start * (size > 1 or chains.start % 2 == 0)
        return sample_by_gibbs(
            problem, beta, (chains.stop - chains.start, draw_count), thinning, rng
        )

    return join_chains(map_parallel(sample_group, split_range(chain_count, size), "Sampling"))


def compute_any_error(is_mediator: np.ndarray) -> float:
    """Return the Monte Carlo standard error of P(any mediator), from the halves of the chains."""
    halves = np.concatenate([each.mean(1) for each in np.array_split(is_mediator.any(-1), 2, 1)])
    return float(halves.std(ddof=1) / np.sqrt(len(halves)))


def estimate_length_factor(classes: ClassDraws) -> float:
    """Return the multiple of the chains' length at which P(any mediator) would be precise.

    It is infinite if they seldom allow mediators. All can then miss the rare, long visits to models
    with many of them, and agree on too low a value.
    """
    has_mediators = classes.hyperparameters["has_mediators"]
    if has_mediators.mean() < 0.5 and np.diff(has_mediators).sum() < _MIN_SWITCH_COUNT:
        return np.inf
    return (compute_any_error(classes.is_mediator) / _MAX_ANY_ERROR) ** 2


def compute_probability_errors(classes: ClassDraws) -> np.ndarray:
    """Return the Monte Carlo standard error of each taxon's probability of mediation."""
    by_chain = classes.mediation_probability
    return by_chain.std(0, ddof=1) / np.sqrt(len(by_chain))


def find_unconverged_taxa(classes: ClassDraws) -> np.ndarray:
    """Return a mask of the taxa on which the chains disagree, and that some find probable."""
    is_probable = classes.mediation_probability.max(0) > _MIN_CHECKED_PROBABILITY
    return is_probable & (compute_probability_errors(classes) > MAX_PROBABILITY_ERROR)
