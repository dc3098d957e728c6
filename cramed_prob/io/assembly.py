"""Build a validated, oriented table from the contents of a source."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.io.cells import drop_totals, validate_cells
from cramed_prob.io.ids import build_text_index, normalise_header, validate_ids
from cramed_prob.io.layouts import RANK_HEADERS, index_sheet, split_sheet
from cramed_prob.io.limits import MAX_SAMPLES, MAX_TAXA, check_limit
from cramed_prob.io.lineages import is_lineage
from cramed_prob.io.metadata import parse_metadata
from cramed_prob.io.nesting import select_one_rank
from cramed_prob.io.orientation import infer_orientation
from cramed_prob.io.tables import CountTable, RawCounts, Sheet, SourceContents, TableRequest
from cramed_prob.io.taxonomy import extract_lineages_from_ids, parse_taxonomy


def get_axis_labels(contents: SourceContents | CountTable) -> list[pd.Index]:
    """Return the labels of each axis that may contain the sample ids."""
    if isinstance(contents, CountTable):
        return [contents.samples]
    if isinstance(contents.counts, Sheet):
        return index_sheet(contents.counts).axes
    return [contents.counts.rows, contents.counts.columns] if contents.counts else []


def build_table(
    contents: SourceContents | CountTable, request: TableRequest
) -> tuple[CountTable, list[str]]:
    """Return the table, and a note on each part that was not read as a taxon.

    The values are floats if `request.require_counts` is False.
    """
    if request.orientation not in (None, "samples", "taxa"):
        raise InputError(f'orientation must be "samples" or "taxa"; got {request.orientation!r}.')
    notes: list[str] = []
    if isinstance(contents, CountTable):
        return contents, notes
    embedded = SourceContents()
    matrix = contents.counts
    if isinstance(matrix, Sheet):
        embedded = split_sheet(matrix, request, notes)
        matrix = embedded.counts
    if not isinstance(matrix, RawCounts):
        raise InputError(f"This {contents.kind} contains no counts. Pass the table of read counts.")
    matrix = drop_totals(_validate_matrix(matrix, contents, request))

    values, rows, columns = matrix.values, matrix.rows, matrix.columns
    orientation = matrix.orientation
    if embedded.counts is None:
        orientation = infer_orientation(matrix, request.orientation, request.sample_ids)
    if orientation == "taxa":
        values, rows, columns = values.T, columns, rows
    check_limit(len(rows), MAX_SAMPLES, "samples")
    check_limit(len(columns), MAX_TAXA, "taxa")
    samples, taxa = validate_ids(rows, "sample"), validate_ids(columns, "taxon")
    values = sparse.csr_array(values) if sparse.issparse(values) else values
    lineages = _get_clade_lineages(taxa, embedded.taxonomy)
    if (kept := select_one_rank(values, lineages, request.rank, notes)) is not None:
        values, taxa = values[:, kept], taxa[kept]

    sheets = filter(None, (embedded.taxonomy, contents.taxonomy, extract_lineages_from_ids(taxa)))
    taxonomy = next((frame for frame in map(parse_taxonomy, sheets) if frame is not None), None)
    metadata_sheet = contents.metadata or embedded.metadata
    table = CountTable(
        values if sparse.issparse(values) else np.ascontiguousarray(values),
        samples,
        taxa,
        None if taxonomy is None else taxonomy.reindex(taxa),
    )
    return replace(table, metadata=metadata_sheet and parse_metadata(metadata_sheet)), notes


def _validate_matrix(
    matrix: RawCounts, contents: SourceContents, request: TableRequest
) -> RawCounts:
    if 0 in matrix.values.shape:
        raise InputError("The count table has no samples or no taxa. Check how it was filtered.")
    try:
        return validate_cells(matrix, request.require_counts)
    except InputError as error:
        if not contents.other_labels:
            raise
        # A default layer is often log-transformed, so only one that `label` names is accepted.
        error_type = type(error) if request.has_label else InputError
        raise error_type(
            f"{error} This {contents.kind} also has {format_names(contents.other_labels)}: "
            "select one with label=... (--label)."
        ) from None


def _get_clade_lineages(taxa: pd.Index, annotations: Sheet | None) -> list[str]:
    """Return the ids or, if a `rank` column shows that the rows are clades, their lineages.

    Without that column a lineage only classifies its row: an OTU does not contain other OTUs.
    """
    frame = pd.DataFrame() if annotations is None else annotations.frame
    columns = {normalise_header(name): column for name, column in frame.items()}
    ranks = next((columns[name] for name in RANK_HEADERS if name in columns), None)
    if ranks is None or ranks.nunique() < 2:
        return taxa.tolist()
    lineages = build_text_index(columns["lineage"].reindex(taxa)) if "lineage" in columns else taxa
    if not (any(map(is_lineage, lineages)) and lineages.is_unique):
        raise InputError(
            f"The column {ranks.name!r} lists several ranks ({format_names(ranks.unique())}), so "
            "some rows may contain others. Keep the rows of one rank, or add a `lineage` column "
            "that ends in each row's own name."
        )
    return lineages.tolist()
