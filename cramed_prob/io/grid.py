"""Locate the header and the body of a table in rows of text cells."""

import warnings
from statistics import median_high

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError
from cramed_prob.io.ids import ID_HEADERS, normalise_header
from cramed_prob.io.limits import MAX_CELLS, check_limit
from cramed_prob.io.numerals import find_decimal_marks
from cramed_prob.io.tables import Sheet

type Rows = dict[int, list[str]]  # by line number

HEADER_SEARCH_ROWS = 50  # non-empty rows


def build_sheet(rows: Rows, name: str, separator: str | None = None) -> Sheet:
    """Return the table without its title, comments, empty rows and empty unnamed columns."""
    rows = {line: row for line, row in rows.items() if _count_cells(row)}
    if not rows:
        raise InputError(f"{name} is empty. Export the table again.")
    header_line = _find_header_line(rows)
    header = [cell.strip() for cell in rows[header_line][: _count_cells(rows[header_line])]]
    for line in rows:
        if line < header_line and not rows[line][0].startswith("#"):
            title = " ".join(rows[line]).strip()[:60]
            warnings.warn(f"{name}: skipped line {line}, above the header: {title!r}", stacklevel=2)
    body = {
        line: row
        for line, row in rows.items()
        if line > header_line and not _is_comment(row, len(header))
    }
    body = {line: row for line, row in body.items() if row != rows[header_line]}  # repeated headers
    if not body:
        raise InputError(f"{name} has a header but no rows. Export the table again.")
    exceeds_header = [_count_cells(row) > len(header) for row in body.values()]
    if any(exceeds_header) and all(len(row) == len(rows[header_line]) + 1 for row in body.values()):
        header.insert(0, "")  # R omits the cell above the row names
    check_limit(len(body) * len(header), MAX_CELLS, "cells")

    # QIIME 2's format, tab-separated with a standard id header, may omit trailing empty cells.
    allows_short_rows = separator == "\t" and normalise_header(header[0]) in ID_HEADERS
    cells = np.full((len(body), len(header)), "", dtype=object)
    for i, (line, row) in enumerate(body.items()):
        if (len(row) < len(header) and not allows_short_rows) or _count_cells(row) > len(header):
            cell_count = max(_count_cells(row), min(len(row), len(header)))
            raise InputError(
                f"Line {line} of {name} has {cell_count} cells but the header (line {header_line}) "
                f"has {len(header)}. Check for a truncated file, a column without a name, or a "
                "separator inside a value that is not in quotes."
            )
        cells[i, : len(row)] = row[: len(header)]
    used_columns = [j for j, cell in enumerate(header) if cell or "".join(cells[:, j]).strip()]
    first_used = used_columns[0]
    if first_used and _is_numeric_data_column(header[first_used], cells[:, first_used]):
        raise InputError(f"The first column of {name} is empty. Put the ids in it, or remove it.")
    if len(used_columns) < len(header):
        cells, header = cells[:, used_columns], [header[j] for j in used_columns]
    frame = pd.DataFrame(cells, index=list(body), columns=header, dtype=object, copy=False)
    return Sheet(frame, name, separator, in_memory=False)


def _count_cells(row: list[str]) -> int:
    """Return the length of `row` without its trailing empty cells."""
    return next((j for j in range(len(row), 0, -1) if row[j - 1].strip()), 0)


def _is_numeric_data_column(header: str, cells: np.ndarray) -> bool:
    has_data_header = bool(header) and normalise_header(header) not in ID_HEADERS
    return has_data_header and bool(find_decimal_marks(cells))


def _is_comment(row: list[str], width: int | None = None) -> bool:
    """Return whether `row` starts with `#` and cannot be a row of a table with `width` columns."""
    if not row[0].startswith("#") or row[0].lower().startswith("#q2:"):
        return False
    is_too_long = width is not None and _count_cells(row) > width + 1
    return row[0].startswith("# ") or _count_cells(row) == 1 or is_too_long


def _is_data_row(row: list[str]) -> bool:
    """Return whether `row` is an id followed by numbers."""
    return _is_numeric_data_column(row[0].strip(), np.array(row[1 : _count_cells(row)], object))


def _find_header_line(rows: Rows) -> int:
    """Return the first line with over half the median number of non-empty cells."""
    head = list(rows)[:HEADER_SEARCH_ROWS]
    cells = {line: [cell for cell in rows[line] if cell.strip()] for line in head}
    id_header_lines = {line for line in head if normalise_header(cells[line][0]) in ID_HEADERS}
    lines = [line for line in head if line in id_header_lines or not _is_comment(rows[line])]
    lines = lines or head
    median_width = median_high(len(cells[line]) for line in lines)
    full_lines = [line for line in lines if len(cells[line]) > median_width / 2]
    first = lines[0]
    if median_width == 2 and (len(rows[first]) == 1 or not rows[first][0]) and not id_header_lines:
        return first  # one column of values, under R's header
    earlier_lines = [line for line in head if line < full_lines[0]]
    is_commented = earlier_lines and rows[earlier_lines[-1]][0].startswith("#")
    if (
        is_commented
        and len(cells[earlier_lines[-1]]) == median_width > 1
        and _is_data_row(rows[full_lines[0]])
    ):
        return earlier_lines[-1]  # a header that looks like a comment, such as `# Pathway`
    # In a narrow table a title can have nearly as many cells as the header.
    if len(cells[full_lines[0]]) < median_width or rows[full_lines[0]][0].startswith("#"):
        return next((line for line in full_lines if line in id_header_lines), full_lines[0])
    return full_lines[0]
