"""Read count tables, sample metadata and taxonomies from files and objects."""

from cramed_prob.io.ranks import sum_to_rank, taxon_labels
from cramed_prob.io.read import (
    load_counts,
    read_abundances,
    read_counts,
    read_metadata,
    read_taxonomy,
)
from cramed_prob.io.tables import CountTable

__all__ = [
    "CountTable",
    "load_counts",
    "read_abundances",
    "read_counts",
    "read_metadata",
    "read_taxonomy",
    "sum_to_rank",
    "taxon_labels",
]
