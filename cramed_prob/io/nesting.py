"""Select one rank from a table in which some taxa contain others."""

from typing import Any

import numpy as np
from scipy import sparse

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.io.lineages import (
    RANK_BY_PREFIX,
    assign_ranks,
    is_lineage,
    parse_level,
    sort_ranks,
    split_lineage,
)

_ROUNDING_TOLERANCE = 0.01  # relative
_MIN_CUMULATIVE_PROPORTION = 0.9


def select_one_rank(
    values: Any, lineages: list[str], rank: str | None, notes: list[str]
) -> np.ndarray | None:
    """Return the indices of the taxa to keep, or None if no taxon contains another.

    `values` has shape (samples, taxa). The default `rank` is the lowest.
    """
    paths = [tuple(split_lineage(lineage)) for lineage in lineages]
    parent_by_child = _find_parents(paths)
    if not any(is_lineage(lineages[child]) for child in parent_by_child):
        return None
    child, parent = next(iter(parent_by_child.items()))
    # The formats that separate levels by `|` (MetaPhlAn, Kraken, HUMAnN) define parents as totals.
    if "|" not in lineages[child] and not _is_cumulative(values, parent_by_child):
        notes.append(
            f"Taxa such as {lineages[parent]!r} are smaller than the sum of the taxa below them, "
            "so they were kept as the reads assigned to no lower rank."
        )
        return None
    if _is_stratified(paths, parent_by_child):
        notes.append(
            f"The table has totals and strata. The totals were kept, and {len(parent_by_child):,} "
            f"strata such as {lineages[child]!r} were dropped."
        )
        return np.array([index for index, path in enumerate(paths) if len(path) == 1])

    taxon_ranks = [next(reversed(row), None) for row in assign_ranks(paths)]
    ranks = sort_ranks({name for name in taxon_ranks if name})
    if not ranks:
        return None
    selected = ranks[-1] if rank is None else rank.lower()
    if selected not in ranks:
        raise InputError(f"The table has no rank {rank!r}. Choose from {format_names(ranks, 20)}.")
    at_rank = {index for index, name in enumerate(taxon_ranks) if name == selected}
    # A level with an unknown prefix has its parent's rank.
    kept = np.array(sorted(i for i in at_rank if parent_by_child.get(i) not in at_rank))
    totals = np.asarray(values.sum(axis=0), float)
    grand_total = totals.sum() - totals[list(parent_by_child)].sum()
    coverage = min(1, totals[kept].sum() / grand_total) if grand_total > 0 else 1
    notes.append(
        f"The table stacks several ranks. The {len(kept):,} taxa at the rank of {selected} were "
        f"kept, with {coverage:.1%} of the total; {len(paths) - len(kept):,} others were dropped."
    )
    return kept


def _find_parents(paths: list[tuple[str, ...]]) -> dict[int, int]:
    """Map the index of each path to that of its nearest ancestor, if it has one."""
    if len(set(map(len, paths))) == 1:
        return {}
    index_by_path = {path: index for index, path in enumerate(paths)}
    parent_by_child = {}
    for index, path in enumerate(paths):
        for length in range(len(path) - 1, 0, -1):
            if (parent := index_by_path.get(path[:length])) is not None:
                parent_by_child[index] = parent
                break
    return parent_by_child


def _is_cumulative(values: Any, parent_by_child: dict[int, int]) -> bool:
    """Return whether parents are at least the sum of their children, where that sum is not 0."""
    children, parents = list(parent_by_child), list(parent_by_child.values())
    shape = (values.shape[1],) * 2
    membership = sparse.csr_array((np.ones(len(children)), (children, parents)), shape)
    child_sums = sparse.csr_array(values) @ membership
    shortfall = (1 - _ROUNDING_TOLERANCE) * child_sums - sparse.csr_array(values)
    return (shortfall > 0).sum() <= (1 - _MIN_CUMULATIVE_PROPORTION) * (child_sums > 0).sum()


def _is_stratified(paths: list[tuple[str, ...]], parent_by_child: dict[int, int]) -> bool:
    """Return whether the parents are not taxa and the children are, as in HUMAnN's tables."""

    def has_prefix(name: str) -> bool:
        return parse_level(name).prefix in RANK_BY_PREFIX

    parents = {paths[index] for index in parent_by_child.values()}
    if any(len(path) > 1 or has_prefix(path[0]) for path in parents):
        return False
    return any(has_prefix(paths[index][1]) for index in parent_by_child)
