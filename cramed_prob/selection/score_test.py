"""Permutation score tests of the exposure's effect on every taxon.

A taxon's scores are computed once, so a permutation costs a matrix product instead of a refit.
The three columns of the p-values are those of the Wald tests: joint, abundance, presence.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from cramed_prob.core.linear_algebra import compute_orthonormal_basis, project_out
from cramed_prob.core.random_streams import RandomStream
from cramed_prob.fitting.mediators import MediatorFits
from cramed_prob.models.mediator import Design
from cramed_prob.models.mediator_families import MediatorFamily
from cramed_prob.parallel import map_parallel, split_range
from cramed_prob.resampling import ClusteredSamples, ResamplingScheme
from cramed_prob.selection import cluster_tests, permutation
from cramed_prob.selection.data import Mediators
from cramed_prob.selection.wald import convert_to_negative_log_p_values

_TASK_CELLS, _TAXA_PER_TASK = 2**21, (64, 256)
_CELLS_PER_BATCH = 2**20  # permutations x samples

type Task = tuple[np.ndarray, MediatorFits, np.ndarray]  # counts, fits, null parameters


def compute_score_p_values(
    data: Mediators,
    family: MediatorFamily,
    fits: MediatorFits,
    null_fits: MediatorFits,
    permutation_count: int,
    seed: int,
) -> np.ndarray:
    """Return p-values of shape (taxa, 3); 1 where `fits.converged` is False."""
    p_values = np.ones((len(data.counts), 3))
    converged_taxa = np.flatnonzero(fits.converged)
    size = np.clip(_TASK_CELLS // data.counts.shape[1], *_TAXA_PER_TASK).item()
    tasks = [converged_taxa[task] for task in split_range(len(converged_taxa), size)]
    items = [(data.counts[taxa], fits.select_rows(taxa), null_fits.params[taxa]) for taxa in tasks]
    test_taxa = partial(_test_taxa, family, data.design, data.scheme, permutation_count, seed)
    results = map_parallel(test_taxa, items, "Testing the exposure")
    for taxa, result in zip(tasks, results, strict=True):
        p_values[taxa] = result
    if not isinstance(data.scheme, ClusteredSamples):
        return np.maximum(p_values, min(1.0, permutation.compute_minimum_p_value(data.design)))
    if cluster_tests.has_too_few_units(data.design, data.scheme):
        return np.ones_like(p_values)
    return np.maximum(
        p_values, 2 ** (1 - cluster_tests.count_exposure_units(data.design, data.scheme))
    )


def _test_taxa(
    family: MediatorFamily,
    design: Design,
    scheme: ResamplingScheme,
    permutation_count: int,
    seed: int,
    item: Task,
) -> np.ndarray:
    """Test one block of taxa. Every block uses the same permutations."""
    counts, fits, null_params = item
    sample_count, strata = counts.shape[1], permutation.build_exposure_strata(design)
    indicators = [np.isin(np.arange(sample_count), members) for members in strata]
    basis = compute_orthonormal_basis(design.covariates, *([] if scheme.levels else indicators))
    joint_scores = family.compute_scores(counts, design.compute_predictors(null_params))
    efficient_scores = _compute_efficient_scores(family, design, item)
    scores = project_out(np.stack([*joint_scores, *efficient_scores]), basis)
    has_presence = fits.free[:, design.layout.absence.exposure]
    rng, exposure = RandomStream.SCORE_PERMUTATIONS.create_generator(seed), design.exposure
    draw, variance_ratio = partial(scheme.permute_exposure, exposure, strata, rng), 1.0
    if isinstance(scheme, ClusteredSamples):
        # Each unit's total score is a sample, and its sign takes the place of the exposure.
        exposure, unit_count = project_out(exposure, basis), len(scheme.units)
        scores = scheme.aggregate_influence(scores * exposure)
        # The covariates' fit shrinks the null draws, but not the observed sum.
        weights = scheme.aggregate_influence(exposure * basis.T)
        variance_ratio = max(0.0, 1 - (weights**2).sum() / (exposure @ exposure))
        exposure, basis = np.ones(unit_count), np.zeros((unit_count, 0))
        draw = partial(cluster_tests.draw_signs, unit_count, rng)

    def compute_statistics(exposures: np.ndarray, factor: float = 1.0) -> np.ndarray:
        return factor * _compute_chi_square(project_out(exposures, basis), scores)

    batches = split_range(permutation_count, _CELLS_PER_BATCH // sample_count)
    null_statistics = np.vstack([compute_statistics(draw(b.stop - b.start)) for b in batches])
    [observed] = compute_statistics(exposure[None], variance_ratio)
    convert = partial(convert_to_negative_log_p_values, has_presence=has_presence)
    p_values = permutation.compute_tail_p_values(observed, null_statistics, convert)
    # Closed testing. A component's score depends on the exposure through the other slope's
    # estimate, so only the joint test is exact when the exposure has no effect at all.
    return np.maximum(p_values, p_values[:, :1])


def _compute_efficient_scores(
    family: MediatorFamily, design: Design, item: Task
) -> Iterator[np.ndarray]:
    """Yield Neyman's C(alpha) score of alpha1, then that of gamma1.

    The other slope keeps its estimate, and the score is made orthogonal to that slope's, so that
    an effect on presence alone is not attributed to abundance, nor the reverse.
    """
    (counts, fits, null_params), indices = item, design.layout.exposure_slopes
    for tested, nuisance in (indices, indices[::-1]):
        slopes = fits.params[:, indices]
        slopes[:, indices.index(tested)] = null_params[:, tested]
        params = permutation.set_exposure_slopes(fits.params, slopes, design)
        predictors = design.compute_predictors(params)
        scores = dict(zip(indices, family.compute_scores(counts, predictors), strict=True))
        variance = fits.covariance[:, tested, tested]
        weight = fits.covariance[:, tested, nuisance] / np.where(variance > 0, variance, np.inf)
        yield scores[tested] + weight[:, None] * scores[nuisance]


def _compute_chi_square(exposures: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return studentised statistics of shape (exposures, taxa, 3).

    `scores` (4, taxa, samples) holds the two scores of the joint test, then the efficient score of
    each component. The variances are sandwich estimates, recomputed for each row of `exposures`,
    so that groups of unequal size and variance keep the test's size (DiCiccio and Romano 2017).
    """
    weights = exposures**2
    variances = weights @ (scores**2).transpose(0, 2, 1)
    errors = np.sqrt(np.where(variances > 0, variances, np.inf))
    first, second, abundance, presence = exposures @ scores.transpose(0, 2, 1) / errors
    correlation = weights @ (scores[0] * scores[1]).T / (errors[0] * errors[1])
    increment = (second - correlation * first) ** 2 / np.maximum(1 - correlation**2, 1e-6)
    return np.stack([first**2 + increment, abundance**2, presence**2], axis=-1)
