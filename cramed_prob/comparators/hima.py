"""HIMA (Zhang et al. 2016): screen, select by MCP, refit, and test both paths."""

import numpy as np

from cramed_prob.comparators.method import StudyArrays
from cramed_prob.comparators.penalised import fit_mcp
from cramed_prob.comparators.regression import fit_exposure_slopes, fit_joint_slopes
from cramed_prob.comparators.screening import screen_by_one_path
from cramed_prob.selection.multiplicity import compute_joint_q_values


def compute_q_values(data: StudyArrays, fdr: float, seed: int) -> np.ndarray:
    """Return the larger of the two paths' BH-adjusted p-values, among the taxa that MCP selects."""
    screened = screen_by_one_path(data)
    unpenalised = np.column_stack([data.exposure, data.covariates])
    coef, _ = fit_mcp(data.log_counts[screened].T, unpenalised, data.outcome, data.is_binary)
    selected, q_values = screened[coef != 0], np.ones(len(data.counts))
    p_exposure = fit_exposure_slopes(data).p_values[selected]
    p_outcome = fit_joint_slopes(data, selected).p_values
    q_values[selected] = compute_joint_q_values(p_exposure, p_outcome, "bh")
    return q_values
