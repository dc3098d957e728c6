"""Read the two tables and join them on sample id."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.io import CountTable, read_taxonomy, sum_to_rank
from cramed_prob.io.assembly import build_table, get_axis_labels
from cramed_prob.io.cells import AbundanceTableError
from cramed_prob.io.files import LabelError
from cramed_prob.io.formats import open_source
from cramed_prob.io.missing_values import MissingValueMask, MissingValues
from cramed_prob.io.r_names import match_r_names
from cramed_prob.io.read import open_metadata
from cramed_prob.io.tables import TableRequest
from cramed_prob.study.alignment import parse_aligned_metadata
from cramed_prob.study.columns import compute_natural_order
from cramed_prob.study.record import ExclusionLog


class JoinedTables(NamedTuple):
    """The count table, and the metadata of the samples in both tables, sorted by id."""

    table: CountTable
    metadata: pd.DataFrame
    exclusions: ExclusionLog
    mask: MissingValueMask
    has_abundances: bool  # relative abundances, not counts
    rank: str | None = None
    outcomes: pd.DataFrame | None = None  # with the rows of `metadata`


def join_tables(
    counts: object,
    metadata: object = None,
    taxonomy: object = None,
    rank: str | None = None,
    missing_values: MissingValues = None,
    label: str | None = None,
    orientation: str | None = None,
    as_abundances: bool = False,
    has_outcome_table: bool = False,
) -> JoinedTables:
    """Join on sample id. `metadata` and `taxonomy` default to those embedded in `counts`.

    `label` and `orientation` apply to `counts`. It is read as relative abundances if most of its
    non-zero cells are not whole numbers, or with `as_abundances`.
    """
    mask, exclusions = MissingValueMask(missing_values, not has_outcome_table), ExclusionLog()
    contents = counts if isinstance(counts, CountTable) else open_source(counts, "counts", label)
    request = TableRequest(
        orientation, rank=rank, has_label=label is not None, require_counts=not as_abundances
    )
    if metadata is not None:
        with _redirect_label_error("metadata"):
            sheet = open_metadata(metadata)
        frame = parse_aligned_metadata(sheet, get_axis_labels(contents), mask, exclusions.notes)
        request = replace(request, sample_ids=frame.index, metadata=frame)
    try:
        table, notes = build_table(contents, request)
    except AbundanceTableError:
        table, notes = build_table(contents, replace(request, require_counts=False))
    has_abundances = as_abundances or table.values.dtype.kind == "f"
    exclusions.notes += notes
    if metadata is None:
        frame = parse_aligned_metadata(
            open_metadata(table), [table.samples], mask, exclusions.notes
        )
    if taxonomy is not None:
        with _redirect_label_error("taxonomy"):
            table = _attach_taxonomy(table, read_taxonomy(taxonomy), exclusions)
    if rank is not None:
        table = sum_to_rank(table, rank)
        values_name = "Abundances" if has_abundances else "Counts"
        exclusions.notes.append(f"{values_name} were summed to the rank of {rank}.")

    samples = _match_ids(table.samples, frame.index, "sample", "metadata", exclusions)
    table = replace(table, samples=samples)
    unmatched = table.samples.difference(frame.index)
    exclusions.record_dropped("sample", unmatched, "not in the metadata")
    frame = frame.iloc[compute_natural_order(frame.index)]
    has_counts = frame.index.isin(table.samples)
    frame = exclusions.drop_samples(frame, ~has_counts, "not in the count table")
    return JoinedTables(table, frame, exclusions, mask, has_abundances, rank)


@contextmanager
def _redirect_label_error(part: str) -> Iterator[None]:
    """Replace the advice to pass `label`, which in an analysis applies to the counts only."""
    try:
        yield
    except LabelError as error:
        raise InputError(
            f"The source of the {part} has {error.problem}: {error.choices}. Save the right one "
            f"as a file of its own, or pass the result of cp.read_{part}(path, label=...)."
        ) from None


def _attach_taxonomy(
    table: CountTable, lineages: pd.DataFrame, exclusions: ExclusionLog
) -> CountTable:
    taxa = _match_ids(table.taxa, lineages.index, "taxon", "taxonomy", exclusions)
    if len(unlisted := taxa.difference(lineages.index, sort=False)):
        exclusions.notes.append(f"The taxonomy does not list {format_names(unlisted)}.")
    return replace(table, taxa=taxa, taxonomy=lineages.reindex(taxa))


def _match_ids(
    count_ids: pd.Index, other_ids: pd.Index, kind: str, other_name: str, exclusions: ExclusionLog
) -> pd.Index:
    """Return `count_ids`, spelt as in `other_ids` where R's `make.names` changed either."""
    if renamed := match_r_names(count_ids, other_ids):
        count_id, other_id = next(iter(renamed.items()))
        exclusions.notes.append(
            f"{len(renamed):,} {kind} ids differ as after R's make.names and were matched, such as "
            f"{count_id!r} in the counts and {other_id!r} in the {other_name}."
        )
        count_ids = count_ids.map(lambda name: renamed.get(name, name))
    if not count_ids.isin(other_ids).any():
        raise InputError(
            f"The counts and the {other_name} share no {kind} id. The counts have "
            f"{format_names(count_ids, 3)}; the {other_name} has {format_names(other_ids, 3)}."
        )
    return count_ids
