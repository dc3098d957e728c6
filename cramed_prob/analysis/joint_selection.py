"""Selection of mediators from the joint posterior, for `procedure="bayesian"`."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.models.outcome_priors import OutcomePriors
from cramed_prob.posterior import classes
from cramed_prob.posterior.joint_design import JointDesign
from cramed_prob.posterior.outcome_draws import OutcomeDraws
from cramed_prob.selection import probabilities
from cramed_prob.selection.bayes_factors import ExposureEvidence
from cramed_prob.selection.cluster_tests import has_too_few_units
from cramed_prob.selection.correlated_limits import compute_correlated_limits
from cramed_prob.selection.pipeline import MediationTestResult
from cramed_prob.study.record import Study

_SHAPE = 4, 200  # chains, draws
_DECIMALS = 6  # so that Monte Carlo error cannot order the taxa whose probability is nearly 1


class JointSelection(NamedTuple):
    """The posterior of one outcome. A duplicate taxon has its representative's values."""

    design: JointDesign
    draws: OutcomeDraws
    probabilities: np.ndarray  # (taxa, 3), of mediation: by any path, by abundance, by presence
    q: np.ndarray  # (taxa, 3)
    exposure_probability: np.ndarray
    outcome_probability: np.ndarray
    any_probability: float
    sets: list[probabilities.MediatorSet]
    unconverged: np.ndarray  # a mask of taxa


def select_from_posterior(
    fitted: FittedStudy,
    tests: MediationTestResult,
    evidence: ExposureEvidence,
    fdr: float,
    seed: int,
) -> JointSelection:
    """Sample the joint model. `tests` gives the duplicates and the chains' starting point."""
    count, representative = len(fitted.study.taxa), tests.representative
    is_duplicate, lasso_beta = representative != np.arange(count), tests.lasso.coef[:count]
    inputs = evidence.log_bayes_factors, is_duplicate, lasso_beta
    model = classes.build_joint_model(fitted, OutcomePriors(), *inputs)
    draws = classes.sample_joint_model(model, _SHAPE, seed)
    by_chain = draws.classes.mediation_probability
    unconverged = classes.find_unconverged_taxa(draws.classes)
    mediation = np.where(unconverged, by_chain.min(0), by_chain.mean(0))
    scheme, fixed_count = model.design.scheme, model.design.fixed_count
    exposure_probability = draws.classes.exposure_probability.mean(0)
    outcome_probability = draws.classes.outcome_probability.mean(0)
    limits = compute_correlated_limits(
        scheme.whiten(model.design.x.T).T,
        fixed_count,
        tests.response,
        exposure_probability,
        outcome_probability,
    )
    mediation = np.minimum(mediation, limits)
    by_path = np.column_stack([mediation, mediation[:, None] * evidence.component_probabilities])
    by_path = by_path.round(_DECIMALS)
    q = np.column_stack([probabilities.compute_posterior_q_values(each) for each in by_path.T])
    q[:, 1:] = np.maximum(q[:, 1:], q[:, :1])
    if is_undetermined := has_too_few_units(fitted.study.design, fitted.study.resampling_scheme):
        q[:] = 1.0
    is_mediator = draws.classes.is_mediator.reshape(-1, count)
    columns, clades = model.design.x[:, model.design.fixed_count :], _get_clades(fitted.study)
    return JointSelection(
        design=model.design,
        draws=draws,
        probabilities=by_path[representative],
        q=q[representative],
        exposure_probability=exposure_probability[representative],
        outcome_probability=outcome_probability[representative],
        any_probability=probabilities.estimate_any_probability(is_mediator, by_path[:, 0]),
        sets=[]
        if is_undetermined
        else probabilities.find_mediator_sets(is_mediator, by_path[:, 0], columns, clades, fdr),
        unconverged=unconverged,
    )


def _get_clades(study: Study) -> np.ndarray:
    """Return a code for each taxon's family; -1 where that is not known."""
    if study.taxonomy is None or "family" not in study.taxonomy:
        return np.full(len(study.taxa), -1)
    return pd.factorize(study.taxonomy["family"].replace("", None))[0]
