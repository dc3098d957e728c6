"""The CRAmed paper's baseline: its pipeline with normal mediators on the log scale."""

import numpy as np
from scipy import special, stats

from cramed_prob.comparators.method import StudyArrays
from cramed_prob.comparators.nodewise import NodewiseLasso
from cramed_prob.comparators.regression import fit_exposure_slopes
from cramed_prob.core.linear_algebra import normalise_rows
from cramed_prob.fitting.lasso import PathRules
from cramed_prob.resampling.independent import IndependentSamples
from cramed_prob.selection.multiplicity import adjust_p_values


def compute_q_values(data: StudyArrays, fdr: float, seed: int) -> np.ndarray:
    """Return the larger of each taxon's two BH-adjusted p-values."""
    screened, p_outcome = run_outcome_tests(data, seed)
    return combine_p_values(screened, fit_exposure_slopes(data).p_values, p_outcome)


def combine_p_values(taxa: np.ndarray, p_exposure: np.ndarray, p_outcome: np.ndarray) -> np.ndarray:
    """Adjust `p_outcome` over all taxa and the exposure, and `p_exposure` over `taxa` only."""
    q_values, q_outcome = np.ones(len(p_outcome)), adjust_p_values(np.append(p_outcome, 1.0))
    q_values[taxa] = np.maximum(q_outcome[taxa], adjust_p_values(p_exposure[taxa]))
    return q_values


def run_outcome_tests(data: StudyArrays, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the taxa that the LASSO selects, and all taxa's distilled randomisation p-values."""
    x = np.column_stack([data.log_counts.T, data.exposure, data.covariates])
    rules = PathRules(max_nonzero=x.shape[1] // 2, stop_on_plateau=True)
    lasso = NodewiseLasso(x, IndependentSamples(len(x)).create_folds(seed), rules)
    full_fit, p_values = lasso.fit(data.outcome), np.ones(len(data.counts))
    screened = np.flatnonzero(full_fit.coef[: len(data.counts)])
    if columns := screened.tolist():
        fits = lasso.fit_columns(columns), lasso.fit_without(data.outcome, columns, full_fit)
        taxa, outcomes = (normalise_rows(np.array([f.residual for f in group])) for group in fits)
        p_values[screened] = compute_randomisation_p_values((taxa * outcomes).sum(1), len(x))
    return screened, p_values


def compute_randomisation_p_values(correlations: np.ndarray, sample_count: int) -> np.ndarray:
    """Return the probability that a normal draw of a taxon's residual exceeds its absolute slope.

    A draw's squared norm is chi-square, and its squared cosine with the outcome's residual is an
    independent beta variable. The beta's tail probability is averaged over a grid of squared norms.
    """
    distribution = stats.chi2(sample_count)
    squared_norms = np.geomspace(distribution.ppf(1e-16), distribution.isf(1e-10), 200)
    weights = distribution.pdf(squared_norms) * squared_norms
    thresholds = np.minimum(1.0, correlations[:, None] ** 2 * squared_norms / sample_count)
    tail_probabilities = special.betainc((sample_count - 1) / 2, 0.5, 1 - thresholds)
    return np.minimum(1.0, tail_probabilities @ weights / weights.sum())
