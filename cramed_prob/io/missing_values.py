"""Recognise the standard terms for missing values, and the codes in `missing_values`."""

import numbers
import re
from collections.abc import Iterable, Mapping

import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.io.ids import format_cell
from cramed_prob.io.numerals import DIGIT_IDENTIFIER, MISSING_TOKENS, parse_number

type Codes = str | float | Iterable[str | float]
type MissingValues = (
    Codes | Mapping[str, Codes] | Iterable[str | float | Mapping[str, Codes]] | None
)

# The INSDC vocabulary, the dot of SAS and Stata, and a spreadsheet's errors.
_MISSING_TERM = re.compile(
    r"(?:missing|not[ _]applicable)(?: ?:.*)?|not[ _](?:collected|provided|available)"
    r"|restricted[ _]access|n\.a\.|\.|#(?:div/0!|value!|num!|null!|ref!|name\?)"
)


def is_missing_term(text: str) -> bool:
    """Return whether a metadata cell with this text is missing."""
    text = " ".join(text.lower().split())
    return text in MISSING_TOKENS or bool(_MISSING_TERM.fullmatch(text))


class MissingValueMask:
    """The parsed `missing_values` option. Counts the cells that it replaces in each column."""

    def __init__(self, missing_values: MissingValues = None, has_one_table: bool = True) -> None:
        self._has_one_table = has_one_table  # if not, the caller runs `check_columns`
        self.replacement_counts: dict[str, dict[str, int]] = {}  # by column, then by cell text
        self._column_codes: dict[str, set[str | float]] = {}
        self._shared_codes: set[str | float] | None = None
        items: list[object] = [missing_values]
        if isinstance(missing_values, Iterable) and not isinstance(missing_values, str | Mapping):
            items = list(missing_values)
        shared = [item for item in items if not isinstance(item, Mapping)]
        if missing_values is not None and (shared or not items):
            self._shared_codes = _parse_codes(shared)
        for mapping in (item for item in items if isinstance(item, Mapping)):
            for name, codes in mapping.items():
                column_codes = self._column_codes.setdefault(format_cell(name), set())
                column_codes |= _parse_codes(codes) | (self._shared_codes or set())

    def is_exhaustive(self, column_name: str) -> bool:
        """Return whether the option states that the column has no further codes."""
        return column_name in self._column_codes or self._shared_codes == set()

    def check_columns(self, columns: pd.Index) -> None:
        """Raise `InputError` if the option names a column that is not in `columns`."""
        if unknown := [name for name in self._column_codes if name not in columns]:
            raise InputError(
                f"missing_values names {format_names(unknown)}, but the metadata columns are "
                f"{format_names(columns, 12)}."
            )

    def replace_codes(self, metadata: pd.DataFrame) -> pd.DataFrame:
        """Return a copy of `metadata` in which each code is a missing value."""
        if self._has_one_table:
            self.check_columns(metadata.columns)
        masked = metadata.copy(deep=False)
        for name, column in metadata.items():
            if not (codes := self._column_codes.get(name, self._shared_codes)):
                continue
            matches = [cell for cell in column.unique() if _normalise_code(cell) in codes]
            is_code = column.isin(matches)
            if is_code.any():
                texts = column[is_code].astype(object).map(format_cell)
                self.replacement_counts[name] = texts.value_counts().to_dict()
                masked[name] = column.mask(is_code)
        return masked


def _parse_codes(codes: object) -> set[str | float]:
    items = list(codes) if isinstance(codes, Iterable) and not isinstance(codes, str) else [codes]
    if any(isinstance(item, bool) or not isinstance(item, str | numbers.Real) for item in items):
        raise InputError(
            "missing_values must be a number, a string, a list of them, or a mapping from column "
            f"name to such codes; got {codes!r}."
        )
    return set(map(_normalise_code, items)) - {""}


def _normalise_code(value: object) -> str | float:
    """Return a key that is equal for -999, "-999" and "-999.0", and ignores letter case."""
    text = format_cell(value)
    if not DIGIT_IDENTIFIER.fullmatch(text):
        for decimal_mark in ".,":
            if (number := parse_number(text, decimal_mark)) is not None:
                return number
    return text.lower()
