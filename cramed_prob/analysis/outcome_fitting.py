"""Fit one outcome, and fit it again if the data or the options call for interaction terms."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cramed_prob.analysis.estimation import Estimates, estimate_effects
from cramed_prob.analysis.joint_selection import JointSelection, select_from_posterior
from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.effects.term_screening import extend_interactions
from cramed_prob.effects.terms import build_term_columns
from cramed_prob.results.findings import MAX_CLOSEST_Q, MAX_CLOSEST_TAXA
from cramed_prob.selection.bayes_factors import ExposureEvidence
from cramed_prob.selection.data import WorkingResponse
from cramed_prob.selection.pipeline import (
    MediationTestResult,
    compute_q_values,
    run_mediation_tests,
)
from cramed_prob.selection.wald import JOINT

_MAX_REFITS = 2  # the second is for a taxon that only the first one selects


class OutcomeTask(NamedTuple):
    """One outcome's tests without interaction terms, and what is needed to repeat them."""

    fitted: FittedStudy
    tests: MediationTestResult
    outcome: WorkingResponse
    unit: float  # by which `outcome` was divided
    folds: np.ndarray


class FittedOutcome(NamedTuple):
    fitted: FittedStudy  # whose study holds the terms
    tests: MediationTestResult
    selection: JointSelection | None
    estimates: Estimates


def fit_outcome_model(
    task: OutcomeTask, evidence: ExposureEvidence | None, fdr: float, seed: int
) -> FittedOutcome:
    """Without `evidence`, the tests select the mediators; with it, the joint posterior does."""

    def fit_model(fitted: FittedStudy) -> FittedOutcome:
        tests, selection = task.tests, None
        if any(term.is_significant for term in fitted.study.interactions.terms):
            tests = _update_tests(fitted, task, fdr, seed)
        coef, penalty = tests.lasso.coef * task.unit, tests.lasso.penalty * task.unit
        tests = tests._replace(lasso=tests.lasso._replace(coef=coef, penalty=penalty))
        if evidence is not None:
            selection = select_from_posterior(fitted, tests, evidence, fdr, seed)
        estimates = estimate_effects(fitted, tests, selection, fdr, seed)
        return FittedOutcome(fitted, tests, selection, estimates)

    model = fit_model(task.fitted)
    for _ in range(_MAX_REFITS):
        reported = _list_reported_taxa(model, fdr)
        interactions = extend_interactions(model.fitted, model.estimates.outcome_fit, reported)
        if interactions is None:
            break
        study = replace(task.fitted.study, interactions=interactions)
        model = fit_model(replace(task.fitted, study=study))
    return model


def _list_reported_taxa(model: FittedOutcome, fdr: float) -> np.ndarray:
    """Return the selected taxa and the closest ones."""
    q = (model.selection or model.tests).q[:, JOINT]
    selected_count = np.sum(q <= fdr)
    closest_count = min(int(np.sum((q > fdr) & (q < MAX_CLOSEST_Q))), MAX_CLOSEST_TAXA)
    return np.lexsort([model.tests.p_joint, q])[: selected_count + closest_count]


def _update_tests(
    fitted: FittedStudy, task: OutcomeTask, fdr: float, seed: int
) -> MediationTestResult:
    """Let each significant term reject its own taxon's null.

    Where the tests select, they are first repeated given the terms, which gains power.
    """
    study, procedure, data = fitted.study, fitted.procedure, fitted.study.mediators
    terms = [term for term in study.interactions.terms if term.is_significant]
    tests = task.tests
    if not procedure.posterior:
        columns = [data.outcome_covariates, build_term_columns(study, fitted.scale, terms)]
        data = data._replace(outcome_covariates=np.hstack(columns))
        settings = replace(procedure, scale=fitted.scale)
        [tests] = run_mediation_tests(data, [task.outcome], task.folds, settings, fdr, seed)[1]
    p_outcome = tests.p_outcome.copy()
    for term in terms:
        is_rejected = tests.tested & (tests.representative == term.taxon)
        p_outcome[is_rejected] = min(term.p, p_outcome[term.taxon])
    q = [
        compute_q_values(procedure, tests.tested, p_outcome, p_exposure, tests.representative)
        for p_exposure in tests.p_exposure.T
    ]
    return tests._replace(p_outcome=p_outcome, q=np.column_stack(q))
