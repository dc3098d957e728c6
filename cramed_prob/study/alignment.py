"""Find where the metadata has the count table's sample ids."""

from dataclasses import replace

import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.io import ids
from cramed_prob.io.metadata import parse_metadata, remove_comment_rows
from cramed_prob.io.missing_values import MissingValueMask
from cramed_prob.io.r_names import make_r_name, match_r_names
from cramed_prob.io.tables import Sheet

_ID_WORDS = ("id", "name", "sample", "run")


def parse_aligned_metadata(
    sheet: Sheet, axes: list[pd.Index], mask: MissingValueMask, notes: list[str]
) -> pd.DataFrame:
    """Parse `sheet`, indexed by the ids that match one of the count table's `axes`.

    If its usual ids match none, they are looked for in its header and in its other columns.
    """
    rows = remove_comment_rows(sheet)[0]
    if rows.frame.empty:
        return parse_metadata(sheet, mask)
    id_column = None
    sample_ids = ids.build_text_index(ids.set_id_index(rows, ids.SAMPLE_HEADERS).index)
    if not _count_matches(sample_ids, axes):
        if _is_id_axis(header := ids.build_text_index(rows.frame.columns), axes, header=None):
            sheet = _transpose_sheet(rows)
            sample_ids = ids.build_text_index(sheet.frame.index)
            notes.append("The metadata has its samples in columns, so it was transposed.")
        elif (id_column := _find_id_column(rows.frame, axes)) is not None:
            sample_ids = ids.build_text_index(rows.frame.iloc[:, id_column])
            notes.append(f"Samples were matched on the metadata column {header[id_column]!r}.")
    count_ids = [name for axis in axes for name in axis]
    used_ids = {*count_ids, *match_r_names(sample_ids, count_ids)}
    return parse_metadata(sheet, mask, id_column, used_ids)


def _count_matches(candidates: pd.Index, axes: list[pd.Index]) -> int:
    """Return the largest number of labels of one axis that are among `candidates`."""
    keys = set(map(make_r_name, candidates))
    return max((sum(make_r_name(name) in keys for name in axis) for axis in axes), default=0)


def _is_id_axis(candidates: pd.Index, axes: list[pd.Index], header: str | None) -> bool:
    """Return whether `candidates` are unique, and match too many labels to do so by chance."""
    candidates = candidates[candidates != ""]
    if not candidates.is_unique or len(candidates) < 2:
        return False
    if header is not None and candidates.str.isdigit().all():
        # An age or a row number can equal numbered ids.
        if not any(word in ids.normalise_header(header) for word in _ID_WORDS):
            return False
        return any(axis.isin(candidates).all() for axis in axes)
    return any(
        _count_matches(candidates, [axis]) > max(1, min(len(axis), len(candidates)) / 2)
        for axis in axes
    )


def _find_id_column(frame: pd.DataFrame, axes: list[pd.Index]) -> int | None:
    columns = [ids.build_text_index(column, name) for name, column in frame.items()]
    match_counts = {
        index: _count_matches(column, axes)
        for index, column in enumerate(columns)
        if _is_id_axis(column, axes, str(column.name))
    }
    best = [index for index, count in match_counts.items() if count == max(match_counts.values())]
    if any(not columns[index].equals(columns[best[0]]) for index in best):
        raise InputError(
            f"The metadata columns {format_names(frame.columns[best])} all contain the count "
            "table's sample ids, in different rows. Name the right one `sample_id`."
        )
    return best[0] if best else None


def _transpose_sheet(sheet: Sheet) -> Sheet:
    frame = sheet.frame
    if not sheet.in_memory or pd.api.types.is_integer_dtype(frame.index):
        frame = frame.iloc[:, 1:].set_axis(frame.iloc[:, 0])
    return replace(sheet, frame=frame.T.rename_axis("sample"), in_memory=True)
