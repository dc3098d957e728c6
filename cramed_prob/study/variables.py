"""Encode the exposure and the outcome as numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.core.linear_algebra import standardise_columns
from cramed_prob.io import CountTable
from cramed_prob.models.outcome_families import (
    OutcomeFamily,
    is_in_support,
    resolve_outcome_family,
)
from cramed_prob.study import columns
from cramed_prob.study.record import Contrast, ExclusionLog, StudySpecification

MAX_LEVELS = 20
_MIN_LEVEL_SIZE = 2


def check_not_taxa(table: CountTable, metadata: pd.DataFrame, **column_by_role: str) -> None:
    """Raise `InputError` if a column is also analysed as a taxon, as in one table passed twice."""
    rows = table.samples.get_indexer(metadata.index)
    for role, name in column_by_role.items():
        if name not in table.taxa:
            continue
        counts = table.values @ (table.taxa == name).astype(int)
        if np.array_equal(counts[rows], columns.parse_numbers(metadata[name])):
            raise InputError(
                f"The {role} {name!r} is also a taxon of the count table. Remove it and any other "
                "variables from that table."
            )


def drop_rare_levels(
    metadata: pd.DataFrame, spec: StudySpecification, exclusions: ExclusionLog
) -> pd.DataFrame:
    """Drop the exposure's levels that are too small to compare, if a comparison remains."""
    column = metadata[spec.exposure]
    is_continuous = columns.is_numeric(column) and spec.reference is None
    if is_continuous or not 2 < column.nunique() <= MAX_LEVELS:
        return metadata
    labels = columns.convert_to_labels(column, "exposure")
    units = metadata.index.to_series() if spec.subject is None else metadata[spec.subject]
    sizes = units.groupby(labels).nunique()
    rare_levels = sizes.index[sizes < _MIN_LEVEL_SIZE].tolist()
    if spec.reference is not None:
        reference = columns.find_level(spec.reference, [*sizes.index], "reference", column.name)
    else:
        reference = columns.infer_baseline([*sizes.index]) or ""
    if not rare_levels or reference in rare_levels or len(sizes) - len(rare_levels) < 2:
        return metadata
    unit = "subject" if spec.subject else "sample"
    exclusions.notes.append(
        f"Levels of {column.name!r} with one {unit} were dropped: {format_names(rare_levels)}."
    )
    is_rare = labels.isin(rare_levels).to_numpy()
    return exclusions.drop_samples(metadata, is_rare, f"the only {unit} of its {column.name}")


def build_contrasts(
    column: pd.Series, spec: StudySpecification
) -> list[tuple[Contrast, pd.Series]]:
    """Return each contrast, with the exposure values of the samples that it includes."""
    name, level_count = spec.exposure, column.nunique()
    if level_count < 2:
        raise InputError(
            f"The exposure {name!r} has one level only, {format_names(column.unique())}, in the "
            f"{len(column):,} samples used. There is nothing to compare."
        )
    if spec.contrast is not None and (spec.reference is not None or not columns.is_numeric(column)):
        raise InputError(
            "contrast is for a numeric exposure and excludes reference; got "
            f"contrast={spec.contrast!r} and reference={spec.reference!r} "
            f"for {name!r}, which has dtype {column.dtype}."
        )
    if columns.is_numeric(column):
        numbers = pd.Series(columns.require_numbers(column, "exposure"), column.index)
        if spec.contrast is not None or (level_count > 2 and spec.reference is None):
            return [(Contrast(name, "", "", numeric=True), numbers)]

    labels = columns.convert_to_labels(column, "exposure")
    levels = columns.get_sorted_levels(labels)
    if len(levels) > MAX_LEVELS:
        raise InputError(
            f"The exposure {name!r} has {len(levels):,} levels; the limit is {MAX_LEVELS}. If it "
            "is continuous, store it as numbers and give contrast=(from, to), not reference."
        )
    reference = columns.infer_baseline(levels)
    if spec.reference is not None:
        reference = columns.find_level(spec.reference, levels, "reference", name)
    if reference is None:
        raise InputError(
            f"Which level of the exposure {name!r} is the unexposed one? It has "
            f"{format_names(levels)}. Name it with reference=... (--reference)."
        )
    contrasts = []
    for level in levels:
        if level != reference:
            is_exposed = labels[labels.isin([reference, level])] == level
            contrasts.append((Contrast(name, reference, level), is_exposed.astype(float)))
    return contrasts


