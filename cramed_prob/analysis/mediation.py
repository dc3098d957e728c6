"""`mediate` and `mediate_many`: from tables to results."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from cramed_prob.analysis.pipeline import analyse_studies
from cramed_prob.core.errors import InputError, format_names
from cramed_prob.core.validation import check_open_interval, check_seed
from cramed_prob.io.missing_values import MissingValues
from cramed_prob.models.outcome_families import OutcomeFamily
from cramed_prob.parallel import show_progress
from cramed_prob.results.result import Result, Results
from cramed_prob.selection.procedure import Procedure, resolve_procedure
from cramed_prob.study.build import build_studies
from cramed_prob.study.interactions import InteractionMode
from cramed_prob.study.modifiers import resolve_interaction
from cramed_prob.study.outcome_table import attach_outcome_table, list_outcomes
from cramed_prob.study.record import Covariates, StudySpecification
from cramed_prob.study.sources import join_tables

_SHARED_PARAMETERS = """counts : path, DataFrame, AnnData or biom.Table
    Read counts or relative abundances, with samples in either rows or columns.
metadata : path or DataFrame, optional
    Sample metadata, joined to the counts on sample id. Optional if ``counts`` holds its own.
exposure : str
    Metadata column of 0/1 values, booleans, text levels or numbers.
covariates : list of str or str, optional
    Column names, or a formula such as ``"age + C(site)"``, for both models.
mediator_covariates : list of str or str, optional
    Replaces ``covariates`` in the mediator model.
outcome_covariates : list of str or str, optional
    Replaces ``covariates`` in the outcome model.
reference : object, optional
    The unexposed level. By default inferred from the levels, where that is unambiguous.
contrast : tuple of float, optional
    ``(from, to)`` for a numeric exposure. By default its quartiles.
event : object, optional
    The level of a binary outcome, or of ``event_observed``, that is the event.
event_observed : str or dict, optional
    Column that says whether the event was observed. The outcome is then a right-censored time, and
    the effects are log time ratios. For several outcomes, a mapping from each time to its column.
horizon : float, optional
    Upper limit of the restricted mean survival time. By default the last time at which both
    exposure groups are followed.
interaction : "auto" or bool, default "auto"
    Whether a taxon's slope may differ by exposure. ``"auto"`` adds the terms that are significant,
    True adds one for each taxon of the outcome model, and False none, as does ``"paper"``.
effect_modifier : str, optional
    Column with 2 to 6 levels. ``Result.subgroups`` gives the effects in each level and their
    differences. The column becomes a covariate of both models.
outcome_family : str or OutcomeFamily, default "auto"
    ``"student_t"``, ``"normal"``, ``"bernoulli"``, ``"negative_binomial"``, ``"ordinal"``,
    ``"survival"``, ``"left_censored"`` or your own family. ``"auto"`` is ``"survival"`` with
    ``event_observed``, ``"left_censored"`` for values such as ``<0.01``, ``"bernoulli"`` for an
    outcome with two values, else ``"student_t"``; ``"normal"`` under ``"paper"``, or if
    the Student-t total effect contradicts the difference in means.
outcome_transform : {"log", "rank"}, optional
    Transform each numeric outcome with over two values, before any pooling. ``"log"`` is the
    natural log, after adding half the least positive value if any value is 0. ``"rank"`` gives
    the normal scores of the ranks.
depth : str, optional
    Column of sequencing depths. By default each sample's total count.
subject : str, optional
    Column of subject ids. Each subject's samples are pooled or, if its exposure changes, analysed
    as a cluster.
cluster : str or list of str, optional
    Column of cage, family or subject ids, or several that are nested. All samples are kept, with
    a random intercept per cluster. ``(1|cage)`` in a formula means the same.
assume_independent : bool, default False
    Continue although the samples look repeated or clustered.
missing_values : list or dict, optional
    Further codes for missing metadata, such as ``[-999]``, or a mapping from column name to
    codes. ``[]`` states that there are none, so that 999 is a valid value.
taxonomy : path or DataFrame, optional
    Lineages that label the taxa, if ``counts`` holds none.
rank : str, optional
    Sum the counts to this rank first, such as ``"genus"``.
min_prevalence : float, default 0.1
    Keep the taxa present in at least this proportion of the samples.
min_abundance : float, default 0
    Keep the taxa whose mean proportion of the depth is at least this, such as ``1e-4``.
label : str, optional
    The mothur label, sheet, R object, assay or AnnData layer of ``counts`` to read.
orientation : {"samples", "taxa"}, optional
    What the rows of ``counts`` are. By default it is inferred.
procedure : str or Procedure, default "bayesian"
    ``"bayesian"``, ``"calibrated"``, ``"paper"`` or custom settings.
fdr : float, default 0.05
    Target false discovery rate, in (0, 1).
