"""HIMA2 (Perera et al. 2022): screen by both paths, de-bias a LASSO, and test by HDMT."""

import numpy as np

from cramed_prob.comparators.debiased import fit_debiased_slopes
from cramed_prob.comparators.hdmt import compute_hdmt_q_values, estimate_null_weights
from cramed_prob.comparators.method import StudyArrays
from cramed_prob.comparators.regression import fit_exposure_slopes
from cramed_prob.comparators.screening import screen_by_product


def compute_q_values(data: StudyArrays, fdr: float, seed: int) -> np.ndarray:
    """Return HDMT's q-values among the screened taxa."""
    screened, q_values = screen_by_product(data), np.ones(len(data.counts))
    p_exposure = fit_exposure_slopes(data).normal_p_values[screened]
    p_values = p_exposure, fit_debiased_slopes(data, screened, seed).normal_p_values
    q_values[screened] = compute_hdmt_q_values(*p_values, estimate_null_weights(*p_values))
    return q_values
