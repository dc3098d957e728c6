"""Workbooks, whose sheets may contain the counts, the taxonomy and the metadata."""

import io

from cramed_prob.core.errors import InputError
from cramed_prob.io.files import require_module, select_label
from cramed_prob.io.grid import HEADER_SEARCH_ROWS, Rows, build_sheet
from cramed_prob.io.ids import SAMPLE_HEADERS, format_cell, normalise_header
from cramed_prob.io.numerals import find_decimal_marks
from cramed_prob.io.tables import Sheet, SourceContents
from cramed_prob.io.taxonomy import is_taxonomy_header

# Keywords in a sheet's title that identify its part, in order of precedence.
SHEET_KEYWORDS = {
    "metadata": ("metadata", "sampledata", "mapping"),
    "taxonomy": ("taxonomy", "taxtable"),
    "counts": ("count", "otu", "asv", "feature", "abundance"),
}
# These also occur in the titles of count sheets, such as `Reads per sample`.
WEAK_METADATA_KEYWORDS = ("samples", "sample", "meta")


def read_workbook(data: bytes, name: str, part: str, label: str | None) -> SourceContents | Sheet:
    grids = _read_grids(data)
    if not grids:
        raise InputError(f"{name} is empty. Export the table again.")

    def parse_sheet(title: str) -> Sheet:
        return build_sheet(grids[title], f"sheet {title!r} of {name}")

    if len(grids) == 1 or (label is not None and part != "counts"):
        return parse_sheet(select_label(grids, label, "sheet"))
    parts = {title: _classify_sheet(title, rows) for title, rows in grids.items()}
    for title in grids:
        has_other_counts = "counts" in {parts[other] for other in grids if other != title}
        is_weak = any(keyword in normalise_header(title) for keyword in WEAK_METADATA_KEYWORDS)
        has_counts = parts[title] == "counts" and (
            _has_keyword(title, "counts") or not has_other_counts
        )
        if is_weak and parts[title] != "taxonomy" and not has_counts:
            parts[title] = "metadata"
    titles = {kind: _select_candidates(parts, kind) for kind in SHEET_KEYWORDS}
    candidates = titles[part] or (titles["counts"] if part == "taxonomy" else []) or list(grids)
    selected = select_label(candidates if label is None else grids, label, "sheet")
    if part != "counts":
        return parse_sheet(selected)
    taxonomy, metadata = (
        parse_sheet(matches[0]) if len(matches) == 1 and selected not in matches else None
        for matches in (titles["taxonomy"], titles["metadata"])
    )
    return SourceContents(parse_sheet(selected), taxonomy, metadata, kind="workbook")


def _read_grids(data: bytes) -> dict[str, Rows]:
    """Return the cells of each non-empty sheet as text, by title."""
    calamine = require_module("python_calamine", "python-calamine")
    workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    grids = {}
    for title in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
        if cells := sheet.to_python():
            rows = ([format_cell(cell) for cell in row] for row in cells)
            grids[title] = dict(enumerate(rows, sheet.start[0] + 1))
    return grids


def _classify_sheet(title: str, rows: Rows) -> str | None:
    """Return the part that a sheet contains, from its title or else from its first rows."""
    for part in SHEET_KEYWORDS:
        if _has_keyword(title, part):
            return part
    head = [row for row in list(rows.values())[:HEADER_SEARCH_ROWS] if sum(map(bool, row)) > 1]
    if len(head) < 2:
        return None
    header = [normalise_header(cell) for cell in head[0]]
    is_rank = [is_taxonomy_header(name) for name in header]
    cells = {
        c for row in head[1:] for c, rank in zip(row[1:], is_rank[1:], strict=True) if not rank
    }
    if cells - {""} and find_decimal_marks(cells - {""}):
        return "counts"
    if SAMPLE_HEADERS.intersection(header):
        return "metadata"
    return "taxonomy" if any(is_rank[1:]) else None


def _select_candidates(parts: dict[str, str | None], part: str) -> list[str]:
    """Return the titles that best match `part`: `Samples` takes precedence over `Samples_boat`."""
    titles = [title for title in parts if parts[title] == part]
    keywords = SHEET_KEYWORDS[part] + (WEAK_METADATA_KEYWORDS if part == "metadata" else ())
    exact = [title for title in titles if normalise_header(title) in keywords]
    return exact or [title for title in titles if _has_keyword(title, part)] or titles


def _has_keyword(title: str, part: str) -> bool:
    name = normalise_header(title).replace("country", "")
    return any(keyword in name for keyword in SHEET_KEYWORDS[part])
