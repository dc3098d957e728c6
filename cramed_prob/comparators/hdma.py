"""HDMA (Gao et al. 2019): screen, de-bias a LASSO, then test the exposure path."""

import numpy as np

from cramed_prob.comparators.debiased import fit_debiased_slopes
from cramed_prob.comparators.method import StudyArrays
from cramed_prob.comparators.regression import fit_exposure_slopes
from cramed_prob.comparators.screening import screen_by_one_path
from cramed_prob.selection.multiplicity import adjust_p_values

_OUTCOME_LEVEL = 0.05  # fixed by the method; independent of `fdr`


def compute_q_values(data: StudyArrays, fdr: float, seed: int) -> np.ndarray:
    """Apply BH to the larger p-value, among the taxa with a significant outcome path."""
    screened = screen_by_one_path(data)
    p_outcome = fit_debiased_slopes(data, screened, seed).normal_p_values
    p_max = np.maximum(fit_exposure_slopes(data).p_values[screened], p_outcome)
    is_significant, q_values = p_outcome <= _OUTCOME_LEVEL, np.ones(len(data.counts))
    q_values[screened[is_significant]] = adjust_p_values(p_max[is_significant])
    return q_values