def encode_exposure(
    values: np.ndarray, contrast: Contrast, spec: StudySpecification
) -> tuple[np.ndarray, Contrast]:
    """Scale a numeric exposure to standard deviation 1/2, so that the 0/1 priors apply."""
    if not contrast.numeric:
        return values, contrast
    endpoints = np.quantile(values, [0.25, 0.75])
    if endpoints[0] == endpoints[1]:
        endpoints = np.array([values.min(), values.max()])
    if spec.contrast is not None:
        requested = np.array(spec.contrast, object).ravel()
        endpoints = pd.to_numeric(requested, errors="coerce").astype(float)
        if len(endpoints) != 2 or not np.isfinite(endpoints).all() or endpoints[0] == endpoints[1]:
            raise InputError(f"contrast must be two different numbers; got {spec.contrast!r}.")
    coded, mean, scale = standardise_columns(values[:, None])
    start, end = ((endpoints - mean) / scale / 2).tolist()
    if max(abs(start), abs(end)) > np.abs(coded).max() / 2 + 10:
        raise InputError(
            f"contrast {spec.contrast!r} lies far outside the values of {contrast.column!r}, "
            f"{values.min():.6g} to {values.max():.6g}. Choose values near that range."
        )
    low, high = (f"{value:.6g}" for value in endpoints)
    return coded[:, 0] / 2, replace(contrast, reference=low, exposed=high, coded=(start, end))


def encode_outcome(column: pd.Series, spec: StudySpecification) -> tuple[np.ndarray, str | None]:
    """Return the outcome as floats, and its event level if its family has one."""
    event, is_binary = spec.event, column.nunique() == 2
    if not (is_binary and resolve_outcome_family(spec.outcome_family, is_binary).has_event):
        if not columns.is_numeric(column):  # "Yes" beside "yes" raises the more specific error here
            columns.convert_to_labels(column, "outcome")
        if column.dtype == bool:
            return column.to_numpy(float), None
        return columns.require_numbers(column, "outcome"), None
    if columns.is_numeric(column):
        columns.require_numbers(column, "outcome")
    labels = columns.convert_to_labels(column, "outcome")
    event_level = resolve_event(
        columns.get_sorted_levels(labels), event, "the outcome", column.name
    )
    return (labels == event_level).to_numpy(float), event_level


def resolve_event(levels: list[str], requested: object, role: str, name: object) -> str:
    """Return the `requested` level of the column `name`, or the conventional one of two."""
    if requested is not None:
        return columns.find_level(requested, levels, "event", name)
    if len(levels) == 2 and (baseline := columns.infer_baseline(levels)) is not None:
        return levels[1 - levels.index(baseline)]
    raise InputError(
        f"Which value of {role} {name!r} is the event? It has {format_names(levels)}. Name it "
        "with event=... (--event)."
    )


def encode_response(outcome: pd.Series, family: OutcomeFamily) -> np.ndarray:
    """Return the outcome as `family` takes it, and refuse a value outside its support."""
    values = family.encode_response(outcome.to_numpy(float))
    if (is_invalid := ~is_in_support(family, values)).any():
        raise InputError(
            f"outcome_family {family.name!r} does not allow the value {values[is_invalid][0]:g} "
            f"that the outcome {outcome.name!r} has for {outcome.index[is_invalid][0]!r}."
        )
    return values
