"""Each taxon's Bayes factor for an effect of the exposure on it. models/joint.md has the model."""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from cramed_prob.fitting.mediators import MediatorFits
from cramed_prob.models.mediator_families import MediatorFamily
from cramed_prob.parallel import map_parallel, split_range
from cramed_prob.selection.data import Mediators
from cramed_prob.selection.exposure_statistics import (
    ExposureStatistics,
    compute_model_statistics,
    compute_regression_statistics,
)
from cramed_prob.selection.permutation import estimate_mode

# The prior's components: their means for the log fold change and for the log-odds of presence.
_LOG_FOLD_CHANGES = 0.0, 0.8, 1.5, 2.5, -0.8, -1.5, -2.5
_LOG_ODDS_RATIOS = 0.0, 1.2, 2.4, -1.2, -2.4
_MEANS = np.array([*product(_LOG_FOLD_CHANGES, _LOG_ODDS_RATIOS)][1:])
_RELATIVE_SD = 0.3
_NULL_PSEUDOCOUNT, _EFFECT_PSEUDOCOUNT = 10.0, 1.5
_EM_ITERATIONS = 50
_MIN_UNCHANGED_RATIO, _MIN_SEPARATION_Z = 0.3, 3.0
_TASK_CELLS = 2**17
_MAX_LOG_BAYES_FACTOR = 100.0
NO_EVIDENCE = -50.0


class ExposureEvidence(NamedTuple):
    log_bayes_factors: np.ndarray
    component_probabilities: np.ndarray  # (taxa, 2): of abundance and of presence, given an effect


def convert_log_bayes_factors(log_bayes_factors: np.ndarray) -> np.ndarray:
    """Return the Bayes factors, capped so that sums and products of them cannot overflow."""
    return np.exp(np.minimum(log_bayes_factors, _MAX_LOG_BAYES_FACTOR))


def compute_exposure_evidence(
    data: Mediators, family: MediatorFamily, fits: MediatorFits
) -> ExposureEvidence:
    """Average the two models' log-likelihoods. A taxon whose fit failed has no evidence."""
    count = len(data.counts)
    evidence = ExposureEvidence(np.full(count, NO_EVIDENCE), np.zeros((count, 2)))
    if len(taxa := np.flatnonzero(fits.converged)):
        # With clusters, each taxon's variance is shrunk towards that of all the others.
        size = len(taxa) if data.scheme.levels else _TASK_CELLS // data.counts.shape[1]
        blocks = [taxa[rows] for rows in split_range(len(taxa), size)]
        compute = partial(_compute_statistics, data, family, fits)
        by_block = map_parallel(compute, blocks, "Computing Bayes factors")
        statistics = [
            ExposureStatistics(*map(np.concatenate, zip(*parts, strict=True)))
            for parts in zip(*by_block, strict=True)
        ]
        log_ratios = np.mean([_compute_log_ratios(each) for each in statistics], axis=0)
        terms = log_ratios + np.log(_fit_component_weights(log_ratios))
        evidence.log_bayes_factors[taxa] = np.maximum(logsumexp(terms, 0), NO_EVIDENCE)
        evidence.component_probabilities[taxa] = softmax(terms, 0).T @ (_MEANS != 0)
        evidence.component_probabilities[taxa, 1] *= fits.free[
            taxa, data.design.layout.absence.exposure
        ]
    return evidence


def _compute_statistics(
    data: Mediators, family: MediatorFamily, fits: MediatorFits, taxa: np.ndarray
) -> list[ExposureStatistics]:
    data = data._replace(counts=data.counts[taxa])
    statistics = [compute_regression_statistics(data)]
    if not data.scheme.levels:  # the count model assumes independent samples
        statistics.append(compute_model_statistics(data, family, fits.select_rows(taxa)))
    return statistics


def _compute_log_ratios(statistics: ExposureStatistics) -> np.ndarray:
    """Return (components, taxa): the log-likelihood ratio against no effect."""
    z, slopes = statistics
    shift = _estimate_shift(z, slopes[..., 0])
    centred = z - shift * slopes[..., 0]
    # No effect is a change of either 0 or the compositional shift.
    null = np.logaddexp(-np.vecdot(z, z) / 2, -np.vecdot(centred, centred) / 2) - np.log(2)

    first, second = slopes.transpose(1, 2, 0)  # each is (effects, taxa)
    variances = (_RELATIVE_SD * _MEANS) ** 2
    a, b, c = 1 + variances @ first**2, variances @ (first * second), 1 + variances @ second**2
    u, v, determinant = (
        centred[:, 0] - _MEANS @ first,
        centred[:, 1] - _MEANS @ second,
        a * c - b**2,
    )
    return -((c * u**2 - 2 * b * u * v + a * v**2) / determinant + np.log(determinant)) / 2 - null


def _estimate_shift(z: np.ndarray, fold_slopes: np.ndarray) -> float:
    """Return the commonest log fold change, unless many taxa clearly did not change at all.

    When an abundant taxon expands, all other proportions fall. It cannot leave many unchanged.
    """
    information = np.vecdot(fold_slopes, fold_slopes)
    is_informative = information > 1
    variances = 1 / information[is_informative]
    changes = np.vecdot(z, fold_slopes)[is_informative] * variances
    shift = estimate_mode(changes, variances)
    is_decisive = shift**2 > _MIN_SEPARATION_Z**2 * variances
    at_zero, at_shift = (np.sum(is_decisive & ((changes - x) ** 2 < variances)) for x in (0, shift))
    return 0.0 if at_zero > max(_MIN_UNCHANGED_RATIO * at_shift, 5) else shift


def _fit_component_weights(log_ratios: np.ndarray) -> np.ndarray:
    """Return (components, taxa): the components' proportions among the other associated taxa."""
    log_likelihoods = np.vstack([np.zeros(log_ratios.shape[1]), log_ratios])
    likelihoods = np.exp(log_likelihoods - log_likelihoods.max(0))
    kinds = (_MEANS != 0) @ [1, 2]  # abundance alone, presence alone and both are equally likely
    pseudocounts = _EFFECT_PSEUDOCOUNT / 3 / np.bincount(kinds)[kinds]
    weights = prior = np.append(_NULL_PSEUDOCOUNT, pseudocounts)
    for _ in range(_EM_ITERATIONS):
        weights = prior + weights * (likelihoods @ (1 / (weights @ likelihoods)))
    own_weights = weights[:, None] * likelihoods / (weights @ likelihoods)
    others = np.maximum(weights[:, None] - own_weights, prior[:, None])[1:]
    return others / others.sum(0)
