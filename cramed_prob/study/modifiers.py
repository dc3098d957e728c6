"""Validate `interaction` and `effect_modifier`, and add the modifier to a study."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError
from cramed_prob.core.linear_algebra import compute_orthonormal_basis, find_independent_columns
from cramed_prob.selection.cluster_tests import has_too_few_units
from cramed_prob.selection.procedure import Procedure
from cramed_prob.study.columns import convert_to_labels, get_sorted_levels
from cramed_prob.study.interactions import InteractionMode, Interactions
from cramed_prob.study.record import Study

_MAX_LEVEL_COUNT = 6
_MIN_GROUP_SIZE = 4  # of each exposure group, in each level


def resolve_interaction(
    interaction: InteractionMode, effect_modifier: str | None, procedure: Procedure
) -> InteractionMode:
    """Return the mode to use. Terms need an unpenalised fit, and effects that add up."""
    if isinstance(interaction, bool | np.bool_):
        interaction = bool(interaction)
    elif not isinstance(interaction, str) or interaction != "auto":
        raise InputError(f"interaction must be 'auto', True or False; got {interaction!r}.")
    if procedure.refit and not procedure.is_published:
        return interaction
    if interaction is True or effect_modifier is not None:
        option = "interaction=True" if interaction is True else f"{effect_modifier=}"
        raise InputError(
            f"{option} does not apply to procedure='paper' or to refit=False, which give each "
            "taxon one slope. Use the default procedure or 'calibrated'."
        )
    return False


def add_modifier(study: Study, name: str, metadata: pd.DataFrame) -> Study:
    """Return `study` with the column `name` as its modifier, and as a covariate of both models."""
    if name not in metadata:
        raise InputError(
            f"effect_modifier {name!r} changes within a subject, whose samples are pooled. Pass "
            "the subject column as cluster=... instead."
        )
    labels = convert_to_labels(metadata[name], "effect_modifier")
    levels = get_sorted_levels(labels)
    if not 2 <= len(levels) <= _MAX_LEVEL_COUNT:
        raise InputError(
            f"effect_modifier {name!r} must have 2 to {_MAX_LEVEL_COUNT} levels in the "
            f"{study.unit} used; got {len(levels):,}. Group a numeric column first."
        )
    codes = pd.Index(levels).get_indexer(labels)
    indicators = pd.DataFrame(
        {f"{name}={level}": 1.0 * (labels.to_numpy() == level) for level in levels[1:]},
        study.outcome_covariates.index,
    )

    def add_indicators(covariates: pd.DataFrame) -> pd.DataFrame:
        basis = compute_orthonormal_basis(covariates.to_numpy(float))
        added = indicators.loc[:, find_independent_columns(indicators.to_numpy(), basis)[0]]
        return pd.concat([covariates, added - added.mean()], axis=1)

    for code, level in enumerate(levels):
        _check_level(study.select_samples(np.flatnonzero(codes == code)), f"{name} = {level}")
    return replace(
        study,
        mediator_covariates=add_indicators(study.mediator_covariates),
        outcome_covariates=add_indicators(study.outcome_covariates),
        interactions=Interactions(
            study.interactions.mode, name, tuple(levels), tuple(codes.tolist())
        ),
    )


def _check_level(subgroup: Study, label: str) -> None:
    """Raise `InputError` unless the exposure's effect can be estimated in `subgroup`."""
    exposure, prefix = subgroup.exposure, f"effect_modifier has the level {label}, in which"
    minority_count = len(exposure) - np.unique(exposure, return_counts=True)[1].max()
    covariates = (
        each.to_numpy(float) for each in (subgroup.outcome_covariates, subgroup.mediator_covariates)
    )
    column_count = compute_orthonormal_basis(*covariates).shape[1]
    if minority_count < _MIN_GROUP_SIZE or len(exposure) < column_count + _MIN_GROUP_SIZE:
        raise InputError(
            f"{prefix} {len(exposure)} {subgroup.unit} are too few: {minority_count} are outside "
            f"the largest exposure group (minimum {_MIN_GROUP_SIZE}), with {column_count - 1} "
            "covariate columns. Merge that level with another, or remove its samples."
        )
    if has_too_few_units(subgroup.design, subgroup.resampling_scheme):
        raise InputError(
            f"{prefix} the clusters are too few to estimate the exposure's effect. Merge that "
            "level with another, or remove its samples."
        )
    if not np.ptp(subgroup.outcome) or np.all(subgroup.is_censored):
        raise InputError(f"{prefix} the outcome is constant, or censored in all {subgroup.unit}.")
