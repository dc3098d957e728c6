"""Convert metadata columns to numbers or to categorical levels."""

import difflib
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.io.dates import DATE_PATTERN
from cramed_prob.io.numerals import DIGIT_IDENTIFIER

_ANTONYMS = [
    ("no n false f 0 off absent negative neg never none", "yes y true t 1 on present positive pos"),
    ("no never none", "ever any"),
    ("healthy normal", "case cases disease diseased patient"),
    ("low", "high"),
    ("alive", "dead died"),
]
_CONTROLS = {"control", "controls", "ctrl", "placebo", "sham", "vehicle", "untreated", "unexposed"}
_NEGATION = r"(non|not|no|un)[\s_-]?"
# A number, with any comparison or unit: `0,5`, `<0.01`, `12%`, `25 years`.
_QUANTITY = re.compile(r"[<>\u2264\u2265~]?=?\s*[-+]?\d+(?:[.,]\d+)*(?:[eE][-+]?\d+)?(?: ?%| \D+)?")
_MAX_QUANTITY_LEVELS = 7  # of a text column; with more, it is a measurement
_MAX_CATEGORY_QUANTITY_LEVELS = 20
_MAX_DATE_LEVELS = 5


def require_column(metadata: pd.DataFrame, name: object, role: str) -> None:
    if isinstance(name, str) and name in metadata.columns:
        return
    by_lowercase = {column.lower(): column for column in metadata.columns}
    matches = difflib.get_close_matches(str(name).lower(), by_lowercase, 1)
    hint = f"Did you mean {by_lowercase[matches[0]]!r}? " if matches else ""
    raise InputError(
        f"The metadata has no column {name!r} for the {role}. {hint}"
        f"Its columns are {format_names(metadata.columns, 12)}."
    )


def is_numeric(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column)


def require_numbers(column: pd.Series, role: str) -> np.ndarray:
    """Return `column` as floats; raise `InputError` if any value is not a finite number."""
    numbers = parse_numbers(column)
    if (invalid := ~np.isfinite(numbers)).any():
        text = str(column[invalid].iloc[0])
        advice = (
            "Correct it, or leave it empty if unknown, or list it in missing_values=... "
            "(--missing-values)."
        )
        if text.startswith(("<", ">", "≤", "≥")):
            advice = "Replace it with a number: leaving it empty would drop the extreme values."
        raise InputError(
            f"The {role} {column.name!r} must be numbers, but is {text!r} for sample "
            f"{column.index[invalid][0]!r}. {advice}"
        )
    return numbers


def convert_to_labels(column: pd.Series, role: str) -> pd.Series:
    """Return `column` as text. Category order is ignored, so it cannot change an effect's sign."""
    labels = column.astype(object).map({value: format_level(value) for value in column.unique()})
    levels = pd.Series(labels.unique())
    if (case_variants := levels[levels.str.lower().duplicated(keep=False)]).size:
        raise InputError(
            f"The {role} {column.name!r} has levels that differ only in letter case: "
            f"{format_names(sorted(case_variants))}. Use one spelling for each level."
        )
    is_number = np.isfinite(parse_numbers(levels))
    is_mostly_numeric = is_number.sum() >= 2 and np.isfinite(parse_numbers(labels)).mean() > 0.8
    if is_mostly_numeric and not is_number.all() and column.dtype != "category":
        require_numbers(column, role)  # raises for the text in a numeric column
    if not is_numeric(column) and column.dtype.kind not in "Mm":
        _reject_unparsed_values(column, levels.tolist(), role)
    return labels


def _reject_unparsed_values(column: pd.Series, levels: list[str], role: str) -> None:
    """Raise `InputError` if `levels` are dates or measurements that were not read as such."""
    is_category = column.dtype == "category"
    dates = list(filter(DATE_PATTERN.fullmatch, levels))
    if not is_category and len(dates) > max(_MAX_DATE_LEVELS, 0.8 * len(levels)):
        example = next((level for level in levels if level not in dates), dates[0])
        raise InputError(
            f"The {role} {column.name!r} has dates, but {example!r} is ambiguous or invalid. Write "
            "each as YYYY-MM-DD, or list it in missing_values=... (--missing-values)."
        )
    quantities = list(filter(_QUANTITY.fullmatch, levels))
    limit = _MAX_CATEGORY_QUANTITY_LEVELS if is_category else _MAX_QUANTITY_LEVELS
    if len(quantities) <= max(limit, 0.7 * len(levels)):
        return
    is_number = np.isfinite(parse_numbers(pd.Series(levels)))
    if not is_number.all() and not any(map(DIGIT_IDENTIFIER.fullmatch, levels)):
        require_numbers(column, role)


def format_level(value: object) -> str:
    """Return `value` as text, identical for 1 and 1.0."""
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    number = float(value) if isinstance(value, float | np.floating) else np.nan
    return f"{number:.0f}" if number.is_integer() and abs(number) < 1e15 else str(value).strip()


def find_level(requested: object, levels: list[str], option: str, column: object) -> str:
    """Return the member of `levels` that equals `requested`, ignoring letter case."""
    text = format_level(requested).lower()
    boolean_alias = {"0": "false", "1": "true", "false": "0", "true": "1"}.get(text)
    numbers = parse_numbers(pd.Series([text, *levels]))
    for level, number in zip(levels, numbers[1:], strict=True):
        if level.lower() == text or number == numbers[0]:
            return level
    for level in levels:
        if level.lower() == boolean_alias:
            return level
    raise InputError(
        f"{option} is {requested!r}, but in the samples used {column!r} has "
        f"{format_names(levels, 12)}."
    )


def infer_baseline(levels: list[str]) -> str | None:
    """Return the conventional reference level, or None if `levels` has none."""
    lowercase = [level.lower() for level in levels]
    controls = [level for level in levels if level.lower() in _CONTROLS]
    if len(controls) == 1:
        return controls[0]
    if len(levels) != 2:
        return None
    numbers = parse_numbers(pd.Series(levels))
    if np.isfinite(numbers).all() and numbers[0] != numbers[1]:
        return levels[numbers.argmin()]
    for baseline_index in (0, 1):
        low, high = lowercase[baseline_index], lowercase[1 - baseline_index]
        are_antonyms = any(low in a.split() and high in b.split() for a, b in _ANTONYMS)
        if are_antonyms or re.fullmatch(_NEGATION + re.escape(high), low):
            return levels[baseline_index]
    return None


def compute_natural_order(names: Iterable[str]) -> np.ndarray:
    """Return the indices that sort `names` with digits compared as numbers: s2 before s10."""
    keys = [(re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name) for name in names]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), int)


def get_sorted_levels(labels: pd.Series) -> list[str]:
    levels = labels.unique().tolist()
    return [levels[index] for index in compute_natural_order(levels)]


def parse_numbers(column: pd.Series) -> np.ndarray:
    """Return `column` as floats, with NaN for values that are not numbers."""
    values = column if is_numeric(column) else column.astype(str)
    return pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
