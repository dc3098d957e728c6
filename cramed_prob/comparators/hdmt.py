"""HDMT (Dai, Stanford and LeBlanc 2022): the larger p-value, against a mixture of three nulls."""

from typing import NamedTuple

import numpy as np
from scipy.special import smirnov

from cramed_prob.selection.multiplicity import adjust_p_values, compute_step_up_q_values


class NullWeights(NamedTuple):
    """The proportions of taxa in which both paths are null, or only the named path."""

    both: float
    exposure: float
    outcome: float


def compute_hdmt_q_values(
    p_exposure: np.ndarray, p_outcome: np.ndarray, weights: NullWeights
) -> np.ndarray:
    """Return HDMT's q-values, or BH's if all `weights` are zero, which would select every taxon."""
    p_max = np.maximum(p_exposure, p_outcome)
    if not any(weights):
        return adjust_p_values(p_max)
    null_cdf = (weights.exposure + weights.outcome) * p_max + weights.both * p_max**2
    return compute_step_up_q_values(p_max, len(p_max) * null_cdf)


def estimate_null_weights(
    p_exposure: np.ndarray, p_outcome: np.ndarray, cutoff: float = 0.5
) -> NullWeights:
    """Estimate the weights from the p-values of at least `cutoff`."""
    both = float(np.mean((p_exposure >= cutoff) & (p_outcome >= cutoff))) / (1 - cutoff) ** 2
    exposure, outcome = (_estimate_null_proportion(p, cutoff) for p in (p_exposure, p_outcome))
    if both >= 1 or exposure == outcome == 1:
        return NullWeights(1.0, 0.0, 0.0)
    if exposure == 1:
        return NullWeights(both, 1 - both, 0.0)
    if outcome == 1:
        return NullWeights(both, 0.0, 1 - both)
    weights = NullWeights(both, max(0.0, exposure - both), max(0.0, outcome - both))
    constrained = NullWeights(exposure + outcome - 1, 1 - outcome, 1 - exposure)  # sums to 1
    return weights if sum(weights) <= 1 else constrained


def search_null_weights(p_exposure: np.ndarray, p_outcome: np.ndarray) -> NullWeights:
    """As HDMT 1.0.5: of four cutoffs, use that with the smallest QQ slope at large p-values."""
    p_max = np.sort(np.maximum(p_exposure, p_outcome))
    in_tail = p_max > 0.8
    levels = (np.flatnonzero(in_tail) + 1) / len(p_max)

    def compute_qq_slope(weights: NullWeights) -> float:
        single = weights.exposure + weights.outcome
        expected = np.log(2 * levels / (single + np.sqrt(single**2 + 4 * (1 - single) * levels)))
        squares = expected @ expected
        return float(expected @ np.log(p_max[in_tail]) / squares) if squares > 1e-20 else 0.0

    candidates = (estimate_null_weights(p_exposure, p_outcome, c) for c in (0.5, 0.6, 0.7, 0.8))
    return min(candidates, key=compute_qq_slope)


def _estimate_null_proportion(p_values: np.ndarray, cutoff: float) -> float:
    """Return Storey's estimate, or 1 if a one-sided Kolmogorov-Smirnov test accepts uniformity."""
    statistic = np.max(np.arange(1, len(p_values) + 1) / len(p_values) - np.sort(p_values))
    if smirnov(len(p_values), statistic) > 0.05:
        return 1.0
    return min(1.0, float(np.mean(p_values >= cutoff)) / (1 - cutoff))
