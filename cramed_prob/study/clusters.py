"""From `cluster=` and a formula's `(1|cage)` terms to a study's resampling scheme."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.core.linear_algebra import add_intercept, find_independent_columns
from cramed_prob.fitting.mixed import fit_mixed_model
from cramed_prob.resampling import ClusteredSamples
from cramed_prob.resampling.clustered import Comparison
from cramed_prob.resampling.nesting import Grouping
from cramed_prob.study.columns import format_level
from cramed_prob.study.record import Study, StudySpecification

_RANDOM_INTERCEPT = re.compile(r"\(\s*1\s*\|([^()|]+)\)")
_MIN_WITHIN_PROPORTION = 0.3  # of the exposure's variance, for a comparison within clusters
_MIN_ROBUST_UNIT_COUNT = 10
_CLUSTERING_LIKELIHOOD_RATIO = 6.63  # p = 0.005 for a variance, whose null is on the boundary


def move_random_intercepts(spec: StudySpecification, columns: pd.Index) -> StudySpecification:
    """Return `spec` with a tuple as `cluster`, which takes in the formulas' random intercepts."""
    given = [spec.cluster] if isinstance(spec.cluster, str) else spec.cluster or []
    if not isinstance(given, Iterable):
        raise InputError(f"cluster must be a column name or a list of them; got {given!r}.")
    names = list(given)
    formulas: dict[str, Any] = {}
    for field in ("covariates", "mediator_covariates", "outcome_covariates"):
        formula = getattr(spec, field)
        is_formula = isinstance(formula, str) and formula not in columns
        if is_formula and (terms := _RANDOM_INTERCEPT.findall(formula)):
            names += [name.strip(" `") for term in terms for name in term.split("/")]
            remainder = _RANDOM_INTERCEPT.sub("", formula)
            formulas[field] = re.sub(r"\+(\s*\+)+", "+", remainder).strip("~+ ")
    return replace(spec, cluster=tuple(dict.fromkeys(names)), **formulas)


def build_levels(labels: pd.DataFrame) -> dict[str, Grouping]:
    """Return the columns' groupings, innermost first, without those that group nothing further."""
    levels = {
        str(name): Grouping(column.astype(object).map(format_level).to_numpy(str))
        for name, column in labels.items()
    }
    names = sorted(levels, key=lambda name: (-len(levels[name]), name))
    for inner, outer in pairwise(names):
        if not levels[outer].contains(levels[inner]):
            raise InputError(
                f"cluster levels must be nested, but some {inner!r} occurs in several {outer!r}. "
                f"If ids are reused, give each {inner!r} and {outer!r} its own. If the two are "
                "crossed, keep one as the cluster and make the other a covariate."
            )
    if names and len(levels[names[-1]]) < 2:
        raise InputError(f"cluster {names[-1]!r} has one value only. Remove it from cluster.")
    counts = [len(labels), *(len(levels[name]) for name in names)]
    return {
        name: levels[name]
        for name, pair in zip(names, pairwise(counts), strict=True)
        if pair[0] > pair[1]
    }


def add_clusters(study: Study, labels: pd.DataFrame) -> Study:
    """Return `study` with the clusters in `labels`, which has one row per sample."""
    if not (levels := build_levels(labels)):
        note = f"No two {study.unit} share a {format_names(labels)}, so they are independent."
        return replace(study, notes=(*study.notes, note))
    names, groupings = tuple(levels), list(levels.values())
    comparison, compared_level = _choose_comparison(study.exposure, groupings)
    unit_level = len(groupings) - 1
    if comparison == "within":
        study = _adjust_for_mean_exposure(study, names[compared_level], groupings[compared_level])
        # A few clusters cannot give a robust variance, and their intercepts cancel anyway.
        while unit_level >= compared_level and len(groupings[unit_level]) < _MIN_ROBUST_UNIT_COUNT:
            unit_level -= 1
    else:
        _check_replication(study, names[-1], groupings[-1])

    x = add_intercept(study.exposure, study.outcome_covariates, study.mediator_covariates)
    fit = fit_mixed_model(
        x, study.outcome_family.compute_working_response(study.response), groupings
    )
    # Whatever makes the clusters' outcomes differ may also make their taxa differ (Mundlak 1978).
    centres_taxa = comparison == "within" and fit.likelihood_ratio > _CLUSTERING_LIKELIHOOD_RATIO
    codes, variances = np.array([level.codes for level in groupings]), tuple(fit.variances.tolist())
    clusters = ClusteredSamples(
        names, codes, comparison, compared_level, unit_level, variances, bool(centres_taxa)
    )
    return replace(study, clusters=clusters)


def _choose_comparison(exposure: np.ndarray, levels: list[Grouping]) -> tuple[Comparison, int]:
    """Compare within the innermost level in which the exposure varies enough, else between."""
    proportions = [
        np.var(exposure - level.expand_means(exposure)) / np.var(exposure) for level in levels
    ]
    for index, proportion in enumerate(proportions):
        if proportion >= _MIN_WITHIN_PROPORTION:
            return "within", index
    return "between" if proportions[-1] < 1e-12 else "mostly between", len(levels) - 1


def _adjust_for_mean_exposure(study: Study, name: str, level: Grouping) -> Study:
    """Add the clusters' mean exposure to both models, so that only its changes are compared."""
    means = level.expand_means(study.exposure) - study.exposure.mean()

    def add_column(covariates: pd.DataFrame) -> pd.DataFrame:
        if (
            means.std() < 1e-9
            or not find_independent_columns(add_intercept(covariates, means))[0][-1]
        ):
            return covariates
        return covariates.assign(**{f"mean {study.contrast.column} by {name}": means})

    mediator, outcome = map(add_column, [study.mediator_covariates, study.outcome_covariates])
    if not find_independent_columns(add_intercept(mediator, outcome, study.exposure))[0][-1]:
        raise InputError(
            f"Within each {name!r}, the covariates determine the exposure "
            f"{study.contrast.column!r}, as a visit number does in a before-and-after design. "
            "Remove that covariate."
        )
    return replace(study, mediator_covariates=mediator, outcome_covariates=outcome)


def _check_replication(study: Study, name: str, level: Grouping) -> None:
    arms = [study.exposure == value for value in (0, 1)]
    counts = (
        [len(level) - 1] if study.contrast.numeric else [len(set(level.codes[a])) for a in arms]
    )
    if min(counts) < 2:
        raise InputError(
            f"The exposure {study.contrast.column!r} cannot be told apart from the cluster "
            f"{name!r}: a comparison between clusters needs at least two in each group, or three "
            "for a numeric exposure."
        )
