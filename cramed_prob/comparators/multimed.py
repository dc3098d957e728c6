"""MultiMed (Boca et al. 2014): a product of two correlations, against its permutation maximum."""

import numpy as np

from cramed_prob.comparators.method import StudyArrays
from cramed_prob.comparators.permutations import generate_permutations
from cramed_prob.core.linear_algebra import compute_orthonormal_basis, normalise_rows, project_out
from cramed_prob.core.random_streams import RandomStream

_PERMUTATION_COUNT = 9999


def compute_q_values(data: StudyArrays, fdr: float, seed: int) -> np.ndarray:
    """Return family-wise p-values, which also bound the false discovery rate."""
    return run_permutation_test(data, seed)[1]


def run_permutation_test(data: StudyArrays, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each taxon's statistic and family-wise p-value."""
    basis = compute_orthonormal_basis(data.covariates)
    variables = data.exposure, data.log_counts, data.outcome
    exposure, taxa, outcome = (normalise_rows(project_out(x, basis)) for x in variables)
    basis = compute_orthonormal_basis(exposure)
    adjusted_taxa, outcome = (normalise_rows(project_out(x, basis)) for x in (taxa, outcome))
    r_exposure, r_outcome = taxa @ exposure, adjusted_taxa @ outcome
    statistics = np.abs(r_exposure * r_outcome)

    # Each taxon's smaller correlation is permuted, and its larger one is a constant weight.
    permutes_outcome = np.abs(r_exposure) >= np.abs(r_outcome)
    outcome_weights = (adjusted_taxa.T * r_exposure)[:, permutes_outcome]
    exposure_weights = (taxa.T * r_outcome)[:, ~permutes_outcome]
    rng, maxima = RandomStream.PERMUTATIONS.create_generator(seed), np.empty(_PERMUTATION_COUNT)
    for batch, permutations in generate_permutations(rng, len(maxima), len(exposure), len(taxa)):
        permuted = normalise_rows(project_out(outcome[permutations], basis))
        maxima[batch] = np.abs(permuted @ outcome_weights).max(1, initial=0.0)
    for batch, permutations in generate_permutations(rng, len(maxima), len(exposure), len(taxa)):
        exposure_maxima = np.abs(exposure[permutations] @ exposure_weights).max(1, initial=0.0)
        maxima[batch] = np.maximum(maxima[batch], exposure_maxima)
    exceedance_counts = _PERMUTATION_COUNT - np.searchsorted(np.sort(maxima), statistics - 1e-12)
    return statistics, (1 + exceedance_counts) / (1 + _PERMUTATION_COUNT)
