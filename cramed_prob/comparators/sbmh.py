"""The joint test of Sampson, Boca, Moore and Heller (2018), in its false discovery rate form."""

import numpy as np

from cramed_prob.selection.multiplicity import compute_step_up_q_values


def compute_sbmh_q_values(
    p_exposure: np.ndarray, p_outcome: np.ndarray, threshold: float
) -> np.ndarray:
    """Adjust each path for the number of taxa whose other p-value is at most `threshold`."""
    exposure_count, outcome_count = (p_exposure <= threshold).sum(), (p_outcome <= threshold).sum()
    is_tested, q_values = np.maximum(p_exposure, p_outcome) <= threshold, np.ones(len(p_outcome))
    adjusted = 2 * np.maximum(outcome_count * p_exposure, exposure_count * p_outcome)[is_tested]
    q_values[is_tested] = compute_step_up_q_values(adjusted, adjusted)
    return q_values
