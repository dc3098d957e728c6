"""The table of each taxon's estimates and tests."""

import numpy as np
import pandas as pd

from cramed_prob.analysis.estimation import Estimates
from cramed_prob.analysis.joint_selection import JointSelection
from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.io import taxon_labels
from cramed_prob.results.mediator_sets import build_mediator_sets
from cramed_prob.selection.exposure_statistics import compute_robust_variances
from cramed_prob.selection.pipeline import MediationTestResult
from cramed_prob.selection.wald import ABUNDANCE, JOINT, PRESENCE
from cramed_prob.study.record import Study


def build_taxon_table(
    fitted: FittedStudy,
    tests: MediationTestResult,
    selection: JointSelection | None,
    estimates: Estimates,
    limits: np.ndarray,
    fdr: float,
) -> pd.DataFrame:
    """Return one row per taxon, sorted by q. docs/results.md describes the columns."""
    study, count = fitted.study, len(fitted.study.taxa)
    fit, effects = estimates.outcome_fit, estimates.effects
    beta, nie, niea, niep = by_taxon = np.zeros((4, count))
    by_taxon[:, fit.taxa] = fit.beta, effects.nie, effects.niea, effects.niep
    p, q = np.maximum(tests.p_outcome[:, None], tests.p_exposure), (selection or tests).q.copy()
    niea[estimates.unidentified] = niep[estimates.unidentified] = np.nan
    unidentified_tests = np.ix_(estimates.unidentified, [ABUNDANCE, PRESENCE])
    p[unidentified_tests] = q[unidentified_tests] = 1.0
    if selection is not None:
        # The limits are given an effect on the outcome, which an unselected taxon may well lack.
        values = [*limits, nie, nie * (q[:, JOINT] <= fdr)]
        limits = np.array([np.min(values, 0), np.max(values, 0)]) + 0.0
    columns = {
        "selected": q[:, JOINT] <= fdr,
        "q": q[:, JOINT],
        **_build_probability_columns(selection),
        "p": p[:, JOINT],
        "p_outcome": tests.p_outcome,
        "p_exposure": tests.p_exposure[:, JOINT],
        "nie": nie,
        "nie_lower": limits[0],
        "nie_upper": limits[1],
        "niea": niea,
        "niep": niep,
        "q_abundance": q[:, ABUNDANCE],
        "q_presence": q[:, PRESENCE],
        "p_abundance": p[:, ABUNDANCE],
        "p_presence": p[:, PRESENCE],
        "screened": tests.lasso.coef[:count] != 0,
        "tested": tests.tested,
        "beta": beta,
        "beta_lasso": tests.lasso.coef[:count] + 0.0,
        **_build_mediator_columns(fitted),
    }
    table = pd.DataFrame(columns, study.taxa)
    if study.taxonomy is not None:
        table["label"] = taxon_labels(study.taxonomy)
    if (is_duplicate := tests.representative != np.arange(count)).any():
        table["duplicate_of"] = np.where(is_duplicate, study.taxa[tests.representative], "")
    smaller_p = np.minimum(tests.p_outcome, tests.p_exposure[:, JOINT])
    size = np.abs(nie)
    size = np.round(size / (size.max() or 1.0), 9)  # so that round-off cannot decide the order
    return table.iloc[np.lexsort([smaller_p, -size, p[:, JOINT], q[:, JOINT]])]


def _build_probability_columns(selection: JointSelection | None) -> dict[str, np.ndarray]:
    if selection is None:
        return {}
    return {
        "mediation_probability": selection.probabilities[:, JOINT],
        "exposure_probability": selection.exposure_probability,
        "outcome_probability": selection.outcome_probability,
    }


def build_set_table(
    study: Study, selection: JointSelection | None, table: pd.DataFrame, limits: np.ndarray
) -> pd.DataFrame:
    """Return one row per set of taxa that the data cannot tell apart."""
    sets = [] if selection is None else selection.sets
    members = [study.taxa[each.taxa].tolist() for each in sets]
    nie = [table.loc[names, "nie"].sum() for names in members]
    return build_mediator_sets(members, [each.probability for each in sets], nie, *limits)


def _build_mediator_columns(fitted: FittedStudy) -> dict[str, np.ndarray]:
    """Return the fits, with intercepts at the reference exposure and slopes across the contrast."""
    study, fits, family = fitted.study, fitted.fits, fitted.procedure.mediator_family
    layout, (start, end) = study.design.layout, study.contrast.coded
    alpha0, alpha1 = layout.abundance.apply_contrast(fits.params, (start, end))
    gamma0, gamma1 = layout.absence.apply_contrast(fits.params, (start, end))
    nan_if_fixed = np.where(fits.free[:, layout.absence.intercept], 1.0, np.nan)
    log_phi = np.where(fits.free, fits.params, np.inf)[:, layout.dispersion]
    errors = np.sqrt(fits.covariance[:, layout.exposure_slopes, layout.exposure_slopes])
    if study.clusters is not None:  # the model's own errors assume independent samples
        unit_count = len(study.clusters.units)
        variances = compute_robust_variances(study.mediators, family, fits)
        errors = np.fmax(errors, np.sqrt(variances * unit_count / max(1, unit_count - 2)))
    se_alpha1, se_gamma1 = errors.T * abs(end - start)
    parameter_count = fits.free.sum(1)
    return {
        "alpha0": alpha0,
        "alpha1": alpha1,
        "gamma0": gamma0 * nan_if_fixed,
        "gamma1": gamma1 * nan_if_fixed,
        "phi": np.exp(log_phi),
        "se_alpha1": se_alpha1,
        "se_gamma1": se_gamma1 * nan_if_fixed,
        "family": family.get_model_names(fits.free, layout),
        "prevalence": (study.counts > 0).mean(1),
        "loglik": fits.loglik,
        "aic": 2 * parameter_count - 2 * fits.loglik,
        "bic": np.log(len(study.samples)) * parameter_count - 2 * fits.loglik,
        "converged": fits.converged,
    }
