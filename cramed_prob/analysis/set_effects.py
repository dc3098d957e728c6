"""The sets and clades of `intervals`, and the draws of their joint effects."""

from collections.abc import Collection, Mapping

import numpy as np
import xarray as xr

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.core.validation import check_choice
from cramed_prob.effects.taxon_sets import sum_set_effects
from cramed_prob.results.interval_table import ALL_TAXA
from cramed_prob.results.result import Result

type TaxonSets = Mapping[str, Collection[str] | str]


def resolve_taxon_sets(
    result: Result, taxon_sets: TaxonSets | None, rank: str | None
) -> dict[str, list[str]]:
    """Return each set's members, in the order of `result.table`."""
    if not isinstance(taxon_sets, Mapping | None):
        raise InputError(f"taxon_sets must map names to lists of taxa; got {taxon_sets!r:.60}.")
    order, sets = result.table.index, {}
    for name, taxa in (taxon_sets or {}).items():
        if not isinstance(taxa, Collection) or not len(taxa):
            raise InputError(f"taxon_sets[{name!r}] must list one or more taxa; got {taxa!r}.")
        members = result.study.taxa[
            result.get_taxon_indices(taxa if isinstance(taxa, str) else [*taxa])
        ]
        sets[str(name)] = order[order.isin(members)].tolist()
    if clashes := [name for name in sets if name in order or name == ALL_TAXA]:
        raise InputError(f"taxon_sets names {format_names(clashes)} are also taxa. Rename them.")
    if rank is None:
        return sets
    if (taxonomy := result.study.taxonomy) is None:
        raise InputError(f"rank={rank!r} needs a taxonomy. Pass taxonomy=... to mediate.")
    check_choice("rank", rank := str(rank).lower(), list(taxonomy))
    clades = taxonomy[rank].reindex(order).replace("", None).fillna("unclassified")
    for clade, members in clades.groupby(clades, sort=False):
        is_taken = clade in sets or clade in order
        sets[f"{clade} ({rank})" if is_taken else str(clade)] = members.index.tolist()
    return sets


def draw_set_effects(
    sets: Mapping[str, list[str]], draws: xr.Dataset | xr.DataTree
) -> dict[str, np.ndarray]:
    """Return the draws of each set's NIE; NaN if the bootstrap's model holds no member."""
    if not sets:
        return {}
    if isinstance(draws, xr.DataTree) and "all_taxa" in draws.children:
        group = draws["all_taxa"].to_dataset()
        taxa = group.indexes["taxon"]
        nie, in_model = (group[name].values.reshape(-1, len(taxa)) for name in ("nie", "in_model"))
    elif isinstance(draws, xr.Dataset) and "model_nie" in draws:
        nie, taxa = draws["model_nie"].values, draws.indexes["model_taxon"]
        in_model = np.ones(nie.shape, bool)
    else:
        raise InputError(
            "taxon_sets and rank need draws for all taxa, which these saved draws lack. Call "
            "bootstrap or sample_posterior again."
        )
    columns = {name: taxa.get_indexer(members) for name, members in sets.items()}
    return {name: sum_set_effects(nie, in_model, each[each >= 0]) for name, each in columns.items()}
