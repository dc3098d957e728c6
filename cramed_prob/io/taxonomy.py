"""Convert rank columns or lineage strings to one column per rank."""

import re
import warnings

import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.io import ids
from cramed_prob.io.cells import TOTAL_HEADERS
from cramed_prob.io.lineages import (
    RANKS,
    assign_ranks,
    is_lineage,
    parse_level,
    sort_ranks,
    split_lineage,
)
from cramed_prob.io.tables import Sheet

LINEAGE_HEADERS = ("taxonomy", "lineage", "consensuslineage", "classification", "taxon")
NUMBERED_RANK_PATTERN = re.compile(r"(?:rank|level|taxonomy|ta)\d+")
_FOOTER_PATTERN = re.compile(r"\s|^\W+$")  # several words, or only punctuation


def is_taxonomy_header(name: str) -> bool:
    """Return whether the normalised header `name` is a rank or a lineage column."""
    return name in RANKS or name in LINEAGE_HEADERS or bool(NUMBERED_RANK_PATTERN.fullmatch(name))


def parse_taxonomy(sheet: Sheet) -> pd.DataFrame | None:
    """Return one text column per rank, highest first, or None if `sheet` has no ranks."""
    # Beside QIIME's `Feature ID`, or with no other taxonomy column, `Taxon` is the lineage.
    headers = [ids.normalise_header(name) for name in sheet.frame.columns]
    only_taxon = [name for name in headers if is_taxonomy_header(name)] == ["taxon"]
    id_headers = ids.TAXON_HEADERS - {"taxon"} if only_taxon else ids.TAXON_HEADERS
    frame = ids.set_id_index(sheet, id_headers)
    names = [ids.normalise_header(name) for name in frame.columns]
    if not sheet.in_memory:
        frame = _drop_footer_rows(frame, list(map(is_taxonomy_header, names)), sheet.name)
    columns = {name: frame.iloc[:, j] for j, name in enumerate(names) if is_taxonomy_header(name)}
    if duplicates := [name for name in columns if names.count(name) > 1]:
        raise InputError(
            f"Duplicate columns in {sheet.name}: {format_names(duplicates)}. Keep one."
        )
    numbered = [columns[name].tolist() for name in columns if NUMBERED_RANK_PATTERN.fullmatch(name)]
    lineages = [columns[name] for name in LINEAGE_HEADERS if name in columns]

    if named := [rank for rank in RANKS if rank in columns]:
        ranks = {rank: [parse_level(cell).name for cell in columns[rank]] for rank in named}
    elif numbered:
        ranks = _collect_ranks(assign_ranks(zip(*numbered, strict=True)))
    elif lineages and "ranklineage" in names:
        ranks = _collect_declared_ranks(lineages[0], frame.iloc[:, names.index("ranklineage")])
    elif lineages:
        ranks = _collect_ranks(assign_ranks(map(split_lineage, lineages[0].tolist())))
    elif "name" in names and "rank" in names:
        ranks = _collect_declared_ranks(*(frame.iloc[:, names.index(n)] for n in ("name", "rank")))
    else:
        return None
    if not ranks:
        return None
    table = pd.DataFrame(ranks, index=ids.validate_ids(frame.index, "taxon"), dtype=object)
    return table.astype(str).where(table.notna())


def extract_lineages_from_ids(taxa: pd.Index) -> Sheet | None:
    """Return the ids as a lineage column if they are lineages, as after `qiime taxa collapse`."""
    leading_ids = taxa[:50].tolist()
    if sum(map(is_lineage, leading_ids)) <= len(leading_ids) / 2:
        return None
    return Sheet(pd.DataFrame({"lineage": taxa}, index=taxa))


def _drop_footer_rows(frame: pd.DataFrame, is_taxonomy: list[bool], name: str) -> pd.DataFrame:
    """Drop the trailing rows with empty `is_taxonomy` cells and a total or a note as the id."""
    while len(frame) > 1 and any(is_taxonomy):
        label = frame.index[-1]
        is_footer = ids.normalise_header(label) in TOTAL_HEADERS or _FOOTER_PATTERN.search(label)
        if not is_footer or any(map(ids.format_cell, frame.iloc[-1, is_taxonomy])):
            break
        warnings.warn(f"{name}: dropped the footer row {label!r}.", stacklevel=2)
        frame = frame.iloc[:-1]
    return frame


def _collect_declared_ranks(lineages: pd.Series, ranks: pd.Series) -> dict[str, list[str | None]]:
    """Pair the levels of each lineage with those of a column that lists their ranks."""
    rows = []
    for lineage, declared in zip(lineages, ranks, strict=True):
        pairs = zip(split_lineage(declared), split_lineage(lineage), strict=False)
        rows.append({r.lower(): parse_level(cell).name for r, cell in pairs if r.lower() in RANKS})
    return _collect_ranks(rows)


def _collect_ranks(rows: list[dict[str, str | None]]) -> dict[str, list[str | None]]:
    """Return the names by rank, highest first."""
    ranks = sort_ranks({rank for row in rows for rank in row})
    return {rank: [row.get(rank) for row in rows] for rank in ranks}
