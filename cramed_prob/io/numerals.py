"""Parse numbers written with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

MISSING_TOKENS = {"", "na", "n/a", "nan", "#n/a", "<na>"}
# Digits that a float would not preserve: leading zeros, or 16 digits or more.
DIGIT_IDENTIFIER = re.compile(r"0\d+|\d{16,}")


def _compile_number_pattern(decimal_mark: str, group_mark: str) -> re.Pattern[str]:
    integer_part = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group_mark}'\u2019 \u00a0\u202f]\d{{3}})+)"
    digits = rf"(?:{integer_part}(?:[{decimal_mark}]\d*)?|[{decimal_mark}]\d+)(?:[eE][-+]?\d+)?"
    return re.compile(rf"[-+\u2212]?(?:{digits}|(?ai:inf|infinity))")


NUMBER_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}
_GROUPING = re.compile(r"[,'\u2019 \u00a0\u202f]")
_SWAP_MARKS = str.maketrans(",.", ".,")


def parse_number(text: str, decimal_mark: str) -> float | None:
    """Return the value of `text` with this decimal mark, or None if it is not a number."""
    if not NUMBER_PATTERNS[decimal_mark].fullmatch(text):
        return None
    if decimal_mark == ",":
        text = text.translate(_SWAP_MARKS)
    return float(_GROUPING.sub("", text).replace("\u2212", "-"))


def find_decimal_marks(texts: Iterable[str]) -> set[str]:
    """Return the decimal marks with which every string in `texts` is a number."""
    texts = list(texts)
    return {mark for mark, pattern in NUMBER_PATTERNS.items() if all(map(pattern.fullmatch, texts))}


def is_ambiguous(text: str) -> bool:
    """Return whether the value of `text` depends on the decimal mark, as for `1.234`."""
    point, comma = parse_number(text, "."), parse_number(text, ",")
    return point is not None and comma is not None and point != comma
