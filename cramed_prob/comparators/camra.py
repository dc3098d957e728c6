"""CAMRA (Wang, Li, Peng and Tang 2026): mediation by absolute abundance, from relative counts."""

import numpy as np

from cramed_prob.comparators.debiased import compute_ridge_p_values
from cramed_prob.comparators.hdmt import compute_hdmt_q_values, search_null_weights
from cramed_prob.comparators.method import StudyArrays
from cramed_prob.comparators.palm import fit_palm_slopes
from cramed_prob.comparators.sparcc import estimate_covariance
from cramed_prob.core.linear_algebra import compute_orthonormal_basis, project_out

MAX_TAXA = 5000  # SparCC's draws then occupy 1 GB


def compute_q_values(data: StudyArrays, fdr: float, seed: int) -> np.ndarray:
    """Return HDMT's q-values over all taxa."""
    p_values = fit_palm_slopes(data).normal_p_values, _compute_outcome_p_values(data, seed)
    return compute_hdmt_q_values(*p_values, search_null_weights(*p_values))


def _compute_outcome_p_values(data: StudyArrays, seed: int) -> np.ndarray:
    """Test the outcome on the predicted log absolute abundances, by ridge projection."""
    covariance = estimate_covariance(data.counts, np.random.default_rng(seed))
    basis = compute_orthonormal_basis(data.exposure, data.covariates)
    log_abundance = project_out(predict_log_abundance(data.counts, covariance), basis)
    return compute_ridge_p_values(log_abundance.T, project_out(data.outcome, basis), seed)


def predict_log_abundance(counts: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the best linear prediction of log absolute abundance (taxa, samples) from log-ratios.

    The published `R (R'SR)^-1 R'S` equals `I - w 1'`, where the weights `w` sum to 1 and make
    `S w` constant, so one linear system replaces the matrix products.
    """
    log_counts, taxon_count = np.log(counts + 0.5), len(counts)
    system = np.pad(covariance, (0, 1), constant_values=1.0)
    system[taxon_count, taxon_count] = 0.0
    weights = np.linalg.solve(system, np.append(np.zeros(taxon_count), 1.0))[:taxon_count]
    return log_counts - weights @ log_counts
