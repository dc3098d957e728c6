"""Infer whether the rows of a count table are samples or taxa."""

import re

import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.io.ids import SAMPLE_HEADERS, TAXON_HEADERS, normalise_header
from cramed_prob.io.lineages import is_lineage
from cramed_prob.io.r_names import make_r_name
from cramed_prob.io.tables import RawCounts
from cramed_prob.io.taxonomy import is_taxonomy_header

# A sequence, a numbered OTU or ASV, or a name with a rank prefix.
TAXON_NAME_PATTERN = re.compile(r"[ACGTN]{30,}|(?i:z?otu|asv)[-_. ]?\d+|[a-z]__.+")
HASH_PATTERN = re.compile(r"X?[0-9a-f]{32}")  # QIIME 2's feature id; R may add the X
_FEATURE_HEADERS = TAXON_HEADERS | {"tax", "clade", "pathway", "genefamily"}


def infer_orientation(
    matrix: RawCounts, orientation: str | None, sample_ids: pd.Index | None
) -> str:
    """Return `samples` or `taxa`, whichever the rows of `matrix` are."""
    kind = orientation or matrix.orientation
    if sample_ids is not None:
        kind = _match_sample_ids(matrix, kind, sample_ids)
    kind = kind or _infer_from_labels(matrix) or matrix.default_orientation
    if kind is None:
        raise InputError(
            f"Cannot infer whether the rows ({format_names(matrix.rows, 3)}) are samples or taxa. "
            'Pass orientation="samples" or orientation="taxa" (--orientation) to say what the rows '
            "are, or write `sample` or `taxon` in the header's first cell."
        )
    return kind


def _match_sample_ids(matrix: RawCounts, fixed: str | None, sample_ids: pd.Index) -> str | None:
    expected_ids, rows, columns = (
        set(map(make_r_name, ids.tolist())) for ids in (sample_ids, matrix.rows, matrix.columns)
    )
    candidates = {"samples": rows, "taxa": columns}
    overlap = {
        kind: len(ids & expected_ids) / len(ids | expected_ids) for kind, ids in candidates.items()
    }
    best = max(overlap, key=lambda kind: overlap[kind])
    if not overlap[fixed or best]:
        hint = "Use the same sample ids in both tables."
        if overlap[best]:
            hint = f'The ids match the other axis: pass orientation="{best}" (--orientation).'
        raise InputError(
            "The counts and the metadata have no sample ids in common. The count table has rows "
            f"{format_names(matrix.rows, 3)} and columns {format_names(matrix.columns, 3)}; the "
            f"metadata has {format_names(sample_ids, 3) or 'no samples'}. {hint}"
        )
    is_corner_a_sample = matrix.rows.name in sample_ids and matrix.rows.name not in matrix.columns
    if (fixed or best) == "taxa" and is_corner_a_sample:
        raise InputError(
            f"The first column, {matrix.rows.name!r}, is a sample. Put a column of taxon ids "
            "before it."
        )
    if fixed or not all(overlap.values()):
        return fixed or best
    # Both axes match, as numbered samples and numbered taxa do.
    return _infer_from_labels(matrix) or (None if overlap["samples"] == overlap["taxa"] else best)


def _infer_from_labels(matrix: RawCounts) -> str | None:
    """Infer the orientation from the first clue that applies to one axis only."""
    row_name, column_name = map(normalise_header, (matrix.rows.name, matrix.columns.name))
    rows, columns = matrix.rows[:50].tolist(), matrix.columns[:50].tolist()
    clues = [  # (the rows are taxa, the columns are taxa)
        (sum(map(is_lineage, rows)) > 1, sum(map(is_lineage, columns)) > 1),
        (_match_majority(TAXON_NAME_PATTERN, rows), _match_majority(TAXON_NAME_PATTERN, columns)),
        (
            row_name in _FEATURE_HEADERS
            or is_taxonomy_header(row_name)
            or column_name in SAMPLE_HEADERS,
            row_name in SAMPLE_HEADERS or column_name in TAXON_HEADERS,
        ),
        (_match_majority(HASH_PATTERN, rows), _match_majority(HASH_PATTERN, columns)),
    ]
    for has_taxon_rows, has_taxon_columns in clues:
        if has_taxon_rows != has_taxon_columns:
            return "taxa" if has_taxon_rows else "samples"
    return None


def _match_majority(pattern: re.Pattern[str], names: list[str]) -> bool:
    return sum(bool(pattern.fullmatch(name)) for name in names) > len(names) / 2
