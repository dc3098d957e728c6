"""Point estimates of the effects."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cramed_prob.analysis.joint_selection import JointSelection
from cramed_prob.core.linear_algebra import find_independent_columns
from cramed_prob.core.random_streams import RandomStream
from cramed_prob.effects.contrast import AdjustedContrast
from cramed_prob.effects.decomposition import Decomposer, Effects
from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.effects.model_taxa import select_model_taxa
from cramed_prob.effects.outcome_design import EXPOSURE, OutcomeDesign, OutcomeFit
from cramed_prob.effects.presence import find_unidentified_splits
from cramed_prob.effects.pseudo_response import compute_pseudo_response, substitute_response
from cramed_prob.effects.published import compute_published_effects
from cramed_prob.effects.regression import TotalEffect, estimate_total_effect
from cramed_prob.fitting.outcome import fit_outcome
from cramed_prob.results.findings import MAX_CLOSEST_TAXA
from cramed_prob.selection.pipeline import MediationTestResult
from cramed_prob.selection.procedure import Procedure
from cramed_prob.selection.wald import JOINT
from cramed_prob.study.record import Study

_PROBABLE = 0.5


class Estimates(NamedTuple):
    """The outcome model's fit, the effects of its taxa, and the direct effect's test."""

    outcome_fit: OutcomeFit
    effects: Effects
    regression: TotalEffect
    p_direct: float
    unidentified: np.ndarray  # per taxon: whether its NIE cannot be split


def estimate_effects(
    fitted: FittedStudy,
    tests: MediationTestResult,
    selection: JointSelection | None,
    fdr: float,
    seed: int,
) -> Estimates:
    """Estimate from the posterior means, an unpenalised fit, or the LASSO's coefficients."""
    study, scale, procedure = fitted.study, fitted.scale, fitted.procedure
    count, lasso = len(study.taxa), tests.lasso.coef
    published, refit = procedure.is_published, uses_refit(study, procedure)
    p_direct, working_study = tests.p_direct, study
    if refit or p_direct is None:
        required = np.append(study.interactions.taxa, _list_required_taxa(tests, selection, fdr))
        taxa = select_model_taxa(fitted, tests, required)
        pseudo_response = None
        if study.outcome_family.is_robust:
            if selection is not None:
                clear_taxa = taxa[selection.outcome_probability[taxa] > _PROBABLE]
            else:
                clear_taxa = np.intersect1d(
                    taxa, select_model_taxa(fitted, tests, required, keep_associated=False)
                )
            clear_taxa = np.union1d(clear_taxa, study.interactions.taxa)
            pseudo_response = compute_pseudo_response(
                study, OutcomeDesign(study, scale, clear_taxa).x
            )
        working_study = substitute_response(study, pseudo_response)
        design = OutcomeDesign(working_study, scale, taxa)
        fit = design.fit_unpenalised()._replace(pseudo_response=pseudo_response)
        p_direct = _test_direct_effect(study, design, fit)
        if selection is not None and study.outcome_family.has_gibbs_step:
            fit = _use_posterior_means(fit, selection)
    if not refit:
        taxa = np.flatnonzero(lasso[:count])
        exposure_coef = lasso[count] if published and procedure.penalise_exposure else None
        fit = OutcomeDesign(study, scale, taxa).complete_linear_fit(lasso[taxa], exposure_coef)

    total = estimate_total_effect(working_study, AdjustedContrast(study))
    parameters = fit.coef[None], fitted.fits.params[None, fit.taxa]
    if published:
        rng = RandomStream.RISK.create_generator(seed)
        effects = compute_published_effects(fitted, *parameters, rng)
        unidentified = np.zeros(count, bool)
    else:
        decomposer = Decomposer(fitted, total, fit.taxa, fit.taxa, fit)
        effects = decomposer.compute_effects(*parameters)
        unidentified = find_unidentified_splits(study, fitted.fits)
    estimates = Effects(*(values[0] + 0.0 for values in effects))
    return Estimates(fit, estimates, total, float(p_direct), unidentified)


def _list_required_taxa(
    tests: MediationTestResult, selection: JointSelection | None, fdr: float
) -> np.ndarray:
    """Return the selected taxa and the closest ones, so that their effect sizes can be reported."""
    q = (selection or tests).q[:, JOINT]
    order, others = np.lexsort([tests.p_joint, q]), []
    if selection is None:
        order = order[tests.tested[order]]
    else:
        probable = np.flatnonzero(selection.outcome_probability > _PROBABLE)
        others = [*(each.taxa for each in selection.sets), probable]
    return pd.unique(np.concatenate([np.flatnonzero(q <= fdr), order[:MAX_CLOSEST_TAXA], *others]))


def _use_posterior_means(fit: OutcomeFit, selection: JointSelection) -> OutcomeFit:
    """Replace the coefficients. `fit.standardised` stays, as the centre of the bootstrap."""
    design, draws = selection.design, selection.draws.marginalise(selection.design.family)
    columns = np.append(np.arange(design.fixed_count), design.fixed_count + fit.taxa)
    coef = np.zeros(design.x.shape[1])
    beta = draws.slab_beta[..., fit.taxa] * draws.in_model[..., fit.taxa]
    coef[columns] = np.concatenate([draws.fixed, beta], -1).mean((0, 1))
    mean = design.family.compute_mean(design.x @ coef) * design.y_scale + design.y_mean
    return fit._replace(coef=design.convert_to_data_units(coef)[columns], fitted_mean=mean)


def _test_direct_effect(study: Study, design: OutcomeDesign, fit: OutcomeFit) -> float:
    """Test the exposure's coefficient given the covariates of both models, as the NDE is."""
    x, regression = (
        np.hstack([design.x, study.mediator_covariates.to_numpy(float)]),
        fit.standardised,
    )
    x = x[:, find_independent_columns(x)[0]]
    if regression is None or x.shape[1] > design.x.shape[1]:
        regression = fit_outcome(x, design.y, design.family, design.scheme)
    return regression.compute_p_value(EXPOSURE, study.resampling_scheme)


def uses_refit(study: Study, procedure: Procedure) -> bool:
    """Return whether the outcome model is refitted. The LASSO's is normal and unclustered."""
    return procedure.refit or study.outcome_family.name != "normal" or study.clusters is not None
