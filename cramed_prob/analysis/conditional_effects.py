"""The tables of the effects that interaction terms and an effect modifier add."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtr

from cramed_prob.effects.decomposition import Effects
from cramed_prob.effects.taxon_sets import compute_limits
from cramed_prob.results.effect_labels import list_effect_labels
from cramed_prob.results.interval_table import DEFAULT_LEVEL
from cramed_prob.results.result import Result
from cramed_prob.study.interactions import EXPOSURE_FACTOR


def add_conditional_effects(result: Result, estimates: Effects, draws: Effects | None) -> Result:
    """Fill in `interactions` and `subgroups`.

    With terms the exposure's coefficient is not the NDE, so `p_direct` comes from the NDE's draws.
    """
    study, labels = result.study, list_effect_labels(result.study)
    if not labels or draws is None:
        return result
    lower, upper = compute_limits(draws.conditional.reshape(-1, len(labels)), DEFAULT_LEVEL)
    table = pd.DataFrame(labels).assign(estimate=estimates.conditional, lower=lower, upper=upper)
    p_values = {
        study.taxa[term.taxon]: term.p
        for term in study.interactions.terms
        if term.factor == EXPOSURE_FACTOR
    }
    is_subgroup = table["subgroup"] != ""
    interactions = table[~is_subgroup].drop(columns="subgroup")
    interactions["p_interaction"] = interactions["taxon"].map(p_values)

    def sort_rows(rows: pd.DataFrame) -> pd.DataFrame | None:
        """Put the overall effects first, then the taxa in the order of `result.table`."""
        effect_order = pd.factorize(rows["effect"])[0]
        order = np.lexsort([effect_order, result.table.index.get_indexer(rows["taxon"])])
        return rows.iloc[order].reset_index(drop=True) if len(rows) else None

    t_value = abs(estimates.nde) / max(draws.nde.std(), 1e-300)
    return replace(
        result,
        interactions=sort_rows(interactions),
        subgroups=sort_rows(table[is_subgroup]),
        p_direct=float(2 * stdtr(result.regression.degrees_of_freedom, -t_value)),
    )
