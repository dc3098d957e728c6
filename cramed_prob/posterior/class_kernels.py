"""The Gibbs sampler's updates of the taxa's classes and of what the taxa share.

As in `gibbs_kernels`, the leading axis is chains, and a kernel changes its last arguments in place.
"""

import math
from typing import NamedTuple

import numpy as np

from cramed_prob.core.compilation import compile_helper, compile_kernel
from cramed_prob.core.elementary import compute_exp, compute_log
from cramed_prob.models.outcome_priors import SLAB_DEGREES_OF_FREEDOM, SLAB_SIZE_SD, SLAB_SPREAD
from cramed_prob.posterior.gibbs_kernels import EVIDENCE

HYPERPARAMETER_SITES = (  # of `outcome_model`; the columns of `shared`
    "slab_size",
    "slab_variance",
    "exposure_proportion",
    "background_inclusion",
    "mediator_inclusion",
    "has_mediators",
)
_SIZE, _VARIANCE, _EXPOSURE, _BACKGROUND, _MEDIATOR, HAS_MEDIATORS = range(6)
_MIN_PROPORTION = 1e-12

_compile = compile_kernel(error_model="numpy", fastmath={"contract"})
_compile_helper = compile_helper(error_model="numpy", fastmath={"contract"})


class ClassPriors(NamedTuple):
    bayes_factors: np.ndarray
    term_evidence: np.ndarray
    beta_shapes: np.ndarray
    any_mediation: float
    slab_scale: float  # the prior size of a coefficient


@_compile_helper
def _compute_class_odds(
    bayes_factor: float, proportion: float, background: float, mediator: float
) -> tuple[float, float, float]:
    """Return the odds of outcome association, and P(exposure-associated) without it and with it."""
    associated, unassociated = proportion * bayes_factor, 1 - proportion
    exposure_only, both = associated * (1 - mediator), associated * mediator
    excluded = exposure_only + unassociated * (1 - background)
    included = both + unassociated * background
    return included / excluded, exposure_only / excluded, both / included


@compile_helper(allocates=True, error_model="numpy", fastmath={"contract"})
def draw_classes(
    bayes_factors: np.ndarray,
    coef: np.ndarray,
    conditional: np.ndarray,
    log_odds: np.ndarray,
    shared: np.ndarray,
    rng: np.random.Generator,
    weights: np.ndarray,
    exposure_associated: np.ndarray,
    probability_sums: np.ndarray,
) -> None:
    """Draw each taxon's exposure class, given its coefficient.

    `probability_sums` (3, chains, taxa) gains the conditional probabilities of exposure
    association, outcome association and mediation, times `weights`. Their means are more
    precise than the draws'.
    """
    count, first = len(bayes_factors), np.uintp(coef.shape[1] - len(bayes_factors))
    exposure, outcome, mediation = np.empty(count), np.empty(count), np.empty(count)
    for chain in range(len(coef)):
        proportion, background = shared[chain, _EXPOSURE], shared[chain, _BACKGROUND]
        mediator = shared[chain, _MEDIATOR] * shared[chain, HAS_MEDIATORS]
        for taxon in range(count):
            j = first + np.uintp(taxon)
            _, without, given = _compute_class_odds(
                bayes_factors[taxon], proportion, background, mediator
            )
            exposure[taxon] = given if coef[chain, j] != 0 else without
            outcome[taxon] = 1 / (
                1 + compute_exp(-conditional[EVIDENCE, chain, j] - log_odds[chain, j])
            )
            mediation[taxon] = outcome[taxon] * given
        # One uniform number decides how many taxa in a row are unassociated.
        survival, threshold = 1.0, rng.random()
        for taxon in range(count):
            survival *= 1 - exposure[taxon]
            exposure_associated[chain, taxon] = survival <= threshold
            if survival <= threshold:
                survival, threshold = 1.0, rng.random()
        weight = weights[chain]
        for taxon in range(count):
            probability_sums[0, chain, taxon] += weight * exposure[taxon]
            probability_sums[1, chain, taxon] += weight * outcome[taxon]
            probability_sums[2, chain, taxon] += weight * mediation[taxon]


@_compile
def draw_hyperparameters(
    priors: ClassPriors,
    coef: np.ndarray,
    signs: np.ndarray,
    exposure_associated: np.ndarray,
    rng: np.random.Generator,
    shared: np.ndarray,
    log_odds: np.ndarray,
) -> None:
    """Draw `shared` from its conjugate distributions.

    `log_odds` becomes each taxon's prior of outcome association, for either exposure class.
    """
    bayes_factors, term_evidence, beta_shapes, any_mediation, scale = priors
    count, first = len(bayes_factors), np.uintp(coef.shape[1] - len(bayes_factors))
    for chain in range(len(coef)):
        included, associated, mediators, squares, signed_sum = 0, 0, 0, 0.0, 0.0
        for taxon in range(count):
            beta = coef[chain, first + np.uintp(taxon)]
            associated += exposure_associated[chain, taxon]
            if beta != 0:
                sign = signs[chain, first + np.uintp(taxon)]
                included, mediators = included + 1, mediators + exposure_associated[chain, taxon]
                squares += (beta - sign * shared[chain, _SIZE]) ** 2
                signed_sum += beta * sign

        # Whether mediators are possible, with the proportion of them integrated out.
        a, b = beta_shapes[0, 2], beta_shapes[1, 2]
        log_ratio = math.lgamma(b + associated) - math.lgamma(a + b + associated)
        weight = any_mediation * math.exp(log_ratio + math.lgamma(a + b) - math.lgamma(b))
        has_mediators = mediators > 0 or rng.random() * (weight + 1 - any_mediation) < weight
        shared[chain, HAS_MEDIATORS] = has_mediators
        successes = associated, included - mediators, mediators
        trials = count, count - associated, associated * has_mediators
        for k in range(3):
            success = rng.standard_gamma(beta_shapes[0, k] + successes[k])
            failure = rng.standard_gamma(beta_shapes[1, k] + trials[k] - successes[k])
            value = max(success / max(success + failure, 1e-300), _MIN_PROPORTION)
            shared[chain, _EXPOSURE + k] = min(value, 1 - _MIN_PROPORTION)

        squares += SLAB_DEGREES_OF_FREEDOM * (SLAB_SPREAD * scale) ** 2
        variance = squares / 2 / rng.standard_gamma((SLAB_DEGREES_OF_FREEDOM + included) / 2)
        prior_precision = 1 / (SLAB_SIZE_SD * scale) ** 2
        precision = prior_precision + included / variance
        size = (prior_precision * scale + signed_sum / variance) / precision
        size += rng.standard_normal() / math.sqrt(precision)
        shared[chain, _VARIANCE] = variance
        if size > 0:  # a Metropolis step, whose proposal is the distribution before truncation
            shared[chain, _SIZE] = size

        proportion, background = shared[chain, _EXPOSURE], shared[chain, _BACKGROUND]
        mediator = shared[chain, _MEDIATOR] * has_mediators
        for taxon in range(count):
            odds = _compute_class_odds(bayes_factors[taxon], proportion, background, mediator)[0]
            log_odds[chain, first + np.uintp(taxon)] = compute_log(odds) + term_evidence[taxon]
