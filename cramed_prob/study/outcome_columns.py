"""Read an outcome whose family needs more than its numbers: censoring, or ordered levels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.core.validation import check_number
from cramed_prob.io import numerals
from cramed_prob.models.outcome_families import (
    LeftCensoredFamily,
    OrdinalFamily,
    OutcomeFamily,
    SurvivalFamily,
    resolve_outcome_family,
)
from cramed_prob.models.outcome_families.logistic_terms import LogisticTermFamily
from cramed_prob.study import columns, variables
from cramed_prob.study.record import ExclusionLog, Study, StudySpecification

_BELOW_LIMIT = r"^(?:<=?|≤)\s*"
_MIN_UNCENSORED_VALUES = 3
_MIN_RELIABLE_COUNT = 20
_UNBOUNDED_EFFECT = "so the size of the total effect reflects the prior. Report only its direction."


class Outcome(NamedTuple):
    """An outcome column as numbers, indexed by sample."""

    values: pd.Series
    event: str | None = None  # of a binary outcome, the value coded 1
    is_censored: pd.Series | None = None
    family: OutcomeFamily | None = None  # None if it depends on the values after pooling


def get_event_column(outcome: str, spec: StudySpecification) -> str | None:
    """Return the column that `event_observed` names for `outcome`, if any."""
    requested = spec.event_observed
    return requested.get(outcome) if isinstance(requested, Mapping) else requested


def check_survival_options(outcomes: Sequence[str], spec: StudySpecification) -> None:
    requested = spec.event_observed
    if isinstance(requested, Mapping):
        if unknown := format_names(name for name in requested if name not in outcomes):
            raise InputError(f"event_observed has keys that are not outcomes: {unknown}.")
    elif requested is not None and len(outcomes) > 1:
        raise InputError(
            "With several outcomes, event_observed must map each time to its own column, such as "
            f"{{{outcomes[0]!r}: {requested!r}}}; got {requested!r}."
        )
    if spec.horizon is not None:
        check_number("horizon", spec.horizon)
        if not requested:
            raise InputError(f"horizon={spec.horizon!r} needs a time outcome: pass event_observed.")


def read_outcome(metadata: pd.DataFrame, name: str, spec: StudySpecification) -> Outcome:
    column, family = metadata[name], resolve_outcome_family(spec.outcome_family, False)
    is_auto = spec.outcome_family == "auto"
    if (event_column := get_event_column(name, spec)) is not None:
        if not (is_auto or isinstance(family, SurvivalFamily)):
            raise InputError(
                f"event_observed needs outcome_family 'auto' or 'survival'; got {family.name!r}."
            )
        return _read_times(column, metadata[event_column], spec)
    if isinstance(family, SurvivalFamily):
        raise InputError(
            f"outcome_family 'survival' needs event_observed (--event-observed): the column that "
            f"says whether each {name!r} ended in the event."
        )
    if isinstance(family, OrdinalFamily):
        return _read_levels(column)
    has_limits = column.astype(str).str.contains(_BELOW_LIMIT).any() and column.nunique() > 2
    if isinstance(family, LeftCensoredFamily) or (has_limits and is_auto):
        return _read_left_censored(column)
    if has_limits:
        raise InputError(
            f"The outcome {name!r} has values below a detection limit, which outcome_family "
            f"{family.name!r} cannot model. Use outcome_family='auto'."
        )
    values, event = variables.encode_outcome(column, spec)
    fixed_family = family if isinstance(family, LogisticTermFamily) else None
    return Outcome(pd.Series(values, column.index, name=name), event, family=fixed_family)


def check_poolable(outcome: Outcome, subjects: pd.Series) -> None:
    """Refuse to average a censored, ordinal or count outcome over a subject's samples."""
    if outcome.family is None:
        return
    frame = pd.DataFrame({"values": outcome.values, "is_censored": outcome.is_censored})
    is_varying = (frame.groupby(subjects.astype(object)).nunique() > 1).any(axis=1)
    if is_varying.any():
        raise InputError(
            f"The outcome {outcome.values.name!r} differs within {subjects.name} "
            f"{format_names(is_varying.index[is_varying])}, and outcome_family "
            f"{outcome.family.name!r} cannot model its average. Pass cluster=... instead."
        )


def adapt_family(study: Study, spec: StudySpecification, exclusions: ExclusionLog) -> OutcomeFamily:
    """Return the family with the settings that depend on the final samples, and add its notes."""
    family, name = study.outcome_family, study.outcome_name
    if study.is_censored is not None:
        _check_censoring(study, exclusions)
    if isinstance(family, SurvivalFamily):
        family = replace(family, horizon=_resolve_horizon(study, spec.horizon, exclusions))
    if isinstance(family, OrdinalFamily):
        exclusions.notes.append(f"The levels of {name!r} are {' < '.join(family.levels)}.")
        groups = [study.outcome[study.exposure == value] for value in (0, 1)]
        if not study.contrast.numeric and min(map(max, groups)) <= max(map(min, groups)):
            exclusions.notes.append(f"{name!r} separates the exposure groups, {_UNBOUNDED_EFFECT}")
    return family.adapt_to_response(study.response)


