"""Locate sample and taxon ids, and convert them to text."""

import re
from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.io.tables import Sheet

# Names of id columns, as returned by `normalise_header`.
SAMPLE_HEADERS = {
    stem + suffix
    for stem in ("sample", "specimen")
    for suffix in ("", "s", "id", "ids", "name", "names")
}
TAXON_HEADERS = {"taxa", "cladename"} | {
    stem + suffix
    for stem in ("taxon", "otu", "zotu", "asv", "feature", "observation")
    for suffix in ("", "s", "id", "ids", "name")
}
ID_HEADERS = SAMPLE_HEADERS | TAXON_HEADERS | {"id"}

_ROW_NAME_HEADERS = ("", "unnamed0", "index")
_PUNCTUATION = re.compile(r"[\W_]+")


def normalise_header(name: object) -> str:
    """Return `name` in lower case without punctuation: `otuid` for `#OTU ID`."""
    return _PUNCTUATION.sub("", str(name).lower())


def format_cell(value: object) -> str:
    """Return `value` as stripped text: an empty string if missing, and `7` for 7.0."""
    if isinstance(value, str):
        return str(value).strip()
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return str(value)


def build_text_index(ids: Iterable[object], name: object = None) -> pd.Index:
    if isinstance(ids, pd.MultiIndex):
        raise InputError("The DataFrame has a MultiIndex. Keep one level of ids.")
    values = ids.tolist() if isinstance(ids, pd.Index | pd.Series) else ids
    return pd.Index([format_cell(value) for value in values], dtype=str, name=name)


def validate_ids(ids: Iterable[object], kind: str) -> pd.Index:
    """Return `ids` as text; reject empty or duplicate ones. `kind` is `sample` or `taxon`."""
    index = build_text_index(ids, kind)
    if "" in index:
        id_index = index.tolist().index("")
        location = f"after {index[id_index - 1]!r}" if id_index else "that comes first"
        hint = "" if id_index else " A row of units below the header is not supported."
        raise InputError(f"The {kind} {location} has no id. Give it one, or remove it.{hint}")
    if index.has_duplicates:
        raise InputError(
            f"Duplicate {kind} ids: {format_names(index[index.duplicated()].unique())}. "
            f"Give each {kind} its own id, or merge or remove the duplicates."
        )
    return index


def set_id_index(
    sheet: Sheet, headers: Collection[str], id_index: int | None = None
) -> pd.DataFrame:
    """Return the sheet's frame, indexed by its ids.

    They are in the column at `id_index`, else in one named in `headers`, else in the row names.
    """
    frame = sheet.frame
    has_row_numbers = not sheet.in_memory and _has_row_numbers(frame)
    if id_index is None:
        id_index = _find_id_column(sheet, headers, has_row_numbers)
    if id_index is None:
        return frame
    is_kept = np.arange(frame.shape[1]) != id_index
    is_kept[0] &= not has_row_numbers
    ids = build_text_index(frame.iloc[:, id_index], frame.columns[id_index])
    return frame.iloc[:, is_kept].set_axis(ids)


def _find_id_column(sheet: Sheet, headers: Collection[str], has_row_numbers: bool) -> int | None:
    frame = sheet.frame
    names = [normalise_header(name) for name in frame.columns.tolist()]
    id_columns = [i for i, name in enumerate(names) if name in headers]
    id_columns += [i for i, name in enumerate(names) if name == "id"]
    if sheet.in_memory:
        has_default_index = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
        return id_columns[0] if has_default_index and id_columns else None
    if not id_columns or 0 in id_columns:
        return 0
    if names[0] in _ROW_NAME_HEADERS:
        return id_columns[0] if has_row_numbers else 0
    is_usable = names[id_columns[0]] != "id" and frame.iloc[:, id_columns[0]].is_unique
    return id_columns[0] if is_usable else 0


def _has_row_numbers(frame: pd.DataFrame) -> bool:
    """Return whether the first column has the default row names that R and pandas write."""
    if frame.empty or normalise_header(frame.columns[0]) not in _ROW_NAME_HEADERS:
        return False
    row_names = build_text_index(frame.iloc[:, 0]).tolist()
    start = 0 if row_names[0] == "0" else 1
    return row_names == [str(start + i) for i in range(len(row_names))]
