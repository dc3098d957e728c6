"""Build one `Study` for each outcome and each contrast of the exposure."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from cramed_prob.core import linear_algebra
from cramed_prob.core.errors import InputError, format_names
from cramed_prob.core.validation import check_choice, check_number
from cramed_prob.io.limits import MAX_CELLS
from cramed_prob.models.outcome_families import resolve_outcome_family
from cramed_prob.study import abundances, clusters, covariates, outcome_columns, subjects, variables
from cramed_prob.study.columns import compute_natural_order, require_column, require_numbers
from cramed_prob.study.interactions import Interactions
from cramed_prob.study.modifiers import add_modifier
from cramed_prob.study.outcome_table import select_outcome
from cramed_prob.study.record import (
    OTHER_LEVEL_REASON,
    Contrast,
    Covariates,
    ExclusionLog,
    Preparation,
    Study,
    StudySpecification,
)
from cramed_prob.study.sentinels import check_sentinels
from cramed_prob.study.sources import JoinedTables
from cramed_prob.study.transforms import TRANSFORMS, transform_outcome

_MIN_TAXA_FOR_DEPTH = 10


def build_studies(
    tables: JoinedTables,
    outcomes: Sequence[str],
    spec: StudySpecification,
    skipped: dict[str, str] | None = None,
) -> dict[str, Study]:
    """Build one study per outcome and contrast, keyed by `"outcome"` or `"outcome: level"`.

    If `skipped` is given, it receives the reason of each outcome that fails, unless all do.
    """
    check_choice("outcome_transform", spec.outcome_transform, [None, *TRANSFORMS])
    check_number("min_prevalence", spec.min_prevalence, 0, 1)
    check_number("min_abundance", spec.min_abundance, 0, 1)
    outcome_columns.check_survival_options(outcomes, spec)
    studies, has_event = dict[str, Study](), bool(spec.event_observed)
    spec = clusters.move_random_intercepts(spec, tables.metadata.columns)
    for outcome in outcomes:
        try:
            members, is_event = _build_members(select_outcome(tables, outcome), outcome, spec)
        except InputError as error:
            if skipped is None or isinstance(error, subjects.DependentSamplesError):
                raise
            skipped[outcome] = str(error)
        else:
            studies |= {
                name: _reuse_counts(each, studies.values()) for name, each in members.items()
            }
            has_event |= is_event
    if skipped and not studies:
        raise InputError(next(iter(skipped.values())))
    if spec.event is not None and not has_event:
        raise InputError(
            "event is for an outcome with two values and a binary outcome_family; got "
            f"event={spec.event!r} for {format_names(outcomes)}."
        )
    return studies


def _reuse_counts(study: Study, others: Iterable[Study]) -> Study:
    """Refer to another study's equal counts, so that memory does not grow with the outcomes."""
    equal = (other.counts for other in others if study.has_same_predictors(other))
    return replace(study, counts=next(equal, study.counts))


def _build_members(
    tables: JoinedTables, outcome: str, spec: StudySpecification
) -> tuple[dict[str, Study], bool]:
    """Return the studies of one outcome, and whether it has an event."""
    studies, has_event = {}, False
    exclusions = ExclusionLog(tables.exclusions)
    metadata = _select_samples(tables, outcome, spec, exclusions)
    if spec.outcome_transform and outcome_columns.get_event_column(outcome, spec):
        raise InputError(
            f"outcome_transform does not apply to the time to event {outcome!r}, whose model "
            "already takes its logarithm. Remove outcome_transform."
        )
    metadata, transform = transform_outcome(metadata, outcome, spec.outcome_transform, exclusions)
    spec = replace(spec, outcome_transform=transform)
    contrasts = variables.build_contrasts(metadata[spec.exposure], spec)
    for contrast, exposure in contrasts:
        name = outcome if len(contrasts) == 1 else f"{outcome}: {contrast.exposed}"
        studies[name] = _build_study(
            tables, metadata, outcome, spec, contrast, exposure, ExclusionLog(exclusions)
        )
        # Not `Study.event`: pooling by subject can turn a binary column into proportions.
        event = outcome_columns.read_outcome(metadata.loc[exposure.index], outcome, spec).event
        has_event |= event is not None
    return studies, has_event


