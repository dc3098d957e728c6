"""Pairs of z statistics for the exposure's effect on each taxon, from two models.

The count model's are the more efficient for sparse taxa. The regressions' stay normal on
heavy-tailed real tables, where the count model's do not.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from cramed_prob.core.linear_algebra import (
    add_intercept,
    compute_orthonormal_basis,
    residualise_on_basis,
)
from cramed_prob.fitting.mediators import MediatorFits
from cramed_prob.models.mediator import Design
from cramed_prob.models.mediator_families import MediatorFamily
from cramed_prob.resampling import ClusteredSamples, ResamplingScheme
from cramed_prob.selection.cluster_variances import compute_design_effects
from cramed_prob.selection.data import Mediators

_MIN_DEGREES_OF_FREEDOM = 3
_CHANCE_DEPTH_Z = 2.0


class ExposureStatistics(NamedTuple):
    """Two statistics per taxon, which are independent and standard normal under no effect."""

    z: np.ndarray  # (taxa, 2)
    slopes: np.ndarray  # (taxa, 2, 2): their means per unit of log fold change, and of log-odds


def compute_model_statistics(
    data: Mediators, family: MediatorFamily, fits: MediatorFits
) -> ExposureStatistics:
    """Whiten the two exposure slopes, each with the larger of its model and robust variances."""
    indices = data.design.layout.exposure_slopes
    rows = fits.covariance[:, indices]
    variances = rows[:, [0, 1], indices]
    variances = np.where(variances > 0, variances, np.inf)
    correlation = np.clip(rows[:, 0, indices[1]] / np.sqrt(variances.prod(1)), -0.99, 0.99)
    first, second = np.maximum(variances, compute_robust_variances(data, family, fits)).T ** -0.5
    whitening = np.zeros((len(rows), 2, 2))
    whitening[:, 0, 0] = first
    whitening[:, 1] = (np.array([-correlation * first, second]) / np.sqrt(1 - correlation**2)).T
    # The model has the log-odds of absence, and `slopes` those of presence.
    return ExposureStatistics(np.matvec(whitening, fits.params[:, indices]), whitening * [1, -1])


def compute_robust_variances(
    data: Mediators, family: MediatorFamily, fits: MediatorFits
) -> np.ndarray:
    """Return (taxa, 2): the sandwich variances of the exposure slopes, by cluster if any."""
    design, layout = data.design, data.design.layout
    columns, rows = (
        add_intercept(design.exposure, design.covariates).T,
        fits.covariance[:, layout.exposure_slopes],
    )
    abundance_scores, absence_scores = family.compute_scores(
        data.counts, design.compute_predictors(fits.params)
    )
    influence = rows[..., layout.abundance.all] @ columns * abundance_scores[:, None]
    influence += rows[..., layout.absence.all] @ columns * absence_scores[:, None]
    influence = data.scheme.aggregate_influence(influence)
    return np.vecdot(influence, influence)


def compute_regression_statistics(data: Mediators) -> ExposureStatistics:
    """Regress log abundance where present, and presence, on exposure, covariates and log depth."""
    counts, design = data.counts, data.design
    retention = _compute_depth_retention(design)
    presence, log_counts, single_reads = _thin_counts(counts, retention)
    log_depth = design.log_depth + np.log(retention)
    basis, levels = compute_orthonormal_basis(design.covariates, log_depth), log_counts - log_depth
    abundance_z, abundance_error = _test_slopes(
        levels, presence, design.exposure, basis, data.scheme
    )
    presence_z, presence_error = _test_slopes(
        presence, np.ones((1, len(basis))), design.exposure, basis, data.scheme
    )

    # The derivatives under binomial thinning, which turns a count of c into c - 1 at rate c. They
    # need no model: a fold change mostly alters the presence of a taxon with single reads.
    present_count, prevalence = np.maximum(presence.sum(1), 1e-9), presence.mean(1)
    mean_level = np.vecdot(levels, presence) / present_count
    single_count = single_reads.sum(1)
    changes = present_count - single_count * (1 + mean_level) - single_reads @ log_depth
    abundance_slope = np.clip(changes / present_count, 0.0, 1.0) / abundance_error
    detection_slope = single_count / len(basis) / presence_error
    presence_slope = prevalence * (1 - prevalence) / presence_error
    slopes = np.column_stack([abundance_slope, 0 * prevalence, detection_slope, presence_slope])
    return ExposureStatistics(np.column_stack([abundance_z, presence_z]), slopes.reshape(-1, 2, 2))


def _compute_depth_retention(design: Design) -> np.ndarray:
    """Return each sample's proportion of reads to keep, so that depth does not follow the exposure.

    Adjusting for such a difference by regression would be biased, because depth also varies with
    the samples' true composition. A difference that chance explains is left to the regression.
    """
    basis, weights = (
        compute_orthonormal_basis(design.covariates),
        np.ones((1, len(design.exposure))),
    )
    [z], _ = _test_slopes(design.log_depth[None], weights, design.exposure, basis)
    if abs(z) <= _CHANCE_DEPTH_Z:
        return weights[0]
    exposure = residualise_on_basis(design.exposure, basis)
    slope = exposure @ design.log_depth / (exposure @ exposure) * (1 - (_CHANCE_DEPTH_Z / z) ** 4)
    excess = slope * design.exposure
    return np.exp(excess.min() - excess)


def _thin_counts(counts: np.ndarray, retention: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return P(c > 0), the mean of log c given c > 0, and P(c = 1), for binomially thinned c.

    Relative abundances have a constant depth, so they are never thinned. Their unit is the
    detection limit, and a value below 2 stands for a single read.
    """
    if (retention == 1).all():
        presence = 1.0 * (counts > 0)
        return presence, np.log(np.where(counts > 0, counts, 1.0)), presence * (counts < 2)
    loss, mean = np.maximum(1 - retention, 1e-12), counts * retention
    absence = np.exp(counts * np.log(loss))
    present_mean = np.where(counts > 0, mean / np.maximum(1 - absence, 1e-300), 1.0)
    relative_variance = np.where(counts > 0, (loss + mean) / present_mean - 1, 0.0)
    log_counts = np.log(present_mean) - np.log1p(relative_variance) / 2
    return 1 - absence, log_counts, mean * absence / loss