def _read_times(times: pd.Series, status: pd.Series, spec: StudySpecification) -> Outcome:
    values = pd.Series(columns.require_numbers(times, "outcome"), times.index, name=times.name)
    if len(invalid := values[values <= 0]):
        raise InputError(
            f"The time {times.name!r} must be positive, but is {invalid.iloc[0]:g} for "
            f"{format_names(invalid.index)}. Replace a time of 0 by half the unit in which the "
            "times were recorded."
        )
    labels = columns.convert_to_labels(status, "event_observed")
    levels = columns.get_sorted_levels(labels)
    if len(levels) > 2:
        raise InputError(
            f"event_observed {status.name!r} must have two values, for the event and for "
            f"censoring; got {format_names(levels)}."
        )
    is_uncensored = len(levels) == 1 and levels[0].lower() in ("1", "true", "yes")
    event = levels[0]
    if spec.event is not None or not is_uncensored:
        event = variables.resolve_event(levels, spec.event, "event_observed", status.name)
    family = SurvivalFamily(event=f"{status.name} = {event}")
    return Outcome(values, is_censored=labels != event, family=family)


def _read_left_censored(column: pd.Series) -> Outcome:
    texts = column.astype(str).str.strip()
    is_censored, numbers = (
        texts.str.contains(_BELOW_LIMIT),
        texts.str.replace(_BELOW_LIMIT, "", regex=True),
    )
    has_comma = numbers.str.contains(",")
    marks = numerals.find_decimal_marks(numbers) if has_comma.any() else set()
    if len(marks) == 1:
        [mark] = marks
        numbers = numbers.map(lambda text: numerals.parse_number(text, mark))
    values = pd.Series(columns.parse_numbers(numbers), column.index, name=column.name)
    if len(invalid := column[~np.isfinite(values)]):
        raise InputError(
            f"The outcome {column.name!r} must be numbers, or detection limits such as '<0.01', "
            f"but is {str(invalid.iloc[0])!r} for sample {invalid.index[0]!r}. Correct it."
        )
    return Outcome(values, is_censored=is_censored, family=LeftCensoredFamily())


def _read_levels(column: pd.Series) -> Outcome:
    """Order numbers by value, and text as an ordered categorical does."""
    if not (isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered):
        numbers = columns.parse_numbers(column.astype(int) if column.dtype == bool else column)
        if not np.isfinite(numbers).all():
            raise InputError(
                f"The order of the levels of the outcome {column.name!r} is not known: "
                f"{format_names(column.unique())}. Code them as numbers, or as an ordered "
                "pandas Categorical."
            )
        column = pd.Series(numbers, column.index, "category", column.name)
    column = column.cat.remove_unused_categories()
    levels = tuple(map(columns.format_level, column.cat.categories))
    if len(levels) > variables.MAX_LEVELS:
        raise InputError(
            f"The outcome {column.name!r} has {len(levels):,} levels; outcome_family 'ordinal' "
            f"allows {variables.MAX_LEVELS}. Use outcome_family='auto'."
        )
    return Outcome(column.cat.codes.astype(float).rename(column.name), family=OrdinalFamily(levels))


def _check_censoring(study: Study, exclusions: ExclusionLog) -> None:
    assert study.is_censored is not None
    family, name, is_observed = study.outcome_family, study.outcome_name, ~study.is_censored
    if (count := len(np.unique(study.outcome[is_observed]))) < _MIN_UNCENSORED_VALUES:
        raise InputError(
            f"The outcome {name!r} has {count} distinct uncensored values; at least "
            f"{_MIN_UNCENSORED_VALUES} are needed. Analyse whether it is censored as a binary "
            "outcome instead."
        )
    proportion = f"{study.is_censored.sum():,} of {len(is_observed):,} {study.unit}"
    if isinstance(family, SurvivalFamily):
        note = f"The event is {family.event}; {name!r} is right-censored in {proportion}."
    else:
        note = f"{name!r} is below a detection limit in {proportion}, which are left-censored."
    if is_observed.sum() < _MIN_RELIABLE_COUNT:
        note += f" With only {is_observed.sum()} uncensored, the intervals are approximate."
    if not study.contrast.numeric and len(np.unique(study.exposure[is_observed])) < 2:
        note += f" One exposure group is entirely censored, {_UNBOUNDED_EFFECT}"
    exclusions.notes.append(note)


def _resolve_horizon(study: Study, requested: float | None, exclusions: ExclusionLog) -> float:
    """Default to the last time at which both exposure groups are still followed."""
    groups = np.zeros(len(study.exposure)) if study.contrast.numeric else study.exposure
    # Rounding undoes the error of the logarithm.
    limits = [float(f"{np.exp(study.outcome[groups == g].max()):.12g}") for g in np.unique(groups)]
    if requested is None:
        return min(limits)
    if not 0 < requested <= max(limits) * (1 + 1e-9):
        raise InputError(
            f"horizon must be positive and at most {max(limits):g}, the last value of "
            f"{study.outcome_name!r}; got {requested!r}."
        )
    if requested > min(limits) * (1 + 1e-9):
        exclusions.notes.append(
            f"One exposure group is followed only to {min(limits):g}, so its restricted mean to "
            f"horizon={requested:g} is extrapolated by the model."
        )
    return float(requested)
