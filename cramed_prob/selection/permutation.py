"""The likelihood-ratio test of the exposure's effect, calibrated by permutation with refits.

Real counts are too heavy-tailed for the chi-square distribution, so its p-value serves only as
the statistic. The three columns are those of the Wald tests. The score test shares this module's
null model, strata and tail approximation.
"""

import math
from collections.abc import Callable

import numpy as np

from cramed_prob.core.linear_algebra import compute_orthonormal_basis, residualise_on_basis
from cramed_prob.core.random_streams import RandomStream
from cramed_prob.fitting.mediators import RESAMPLE_TOLERANCE, MediatorFits, MediatorFitter
from cramed_prob.models.layout import ParameterLayout
from cramed_prob.models.mediator import Design
from cramed_prob.selection.data import Mediators, TaxonTest
from cramed_prob.selection.monte_carlo import EXCEEDANCE_COUNT
from cramed_prob.selection.wald import compute_wald_statistics, convert_to_negative_log_p_values

_MIN_TAXA_FOR_SHIFT = 20
_MIN_PERMUTATION_COUNT, _MAX_PERMUTATION_COUNT = 128, 1024
_TAIL_SIZE = 32
_EARLY_STOP_P_VALUE = 1e-4  # more permutations would not reach a statistic this extreme


def estimate_compositional_shift(fits: MediatorFits, layout: ParameterLayout) -> float:
    """Estimate the mode of alpha1: the change in all other taxa when an abundant one changes."""
    rows, index = fits.converged, layout.abundance.exposure
    return estimate_mode(fits.params[rows, index], fits.covariance[rows, index, index])


def estimate_mode(slopes: np.ndarray, variances: np.ndarray) -> float:
    """Return the mode of a kernel density of the taxa's `slopes`; 0 if they are too few."""
    if len(slopes) < _MIN_TAXA_FOR_SHIFT:
        return 0.0
    grid = np.quantile(slopes, np.linspace(0.1, 0.9, 81))
    kernel_variances = variances + np.median(variances) + 1e-12
    kernels = np.exp(-((slopes - grid[:, None]) ** 2) / kernel_variances / 2)
    density = (kernels / np.sqrt(kernel_variances)).sum(1)
    return float(grid[density.argmax()])


def set_exposure_slopes(params: np.ndarray, slopes: np.ndarray, design: Design) -> np.ndarray:
    """Copy `params` with (alpha1, gamma1) = `slopes`, keeping predictors at the mean exposure."""
    updated, layout = params.copy(), design.layout
    offsets = (params[:, layout.exposure_slopes] - slopes) * design.exposure.mean()
    updated[:, [layout.abundance.intercept, layout.absence.intercept]] += offsets
    updated[:, layout.exposure_slopes] = slopes
    return updated


def fit_exposure_null_models(
    data: Mediators, fitter: MediatorFitter, fits: MediatorFits
) -> MediatorFits:
    """Fit each taxon with gamma1 = 0 and alpha1 between 0 and the compositional shift."""
    shift = estimate_compositional_shift(fits, layout := data.design.layout)
    alpha1 = np.clip(fits.params[:, layout.abundance.exposure], min(0.0, shift), max(0.0, shift))
    slopes = np.column_stack([alpha1, np.zeros_like(alpha1)])
    start = set_exposure_slopes(fits.params, slopes, data.design)
    null_fits = fitter.fit_taxa(data.counts, data.design, start)
    failed_taxa = np.flatnonzero(fits.converged & ~null_fits.converged)
    if not len(failed_taxa):
        return null_fits
    # A start derived from an extreme estimate can be far from the null optimum. Retry from a fit
    # that starts at the moment estimates and has both slopes at 0.
    counts = data.counts[failed_taxa]
    no_effect_params = fitter.fit(counts, data.design, fix_slopes=True).params
    start = set_exposure_slopes(no_effect_params, slopes[failed_taxa], data.design)
    retried_fits = fitter.fit_taxa(counts, data.design, start)
    for values, retried_values in zip(null_fits, retried_fits, strict=True):
        values[failed_taxa] = retried_values
    return null_fits


def compute_negative_log_p_values(
    fits: MediatorFits, null_fits: MediatorFits, layout: ParameterLayout
) -> np.ndarray:
    """Return minus the log of the chi-square p-values, (fits, 3); 0 where a fit failed."""
    differences = fits._replace(params=fits.params - null_fits.params)
    statistics = compute_wald_statistics(differences, layout)
    statistics[:, 0] = 2 * np.maximum(fits.loglik - null_fits.loglik, 0.0)
    values = convert_to_negative_log_p_values(statistics, fits.free[:, layout.absence.exposure])
    return np.where((fits.converged & null_fits.converged)[:, None], values, 0.0)


