"""SparCC (Friedman and Alm 2012): the covariance of log absolute abundance, from counts."""

import numpy as np

from cramed_prob.core.compilation import compile_kernel

_DRAW_COUNT = 20
_MAX_EXCLUDED_PAIRS = 10
_EXCLUSION_THRESHOLD = 0.1  # a pair can be excluded only if its absolute correlation exceeds this
_MIN_VARIANCE = 1e-4


def estimate_covariance(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the elementwise median over Dirichlet draws, given `counts` (taxa, samples)."""
    is_upper = np.triu(np.ones((len(counts), len(counts)), bool))
    draws = np.empty((_DRAW_COUNT, is_upper.sum()), np.float32)
    for draw in draws:
        # Only log-ratios are used, so the gamma variates need not be normalised.
        draw[:] = compute_basis_covariance(np.log(rng.standard_gamma(counts + 1)))[is_upper]
    draws.sort(axis=0)
    covariance, middle = np.empty(is_upper.shape), _DRAW_COUNT // 2
    covariance[is_upper] = covariance.T[is_upper] = draws[middle - 1 : middle + 1].mean(0)
    return covariance


def compute_basis_covariance(log_abundance: np.ndarray) -> np.ndarray:
    """Solve for the covariance, assuming zero mean correlation among the pairs not excluded.

    The most correlated pair is excluded at each iteration. `log_abundance` is (taxa, samples).
    """
    taxon_count, sample_count = log_abundance.shape
    clr = log_abundance - log_abundance.mean(0)  # centred log-ratios
    clr = (clr - clr.mean(1, keepdims=True)) / np.sqrt(sample_count - 1)
    covariance = clr @ clr.T
    diagonal = covariance.diagonal().copy()
    totals = taxon_count * diagonal + diagonal.sum()  # row sums of the log-ratio variances
    incidence = np.zeros((taxon_count, 0))  # an indicator column for each excluded pair
    excluded = np.full((_MAX_EXCLUDED_PAIRS, 2), -1)
    variance = _solve_variances(totals, incidence)
    for index in range(min(_MAX_EXCLUDED_PAIRS, taxon_count - 3)):  # more could make it singular
        i, j = _find_maximal_pair(covariance, (variance - diagonal) / 2, variance**-0.5, excluded)
        if i < 0:
            break
        excluded[index] = i, j
        incidence = np.column_stack([incidence, np.isin(np.arange(taxon_count), (i, j))])
        totals[[i, j]] -= diagonal[i] + diagonal[j] - 2 * covariance[i, j]
        variance = _solve_variances(totals, incidence)
    shift = (variance - diagonal) / 2
    covariance += shift
    covariance += shift[:, None]
    return covariance


def _solve_variances(totals: np.ndarray, incidence: np.ndarray) -> np.ndarray:
    """Solve `((taxa - 2) I + 1 1' - incidence incidence') v = totals`, by Woodbury's identity."""
    if len(totals) < 3:
        return np.maximum(totals / 2, _MIN_VARIANCE)
    diagonal, update = len(totals) - 2, np.column_stack([np.ones(len(totals)), incidence])
    signs = np.append(1.0, -np.ones(incidence.shape[1]))
    inner = np.linalg.solve(diagonal * np.diag(signs) + update.T @ update, totals @ update)
    return np.maximum((totals - update @ inner) / diagonal, _MIN_VARIANCE)


@compile_kernel()
def _find_maximal_pair(
    covariance: np.ndarray, shift: np.ndarray, inverse_sd: np.ndarray, excluded: np.ndarray
) -> tuple[int, int]:
    """Return the most correlated pair not in `excluded`; (-1, -1) if none exceeds the threshold."""
    maximum, pair = _EXCLUSION_THRESHOLD, (-1, -1)
    for i in range(len(shift)):
        row, offset, scale, candidate_count = covariance[i], shift[i], inverse_sd[i], 0
        for k in range(np.uintp(i)):  # this loop vectorises, and the next is usually skipped
            if abs(row[k] + offset + shift[k]) * scale * inverse_sd[k] > maximum:
                candidate_count += 1
        for j in range(i if candidate_count else 0):
            correlation = abs(row[j] + offset + shift[j]) * scale * inverse_sd[j]
            if correlation > maximum and not ((excluded[:, 0] == i) & (excluded[:, 1] == j)).any():
                maximum, pair = correlation, (i, j)
    return pair