def _select_samples(
    tables: JoinedTables, outcome: str, spec: StudySpecification, exclusions: ExclusionLog
) -> pd.DataFrame:
    """Validate the columns and return the metadata of the complete samples that have reads."""
    metadata = tables.metadata
    column_names = _validate_columns(metadata, outcome, spec)
    variables.check_not_taxa(tables.table, metadata, exposure=spec.exposure, outcome=outcome)
    for name in column_names:
        metadata = exclusions.drop_samples(metadata, metadata[name].isna().to_numpy(), f"no {name}")
        if metadata.empty:
            raise InputError(f"No sample remains after dropping those with no value of {name!r}.")
    check_sentinels(metadata, column_names, tables.mask, exclusions)
    has_no_reads = _compute_depth(tables, metadata, spec) == 0
    metadata = exclusions.drop_samples(metadata, has_no_reads, "no reads")
    if metadata.empty:
        raise InputError("Every sample has zero reads. Check the count table.")
    return variables.drop_rare_levels(metadata, spec, exclusions)


def _build_study(
    tables: JoinedTables,
    metadata: pd.DataFrame,
    outcome_name: str,
    spec: StudySpecification,
    contrast: Contrast,
    exposure: pd.Series,
    exclusions: ExclusionLog,
) -> Study:
    has_other_level = ~metadata.index.isin(exposure.index)
    reason = OTHER_LEVEL_REASON + spec.exposure
    metadata = exclusions.drop_samples(metadata, has_other_level, reason)
    exposure = exposure.rename(spec.exposure)
    spec = subjects.resolve_units(metadata, outcome_name, spec, exclusions)
    parsed = outcome_columns.read_outcome(metadata, outcome_name, spec)
    outcome, event, is_censored, family = parsed
    sets = _get_covariate_sets(spec)
    terms = [covariates.build_covariate_terms(each, metadata, exclusions) for each in sets]
    counts = tables.table.values[tables.table.samples.get_indexer(metadata.index)]
    depth = _compute_depth(tables, metadata, spec)
    if tables.has_abundances:  # before pooling, so that a subject's samples have equal weights
        counts = abundances.compute_proportions(counts)

    event_column = outcome_columns.get_event_column(outcome_name, spec)
    others = metadata.drop(columns=[*filter(None, [spec.exposure, outcome_name, event_column])])
    if spec.subject is None and not spec.cluster:
        subjects.check_independence(others, exposure, outcome, spec.assume_independent, exclusions)
    if spec.subject is not None:
        outcome_columns.check_poolable(parsed, metadata[spec.subject])
        aggregator = subjects.SubjectAggregator(metadata[spec.subject])
        others = aggregator.select_constant_columns(others)
        if is_censored is not None:
            is_censored = aggregator.compute_means(is_censored.astype(float)) > 0
        counts, depth = aggregator.compute_sums(counts), aggregator.compute_sums(depth)
        exposure, outcome = aggregator.compute_means(exposure), aggregator.compute_means(outcome)
        terms = [term._replace(values=aggregator.compute_means(term.values)) for term in terms]
        exclusions.notes.append(f"{len(metadata):,} samples were pooled by {spec.subject!r}.")
        if event is not None and not outcome.isin([0, 1]).all():
            exclusions.notes.append(
                f"The outcome is each subject's proportion of samples with {event!r}."
            )
            event = None

    detection_limit = depth_covariate = None
    depth_source = f"the column {spec.depth!r}" if spec.depth else "each sample's total count"
    if tables.has_abundances:
        read_depth, depth_source = (depth, depth_source) if spec.depth else (None, "not given")
        counts, detection_limit, depth_covariate = abundances.scale_abundances(
            counts, exposure, terms[0].values.to_numpy(float), read_depth, exclusions.notes
        )
        depth = np.full(len(depth), 1 / detection_limit)
        if (taxon_count := len(tables.table.taxa)) < _MIN_TAXA_FOR_DEPTH:
            exclusions.notes.append(
                f"With only {taxon_count} taxa, a change in one shifts the proportions of the "
                "others. Pass the table of all taxa, or add a taxon that holds the remainder."
            )

    taxa, counts = _filter_by_prevalence(tables.table.taxa, counts, spec.min_prevalence, exclusions)
    taxa, counts = _filter_by_abundance(taxa, counts, depth, spec.min_abundance, exclusions)
    is_depth_total = spec.depth is None and not tables.has_abundances
    if is_depth_total and not spec.depth_before_filter:
        depth, depth_source = counts.sum(0), "each sample's total over the kept taxa"
        has_reads = depth > 0
        exclusions.record_dropped("sample", exposure.index[~has_reads], "no reads of a kept taxon")
        counts, depth = counts[:, has_reads], depth[has_reads]
        exposure, outcome = exposure[has_reads], outcome[has_reads]
        terms = [term._replace(values=term.values[has_reads]) for term in terms]
    if is_depth_total:
        _check_depth_is_informative(counts, depth, len(tables.table.taxa), exclusions)

    _check_variation(exposure, outcome, contrast, "subjects" if spec.subject else "samples")
    encoded_exposure, contrast = variables.encode_exposure(exposure.to_numpy(float), contrast, spec)
    mediator_covariates, outcome_covariates = (
        covariates.build_covariate_matrix(term, exposure, outcome, exclusions) for term in terms
    )
    is_binary, is_robust = event is not None, spec.has_robust_default
    family = family or resolve_outcome_family(spec.outcome_family, is_binary, is_robust)
    taxonomy = tables.table.taxonomy
    study = Study(
        samples=pd.Index(exposure.index, name="sample"),
        taxa=taxa,
        counts=counts,
        depth=depth,
        exposure=encoded_exposure,
        outcome=variables.encode_response(outcome, family),
        mediator_covariates=mediator_covariates.rename_axis("sample"),
        outcome_covariates=outcome_covariates.rename_axis("sample"),
        contrast=contrast,
        outcome_name=outcome_name,
        outcome_family=family,
        event=event,
        subject=spec.subject,
        depth_source=depth_source,
        taxonomy=None if taxonomy is None else taxonomy.reindex(taxa),
        dropped=exclusions.to_frame(),
        notes=(),
        interactions=Interactions(spec.interaction),
        is_censored=None if is_censored is None else is_censored[outcome.index].to_numpy(bool),
        detection_limit=detection_limit,
        depth_covariate=depth_covariate,
        preparation=Preparation(
            spec.min_prevalence,
            spec.min_abundance,
            tables.rank,
            spec.outcome_transform,
            *(tuple(dict.fromkeys(term.sources)) for term in terms),
        ),
    )
    family = outcome_columns.adapt_family(study, spec, exclusions)
    study = replace(study, outcome_family=family, notes=tuple(exclusions.notes))
    others = others.loc[exposure.index]
    if spec.cluster:
        study = clusters.add_clusters(study, others[list(spec.cluster)])
    used = _validate_columns(metadata, outcome_name, spec)
    if spec.effect_modifier:
        study = add_modifier(study, spec.effect_modifier, others)
    return subjects.check_clustering(study, others.drop(columns=used, errors="ignore"), spec)