seed : int, default 0
    Seed of the folds and of all resampling.
resamples : int, optional
    Number of zidCRT null draws; except under ``"paper"``, their maximum.
folds : Series, optional
    Cross-validation fold labels, indexed by sample id (by subject, if pooled).
screen : bool, optional
    False tests every taxon, not only those that pass the screening.
family : {"zinb", "nb", "zip", "hurdle_lognormal"}, optional
    Distribution of each taxon's values. By default the procedure's for counts, and
    ``"hurdle_lognormal"`` for relative abundances. That reads any table as relative abundances.
adjustment : {"adaptive", "adafilter", "bh", "by", "holm", "bonferroni"}, optional
    Multiple-testing adjustment of the p-values, which then select the taxa: ``"bayesian"`` becomes
    ``"calibrated"``.
scale : {"auto", "counts", "log"}, optional
    Scale on which the taxa enter the outcome model. By default the procedure's.
progress : bool, default True
    Show a progress bar for any step that takes over two seconds."""


def _insert_shared_parameters[Function: Callable[..., object]](function: Function) -> Function:
    function.__doc__ = (function.__doc__ or "").replace("{shared}", _SHARED_PARAMETERS)
    return function


@_insert_shared_parameters
def mediate(
    counts: object,
    metadata: object = None,
    *,
    exposure: str,
    outcome: str,
    covariates: Covariates = None,
    mediator_covariates: Covariates = None,
    outcome_covariates: Covariates = None,
    reference: object = None,
    contrast: tuple[float, float] | None = None,
    event: object = None,
    event_observed: str | Mapping[str, str] | None = None,
    horizon: float | None = None,
    interaction: InteractionMode = "auto",
    effect_modifier: str | None = None,
    outcome_family: str | OutcomeFamily = "auto",
    outcome_transform: str | None = None,
    depth: str | None = None,
    subject: str | None = None,
    cluster: str | Sequence[str] | None = None,
    assume_independent: bool = False,
    missing_values: MissingValues = None,
    taxonomy: object = None,
    rank: str | None = None,
    min_prevalence: float = 0.1,
    min_abundance: float = 0.0,
    label: str | None = None,
    orientation: str | None = None,
    procedure: str | Procedure = "bayesian",
    fdr: float = 0.05,
    seed: int = 0,
    resamples: int | None = None,
    folds: pd.Series | None = None,
    screen: bool | None = None,
    family: str | None = None,
    adjustment: str | None = None,
    scale: str | None = None,
    progress: bool = True,
) -> Result | Results:
    """Find the taxa that mediate the effect of an exposure on an outcome.

    Parameters
    ----------
    {shared}
    outcome : str
        Metadata column of numbers, or of two values (effects are then differences in risk). See
        ``outcome_family`` for times, counts, ordered levels and detection limits.

    Returns
    -------
    Result or Results
        ``Results`` if the exposure has three or more levels, with one member for each level but
        the reference.

    Raises
    ------
    InputError
        If the input is invalid. The message names the parameter, column, sample or cell.

    Examples
    --------
    >>> study = cp.simulate.paper_design(100, 25, seed=1)
    >>> result = cp.mediate(
    ...     study.counts, study.metadata, exposure="exposure", outcome="outcome", depth="depth"
    ... )
    >>> "taxon1" in result.mediators
    True
    """
    results = mediate_many(
        counts,
        metadata,
        exposure=exposure,
        outcomes=[outcome],
        covariates=covariates,
        mediator_covariates=mediator_covariates,
        outcome_covariates=outcome_covariates,
        reference=reference,
        contrast=contrast,
        event=event,
        event_observed=event_observed,
        horizon=horizon,
        interaction=interaction,
        effect_modifier=effect_modifier,
        outcome_family=outcome_family,
        outcome_transform=outcome_transform,
        depth=depth,
        subject=subject,
        cluster=cluster,
        assume_independent=assume_independent,
        missing_values=missing_values,
        taxonomy=taxonomy,
        rank=rank,
        min_prevalence=min_prevalence,
        min_abundance=min_abundance,
        label=label,
        orientation=orientation,
        procedure=procedure,
        fdr=fdr,
        seed=seed,
        resamples=resamples,
        folds=folds,
        screen=screen,
        family=family,
        adjustment=adjustment,
        scale=scale,
        progress=progress,
    )
    if results.skipped:
        raise InputError(next(iter(results.skipped.values())))
    members = list(results.values())
    if len(members) > 1:
        return Results({member.study.contrast.exposed: member for member in members})
    return replace(members[0], table=members[0].table.drop(columns="q_overall"))


@_insert_shared_parameters
def mediate_many(
    counts: object,
    metadata: object = None,
    *,
    exposure: str,
    outcomes: Sequence[str] | None = None,
    outcome_table: object = None,
    covariates: Covariates = None,
    mediator_covariates: Covariates = None,
    outcome_covariates: Covariates = None,
    reference: object = None,
    contrast: tuple[float, float] | None = None,
    event: object = None,
    event_observed: str | Mapping[str, str] | None = None,
    horizon: float | None = None,
    interaction: InteractionMode = "auto",
    effect_modifier: str | None = None,
    outcome_family: str | OutcomeFamily = "auto",
    outcome_transform: str | None = None,
    depth: str | None = None,
    subject: str | None = None,
    cluster: str | Sequence[str] | None = None,
    assume_independent: bool = False,
    missing_values: MissingValues = None,
    taxonomy: object = None,
    rank: str | None = None,
    min_prevalence: float = 0.1,
    min_abundance: float = 0.0,
    label: str | None = None,
    orientation: str | None = None,
    procedure: str | Procedure = "bayesian",
    fdr: float = 0.05,
    seed: int = 0,
    resamples: int | None = None,
    folds: pd.Series | None = None,
    screen: bool | None = None,
    family: str | None = None,
    adjustment: str | None = None,
    scale: str | None = None,
    progress: bool = True,
) -> Results:
    """Find the mediators of each of several outcomes, sharing the work on the taxa.

    Parameters
    ----------
    {shared}
    outcomes : list of str, optional
        Columns of ``outcome_table`` or of the metadata, each as ``outcome`` of ``mediate``. By
        default all columns of ``outcome_table``.
    outcome_table : path or DataFrame, optional
        Further sample variables, such as metabolites, with samples in either rows or columns.

    Returns
    -------
    Results
        One member per outcome, and per contrast if the exposure has three or more levels. An
        outcome that cannot be analysed is named in a warning and in ``Results.skipped``.

    Raises
    ------
    InputError
        If the input is invalid. The message names the parameter, column, sample or cell.

    Examples
    --------
    >>> study = cp.simulate.paper_design(100, 25, seed=1)
    >>> metadata = study.metadata.assign(high=study.metadata["outcome"] > 50)
    >>> results = cp.mediate_many(
    ...     study.counts, metadata, exposure="exposure", outcomes=["outcome", "high"], depth="depth"
    ... )
    >>> list(results)
    ['outcome', 'high']
    """
    settings = resolve_procedure(
        procedure,
        resamples=resamples,
        screen=screen,
        family=family,
        adjustment=adjustment,
        scale=scale,
    )
    check_open_interval("fdr", fdr)
    check_seed(seed)
    spec = StudySpecification(
        exposure=exposure,
        covariates=covariates,
        mediator_covariates=mediator_covariates,
        outcome_covariates=outcome_covariates,
        reference=reference,
        contrast=contrast,
        event=event,
        event_observed=event_observed,
        horizon=horizon,
        interaction=resolve_interaction(interaction, effect_modifier, settings),
        effect_modifier=effect_modifier,
        outcome_family=outcome_family,
        outcome_transform=outcome_transform,
        depth=depth,
        subject=subject,
        cluster=cluster,
        assume_independent=assume_independent,
        min_prevalence=min_prevalence,
        min_abundance=min_abundance,
        depth_before_filter=settings.depth_before_filter,
        has_robust_default=settings.has_robust_default,
    )
    as_abundances = not settings.mediator_family.requires_counts
    tables = join_tables(
        counts,
        metadata,
        taxonomy,
        rank,
        missing_values,
        label,
        orientation,
        as_abundances,
        has_outcome_table=outcome_table is not None,
    )
    if tables.has_abundances:
        settings = settings.adapt_to_abundances(family)
    if outcome_table is not None:
        tables = attach_outcome_table(tables, outcome_table)
    skipped: dict[str, str] = {}
    studies = build_studies(tables, list_outcomes(tables, outcomes), spec, skipped)
    del tables  # the studies hold their own counts
    families = {study.outcome_family.name for study in studies.values()} - {"normal", "bernoulli"}
    if families and settings.is_published:
        raise InputError(
            "procedure='paper' is defined for normal and binary outcomes only; got outcome_family "
            f"{format_names(families)}. Use the default procedure."
        )
    if settings.is_published and any(study.clusters for study in studies.values()):
        raise InputError(
            "procedure='paper' assumes independent samples, and has no model of clusters. Use the "
            "default procedure or 'calibrated', or pool each subject's samples with subject=... if "
            "its exposure is constant."
        )
    with show_progress(progress):
        results = analyse_studies(
            studies, settings, float(fdr), int(seed), folds, outcome_family == "auto"
        )
    if skipped := skipped | results.skipped:
        message = (
            f"Skipped {format_names(skipped)}. The summary and Results.skipped give the reasons."
        )
        warnings.warn(message, stacklevel=2)
    return replace(results, skipped=skipped)
