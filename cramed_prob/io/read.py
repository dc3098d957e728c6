"""The public readers. Each takes a path, a DataFrame, an `AnnData` or a `biom.Table`."""

import warnings
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from cramed_prob.core.errors import InputError
from cramed_prob.io.assembly import build_table, get_axis_labels
from cramed_prob.io.formats import open_source
from cramed_prob.io.ids import SAMPLE_HEADERS, build_text_index, set_id_index
from cramed_prob.io.limits import MAX_CELLS, check_limit
from cramed_prob.io.metadata import parse_metadata
from cramed_prob.io.ranks import sum_to_rank
from cramed_prob.io.sample_variables import find_variables
from cramed_prob.io.tables import CountTable, Sheet, SourceContents, TableRequest
from cramed_prob.io.taxonomy import extract_lineages_from_ids, parse_taxonomy


def load_counts(
    source: object,
    *,
    sample_ids: Iterable[object] | None = None,
    orientation: str | None = None,
    label: str | None = None,
) -> CountTable:
    """Read and validate a count table, with any embedded taxonomy and metadata.

    Parameters
    ----------
    source : str, os.PathLike, pandas.DataFrame, anndata.AnnData, biom.Table or CountTable
        The count table, or the path of a file that contains one.
    sample_ids : iterable, optional
        Known sample ids, used to infer the orientation. They do not filter the samples.
    orientation : {"samples", "taxa"}, optional
        What the rows of `source` are. By default it is inferred from the format, then from
        `sample_ids`, then from the header.
    label : str, optional
        The mothur label, sheet, R object, assay or AnnData layer to read, if there are several.

    Returns
    -------
    CountTable
        Counts of shape (samples, taxa) and dtype int64, sparse if `source` is sparse.

    Raises
    ------
    InputError
        If `source` is unreadable, a cell is not a count, or the orientation is ambiguous.

    Examples
    --------
    >>> import pandas as pd
    >>> import cramed_prob as cp
    >>> columns = {"s1": [5, 0], "s2": [2, 7], "genus": ["Blautia", "Dorea"]}
    >>> table = cp.load_counts(pd.DataFrame(columns, index=["a", "b"]))
    >>> table.samples.tolist(), table.values.tolist()
    (['s1', 's2'], [[5, 0], [2, 7]])
    >>> table.taxonomy["genus"].to_dict()
    {'a': 'Blautia', 'b': 'Dorea'}
    """
    return _load_table(source, sample_ids, label, TableRequest(orientation))


def _load_table(
    source: object, sample_ids: Iterable[object] | None, label: str | None, request: TableRequest
) -> CountTable:
    if sample_ids is not None:
        request = replace(request, sample_ids=build_text_index(sample_ids))
    contents = source if isinstance(source, CountTable) else open_source(source, "counts", label)
    table, notes = build_table(contents, request)
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return table


def _convert_to_frame(table: CountTable, copy: bool) -> pd.DataFrame:
    check_limit(len(table.samples) * len(table.taxa), MAX_CELLS, "cells as a DataFrame")
    values = table.values if isinstance(table.values, np.ndarray) else table.values.toarray()
    return pd.DataFrame(values, index=table.samples, columns=table.taxa, copy=copy)


def read_counts(
    source: object,
    *,
    sample_ids: Iterable[object] | None = None,
    orientation: str | None = None,
    label: str | None = None,
) -> pd.DataFrame:
    """Read a count table as a dense DataFrame.

    Use `read_taxonomy` and `read_metadata` on the same source for its other parts.

    Parameters
    ----------
    source : str, os.PathLike, pandas.DataFrame, anndata.AnnData, biom.Table or CountTable
        The count table, or the path of a file that contains one.
    sample_ids : iterable, optional
        Known sample ids, used to infer the orientation. They do not filter the samples.
    orientation : {"samples", "taxa"}, optional
        What the rows of `source` are. By default it is inferred from the format, then from
        `sample_ids`, then from the header.
    label : str, optional
        The mothur label, sheet, R object, assay or AnnData layer to read, if there are several.

    Returns
    -------
    pandas.DataFrame
        Counts of dtype int64, with samples in rows and taxa in columns.

    Raises
    ------
    InputError
        As for `load_counts`, or if the dense table would exceed the limit on cells.

    Examples
    --------
    >>> import pandas as pd
    >>> import cramed_prob as cp
    >>> source = pd.DataFrame({"s1": [5, 0], "s2": [2, 7]}, index=["Blautia", "Dorea"])
    >>> cp.read_counts(source, orientation="taxa").loc["s2"].to_dict()
    {'Blautia': 2, 'Dorea': 7}
    """
    table = _load_table(source, sample_ids, label, TableRequest(orientation))
    return _convert_to_frame(table, copy=table is source)


