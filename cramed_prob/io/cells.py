"""Convert the cells of a count table to numbers, and report the first invalid cell."""

import warnings
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from scipy import sparse

from cramed_prob.core.errors import InputError
from cramed_prob.io.ids import format_cell, normalise_header
from cramed_prob.io.limits import MAX_ABUNDANCE, MAX_CELLS, MAX_COUNT, check_limit
from cramed_prob.io.numerals import MISSING_TOKENS, find_decimal_marks, is_ambiguous, parse_number
from cramed_prob.io.tables import RawCounts

TOTAL_HEADERS = {"total", "totals", "sum", "grandtotal", "rowsums", "colsums", "totalreads"}
ABUNDANCE_HINT = (
    "If the values are relative abundances, analyse them with family='hurdle_lognormal' "
    "(cramed run --family)."
)
UNTRANSFORMED_HINT = (
    "Abundances cannot be negative, and a transform loses the zeros that mark a taxon as absent: "
    "use the table from before it was transformed."
)


class AbundanceTableError(InputError):
    """Counts were required, but most non-zero cells are not whole numbers."""


def extract_numbers(frame: pd.DataFrame, separator: str | None, require_counts: bool) -> Any:
    """Return the cells as a numeric array, sparse if the columns are. Missing cells are NaN."""
    dtypes = set(frame.dtypes.tolist())
    if all(isinstance(t, pd.SparseDtype) and t.kind in "iuf" for t in dtypes):
        return _extract_sparse_numbers(frame)
    check_limit(frame.size, MAX_CELLS, "cells")
    if all(isinstance(t, np.dtype) and t.kind in "iuf" for t in dtypes):
        return frame.to_numpy()
    if all(t.kind in "iuf" for t in dtypes):
        return frame.to_numpy(dtype=float, na_value=np.nan)
    return _parse_cells(frame, separator, require_counts)


def _extract_sparse_numbers(frame: pd.DataFrame) -> sparse.csc_array:
    columns = [column.array for _, column in frame.items()]
    # Store a column's implicit cells too, unless its fill value is zero.
    rows = [
        c.sp_index.indices if pd.notna(c.fill_value) and c.fill_value == 0 else np.arange(len(c))
        for c in columns
    ]
    stored = [
        c.sp_values if len(r) == c.npoints else c.to_numpy(dtype=float, na_value=np.nan)
        for c, r in zip(columns, rows, strict=True)
    ]
    column_offsets = np.cumsum([0, *map(len, rows)])
    arrays = np.concatenate(stored), np.concatenate(rows), column_offsets
    return sparse.csc_array(arrays, frame.shape)


def _parse_cells(frame: pd.DataFrame, separator: str | None, require_counts: bool) -> np.ndarray:
    """Parse text cells as numbers. Each distinct string is parsed once."""
    cells = frame.to_numpy(dtype=object).ravel()
    if separator is None:
        cells = np.frompyfunc(format_cell, 1, 1)(cells)
    codes, distinct = pd.factorize(cells)
    texts = [text.strip() for text in distinct]
    nonmissing = [text for text in texts if text.lower() not in MISSING_TOKENS]

    def reject_text(text: str, problem: str) -> NoReturn:
        row, column = divmod(int(np.argmax(codes == texts.index(text))), frame.shape[1])
        _reject_cell(frame.index[row], frame.columns[column], f"{text[:60]!r}, {problem}")

    marks = find_decimal_marks(nonmissing)
    if not marks:
        nonnumeric = [text for text in nonmissing if not find_decimal_marks([text])]
        hint = "Correct it, or remove rows and columns that are not counts."
        invalid_texts = nonnumeric or [text for text in nonmissing if "," in text]
        reject_text(invalid_texts[0], f"which is not a number. {hint}")
    if len(marks) == 2:
        for text in filter(is_ambiguous, nonmissing):
            is_grouped = separator == "," and "," in text
            is_decimal = not require_counts and separator != ";" and "." in text
            if not (is_grouped or is_decimal):
                hint = f"Save the table with neither. {ABUNDANCE_HINT}"
                reject_text(text, f"which may have decimals or a thousands separator. {hint}")
    mark = "." if "." in marks else ","
    numbers = np.array([parse_number(text, mark) for text in texts], dtype=float)
    return numbers[codes].reshape(frame.shape)


