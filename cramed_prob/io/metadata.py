"""Parse a sheet of sample metadata: its ids, its comment rows and QIIME 2's directives."""

import re
import warnings
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.io import ids
from cramed_prob.io.cells import TOTAL_HEADERS
from cramed_prob.io.column_types import convert_columns
from cramed_prob.io.limits import MAX_SAMPLES, check_limit
from cramed_prob.io.lineages import is_lineage
from cramed_prob.io.missing_values import MissingValueMask
from cramed_prob.io.sample_variables import find_variables
from cramed_prob.io.tables import Sheet

_LITERAL_COLUMNS = "literal_columns"  # key in `DataFrame.attrs`, for parsing a result again
_COMMENT_ID = re.compile(r"#(?!\d)")  # `#12` is a sample

type Directives = dict[str, dict[str, str]]  # by directive, such as `#q2:types`, then by column


def parse_metadata(
    sheet: Sheet,
    mask: MissingValueMask | None = None,
    id_column: int | None = None,
    used_ids: Collection[str] | None = None,
) -> pd.DataFrame:
    """Return the sheet indexed by sample id, with each column's dtype inferred.

    `id_column` overrides the position of the ids. Text in the rows of samples that are not in
    `used_ids` does not prevent a column from being numeric.
    """
    check_limit(len(sheet.frame), MAX_SAMPLES, "samples")
    literal_columns = set(sheet.frame.attrs.get(_LITERAL_COLUMNS, ()))
    sheet, directives = remove_comment_rows(sheet)
    if not len(sheet.frame):
        raise InputError(f"There are no samples in {sheet.name}. Give one row per sample.")
    frame = ids.set_id_index(sheet, ids.SAMPLE_HEADERS, id_column)
    frame = frame.set_axis(_validate_column_names(frame, sheet, id_column), axis=1)
    if not sheet.in_memory:
        frame = _drop_count_columns(_drop_total_row(frame, sheet.name))
    frame = frame.set_axis(ids.validate_ids(frame.index, "sample"))
    if mask is not None:  # before type inference, since a text code makes a column text
        frame = mask.replace_codes(frame)

    schemes = directives.get("#q2:missing", {})
    literal_columns |= {name for name in schemes if schemes[name] in ("blank", "no-missing")}
    is_used = np.ones(len(frame), bool) if used_ids is None else frame.index.isin(used_ids)
    declared_types = directives.get("#q2:types", {})
    metadata = convert_columns(frame, sheet.separator, declared_types, literal_columns, is_used)
    if literal_columns:
        metadata.attrs[_LITERAL_COLUMNS] = sorted(literal_columns)
    return metadata


def remove_comment_rows(sheet: Sheet) -> tuple[Sheet, Directives]:
    """Return the sheet without the rows that start with `#`, and the directives among them."""
    frame = sheet.frame
    has_row_names = sheet.in_memory and not pd.api.types.is_integer_dtype(frame.index)
    if frame.empty or (sheet.in_memory and not has_row_names and not _has_id_header(frame)):
        return sheet, {}
    first_cells = ids.build_text_index(frame.index if has_row_names else frame.iloc[:, 0])
    is_directive = first_cells.str.lower().str.startswith("#q2:")
    is_comment = first_cells.str.startswith("#")
    if not (is_directive.any() or str(frame.columns[0]).startswith("#")):  # not QIIME's format
        is_comment = np.array([bool(_COMMENT_ID.match(cell)) for cell in first_cells])
        is_comment &= ~is_comment.all()
    names = ids.build_text_index(frame.columns)
    directives = {
        first_cells[i].lower(): {
            name: ids.format_cell(cell).lower()
            for name, cell in zip(names, frame.iloc[i], strict=True)
        }
        for i in np.flatnonzero(is_directive)
    }
    return replace(sheet, frame=frame[~is_comment]), directives


def _has_id_header(frame: pd.DataFrame) -> bool:
    return ids.normalise_header(frame.columns[0]) in ids.ID_HEADERS


def _validate_column_names(frame: pd.DataFrame, sheet: Sheet, id_column: int | None) -> pd.Index:
    names = ids.build_text_index(frame.columns)
    if id_column and names[0] == "":  # the row names that R and pandas write
        names = pd.Index(["row_name", *names[1:]], dtype=str)
    all_names = names if sheet.in_memory else sheet.frame.columns
    duplicates = all_names[all_names.duplicated()].unique()
    if "" in names and not sheet.in_memory:
        raise InputError(f"A column of {sheet.name} has values but no name. Name or remove it.")
    if len(duplicates):
        raise InputError(
            f"Duplicate column names in {sheet.name}: {format_names(duplicates)}. Rename."
        )
    return names


def _drop_total_row(frame: pd.DataFrame, name: str) -> pd.DataFrame:
    if len(frame) < 2 or ids.normalise_header(frame.index[-1]) not in TOTAL_HEADERS:
        return frame
    warnings.warn(f"{name}: dropped the last row, {frame.index[-1]!r}.", stacklevel=2)
    return frame.iloc[:-1]


def _drop_count_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Keep the variables of a file that starts with columns of taxa, as QIIME 2's bar plots do."""
    if len(frame.columns) < 3 or not all(map(is_lineage, frame.columns[:2])):
        return frame
    is_variable = find_variables(frame.columns)
    return frame.loc[:, is_variable] if is_variable.any() else frame
