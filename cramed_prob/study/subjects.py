"""Decide what the independent units are, and aggregate samples by subject."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from cramed_prob.core.errors import InputError
from cramed_prob.study.cluster_detection import (
    describe_dependence,
    find_dependent_columns,
    format_cluster_option,
)
from cramed_prob.study.clusters import build_levels
from cramed_prob.study.columns import format_level, get_sorted_levels, is_numeric
from cramed_prob.study.record import ExclusionLog, Study, StudySpecification

_MAX_CHANCE_PROBABILITY = 1e-4


class DependentSamplesError(InputError):
    """The samples are not independent. This concerns every outcome, so it stops a scan."""


class SubjectAggregator:
    """Sums and averages over each subject's samples."""

    def __init__(self, subjects: pd.Series) -> None:
        labels = subjects.astype(object).map(format_level)
        self.subjects = pd.Index(get_sorted_levels(labels), dtype=str)
        self._rows = self.subjects.get_indexer(labels)
        ones = np.ones(len(labels), np.int64)
        self._membership = sparse.csr_array((ones, (self._rows, np.arange(len(labels)))))

    def compute_sums[Values](self, values: Values) -> Values:
        return self._membership @ values

    def select_constant_columns(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return each subject's value of the columns that do not change within any."""
        groups = frame.groupby(self._rows)
        return groups.first().loc[:, (groups.nunique() <= 1).all()].set_axis(self.subjects)

    def compute_means[Values: (pd.Series, pd.DataFrame)](self, values: Values) -> Values:
        """Return each subject's mean, without rounding error where its values are constant."""
        groups = values.groupby(self._rows)
        is_constant = groups.min() == groups.max()
        return groups.first().where(is_constant, groups.mean()).set_axis(self.subjects)


def resolve_units(
    metadata: pd.DataFrame, outcome: str, spec: StudySpecification, exclusions: ExclusionLog
) -> StudySpecification:
    """Return `spec` with the `subject` that can be pooled, and the other levels as `cluster`."""
    clusters, subject = list(spec.cluster or ()), spec.subject

    def is_constant(name: str, within: str) -> bool:
        labels = metadata[within].astype(object).map(format_level)
        return bool((metadata[name].groupby(labels).nunique() == 1).all())

    if subject is not None and (subject in clusters or not is_constant(spec.exposure, subject)):
        if subject not in clusters:
            exclusions.notes.append(
                f"The exposure changes within {subject!r}, so its samples were analysed as "
                "clusters instead of being pooled."
            )
        clusters, subject = list(dict.fromkeys([subject, *clusters])), None
    # Random intercepts would fit an outcome exactly if it has one value per cluster.
    for name in build_levels(metadata[clusters]):
        if is_constant(outcome, name):
            if not is_constant(spec.exposure, name):
                raise InputError(
                    f"The outcome {outcome!r} has one value per {name!r}, while the exposure "
                    f"{spec.exposure!r} changes within it. Keep one period per {name!r}, or "
                    "summarise the exposure for each."
                )
            if subject != name and (subject is None or is_constant(name, subject)):
                exclusions.notes.append(f"The outcome has one value per {name!r}.")
                subject = name
    if subject is not None and spec.subject != subject:
        clusters = [name for name in clusters if name != subject and is_constant(name, subject)]
    for name in clusters:
        if subject is not None and not is_constant(name, subject):
            raise InputError(
                f"cluster {name!r} changes within subject {subject!r}, so its samples cannot be "
                "pooled. Pass both as cluster, or make one a covariate."
            )
    return replace(spec, subject=subject, cluster=tuple(clusters))


def check_clustering(study: Study, other_columns: pd.DataFrame, spec: StudySpecification) -> Study:
    """Refuse undeclared clusters that would distort the tests; if told the units, note them."""
    found = find_dependent_columns(study, other_columns)
    levels = study.resampling_scheme.levels
    if levels:  # a measurement with one value per cluster inherits the clusters' correlation
        found = [each for each in found if not is_numeric(other_columns[each.name])]
    # A declared level accounts for the groups within it.
    found = [
        each
        for each in found
        if not levels or (each.groups.contains(levels[-1]) and len(each.groups) < len(levels[-1]))
    ]
    if not found:
        return study
    description = describe_dependence(found, study.unit)
    option = format_cluster_option([*(spec.cluster or ()), *(each.name for each in found)])
    if spec.assume_independent:
        note = f"{description}. They were taken as independent, as requested."
    elif spec.subject is not None or spec.cluster:
        note = f"{description}. If those were sampled or housed together, pass {option}."
    else:
        raise DependentSamplesError(
            f"{description}. Treating them as independent gives false confidence. Pass {option} "
            "or, if they really are independent, assume_independent=True (--assume-independent)."
        )
    is_noted = any("taken as independent" in each for each in study.notes)
    return study if is_noted else replace(study, notes=(*study.notes, note))


def check_independence(
    other_columns: pd.DataFrame,
    exposure: pd.Series,
    outcome: pd.Series,
    assume_independent: bool,
    exclusions: ExclusionLog,
) -> None:
    """Reject groups with constant exposure and outcome, which are repeats of one observation."""
    # Check text columns first, so that the error names an id, not a subject-level measurement.
    columns = [column for _, column in other_columns.items()]
    columns.sort(key=lambda column: (is_numeric(column), str(column.name)))
    codes = pd.DataFrame({"exposure": exposure.factorize()[0], "outcome": outcome.factorize()[0]})
    for column in columns if outcome.nunique() >= 5 else []:
        group_count = _count_repeated_groups(column, codes)
        if group_count and not _is_monotone_transform(column, outcome):
            description = (
                f"The {len(column):,} samples fall into {group_count:,} groups by "
                f"{column.name!r}, and within each group both the exposure and the outcome are "
                "the same"
            )
            if not assume_independent:
                raise DependentSamplesError(
                    f"{description}. Treating repeats as independent gives false confidence. Pool "
                    f"them with subject={column.name!r} (--subject), which "
                    f"cluster={column.name!r} also does here, or, if they really are independent, "
                    "pass assume_independent=True (--assume-independent)."
                )
            exclusions.notes.append(f"{description}. They were taken as independent, as requested.")
            return


def _count_repeated_groups(column: pd.Series, codes: pd.DataFrame) -> int:
    """Return the group count of `column` if `codes` is constant in groups beyond chance, else 0."""
    group_index = pd.factorize(column)[0]
    codes, group_index = codes[group_index >= 0], group_index[group_index >= 0]
    group_count = group_index.max(initial=-1) + 1
    repeat_count = len(group_index) - group_count
    if repeat_count < 2 or len(codes.assign(group=group_index).drop_duplicates()) > group_count:
        return 0
    match_probability = (codes.value_counts(normalize=True) ** 2).sum() - 1 / len(codes)
    return group_count if match_probability**repeat_count < _MAX_CHANCE_PROBABILITY else 0


def _is_monotone_transform(column: pd.Series, outcome: pd.Series) -> bool:
    """Return whether `column` is a monotone function of `outcome`, such as a unit conversion."""
    return is_numeric(column) and abs(column.corr(outcome, method="spearman")) > 1 - 1e-9
