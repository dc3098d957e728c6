"""From validated studies to results: the tests, then the estimates."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cramed_prob.analysis.conditional_effects import add_conditional_effects
from cramed_prob.analysis.default_intervals import compute_default_intervals
from cramed_prob.analysis.family_check import find_normal_alternative
from cramed_prob.analysis.notes import build_diagnostic_notes
from cramed_prob.analysis.outcome_fitting import OutcomeTask, fit_outcome_model
from cramed_prob.analysis.survival_effects import add_survival_effects
from cramed_prob.analysis.taxon_table import build_set_table, build_taxon_table
from cramed_prob.core.errors import InputError, format_names
from cramed_prob.core.linear_algebra import standardise_columns
from cramed_prob.effects.fitted_study import FittedStudy
from cramed_prob.models.outcome_families import SurvivalFamily
from cramed_prob.parallel import map_parallel
from cramed_prob.results.result import Result, Results
from cramed_prob.selection.bayes_factors import ExposureEvidence, compute_exposure_evidence
from cramed_prob.selection.data import WorkingResponse
from cramed_prob.selection.pipeline import (
    compute_q_values,
    run_mediation_tests,
)
from cramed_prob.selection.probabilities import (
    compute_multiplicity_factors,
    compute_posterior_q_values,
)
from cramed_prob.selection.procedure import Procedure
from cramed_prob.study.record import Study


def analyse_studies(
    studies: Mapping[str, Study],
    procedure: Procedure,
    fdr: float,
    seed: int,
    folds: pd.Series | None = None,
    is_family_automatic: bool = False,
) -> Results:
    """Run the pipeline. A study whose outcome model cannot be fitted is skipped, unless all are.

    With `is_family_automatic`, a robust analysis that contradicts least squares is replaced.
    """
    results, representatives = _analyse_groups(studies, procedure, fdr, seed, folds)
    if is_family_automatic:
        alternatives = {
            name: alternative
            for name, result in results.items()
            if isinstance(result, Result)
            and (alternative := find_normal_alternative(studies[name], result.effects["total"]))
        }
        results |= _analyse_groups(alternatives, procedure, fdr, seed, folds)[0]

    errors = {name: each for name, each in results.items() if isinstance(each, InputError)}
    ordered = {name: each for name in studies if isinstance(each := results[name], Result)}
    if not ordered:
        raise next(iter(errors.values()))
    _add_overall_q_values(list(ordered.values()), [representatives[name] for name in ordered])
    return Results(ordered, {name: str(error) for name, error in errors.items()})


def _analyse_groups(
    studies: Mapping[str, Study],
    procedure: Procedure,
    fdr: float,
    seed: int,
    folds: pd.Series | None,
) -> tuple[dict[str, Result | InputError], dict[str, np.ndarray]]:
    """Run the pipeline once for each group of studies that differ in their outcome alone."""
    groups: dict[str, list[str]] = {}  # by the name of the first member
    for name, study in studies.items():
        first = next((other for other in groups if study.has_same_predictors(studies[other])), name)
        groups.setdefault(first, []).append(name)
    results: dict[str, Result | InputError] = {}
    representatives: dict[str, np.ndarray] = {}
    for names in groups.values():
        members = [studies[name] for name in names]
        group_results, representative = _analyse_group(members, procedure, fdr, seed, folds)
        results |= zip(names, group_results, strict=True)
        representatives |= dict.fromkeys(names, representative)
    return results, representatives


def _add_overall_q_values(results: list[Result], representatives: list[np.ndarray]) -> None:
    """Insert `q_overall`, adjusted across all of `results`, in each table."""
    tables, procedure = [result.table for result in results], results[0].procedure
    merged_rows: list[int] = []  # each taxon's representative among all rows: duplicates count once
    for result, representative in zip(results, representatives, strict=True):
        rows = len(merged_rows) + result.table.index.get_indexer(result.study.taxa)
        merged_rows += rows[representative][np.argsort(rows)].tolist()
    merged, sizes = np.array(merged_rows), list(map(len, tables))

    def concatenate_column(name: str) -> np.ndarray:
        return np.concatenate([table[name].to_numpy() for table in tables])

    if procedure.posterior:
        factors = compute_multiplicity_factors([each.any_mediation_probability for each in results])
        probabilities = concatenate_column("mediation_probability") * np.repeat(factors, sizes)
        is_distinct = merged == np.arange(len(merged))
        overall = compute_posterior_q_values(probabilities * is_distinct)[merged]
        overall = np.maximum(overall, concatenate_column("q"))
    else:
        tested, p_outcome, p_exposure = map(
            concatenate_column, ["tested", "p_outcome", "p_exposure"]
        )
        overall = compute_q_values(procedure, tested, p_outcome, p_exposure, merged)
    for table, q in zip(tables, np.split(overall, np.cumsum(sizes)), strict=False):
        table.insert(2, "q_overall", q)


def _analyse_group(
    studies: list[Study], procedure: Procedure, fdr: float, seed: int, folds: pd.Series | None
) -> tuple[list[Result | InputError], np.ndarray]:
    first = studies[0]
    data = first.mediators
    labels = data.scheme.create_folds(seed) if folds is None else _align_folds(folds, first)
    responses = [study.outcome_family.compute_working_response(study.response) for study in studies]
    values, _, units = standardise_columns(np.column_stack(responses))
    outcomes = [
        WorkingResponse(column, study.outcome_family.is_robust, study.clusters)
        for column, study in zip(values.T, studies, strict=True)
    ]
    fits, test_results = run_mediation_tests(data, outcomes, labels, procedure, fdr, seed)
    evidence = None
    if procedure.posterior:
        evidence = compute_exposure_evidence(data, procedure.mediator_family, fits)
    tasks = [
        OutcomeTask(FittedStudy(study, tests.scale, fits, procedure), tests, outcome, unit, labels)
        for study, tests, outcome, unit in zip(studies, test_results, outcomes, units, strict=True)
    ]
    results = map_parallel(partial(_try_build_result, evidence, fdr, seed), tasks, "Outcomes")
    # A worker process returns copies of what the outcomes share.
    results = [
        each if isinstance(each, InputError) else _restore_shared_inputs(each, task.fitted)
        for each, task in zip(results, tasks, strict=True)
    ]
    return results, test_results[0].representative


def _try_build_result(*arguments: Any) -> Result | InputError:
    """Return the error of an outcome that cannot be fitted, so that the others continue."""
    try:
        return _build_result(*arguments)
    except InputError as error:
        return error


def _restore_shared_inputs(result: Result, fitted: FittedStudy) -> Result:
    study = replace(fitted.study, interactions=result.study.interactions)
    return replace(result, **vars(replace(fitted, study=study)))


def _build_result(
    evidence: ExposureEvidence | None,
    fdr: float,
    seed: int,
    task: OutcomeTask,
) -> Result:
    fitted, tests, selection, estimates = fit_outcome_model(task, evidence, fdr, seed)
    limits = compute_default_intervals(fitted, estimates, selection, seed)
    table = build_taxon_table(fitted, tests, selection, estimates, limits.by_taxon, fdr)
    nde, nie = estimates.effects.nde, estimates.effects.nie_total
    notes = build_diagnostic_notes(fitted, tests, selection, estimates.outcome_fit, table, fdr)
    result = Result(
        **vars(fitted),
        table=table,
        effects=pd.Series({"nde": nde, "nie": nie, "total": nde + nie}),
        effect_intervals=limits.overall,
        any_mediation_probability=np.nan if selection is None else selection.any_probability,
        mediator_sets=build_set_table(fitted.study, selection, table, limits.by_set),
        p_direct=estimates.p_direct,
        p_global=tests.p_global,
        penalty=float(tests.lasso.penalty),
        outcome_fit=estimates.outcome_fit,
        regression=estimates.regression,
        fdr=fdr,
        seed=seed,
        notes=(*fitted.study.notes, *notes),
    )
    result = add_conditional_effects(result, estimates.effects, limits.draws)
    is_survival = isinstance(fitted.study.outcome_family, SurvivalFamily)
    return add_survival_effects(result, limits) if is_survival else result


def _align_folds(folds: pd.Series, study: Study) -> np.ndarray:
    if not isinstance(folds, pd.Series) or folds.index.has_duplicates:
        raise InputError(f"folds must be a Series with one label per sample id; got {folds!r:.60}.")
    labels = folds.set_axis(folds.index.astype(str)).reindex(study.samples)
    if labels.hasnans:
        raise InputError(f"folds has no label for {format_names(labels.index[labels.isna()])}.")
    if labels.nunique() < 3:
        raise InputError(f"folds must have at least 3 labels; got {labels.nunique()}.")
    return pd.factorize(labels)[0]
