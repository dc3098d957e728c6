"""Sure independence screening: the indices of the taxa that enter a joint model of the outcome."""

import math

import numpy as np

from cramed_prob.comparators.method import StudyArrays
from cramed_prob.comparators.regression import fit_exposure_slopes, fit_marginal_slopes


def screen_by_one_path(data: StudyArrays) -> np.ndarray:
    """Screen as HIMA and HDMA do: by the outcome path, or by the exposure path if `is_binary`."""
    size = len(data.outcome) / math.log(len(data.outcome))
    if data.is_binary:
        return _select_largest(fit_exposure_slopes(data).z_scores, math.ceil(size / 2))
    return _select_largest(fit_marginal_slopes(data).z_scores, math.ceil(2 * size))


def screen_by_product(data: StudyArrays) -> np.ndarray:
    """Screen as HIMA2 does: by the product of the two paths' coefficients."""
    count = 2 * round(len(data.outcome) / math.log(len(data.outcome)))
    return _select_largest(fit_exposure_slopes(data).coef * fit_marginal_slopes(data).coef, count)


def _select_largest(scores: np.ndarray, count: int) -> np.ndarray:
    return np.sort(np.argsort(-np.abs(scores), kind="stable")[:count])
