"""Separate the counts in a sheet from its taxon annotations and its sample variables."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.io import ids
from cramed_prob.io.cells import TOTAL_HEADERS, extract_numbers
from cramed_prob.io.lineages import is_lineage
from cramed_prob.io.numerals import MISSING_TOKENS, find_decimal_marks
from cramed_prob.io.orientation import infer_orientation
from cramed_prob.io.sample_variables import find_variables
from cramed_prob.io.tables import RawCounts, Sheet, SourceContents, TableRequest
from cramed_prob.io.taxonomy import is_taxonomy_header

_TAXID_SUFFIXES = ("taxid", "taxonid", "taxonomyid")
RANK_HEADERS = ("rank", "taxrank", "taxonomyrank", "taxonomylvl", "taxlevel", "lvltype")
_ANNOTATION_HEADERS = {"name", "confidence", "sequence", "idlineage", "ranklineage", *RANK_HEADERS}


def index_sheet(sheet: Sheet) -> pd.DataFrame:
    """Return the sheet's cells with text labels on both axes."""
    frame = ids.set_id_index(sheet, ids.SAMPLE_HEADERS | ids.TAXON_HEADERS)
    if frame is sheet.frame and _has_ids_in_first_column(frame):
        frame = ids.set_id_index(sheet, (), 0)
    rows = ids.build_text_index(frame.index, frame.index.name)
    columns = ids.build_text_index(frame.columns, frame.columns.name)
    frame = frame.copy(deep=False)
    frame.index, frame.columns = rows, columns
    if "taxonomy_lvl" in columns and columns.str.endswith("_num").any():  # Bracken
        frame = frame.loc[:, ~columns.str.endswith("_frac")]
        frame = frame.set_axis(frame.columns.str.removesuffix("_num"), axis=1)
    return frame


def split_sheet(sheet: Sheet, request: TableRequest, notes: list[str]) -> SourceContents:
    """Return the oriented counts in `sheet`, and its taxonomy and metadata if it has them."""
    frame = index_sheet(sheet)
    headers = [ids.normalise_header(name) for name in frame.columns.tolist()]
    is_text = _find_text_columns(frame)
    is_annotation = np.array(
        [
            name in _ANNOTATION_HEADERS
            or name.endswith(_TAXID_SUFFIXES)
            or (is_taxonomy_header(name) and not _is_numeric(frame.iloc[:, j]))
            for j, name in enumerate(headers)
        ],
        bool,
    )
    if is_annotation.all() or not len(frame):
        raise InputError(
            f"There are no counts in {sheet.name}. It needs a header, a column of ids and "
            "columns of counts, separated in a text file by tabs, commas or semicolons."
        )
    if (is_text | is_annotation).all():  # report the first cell that is not a number
        extract_numbers(frame.loc[:, ~is_annotation], sheet.separator, request.require_counts)
    orientation = _infer_sheet_orientation(sheet, frame, is_annotation, is_text, request)

    taxonomy = None
    if orientation == "taxa":
        if request.sample_ids is not None:  # text in a sample's column is an error
            is_text &= ~frame.columns.isin(request.sample_ids)
        frame = _disambiguate_by_taxid(frame, headers)
        annotations = frame.loc[:, is_annotation | is_text]
        taxonomy = _build_taxonomy_sheet(
            annotations, sheet.name, is_annotation[is_annotation | is_text], notes
        )
        if len(annotations.columns):
            frame = frame.loc[:, ~(is_annotation | is_text)]
        is_variable = find_variables(
            frame.index, _compare_with_metadata(frame, 0, request), are_rows=True
        )
        variables = frame[is_variable].T
        frame = frame[~is_variable] if is_variable.any() else frame
    else:
        is_variable = find_variables(
            frame.columns, _compare_with_metadata(frame, 1, request), is_text | is_annotation
        )
        variables = frame.loc[:, is_variable]
        frame = frame.loc[:, ~is_variable] if is_variable.any() else frame
    metadata = None
    if is_variable.any():
        names = format_names(variables.columns, 12)
        notes.append(f"In the count table, {names} were read as sample metadata, not as taxa.")
        is_total = variables.index.map(ids.normalise_header).isin(TOTAL_HEADERS)
        metadata = Sheet(variables[~is_total], sheet.name, sheet.separator)
    values = extract_numbers(frame, sheet.separator, request.require_counts)
    return SourceContents(
        RawCounts(values, frame.index, frame.columns, orientation), taxonomy, metadata
    )


