"""Bootstrap draws of the outcome model's coefficients, in the units of the data."""

from collections.abc import Callable

import numpy as np

from cramed_prob.core.linear_algebra import add_intercept, find_independent_columns
from cramed_prob.effects.outcome_design import OutcomeDesign
from cramed_prob.effects.pseudo_response import substitute_response
from cramed_prob.fitting.outcome import RegressionFit, fit_outcome
from cramed_prob.models.effects import transform_abundance
from cramed_prob.results.result import Result
from cramed_prob.selection.data import Mediators
from cramed_prob.selection.screening import OutcomeLasso

# From a resample's (draws, samples) weights to (draws, columns) of an `OutcomeDesign`.
type CoefficientSampler = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def build_wild_sampler(result: Result, taxa: np.ndarray, fit: RegressionFit) -> CoefficientSampler:
    """Return the wild bootstrap of the result's unpenalised `fit`, extended to `taxa`.

    Resampling whole samples would leave too few distinct ones for the many coefficients. A taxon
    outside the outcome model is added to it alone, so that reporting it changes no other draw.
    """
    study = substitute_response(result.study, result.outcome_fit.pseudo_response)
    design, scheme = OutcomeDesign(study, result.scale, taxa), study.resampling_scheme
    in_model = np.append(np.ones(design.fixed_count, bool), np.isin(taxa, result.outcome_fit.taxa))
    size, x = len(in_model), design.x[:, in_model]
    extended = RegressionFit(np.zeros(size), np.zeros((size, len(x))), np.full(size, 2.0))
    for values, stored in zip(extended, fit, strict=True):
        values[in_model] = stored
    basis = find_independent_columns(x)[1]
    for column in np.flatnonzero(~in_model):
        added = design.x[:, [column]]
        is_duplicate = result.is_duplicate[taxa[column - design.fixed_count]]
        if not is_duplicate and find_independent_columns(added, basis)[0].all():
            added_fit = fit_outcome(np.hstack([x, added]), design.y, design.family, scheme)
            for values, added_values in zip(extended, added_fit, strict=True):
                values[column] = added_values[-1]
    return lambda weights, rng: design.convert_to_data_units(
        extended.draw_coefficients(scheme, len(weights), rng), in_model
    )


def build_lasso_sampler(result: Result, taxa: np.ndarray) -> CoefficientSampler:
    """Return the published bootstrap, which refits the cross-validated LASSO to each resample."""
    study, penalise = result.study, result.procedure.penalise_exposure
    design, covariates = study.design, study.outcome_covariates.to_numpy(float)
    levels = transform_abundance(study.counts, design.log_depth, result.scale)
    levels = np.where(result.is_duplicate[:, None], 0.0, levels)  # as in the result's own LASSO

    def refit_lasso(row: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        rows = np.repeat(np.arange(len(row)), row.astype(int))
        resampled = design._replace(exposure=design.exposure[rows])
        data = Mediators(levels[:, rows], resampled, covariates[rows], study.resampling_scheme)
        folds = data.scheme.create_folds(int(rng.integers(2**62)))
        lasso = OutcomeLasso(data, "counts", folds, result.procedure, restart=False)
        beta, fixed = np.split(lasso.fit(study.outcome[rows]).coef, [len(levels)])
        if not penalise:
            remainder = study.outcome[rows] - beta @ data.counts
            x = add_intercept(data.design.exposure, data.outcome_covariates)
            fixed = np.linalg.lstsq(x, remainder)[0][1:]
        return np.concatenate([[0.0], fixed, beta[taxa]])

    return lambda weights, rng: np.stack([refit_lasso(row, rng) for row in weights])