def _reject_cell(
    row: object, column: object, problem: str, error_type: type[InputError] = InputError
) -> NoReturn:
    for axis_name, name in (("row", row), ("column", column)):
        if normalise_header(name) in TOTAL_HEADERS:
            raise error_type(
                f"The {axis_name} {str(name)!r} contains totals or annotations. Remove it."
            )
    raise error_type(f"The value in row {str(row)!r}, column {str(column)!r} is {problem}")


def validate_cells(matrix: RawCounts, require_counts: bool) -> RawCounts:
    """Return a copy as int64 counts or, unless `require_counts`, as non-negative floats."""
    values = matrix.values
    check_limit(values.size, MAX_CELLS, "cells")
    if values.dtype.kind not in "iuf":
        raise InputError(f"The count table has dtype {values.dtype}. It must hold numbers.")
    if sparse.issparse(values):
        values = sparse.csr_array(values, copy=True)
        values.sum_duplicates()
    stored = values.data if sparse.issparse(values) else values
    maximum = np.float64(MAX_COUNT if require_counts else MAX_ABUNDANCE)
    is_valid = (stored >= 0) & (stored <= maximum)
    if require_counts and stored.dtype.kind == "f":
        is_valid &= stored == np.rint(stored)
    if not is_valid.all():
        first_invalid = int(np.argmin(is_valid))
        if sparse.issparse(values):
            row = np.searchsorted(values.indptr, first_invalid, "right") - 1
            column = values.indices[first_invalid]
        else:
            row, column = divmod(first_invalid, values.shape[1])
        has_abundances = require_counts and _is_mostly_fractional(stored)
        problem = _describe_invalid_cell(stored.flat[first_invalid], require_counts, has_abundances)
        error_type = AbundanceTableError if has_abundances else InputError
        _reject_cell(matrix.rows[row], matrix.columns[column], problem, error_type)
    return replace(matrix, values=values.astype(np.int64 if require_counts else float))


def _is_mostly_fractional(values: np.ndarray) -> bool:
    """Return whether most non-zero `values` are not whole, so that they are not stray errors."""
    nonzero = values[(values != 0) & np.isfinite(values)]
    return bool(2 * np.sum(nonzero != np.rint(nonzero)) > len(nonzero))


def _describe_invalid_cell(value: float, require_counts: bool, has_abundances: bool) -> str:
    if np.isnan(value):
        return "missing. Write 0 where a taxon was not detected, or remove the sample."
    if np.isinf(value):
        return "infinite, as after the log of 0. Use the table from before it was transformed."
    if value < 0:
        return f"negative ({value}), as after a log or CLR transform. {UNTRANSFORMED_HINT}"
    if value > MAX_COUNT:
        limit = f"{MAX_COUNT:,} reads" if require_counts else f"{MAX_ABUNDANCE:g}"
        return f"{value}, above the limit of {limit}. Check the cell."
    if has_abundances:
        return (
            f"{value}, not a whole number: the table appears to contain relative abundances, not "
            "counts. mediate accepts them, and read_abundances reads them."
        )
    return f"{value}, not a whole number, unlike most cells. Correct it. {ABUNDANCE_HINT}"


def drop_totals(matrix: RawCounts) -> RawCounts:
    """Drop a row or column that is the sum of the others, with a warning."""
    values, rows = _drop_total_rows(matrix.values, matrix.rows, "row")
    transposed, columns = _drop_total_rows(values.T, matrix.columns, "column")
    return replace(matrix, values=transposed.T, rows=rows, columns=columns)


def _drop_total_rows(values: Any, names: pd.Index, axis_name: str) -> tuple[Any, pd.Index]:
    for i, name in enumerate(map(normalise_header, names.tolist())):
        if name not in TOTAL_HEADERS and name != "all":  # `All` is the margin of a pandas table
            continue
        tolerance = 1e-3 if values.dtype.kind == "f" else 0  # abundances are rounded
        if np.allclose(2 * values[[i]].sum(axis=0), values.sum(axis=0), tolerance, 0):
            warnings.warn(
                f"Dropped the {axis_name} {names[i]!r}, a sum of the others.", stacklevel=2
            )
            return values[np.arange(len(names)) != i], names.delete(i)
        if name in TOTAL_HEADERS:
            raise InputError(
                f"The {axis_name} {names[i]!r} is named like a total but is not the sum of the "
                f"other {axis_name}s. Remove it, or rename it if it is a sample or a taxon."
            )
    return values, names
