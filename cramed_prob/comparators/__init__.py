"""Other published tests of microbiome mediation. docs/comparators.md describes each.

`COMPARATORS[name](study, fdr, seed)` returns one q-value for each of `study.taxa`.
"""

from cramed_prob.comparators import camra, hdma, hima, hima2, ikt, ldm_med, multimed, naive_cramed
from cramed_prob.comparators.method import Comparator

COMPARATORS = {
    method.name: method
    for method in (
        Comparator("multimed", multimed.compute_q_values),
        Comparator("hima", hima.compute_q_values, supports_binary=True),
        Comparator("hima2", hima2.compute_q_values),
        Comparator("hdma", hdma.compute_q_values, supports_binary=True),
        Comparator("ldm-med", ldm_med.compute_q_values, supports_binary=True),
        Comparator("ikt", ikt.compute_q_values, supports_binary=True),
        Comparator("naive-cramed", naive_cramed.compute_q_values, requires_counts=True),
        Comparator("camra", camra.compute_q_values, max_taxa=camra.MAX_TAXA, requires_counts=True),
    )
}

__all__ = ["COMPARATORS", "Comparator"]