def read_abundances(
    source: object,
    *,
    rank: str | None = None,
    sample_ids: Iterable[object] | None = None,
    orientation: str | None = None,
    label: str | None = None,
) -> pd.DataFrame:
    """Read relative abundances, such as a merged MetaPhlAn table, as proportions.

    Each sample is divided by its total over the taxa returned, so fractions, percentages and
    counts give the same table.

    Parameters
    ----------
    source : str, os.PathLike, pandas.DataFrame, anndata.AnnData, biom.Table or CountTable
        A table of non-negative abundances, or the path of a file that contains one.
    rank : str, optional
        The rank of the taxa, such as ``"genus"``. A table that stacks several ranks gives its rows
        of this rank, by default the lowest. Any other table is summed to it.
    sample_ids : iterable, optional
        Known sample ids, used to infer the orientation. They do not filter the samples.
    orientation : {"samples", "taxa"}, optional
        What the rows of `source` are. By default it is inferred from the format, then from
        `sample_ids`, then from the header.
    label : str, optional
        The mothur label, sheet, R object, assay or AnnData layer to read, if there are several.

    Returns
    -------
    pandas.DataFrame
        Proportions, with samples in rows and taxa in columns. Each row sums to 1, or to 0 if the
        sample has none of the taxa.

    Raises
    ------
    InputError
        If `source` is unreadable, a cell is negative or missing, or the orientation is ambiguous.

    Examples
    --------
    >>> import pandas as pd
    >>> import cramed_prob as cp
    >>> source = pd.DataFrame({"Blautia": [62.5, 0], "Dorea": [37.5, 100]}, index=["s1", "s2"])
    >>> cp.read_abundances(source).loc["s1"].to_dict()
    {'Blautia': 0.625, 'Dorea': 0.375}
    """
    request = TableRequest(orientation, rank=rank, require_counts=False)
    table = _load_table(source, sample_ids, label, request)
    frame = _convert_to_frame(table if rank is None else sum_to_rank(table, rank), copy=False)
    totals = frame.sum(axis=1)
    return frame.div(totals.where(totals > 0, 1), axis=0)


def read_metadata(source: object, *, label: str | None = None) -> pd.DataFrame:
    """Read sample metadata and infer the type of each column.

    Parameters
    ----------
    source : str, os.PathLike, pandas.DataFrame, anndata.AnnData, biom.Table or CountTable
        A metadata table, a count table with embedded metadata, or the path of either.
    label : str, optional
        The mothur label, sheet, R object, assay or AnnData layer to read, if there are several.

    Returns
    -------
    pandas.DataFrame
        One row per sample, indexed by sample id as text. Empty cells, `NA` and terms such as
        `not collected` are missing.

    Raises
    ------
    InputError
        If `source` has no metadata, or has duplicate ids or ambiguous numbers.

    Examples
    --------
    >>> import pandas as pd
    >>> import cramed_prob as cp
    >>> source = pd.DataFrame({"sample": ["007", "008"], "weight": ["61.5", "NA"]})
    >>> cp.read_metadata(source)["weight"].to_dict()
    {'007': 61.5, '008': nan}
    """
    sheet = open_metadata(source, label)
    return sheet.frame if isinstance(source, CountTable) else parse_metadata(sheet)


def open_metadata(source: object, label: str | None = None) -> Sheet:
    """Return the unparsed metadata in `source`."""
    if isinstance(source, CountTable):
        sheet = None if source.metadata is None else Sheet(source.metadata)
        kind = "count table"
    else:
        contents = open_source(source, "metadata", label)
        sheet, kind = contents.metadata, contents.kind
    if sheet is None or set_id_index(sheet, SAMPLE_HEADERS).columns.empty:
        raise InputError(
            f"This {kind} contains no sample metadata. Pass a table with a header, a column of "
            "sample ids and a column for each variable."
        )
    return sheet


def read_taxonomy(source: object, *, label: str | None = None) -> pd.DataFrame:
    """Read a taxonomy from rank columns or lineage strings.

    Parameters
    ----------
    source : str, os.PathLike, pandas.DataFrame, anndata.AnnData, biom.Table or CountTable
        A taxonomy table, a count table with an embedded taxonomy, or the path of either.
    label : str, optional
        The mothur label, sheet, R object, assay or AnnData layer to read, if there are several.

    Returns
    -------
    pandas.DataFrame
        One row per taxon and one text column per rank, highest rank first.

    Raises
    ------
    InputError
        If `source` has no taxonomy, or has duplicate taxon ids.

    Examples
    --------
    >>> import pandas as pd
    >>> import cramed_prob as cp
    >>> source = pd.DataFrame({"taxonomy": ["k__Bacteria; g__Blautia"]}, index=["otu1"])
    >>> cp.read_taxonomy(source).loc["otu1"].to_dict()
    {'kingdom': 'Bacteria', 'genus': 'Blautia'}
    """
    if isinstance(source, CountTable):
        taxonomy, kind = source.taxonomy, "count table"
    else:
        contents = open_source(source, "taxonomy", label)
        taxonomy = parse_taxonomy(contents.taxonomy) if contents.taxonomy else None
        kind = contents.kind
        if taxonomy is None and contents.counts:
            taxonomy = _parse_taxonomy_from_count_ids(contents)
    if taxonomy is None:
        raise InputError(
            f"This {kind} contains no taxonomy. Pass a table of taxon ids with a column per rank "
            "(phylum, class, ...) or a `taxonomy` column of lineages separated by semicolons."
        )
    return taxonomy


def _parse_taxonomy_from_count_ids(contents: SourceContents) -> pd.DataFrame | None:
    for labels in get_axis_labels(contents):
        if taxonomy_sheet := extract_lineages_from_ids(labels[~find_variables(labels)]):
            return parse_taxonomy(taxonomy_sheet)
    return None
