"""IKT (Imai, Keele and Tingley 2010): a separate single-mediator analysis of each taxon."""

import numpy as np

from cramed_prob.comparators.method import StudyArrays
from cramed_prob.comparators.regression import fit_exposure_slopes, fit_marginal_slopes
from cramed_prob.selection.multiplicity import adjust_p_values


def compute_q_values(data: StudyArrays, fdr: float, seed: int) -> np.ndarray:
    """Apply BH over all taxa."""
    return adjust_p_values(compute_p_values(data))


def compute_p_values(data: StudyArrays) -> np.ndarray:
    """Return the limit of the simulated p-value: twice the probability that a draw changes sign.

    A drawn effect changes sign when exactly one of the two coefficients does. That holds for a
    logistic outcome too, since the risk is monotone in the taxon's abundance.
    """
    p_exposure = fit_exposure_slopes(data).normal_p_values
    p_outcome = fit_marginal_slopes(data).normal_p_values
    return np.minimum(1.0, p_exposure + p_outcome - p_exposure * p_outcome)
