"""Detect sentinel values: numeric codes for missing data, such as -999."""

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise, product, takewhile
from statistics import median

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError
from cramed_prob.io.missing_values import MissingValueMask
from cramed_prob.study.columns import format_level, parse_numbers
from cramed_prob.study.record import ExclusionLog

_PRIMARY_CODE = re.compile(r"-1|-?(9+|99+\.9+|777+|888+|99+[78])|-(77|88|9[78])")
# These are common as doses, days and ages, so they count only together with a primary code.
_SECONDARY_CODE = re.compile(r"-?(7|8|77|88|9[78])")
_MIN_SPACING_RATIO = 3  # of the gap before a code to the spacing between the other values
_TAIL_SIZE = 5  # spacings that describe the lower tail
_MAX_DESIGN_LEVELS = 10


def check_sentinels(
    metadata: pd.DataFrame,
    column_names: Sequence[str],
    mask: MissingValueMask,
    exclusions: ExclusionLog,
) -> None:
    """Raise `InputError` for undeclared codes in these columns; add notes on declared ones."""
    undeclared, descriptions = {}, []
    for name in column_names:
        if counts := mask.replacement_counts.get(name):
            cells = ", ".join(f"{text} (n = {count:,})" for text, count in counts.items())
            exclusions.notes.append(
                f"missing_values marks these values of {name!r} as missing: {cells}."
            )
        if not (codes := find_sentinels(metadata[name])):
            continue
        sample_count = np.isin(parse_numbers(metadata[name]), codes).sum()
        texts = [format_level(code) for code in codes]
        description = (
            f"{name!r} is {' or '.join(texts)} in {sample_count:,} of {len(metadata):,} samples"
        )
        if mask.is_exhaustive(name):
            note = f"{description}. missing_values declares this to be valid data."
            exclusions.notes.append(note)
        else:
            undeclared[name] = texts
            descriptions.append(description)
    if undeclared:
        mapping = ", ".join(f"{name!r}: [{', '.join(texts)}]" for name, texts in undeclared.items())
        distinct = dict.fromkeys(text for texts in undeclared.values() for text in texts)
        flags = " ".join(f"--missing-values={code}" for code in distinct)
        column_flags = " ".join(
            shlex.quote(f"--missing-values={name}={code}")
            for name, texts in undeclared.items()
            for code in texts
        )
        raise InputError(
            f"The column {'; '.join(descriptions)}. This looks like a code for missing values. To "
            f"drop those samples, pass missing_values=[{', '.join(distinct)}] ({flags}) for all "
            f"columns, or missing_values={{{mapping}}} ({column_flags}). If it is a valid "
            "value, pass missing_values=[] (--missing-values=''), or map its column to []."
        )


def find_sentinels(column: pd.Series) -> list[float]:
    """Return the conventional codes that lie far outside the other values of `column`."""
    if column.dtype.kind in "bMm":
        return []
    numbers = parse_numbers(column.dropna())
    is_number = np.isfinite(numbers)
    distinct, counts = (part.tolist() for part in np.unique(numbers[is_number], return_counts=True))
    if not is_number.all() and all(map(_is_code, distinct)):  # the only numbers among text levels
        return distinct if any(map(_is_primary_code, distinct)) else []

    # Split the sorted values into low codes, valid values and high codes. Prefer more codes.
    frequencies = dict(zip(distinct, counts, strict=True))
    low_limit, high_limit = (len([*takewhile(_is_code, d)]) for d in (distinct, distinct[::-1]))
    splits = product(range(low_limit + 1), range(high_limit + 1))
    for low_count, high_count in sorted(splits, key=sum, reverse=True):
        stop = len(distinct) - high_count
        low, valid, high = distinct[:low_count], distinct[low_count:stop], distinct[stop:]
        tails = filter(None, (low, high))
        if valid and all(_is_outlying_tail(tail, valid, frequencies) for tail in tails):
            return low + high
    return []


def _is_primary_code(value: float) -> bool:
    return bool(_PRIMARY_CODE.fullmatch(format_level(value)))


def _is_code(value: float) -> bool:
    return _is_primary_code(value) or bool(_SECONDARY_CODE.fullmatch(format_level(value)))


def _is_outlying_tail(
    codes: list[float], valid: list[float], frequencies: dict[float, int]
) -> bool:
    """Return whether `codes`, all on one side of the sorted `valid`, are too far to be data."""
    if not any(map(_is_primary_code, codes)):
        return False
    if codes[0] < valid[0]:
        nearest_code, near_end, far_end = codes[-1], valid[0], valid[-1]
    else:
        nearest_code, near_end, far_end = codes[0], valid[-1], valid[0]
    gap, value_range = abs(nearest_code - near_end), valid[-1] - valid[0]
    if len(valid) == 1:  # two values in all, as -1/1 and 1/9 are in a valid binary coding
        return abs(nearest_code) >= 99 and gap >= abs(near_end)
    if len(valid) == 2 and value_range == 1:  # a third value in a 0/1 or 1/2 column
        return gap > 1 or nearest_code == -1
    spacings = [high - low for low, high in pairwise(valid)]
    is_repeated = sum(frequencies[code] for code in codes) > 1
    if nearest_code < 0 <= valid[0]:  # the only negative values
        if nearest_code <= (-9 if is_repeated else -99):
            return True
        return gap > _MIN_SPACING_RATIO * max(spacings[:_TAIL_SIZE])
    is_separated = gap > _MIN_SPACING_RATIO * max(spacings)
    if is_repeated:  # a few levels can be a geometric series, such as the doses 0, 1, 3, 9
        return gap >= value_range / 2 and (is_separated or len(valid) > _MAX_DESIGN_LEVELS)
    # A single value can be the tail of a skewed distribution. The ratio is 1 under symmetry.
    tail_ratio = abs(near_end - median(valid)) / abs(far_end - median(valid))
    return is_separated and gap >= value_range * max(1, tail_ratio)
