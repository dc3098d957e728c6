"""Infer the dtype of each metadata column from its cells."""

import re
import warnings
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.io import numerals
from cramed_prob.io.dates import parse_dates
from cramed_prob.io.ids import format_cell
from cramed_prob.io.missing_values import is_missing_term

_MAX_CODED_LEVELS = 10
_NUMBER_START = re.compile(r"[-+.,]*\d")
_LIST_OF_NUMBERS = re.compile(r"([1-9]\d*)(?:,([1-9]\d?))?")


def convert_columns(
    frame: pd.DataFrame,
    separator: str | None,
    declared_types: Mapping[str, str],
    literal_columns: Collection[str],
    is_used: np.ndarray,
) -> pd.DataFrame:
    """Return `frame` with numeric, boolean, datetime, categorical and text dtypes.

    In `literal_columns`, terms such as `not applicable` are values. Text in the rows outside
    `is_used` does not prevent a column from being numeric.
    """
    columns, texts = dict(frame.items()), {}
    for name, column in frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype) and name not in literal_columns:
            column = columns[name] = _drop_missing_levels(column)
        if pd.api.types.is_object_dtype(column) or isinstance(column.dtype, pd.StringDtype):
            texts[name] = _convert_to_text(column, name in literal_columns, is_used)
    evidence = {
        mark
        for name, column in texts.items()
        if declared_types.get(name) != "categorical"
        for mark in _find_evident_marks(column.dropna().unique().tolist())
    }
    has_points = any(_has_decimal_points(column.dropna().unique()) for column in texts.values())
    for name, column in texts.items():
        declared = declared_types.get(name)
        columns[name] = _convert_column(column, evidence, has_points, separator, declared)
    return pd.DataFrame(columns, index=frame.index)


def _convert_to_text(column: pd.Series, is_literal: bool, is_used: np.ndarray) -> pd.Series:
    cells = [format_cell(cell) for cell in column.tolist()]
    missing = {
        text
        for text in set(cells)
        if text.lower() in numerals.MISSING_TOKENS or (not is_literal and is_missing_term(text))
    }
    nonmissing = [np.nan if cell in missing else cell for cell in cells]
    texts = pd.Series(nonmissing, index=column.index, name=column.name, dtype=object)
    if not is_used.all() and not _has_typed_values(texts) and _has_typed_values(texts[is_used]):
        return texts.where(is_used)
    return texts


def _has_typed_values(texts: pd.Series) -> bool:
    distinct = texts.dropna().unique().tolist()
    return bool(distinct and numerals.find_decimal_marks(distinct)) or (
        parse_dates(texts) is not None
    )


def _drop_missing_levels(column: pd.Series) -> pd.Series:
    """Remove the levels that mean missing; return text if they alone made numbers categorical."""
    texts = {level: format_cell(level) for level in column.cat.categories}
    missing = [level for level, text in texts.items() if is_missing_term(text)]
    column = column.cat.remove_categories(missing)
    used = [texts[level] for level in column.dropna().unique()]
    # R and AnnData make a column of numbers categorical if it has one word, such as "missing".
    is_numeric = len(used) > _MAX_CODED_LEVELS and numerals.find_decimal_marks(used)
    if is_numeric and not numerals.find_decimal_marks(texts.values()):
        return column.astype(object)
    return column


def _find_evident_marks(texts: list[str]) -> set[str]:
    """Return the decimal mark that a column evidently uses. `1,2` and `2,5` may be lists."""
    marks = numerals.find_decimal_marks(texts)
    if marks == {","} and all(map(_is_ascending_list, texts)):
        return set()
    return marks if len(marks) == 1 else set()


def _is_ascending_list(text: str) -> bool:
    match = _LIST_OF_NUMBERS.fullmatch(text)
    return match is not None and (not match[2] or int(match[1]) < int(match[2]))


def _has_decimal_points(texts: Collection[str]) -> bool:
    return any("." in text for text in texts) and "." in numerals.find_decimal_marks(texts)


def _convert_column(
    texts: pd.Series,
    evidence: set[str],
    has_points: bool,
    separator: str | None,
    declared: str | None,
) -> pd.Series:
    """Infer the dtype, given the decimal marks that are evident in the table's columns."""
    nonmissing = texts.dropna().unique().tolist()
    if nonmissing and {text.lower() for text in nonmissing} <= {"true", "false"}:
        booleans = texts.map({text: text.lower() == "true" for text in nonmissing})
        return booleans.astype("boolean" if texts.hasnans else bool)
    marks = numerals.find_decimal_marks(nonmissing)
    dates = None if marks else parse_dates(texts)
    if declared == "categorical" and any(map(_NUMBER_START.match, nonmissing)):
        return texts.astype("category")  # stays categorical if the result is parsed again
    if dates is not None:
        return dates
    if declared == "numeric" and not marks:
        nonnumeric = [text for text in nonmissing if numerals.parse_number(text, ".") is None]
        raise InputError(
            f"Column {texts.name!r} is declared numeric but contains {format_names(nonnumeric)}. "
            "Correct the values, or declare it categorical."
        )
    is_list = marks == {","} and has_points and separator != ";"  # `1,2` beside `1.5`
    is_identifier = any(map(numerals.DIGIT_IDENTIFIER.fullmatch, nonmissing))
    if not marks or (declared != "numeric" and (is_list or is_identifier)):
        return texts.astype(str).where(texts.notna())

    mark = next(iter(marks)) if len(marks) == 1 else _resolve_mark(texts, evidence, separator)
    number_by_text = {text: numerals.parse_number(text, mark) for text in nonmissing}
    numbers = texts.map(number_by_text).astype(float)
    is_integral = ((numbers.abs() < 2**53) & (numbers == numbers.round())).all()
    return numbers.astype(np.int64) if is_integral else numbers


def _resolve_mark(texts: pd.Series, evidence: set[str], separator: str | None) -> str:
    """Return the decimal mark of a column that is valid with either, or raise if it matters.

    A thousands separator is assumed only if the cell separator and other columns both imply it.
    """
    nonmissing = texts.dropna()
    ambiguous = nonmissing[[numerals.is_ambiguous(text) for text in nonmissing]]
    if ambiguous.empty:
        return "."
    example = ambiguous.iloc[0]
    mark, other_mark = (",", ".") if "," in example else (".", ",")
    if evidence == {other_mark} and separator == (";" if other_mark == "," else ","):
        value = numerals.parse_number(example, other_mark)
        warnings.warn(
            f"Column {texts.name!r}: read {example!r} as {value:.0f}, since other columns have the "
            f"decimal mark {other_mark!r}.",
            stacklevel=2,
        )
        return other_mark
    # Decimals are written `900.000, 2.600` or `900, 2.6`. `900, 2.600` suggests thousands.
    has_short_integer = nonmissing.str.fullmatch(r"[1-9]\d{0,2}").any()
    is_grouped = has_short_integer and nonmissing.str.contains(r"\.\d\d0$").any()
    has_default_point = separator in (None, ",") or (separator != ";" and evidence != {","})
    if (evidence == {mark} or (mark == "." and has_default_point)) and not is_grouped:
        return mark
    raise InputError(
        f"Column {texts.name!r} has {example!r} for sample {ambiguous.index[0]!r}, which "
        "may have decimals or a thousands separator. Save the table as TSV with decimal points, "
        "no thousands separators and no trailing zeros."
    )
