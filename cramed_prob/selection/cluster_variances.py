"""The factor by which clustering changes the variance of each taxon's exposure slope."""

import numpy as np
from scipy.special import digamma, polygamma

from cramed_prob.resampling import ClusteredSamples

_MIN_DEGREES_OF_FREEDOM = 1.5
_MIN_MODERATED_COUNT, _MAX_PRIOR_DEGREES_OF_FREEDOM = 20, 8.0


def compute_design_effects(
    scheme: ClusteredSamples, predictor: np.ndarray, residuals: np.ndarray, is_valid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's ratio of cluster-robust to ordinary variance, and degrees of freedom.

    A taxon in too few units gets an infinite ratio. The others' ratios are shrunk towards their
    common value by empirical Bayes (Smyth 2004), which matters when the units are few.
    """
    sums = scheme.aggregate_influence(predictor * residuals)
    unit_counts = np.broadcast_to(scheme.count_effective_units(predictor), len(residuals))
    is_valid = is_valid & (unit_counts - 2 >= _MIN_DEGREES_OF_FREEDOM)
    degrees_of_freedom = np.maximum(unit_counts - 2, _MIN_DEGREES_OF_FREEDOM)
    sample_counts = np.maximum(np.count_nonzero(residuals, axis=1), 1)
    ordinary = np.vecdot(predictor, predictor) * np.vecdot(residuals, residuals) / sample_counts
    ratios = np.vecdot(sums, sums) / np.maximum(ordinary, 1e-300) * unit_counts / degrees_of_freedom
    ratios = np.maximum(ratios, 0.01)
    if is_valid.sum() >= _MIN_MODERATED_COUNT:
        halves = degrees_of_freedom[is_valid] / 2
        logs = np.log(ratios[is_valid]) - digamma(halves) + np.log(halves)
        excess = logs.var(ddof=1) - polygamma(1, halves).mean()
        prior_count = 2 / max(excess, 2 / _MAX_PRIOR_DEGREES_OF_FREEDOM)
        total = degrees_of_freedom * ratios + prior_count * np.exp(logs.mean())
        degrees_of_freedom = degrees_of_freedom + prior_count
        ratios = total / degrees_of_freedom
    return np.where(is_valid, ratios, np.inf), degrees_of_freedom