def _test_slopes(
    values: np.ndarray,
    weights: np.ndarray,
    exposure: np.ndarray,
    basis: np.ndarray,
    scheme: ResamplingScheme | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the z statistic and the standard error of each row's weighted least-squares slope.

    A slope that the data do not determine has z = 0 and an infinite standard error.
    """
    rank = basis.shape[1]
    products = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
    inverse = np.linalg.inv((weights @ products).reshape(-1, rank, rank) + 1e-9 * np.eye(rank))

    def residualise_rows(rows: np.ndarray) -> np.ndarray:
        return (rows - np.matvec(inverse, (rows * weights) @ basis) @ basis.T) * np.sqrt(weights)

    predictor, response = residualise_rows(exposure), residualise_rows(values)
    norm, total = np.vecdot(predictor, predictor), np.vecdot(response, response)
    degrees_of_freedom = weights.sum(1) - rank - 1
    is_valid = (degrees_of_freedom >= _MIN_DEGREES_OF_FREEDOM) & (norm > 1e-6) & (total > 1e-6)
    norm, degrees_of_freedom = np.maximum(norm, 1e-6), np.maximum(degrees_of_freedom, 1)
    slope = np.vecdot(predictor, response) / norm
    variance = np.maximum(total - slope**2 * norm, 0.01 * total) / degrees_of_freedom
    error = np.where(is_valid, np.sqrt(variance / norm), np.inf)
    if isinstance(scheme, ClusteredSamples):
        residuals = response - slope[:, None] * predictor
        effects, degrees_of_freedom = compute_design_effects(scheme, predictor, residuals, is_valid)
        error = error * np.sqrt(effects)
    t_values = np.abs(slope) / error
    z = -ndtri(np.maximum(stdtr(degrees_of_freedom, -t_values), 1e-300))
    if isinstance(scheme, ClusteredSamples):  # with few units, z is far below t
        error = error * np.maximum(1.0, t_values / np.maximum(z, 1e-6))
    return np.sign(slope) * z, error
