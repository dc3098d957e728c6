"""Diagnostic notes on the reliability of a result."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from cramed_prob.analysis.joint_selection import JointSelection
from cramed_prob.core.errors import format_names
from cramed_prob.effects.contrast import AdjustedContrast
from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.effects.outcome_design import OutcomeFit
from cramed_prob.effects.pseudo_response import OUTLIER_WEIGHT
from cramed_prob.effects.regression import build_total_model
from cramed_prob.fitting.unequal_scales import UnequalScales
from cramed_prob.models.outcome_families.censored import CensoredFamily
from cramed_prob.posterior.classes import MAX_PROBABILITY_ERROR, compute_any_error
from cramed_prob.resampling import ClusteredSamples
from cramed_prob.selection.cluster_tests import count_exposure_units, has_too_few_units
from cramed_prob.selection.permutation import compute_minimum_p_value, estimate_compositional_shift
from cramed_prob.selection.pipeline import MediationTestResult
from cramed_prob.selection.procedure import Procedure
from cramed_prob.selection.wald import JOINT
from cramed_prob.study.record import Study

_MIN_GROUP_SIZE = 10
_MAX_LISTED_GROUPS = 5
_NOTABLE_SHIFT = math.log(1.5)


def build_diagnostic_notes(
    fitted: FittedStudy,
    tests: MediationTestResult,
    selection: JointSelection | None,
    outcome_fit: OutcomeFit,
    table: pd.DataFrame,
    fdr: float,
) -> list[str]:
    """Return the notes on convergence, collinearity, sample size and the procedure."""
    study, procedure, notes = fitted.study, fitted.procedure, []
    if not table["converged"].all():
        failed = format_names(table.index[~table["converged"]])
        notes.append(f"The count model did not converge for {failed}, which cannot be selected.")
    if len(unidentified := table.index[table["niep"].isna() & table["selected"]]):
        notes.append(
            f"One exposure group has no reads of {format_names(unidentified)}. The data cannot "
            "distinguish absence from low abundance there, so NIEA and NIEP are not identified."
        )
    if selection is not None:
        notes += _describe_convergence(study, selection)
    if outcome_fit.pseudo_response is not None:
        notes += _describe_downweighted_samples(study, outcome_fit.pseudo_response.weights)
    notes += _describe_unequal_scales(study) + _describe_collinear_taxa(fitted, tests)
    if study.clusters is not None and has_too_few_units(study.design, study.clusters):
        notes.append(_describe_few_units(study, study.clusters))
    elif not study.contrast.numeric:
        notes += _describe_small_groups(study, procedure, fdr)
    start, end = study.contrast.coded
    shift = estimate_compositional_shift(fitted.fits, study.design.layout) * (end - start)
    if abs(shift) > _NOTABLE_SHIFT:
        verb = "does not count as" if procedure.permute_exposure else "can be mistaken for"
        notes.append(
            "Across the contrast, the proportion of most taxa changes about "
            f"{math.exp(min(shift, 700)):.2g}-fold, as when an abundant taxon expands or declines. "
            f"That change {verb} evidence of mediation. It is part of each estimated effect."
        )
    if procedure.resamples and not procedure.posterior and not table["selected"].any():
        min_p_value, tested_count = 1 / (procedure.resamples + 1), table["tested"].sum()
        if min_p_value * tested_count > fdr:
            notes.append(
                f"With {procedure.resamples:,} resamples no p-value is below {min_p_value:.2g}, "
                f"too coarse to select a single mediator among {tested_count} tested taxa. "
                "Raise resamples."
            )
    if not procedure.studentise and procedure.scale != "counts":
        notes.append(
            f"scale={procedure.scale!r} extends the published test, which is defined for counts. "
            "On the log scale its null draws include the depth, and their residuals come from "
            "least squares."
        )
    if not procedure.permute_exposure or not procedure.studentise:
        notes.append(
            "The published procedure can select far more false mediators than its stated rate "
            "allows. Check the findings with the default one."
        )
    return notes


def _describe_convergence(study: Study, selection: JointSelection) -> list[str]:
    notes = []
    if selection.unconverged.any():
        notes.append(
            "The chains disagree on the probability of "
            f"{format_names(study.taxa[selection.unconverged])}: the data fit several different "
            "models. Each has the lowest of the chains' values, so it may be too low. Compare with "
            "procedure='calibrated'."
        )
    if (error := compute_any_error(selection.draws.classes.is_mediator)) > MAX_PROBABILITY_ERROR:
        notes.append(
            "The probability that at least one taxon mediates has a Monte Carlo standard error of "
            f"{error:.2f}, so it will change by about that much with the seed."
        )
    return notes


def _describe_few_units(study: Study, clusters: ClusteredSamples) -> str:
    count, name = (
        round(count_exposure_units(study.design, clusters)),
        clusters.names[clusters.unit_level],
    )
    reason = f"There are only {count} independent clusters of {name!r}."
    if count != len(clusters.units):
        reason = (
            f"Of the {len(clusters.units):,} clusters of {name!r}, only about {count} decide the "
            "comparison, because their sizes or exposures are so uneven."
        )
    return (
        f"{reason} That is too few to tell an effect of the exposure on a taxon from differences "
        "between clusters, so nothing can be selected, and any probabilities mostly repeat their "
        "prior."
    )


def _describe_unequal_scales(study: Study) -> list[str]:
    if not isinstance(study.outcome_family, CensoredFamily):
        return []
    if not isinstance(build_total_model(study, AdjustedContrast(study)).family, UnequalScales):
        return []
    return [
        f"The spread of {study.outcome_name} appears to change with {study.contrast.column}. The "
        "total effect allows for that, so it differs from a censored regression's with one scale."
    ]


def _describe_downweighted_samples(study: Study, weights: np.ndarray) -> list[str]:
    count = np.sum(weights < OUTLIER_WEIGHT)
    if not count:
        return []
    names = study.samples[np.argsort(weights, kind="stable")[:count]]
    return [
        f"{study.outcome_name} is outlying in {count:,} of {len(weights):,} {study.unit}, which "
        f"the Student-t model gives a weight below {OUTLIER_WEIGHT:g}: {format_names(names)}. See "
        "result.sample_weights. outcome_family='normal' gives them full weight."
    ]


def _describe_collinear_taxa(fitted: FittedStudy, tests: MediationTestResult) -> list[str]:
    """Return notes on duplicate taxa, and on correlated taxa that mask each other."""
    study, notes = fitted.study, []
    if tests.duplicate_groups:
        # Selected groups come first, so that truncating the list cannot omit them.
        groups = sorted(tests.duplicate_groups, key=lambda taxa: tests.q[taxa[0], JOINT])
        if fitted.procedure.studentise:
            consequence = (
                "The data cannot distinguish a group's members, so the first was tested and the "
                "others have its p- and q-values."
            )
        else:
            consequence = (
                "The published test holds the other members of a group fixed, so it can miss "
                "them all. Keep one of each group, or use the default procedure."
            )
        notes.append(
            "Some taxa have identical, proportional or nearly identical counts: "
            f"{_format_groups(study, groups)}. {consequence}"
        )
    if tests.masked_groups:
        notes.append(
            "Some correlated taxa mask each other: "
            f"{_format_groups(study, tests.masked_groups)}. Each group is associated with "
            "both the exposure and the outcome, but a taxon is tested with the others held fixed, "
            "so no member was selected. Sum a group's counts to test it as one taxon."
        )
    return notes


def _format_groups(study: Study, groups: Sequence[np.ndarray]) -> str:
    """Format groups of taxon indices as `('a', 'b'), ('c', 'd') and 7 more`."""
    listed = [f"({format_names(study.taxa[taxa])})" for taxa in groups[:_MAX_LISTED_GROUPS]]
    text, omitted_count = ", ".join(listed), len(groups) - len(listed)
    return f"{text} and {omitted_count:,} more" if omitted_count else text


def _describe_small_groups(study: Study, procedure: Procedure, fdr: float) -> list[str]:
    exposed, total = int(study.exposure.sum()), len(study.exposure)
    sizes = f"{exposed} exposed and {total - exposed} unexposed {study.unit}"
    if procedure.permute_exposure:
        min_p_value = compute_minimum_p_value(study.design)
        if min_p_value > fdr and math.comb(total, exposed) > 2 / fdr:
            return [
                "The covariates almost separate the exposed from the unexposed "
                f"{study.unit}, so nothing can be selected: permuting the exposure within strata "
                f"cannot give a p-value below {min_p_value:.2g}."
            ]
        if min_p_value > fdr:
            return [
                f"With {sizes}, the groups are too small for anything to be selected: permuting "
                f"the exposure cannot give a p-value below {min_p_value:.2g}."
            ]
    if min(exposed, total - exposed) < _MIN_GROUP_SIZE:
        return [
            f"With {sizes}, the groups are too small for any but the strongest mediators to be "
            "selected. An empty selection is weak evidence against mediation."
        ]
    return []
