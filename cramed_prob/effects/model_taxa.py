"""Selection of the taxa in the unpenalised outcome model."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from cramed_prob.core.linear_algebra import (
    eliminate_backward,
    find_independent_columns,
    map_row_blocks,
)
from cramed_prob.effects.contrast import AdjustedContrast
from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.effects.outcome_design import OutcomeDesign
from cramed_prob.models.effects import transform_abundance
from cramed_prob.selection.pipeline import MediationTestResult
from cramed_prob.selection.wald import JOINT, compute_wald_p_values

_ASSOCIATION_THRESHOLD = 0.1
_SAMPLES_PER_ASSOCIATED_TAXON = 4
_SQUARED_T_PER_LOG_TAXA = 3.0


def select_exposure_associated_taxa(fitted: FittedStudy) -> np.ndarray:
    """Return the taxa that may differ by exposure, by increasing p-value, without the outcome.

    The criterion is liberal, as in double selection (Belloni, Chernozhukov and Hansen 2014): a
    taxon included in error costs a little precision, while one omitted biases the NDE.
    """
    study, contrast = fitted.study, AdjustedContrast(fitted.study)

    def compute_t_values(counts: np.ndarray) -> np.ndarray:
        levels = transform_abundance(counts, np.log(study.depth), fitted.scale)
        errors = np.maximum(contrast.compute_standard_errors(levels), 1e-9)
        return np.abs(levels @ contrast.weights) / errors

    t_values = map_row_blocks(compute_t_values, study.counts)
    p = 2 * stdtr(contrast.degrees_of_freedom, -t_values)
    if study.clusters is None:  # the Wald test assumes independent samples
        p = np.sqrt(p * compute_wald_p_values(fitted.fits, study.design.layout)[:, JOINT])
    sample_count = study.outcome_family.count_effective_samples(study.response)
    max_count = sample_count // _SAMPLES_PER_ASSOCIATED_TAXON
    if not study.contrast.numeric:
        # Taxa as many as a group's samples would predict the exposure, and inflate every effect.
        exposed_count = int(study.exposure.sum())
        max_count = min(max_count, 2 * min(exposed_count, len(study.samples) - exposed_count) // 3)
    return np.argsort(p, kind="stable")[: min(max_count, np.sum(p <= _ASSOCIATION_THRESHOLD))]


def select_model_taxa(
    fitted: FittedStudy,
    tests: MediationTestResult,
    required: np.ndarray,
    keep_associated: bool = True,
) -> np.ndarray:
    """Return the `required` taxa, the exposure-associated ones, and clear outcome-associated ones.

    Keeping every screened taxon would fit noise, and make all the standard errors too small. The
    weakest are omitted when the samples are too few for all. A duplicate taxon is replaced by its
    representative. Without `keep_associated`, only the clear outcome-associated ones remain.
    """
    study, scale, lasso_coef = fitted.study, fitted.scale, tests.lasso.coef
    screened = np.flatnonzero(lasso_coef[: len(study.taxa)])
    taxon_sd = transform_abundance(study.counts[screened], np.log(study.depth), scale).std(1)
    screened = screened[np.argsort(-np.abs(lasso_coef[screened]) * taxon_sd, kind="stable")]
    sample_count = study.outcome_family.count_effective_samples(study.response)
    capacity = max(0, sample_count - 2 - study.outcome_covariates.shape[1]) // 2
    associated = tests.representative[select_exposure_associated_taxa(fitted)]
    required = pd.unique(tests.representative[required])
    taxa = pd.unique(np.concatenate([required, screened[: capacity // 2], associated, screened]))
    taxa = taxa[: max(capacity, len(required))]

    design = OutcomeDesign(study, scale, taxa)
    is_independent = find_independent_columns(design.x)[0]
    is_independent[: design.fixed_count] = True
    taxa, x = taxa[is_independent[design.fixed_count :]], design.x[:, is_independent]
    x = design.scheme.whiten(x.T).T  # as `tests.response` is
    threshold = _SQUARED_T_PER_LOG_TAXA * np.log(len(study.taxa))
    is_optional = ~(np.isin(taxa, [*required, *associated]) & keep_associated)
    is_kept = eliminate_backward(
        x, tests.response, np.pad(is_optional, (design.fixed_count, 0)), threshold
    )
    return np.sort(taxa[is_kept[design.fixed_count :]])