def build_exposure_strata(design: Design) -> list[np.ndarray]:
    """Group the sample indices by the exposure that the covariates predict.

    The number of strata grows with the R^2 of that prediction.
    """
    basis = compute_orthonormal_basis(design.covariates)
    predicted = design.exposure - residualise_on_basis(design.exposure, basis)
    # Rounded, so that round-off cannot reorder samples with equal covariates.
    order = np.argsort(np.round(predicted, 9), kind="stable")
    stratum_count = 1.5 * np.sqrt(len(order) * predicted.var() / design.exposure.var())
    return np.array_split(order, int(np.clip(stratum_count, 1, max(1, len(order) // 10))))


def compute_minimum_p_value(design: Design) -> float:
    """Return the probability that a permutation reproduces the exposure or its complement."""
    strata = build_exposure_strata(design)
    level_counts = [np.unique(design.exposure[rows], return_counts=True)[1] for rows in strata]
    log_permutation_count = sum(
        math.lgamma(sizes.sum() + 1) - sum(math.lgamma(size + 1) for size in sizes)
        for sizes in level_counts
    )
    is_balanced = all(len(sizes) == 2 and sizes[0] == sizes[1] for sizes in level_counts)
    return (2 if is_balanced else 1) * math.exp(-log_permutation_count)


def compute_refit_p_values(
    test: TaxonTest, fit: MediatorFits, null_fit: MediatorFits, p_outcome: np.ndarray
) -> np.ndarray:
    """Return (outcomes, 3) p-values of the taxon, refitting it under permutations of the exposure.

    The mediation p-value is the larger of two, so an outcome's permutations stop once this one is
    below a quarter of its `p_outcome`.
    """
    data, fitter = test.data, test.procedure.fitter
    counts, design, layout = data.counts[test.taxon], data.design, data.design.layout
    [observed] = compute_negative_log_p_values(fit, null_fit, layout)
    # The shift that the null hypothesis allows becomes part of the offset, and is not permuted.
    [shift] = null_fit.params[:, layout.abundance.exposure]
    design = design._replace(log_depth=design.log_depth + shift * design.exposure)
    null_fit = null_fit._replace(params=null_fit.params.copy())
    null_fit.params[:, layout.abundance.exposure] = 0.0
    strata = build_exposure_strata(design)
    rng = RandomStream.PERMUTATIONS.create_generator(test.seed, test.taxon)
    null_statistics, p_values = np.empty((0, 3)), np.full((len(p_outcome), 3), np.nan)
    while (is_pending := np.isnan(p_values[:, 0])).any():
        batch_size = max(len(null_statistics), _MIN_PERMUTATION_COUNT)
        exposure = data.scheme.permute_exposure(design.exposure, strata, rng, batch_size)
        permuted = design._replace(exposure=exposure)
        fits = fitter.fit(counts, permuted, start=null_fit.params, tolerance=RESAMPLE_TOLERANCE)
        # A refit that did not converge counts as an exceedance.
        statistics = compute_negative_log_p_values(fits, null_fit, layout)
        statistics = np.where(fits.converged[:, None], statistics, observed)
        null_statistics = np.vstack([null_statistics, statistics])
        estimate = compute_tail_p_values(observed, null_statistics)
        is_exhausted = len(null_statistics) >= _MAX_PERMUTATION_COUNT
        is_precise = estimate[0] >= EXCEEDANCE_COUNT / len(null_statistics)
        is_small_enough = estimate[0] <= np.maximum(_EARLY_STOP_P_VALUE, p_outcome / 4)
        p_values[is_pending & (is_exhausted | is_precise | is_small_enough)] = estimate
    return np.maximum(p_values, compute_minimum_p_value(design))


def compute_tail_p_values(
    observed: np.ndarray,
    null_statistics: np.ndarray,
    convert: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> np.ndarray:
    """Return Monte Carlo p-values, extrapolated where fewer than 10 draws reach `observed`.

    The increasing function `convert` makes the statistics minus log p-values. The tail fitted to
    the largest `null_statistics` is then exponential, as under the chi-square distribution, with a
    mean excess of at least 1. The formula is exact for such a tail: it allows for the error in the
    fitted rate.
    """
    # The tolerance counts ties that an inexact refit leaves slightly below `observed`.
    exceedance_count = (null_statistics >= observed * 0.995 - 0.01).sum(0)
    tail, observed = convert(np.sort(null_statistics, axis=0)[-_TAIL_SIZE - 1 :]), convert(observed)
    total_excess = np.maximum((tail[1:] - tail[0]).sum(0), _TAIL_SIZE)
    survival = (1 + np.maximum(observed - tail[0], 0.0) / total_excess) ** -_TAIL_SIZE
    extrapolated_count = np.maximum((_TAIL_SIZE + 1) * survival, exceedance_count)
    count = np.where(exceedance_count >= EXCEEDANCE_COUNT, exceedance_count + 1, extrapolated_count)
    return count / (len(null_statistics) + 1)