def _get_covariate_sets(spec: StudySpecification) -> list[Covariates]:
    """Return the covariates of the mediator model and of the outcome model."""
    overrides = spec.mediator_covariates, spec.outcome_covariates
    return [spec.covariates if override is None else override for override in overrides]


def _validate_columns(metadata: pd.DataFrame, outcome: str, spec: StudySpecification) -> list[str]:
    """Check that the columns exist and have distinct roles, and return their names."""
    roles = {"exposure": spec.exposure, "outcome": outcome}
    roles |= {
        role: name
        for role in ("depth", "subject", "effect_modifier")
        if (name := getattr(spec, role))
    }
    if (event_column := outcome_columns.get_event_column(outcome, spec)) is not None:
        if event_column in (outcome, spec.exposure):
            raise InputError(f"event_observed={event_column!r} is also the exposure or the time.")
        roles["event_observed"] = event_column
    for role, name in roles.items():
        require_column(metadata, name, role)
    for name in spec.cluster or ():
        require_column(metadata, name, "cluster")
        if name in (spec.exposure, outcome):
            raise InputError(f"{name!r} is the exposure or the outcome, so it cannot be a cluster.")
    if (modifier := spec.effect_modifier) and modifier in (spec.exposure, outcome, event_column):
        raise InputError(f"effect_modifier={modifier!r} is also the exposure or the outcome.")
    if outcome == spec.exposure:
        raise InputError(f"{outcome!r} is given as both the exposure and the outcome.")
    sets = _get_covariate_sets(spec)
    names = [name for each in sets for name in covariates.get_covariate_names(each, metadata)]
    for role in ("exposure", "outcome", "event_observed"):
        if roles.get(role) in names:
            raise InputError(f"{roles[role]!r} is the {role}, so it cannot also be a covariate.")
    return list(dict.fromkeys([*roles.values(), *names, *(spec.cluster or ())]))


def _compute_depth(
    tables: JoinedTables, metadata: pd.DataFrame, spec: StudySpecification
) -> np.ndarray:
    totals = tables.table.values.sum(1)[tables.table.samples.get_indexer(metadata.index)]
    if spec.depth is None:
        return totals.astype(float)
    depth = require_numbers(metadata[spec.depth], "depth")
    if tables.has_abundances:
        if (is_invalid := (depth <= 0) & (totals > 0)).any():
            raise InputError(
                f"The depth {spec.depth!r} must be positive for a sample with taxa; it is not for "
                f"{format_names(metadata.index[is_invalid])}."
            )
        return np.where(totals > 0, depth, 0.0)
    if (invalid_rows := np.flatnonzero(depth < totals)).size:
        raise InputError(
            f"The depth {spec.depth!r} is below the sample's own total count for "
            f"{format_names(metadata.index[invalid_rows])} ({depth[invalid_rows[0]]:,.10g} against "
            f"{totals[invalid_rows[0]]:,}). Depth is the read count before any taxon is removed."
        )
    return depth