def _compare_with_metadata(
    frame: pd.DataFrame, axis: int, request: TableRequest
) -> dict[str, bool]:
    """Return, for each label on `axis` that is a numeric metadata column, whether the two agree."""
    if request.metadata is None:
        return {}
    is_shared = frame.axes[axis].isin(request.metadata.columns)
    shared = frame.loc[:, is_shared] if axis else frame[is_shared].T
    metadata = request.metadata.reindex(shared.index)
    is_copy = {}
    for name, column in shared.items():
        values, expected = (
            pd.to_numeric(ids.build_text_index(each), errors="coerce").to_numpy(float)
            for each in (column, metadata[name])
        )
        if (is_known := np.isfinite(values) & np.isfinite(expected)).any():
            is_copy[name] = np.allclose(values[is_known], expected[is_known], 0, 0.5)  # rounding
    return is_copy


def _has_ids_in_first_column(frame: pd.DataFrame) -> bool:
    """Return whether a DataFrame has default row numbers and starts with a column of names."""
    if not isinstance(frame.index, pd.RangeIndex) or frame.index.name or frame.shape[1] < 2:
        return False
    is_taxonomy = is_taxonomy_header(ids.normalise_header(frame.columns[0]))
    return (
        not is_taxonomy
        and bool(_find_text_columns(frame.iloc[:, :1])[0])
        and (ids.build_text_index(frame.iloc[:, 0]).is_unique)
    )


def _infer_sheet_orientation(
    sheet: Sheet,
    frame: pd.DataFrame,
    is_annotation: np.ndarray,
    is_text: np.ndarray,
    request: TableRequest,
) -> str:
    """Lineages fix the orientation. A column such as `Strain` may also describe samples."""
    default = "taxa" if is_annotation.any() else "samples" if sheet.in_memory else None
    labels = RawCounts(None, frame.index, frame.columns[~is_annotation], None, default)
    leading_cells = frame.iloc[:20, is_annotation & is_text].to_numpy().ravel()
    if is_annotation.sum() >= 3 or any(is_lineage(ids.format_cell(c)) for c in leading_cells):
        labels = replace(labels, orientation="taxa")
    return infer_orientation(labels, request.orientation, request.sample_ids)


def _build_taxonomy_sheet(
    annotations: pd.DataFrame, name: str, is_recognised: np.ndarray, notes: list[str]
) -> Sheet | None:
    """Return the columns that describe taxa. One of lineages needs no conventional header."""
    unknown = annotations.loc[:, ~is_recognised]
    annotations = annotations.loc[:, is_recognised]
    has_taxonomy = (
        annotations.columns.map(ids.normalise_header).map(is_taxonomy_header).to_numpy(bool).any()
    )
    ignored = []
    for header, column in unknown.items():
        if not has_taxonomy and any(is_lineage(ids.format_cell(c)) for c in column.iloc[:20]):
            annotations, has_taxonomy = annotations.assign(lineage=column.to_numpy()), True
        else:
            ignored.append(header)
    if ignored:
        notes.append(f"The text columns {format_names(ignored)} of the count table were ignored.")
    return Sheet(annotations, name) if len(annotations.columns) else None


def _disambiguate_by_taxid(frame: pd.DataFrame, headers: list[str]) -> pd.DataFrame:
    """Append the taxonomy id, if there is one, to the names that several rows share."""
    taxid_columns = [j for j, name in enumerate(headers) if name.endswith(_TAXID_SUFFIXES)]
    if frame.index.is_unique or not taxid_columns:
        return frame
    taxids = ids.build_text_index(frame.iloc[:, taxid_columns[0]])
    names = frame.index.where(~frame.index.duplicated(False), frame.index + " (" + taxids + ")")
    return frame.set_axis(names.rename(frame.index.name))


def _find_text_columns(frame: pd.DataFrame) -> np.ndarray:
    """Return a mask of the columns that have values, none of which is a number."""
    is_text = np.array([dtype.kind not in "iuf" for dtype in frame.dtypes.tolist()], bool)
    candidates = np.flatnonzero(is_text)
    if len(frame) and len(candidates):
        for j, first_cell in zip(candidates, frame.iloc[0, candidates].tolist(), strict=True):
            is_text[j] = not find_decimal_marks([ids.format_cell(first_cell)]) and (
                bool(texts := _list_texts(frame.iloc[:, j]))
                and not any(find_decimal_marks([text]) for text in texts)
            )
    return is_text


def _is_numeric(column: pd.Series) -> bool:
    return bool((texts := _list_texts(column)) and find_decimal_marks(texts))


def _list_texts(column: pd.Series) -> list[str]:
    texts = {ids.format_cell(cell) for cell in column.tolist()}
    return [text for text in texts if text.lower() not in MISSING_TOKENS]
