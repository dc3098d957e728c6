"""LDM-med (Yue and Hu 2022): regress each taxon's proportion on the exposure, then the outcome."""

import numpy as np

from cramed_prob.comparators.method import StudyArrays
from cramed_prob.comparators.permutations import generate_permutations
from cramed_prob.comparators.sbmh import compute_sbmh_q_values
from cramed_prob.core.linear_algebra import compute_orthonormal_basis, normalise_rows, project_out
from cramed_prob.core.random_streams import RandomStream
from cramed_prob.parallel import split_range

_MIN_EXCEEDANCES = 100  # a p-value with this many is not refined further
_TIE_TOLERANCE = 1e-8
_MAX_PERMUTATIONS = 200_000
_MAX_BLOCK_CELLS = 2**23


def compute_q_values(data: StudyArrays, fdr: float, seed: int) -> np.ndarray:
    """Apply SBMH to the two paths' permutation p-values."""
    p_exposure, p_outcome = compute_p_values(data, fdr / 2, seed)
    return compute_sbmh_q_values(p_exposure, p_outcome, fdr / 2)


def compute_p_values(data: StudyArrays, threshold: float, seed: int) -> np.ndarray:
    """Return the exposure's and the outcome's p-values (2, taxa), refining only the small ones."""
    predictors, responses = compute_partial_residuals(data)
    p_values, is_pending = np.ones((2, len(responses))), np.ones((2, len(responses)), bool)

    def update_p_values(is_candidate: np.ndarray, requested_count: float) -> None:
        taxa = np.flatnonzero(is_candidate & is_pending.any(0))
        draw_count = int(min(requested_count, _MAX_PERMUTATIONS))
        for block in split_range(len(taxa), _MAX_BLOCK_CELLS // (4 * draw_count)):
            rows, rng = taxa[block], RandomStream.PERMUTATIONS.create_generator(seed, draw_count)
            counts = _count_exceedances(predictors, responses[rows], draw_count, rng).T
            is_precise = counts >= _MIN_EXCEEDANCES
            estimates = np.where(is_precise, counts / draw_count, (counts + 1) / (draw_count + 1))
            p_values[:, rows] = np.where(is_pending[:, rows], estimates, p_values[:, rows])
            is_pending[:, rows] &= ~is_precise

    for count in (1000, max(5000, 1.25 * _MIN_EXCEEDANCES / threshold)):
        update_p_values(np.ones(len(responses), bool), count)
    # SBMH multiplies the p-values of taxa significant on both paths by one path's rejection count.
    is_significant = p_values <= threshold
    count = max(2 * _MIN_EXCEEDANCES, 10 * int(is_significant.sum(1).max())) / threshold
    update_p_values(is_significant.all(0), max(20_000, count))
    return p_values


def compute_partial_residuals(data: StudyArrays) -> tuple[np.ndarray, np.ndarray]:
    """Return the orthonormal predictors (columns, samples) and responses (taxa, 2, 2, samples).

    The predictors are exposure, outcome and covariates. The responses are indexed by the tested
    predictor (exposure, outcome), then by scale (proportion, arcsine square root). Each is the
    normalised residual on all other predictors.
    """
    basis = compute_orthonormal_basis(data.covariates)
    exposure_basis = compute_orthonormal_basis(data.covariates, data.exposure)
    exposure = normalise_rows(project_out(data.exposure, basis))
    outcome = normalise_rows(project_out(data.outcome, exposure_basis))
    proportions = data.counts / data.depth
    scales = np.stack([proportions, np.arcsin(np.sqrt(np.minimum(proportions, 1.0)))], axis=1)
    responses = [project_out(scales, np.column_stack([basis, x])) for x in (outcome, exposure)]
    return np.vstack([exposure, outcome, basis.T[1:]]), normalise_rows(np.stack(responses, axis=1))


def compute_f_statistics(
    predictors: np.ndarray, responses: np.ndarray, permutations: np.ndarray
) -> np.ndarray:
    """Return F statistics (taxa, 2, 2, permutations), with the samples of `predictors` permuted."""
    flattened = responses.reshape(-1, responses.shape[-1])
    numerator = np.empty((*responses.shape[:-1], len(permutations)))
    unexplained = np.ones_like(numerator)
    for index, predictor in enumerate(predictors):
        explained = np.square(flattened @ predictor[permutations].T).reshape(numerator.shape)
        unexplained -= explained
        if index < 2:
            numerator[:, index] = explained[:, index]
    return numerator / np.maximum(unexplained, 1e-6)  # so that perfect fits tie despite round-off


def count_omnibus_exceedances(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Count the permutations whose minimum rank over scales is below the data's; ties count half.

    `observed` is (..., scales, 1) and `null` is (..., scales, permutations). No permutation is
    ranked: each is compared with the critical value, the null statistic at the observed rank.
    """
    rank = _compute_midranks(null, observed).min(-2, keepdims=True)
    index = np.maximum(null.shape[-1] - 1 - rank.astype(int), 0)
    critical = np.take_along_axis(np.sort(null), index, axis=-1)
    critical_rank = _compute_midranks(null, critical)
    exceeds = null > critical + np.where(critical_rank < rank, -_TIE_TOLERANCE, _TIE_TOLERANCE)
    reaches = null > critical + np.where(critical_rank <= rank, -_TIE_TOLERANCE, _TIE_TOLERANCE)
    return (exceeds.any(-2).sum(-1) + reaches.any(-2).sum(-1)) / 2


def _compute_midranks(null: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Count the `null` statistics above each of `values`; ties count half."""
    greater_count = (null > values + _TIE_TOLERANCE).sum(-1, keepdims=True)
    return (greater_count + (null > values - _TIE_TOLERANCE).sum(-1, keepdims=True)) / 2


def _count_exceedances(
    predictors: np.ndarray, responses: np.ndarray, draw_count: int, rng: np.random.Generator
) -> np.ndarray:
    sample_count, output_size = predictors.shape[1], 4 * len(responses)
    null = np.empty((*responses.shape[:-1], draw_count))
    for batch, permutations in generate_permutations(rng, draw_count, sample_count, output_size):
        null[..., batch] = compute_f_statistics(predictors, responses, permutations)
    observed = compute_f_statistics(predictors, responses, np.arange(sample_count)[None])
    return np.where(observed.any((-2, -1)), count_omnibus_exceedances(observed, null), draw_count)
