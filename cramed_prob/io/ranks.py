"""Label taxa by their taxonomy, and sum counts to a rank."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.io.tables import CountTable

type Lineage = tuple[str, ...]  # empty where unknown


def taxon_labels(taxonomy: pd.DataFrame) -> pd.Series:
    """Return each taxon's lowest named rank, or its id if it has none."""
    labels = [
        _get_lowest_name(lineage, taxonomy.columns) or str(taxon)
        for taxon, lineage in zip(taxonomy.index, _extract_lineages(taxonomy), strict=True)
    ]
    return pd.Series(labels, index=taxonomy.index, name="label", dtype=str)


def sum_to_rank(table: CountTable, rank: str) -> CountTable:
    """Sum the taxa whose lineages are equal down to `rank`. Sample totals are preserved."""
    if table.taxonomy is None:
        raise InputError(f"rank={rank!r} needs a taxonomy, and the counts have none.")
    ranks = table.taxonomy.columns.tolist()
    if rank.lower() not in ranks:
        raise InputError(
            f"The taxonomy has no rank {rank!r}. Choose from {format_names(ranks, 20)}."
        )
    upper_ranks = table.taxonomy.reindex(table.taxa).iloc[:, : ranks.index(rank.lower()) + 1]
    groups: dict[Lineage, int] = {}
    lineages = _extract_lineages(upper_ranks)
    group_index = np.array([groups.setdefault(lineage, len(groups)) for lineage in lineages])
    membership = sparse.eye_array(len(groups), dtype=np.int64, format="csr")[group_index]
    taxa = pd.Index(_build_group_names(list(groups), upper_ranks.columns), dtype=str, name="taxon")
    taxonomy = upper_ranks.iloc[np.unique(group_index, return_index=True)[1]].set_axis(taxa)
    return replace(table, values=table.values @ membership, taxa=taxa, taxonomy=taxonomy)


def _extract_lineages(taxonomy: pd.DataFrame) -> list[Lineage]:
    return [tuple(row) for row in taxonomy.astype(object).fillna("").to_numpy().tolist()]


def _get_lowest_name(lineage: Lineage, ranks: pd.Index) -> str:
    named = {rank: name for rank, name in zip(ranks, lineage, strict=True) if name}
    rank, name = next(reversed(named.items()), ("", ""))
    if rank == "species" and "genus" in named and name[0].islower():
        return f"{named['genus']} {name}"
    return name


def _build_group_names(lineages: list[Lineage], ranks: pd.Index) -> list[str]:
    """Name each lineage. Disambiguate duplicates by their parent, then by the full lineage."""
    candidates = []
    for lineage in lineages:
        name = _get_lowest_name(lineage, ranks)
        name = name if lineage[-1] else f"unclassified {name}".strip()
        parent = [part for part in lineage if part][-2:-1] or ["unclassified"]
        candidates.append((name, f"{name} ({parent[0]})", f"{name} ({';'.join(lineage)})"))
    names = [candidate[0] for candidate in candidates]
    for detail_level in (1, 2):
        name_counts = Counter(names)
        for index, name in enumerate(names):
            if name_counts[name] > 1:
                names[index] = candidates[index][detail_level]
    return names