def _filter_by_prevalence(
    taxa: pd.Index,
    counts: np.ndarray | sparse.csr_array,
    min_prevalence: float,
    exclusions: ExclusionLog,
) -> tuple[pd.Index, np.ndarray]:
    """Return the prevalent taxa, sorted by name, and their dense counts (taxa, samples)."""
    sample_count = counts.shape[0]
    minimum_count = max(1, int(min_prevalence * sample_count + 1e-9))
    presence_counts = (counts > 0).sum(0)
    reason = f"present in under {minimum_count} of {sample_count:,}"
    exclusions.record_dropped("taxon", sorted(taxa[presence_counts < minimum_count]), reason)
    kept = np.flatnonzero(presence_counts >= minimum_count)
    if not len(kept):
        raise InputError(
            f"No taxon is present in {minimum_count} of the {sample_count:,} samples; the maximum "
            f"is {presence_counts.max()}. Lower min_prevalence (now {min_prevalence!r})."
        )
    if len(kept) * sample_count > MAX_CELLS:
        raise InputError(
            f"{len(kept):,} taxa in {sample_count:,} samples exceed the limit of {MAX_CELLS:,} "
            "cells. Raise min_prevalence, or sum the counts to a rank."
        )
    kept = kept[compute_natural_order(taxa[kept])]
    dense = counts[:, kept].toarray() if isinstance(counts, sparse.sparray) else counts[:, kept]
    return taxa[kept].rename("taxon"), np.ascontiguousarray(dense.T, float)


def _filter_by_abundance(
    taxa: pd.Index,
    counts: np.ndarray,
    depth: np.ndarray,
    min_abundance: float,
    exclusions: ExclusionLog,
) -> tuple[pd.Index, np.ndarray]:
    """Return the taxa whose mean proportion of `depth` is at least `min_abundance`."""
    mean_proportions = counts @ (1 / depth) / len(depth)
    is_kept = mean_proportions >= min_abundance * (1 - 1e-12)
    if not is_kept.any():
        raise InputError(
            f"No taxon has a mean proportion of min_abundance={min_abundance!r}; the maximum is "
            f"{mean_proportions.max():.3g}. Lower min_abundance (--min-abundance)."
        )
    exclusions.record_dropped("taxon", taxa[~is_kept], f"mean proportion under {min_abundance:g}")
    return (taxa, counts) if is_kept.all() else (taxa[is_kept], counts[is_kept])


def _check_depth_is_informative(
    counts: np.ndarray, depth: np.ndarray, input_taxon_count: int, exclusions: ExclusionLog
) -> None:
    if len(counts) == 1 and (counts[0] == depth).all():
        raise InputError(
            "With one taxon, its count is also the sample's total. Name a metadata column that "
            "contains each sample's sequencing depth with depth=... (--depth)."
        )
    if input_taxon_count < _MIN_TAXA_FOR_DEPTH:
        exclusions.notes.append(
            f"Depth is the total of only {input_taxon_count} taxa, so a change in one shifts "
            "the proportions of the others. Pass the sequencing depth with depth=... if known."
        )


def _check_variation(
    exposure: pd.Series, outcome: pd.Series, contrast: Contrast, unit: str
) -> None:
    exposed_count = int(exposure.sum()) if not contrast.numeric else 0
    minority_count = len(exposure) - exposure.value_counts().max()
    if minority_count < 2 or len(exposure) < 4:
        unexposed_count = len(exposure) - exposed_count
        sizes = f"{exposed_count} against {unexposed_count}" if exposed_count else len(exposure)
        raise InputError(
            f"{sizes} {unit} are too few to study {contrast.column!r}: nothing could be selected. "
            "At least two are needed in each exposure group."
        )
    standardised = linear_algebra.standardise_columns(np.column_stack([exposure, outcome]))[0]
    if not standardised[:, 1].any():
        raise InputError(f"The outcome {outcome.name!r} is the same in all {unit} used.")
    basis = linear_algebra.compute_orthonormal_basis(standardised[:, 0])
    if linear_algebra.residualise_on_basis(standardised[:, 1], basis).std() < 1e-9:
        raise InputError(
            f"The outcome {outcome.name!r} is a linear function of the exposure {exposure.name!r}, "
            "so there is no residual variance for taxa to explain. Check the two columns."
        )
