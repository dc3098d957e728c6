"""`build_supplement`: the compact results table of a paper's supplement."""

from itertools import product
from typing import Any

import pandas as pd

from cramed_prob.analysis.intervals import collect_intervals
from cramed_prob.effects.decomposition import TAXON_EFFECTS
from cramed_prob.results.draws import Taxa, check_origin, select_reported_taxa, split_by_member
from cramed_prob.results.exposure_groups import split_by_exposure
from cramed_prob.results.interval_table import DEFAULT_LEVEL
from cramed_prob.results.result import Result, Results

_EVIDENCE_COLUMNS = ["selected", "mediation_probability", "q", "q_overall"]
_INTERVAL_KEYS = list(product(["posterior", "bootstrap"], ["lower", "upper"]))
_EFFECT_COLUMNS = [
    name
    for effect in TAXON_EFFECTS
    for name in [effect, *(f"{effect}_{method}_{limit}" for method, limit in _INTERVAL_KEYS)]
]


def build_supplement(
    result: Result | Results, bootstrap: Any = None, posterior: Any = None, *, taxa: Taxa = None
) -> pd.DataFrame:
    """Tabulate the leading taxa's names, prevalence, evidence, effects and 95% intervals.

    Parameters
    ----------
    result : Result or Results
        From ``mediate`` or ``mediate_many``.
    bootstrap : xarray.Dataset or dict, optional
        From ``bootstrap``, for the same result.
    posterior : xarray.DataTree or dict, optional
        From ``sample_posterior``, for the same result.
    taxa : list of str or str, optional
        Taxa to list. By default the selected ones, then the next by rank, up to 20; for
        ``Results``, each member's ``default_taxa``.

    Returns
    -------
    DataFrame
        One row per taxon, and for ``Results`` per ``outcome`` and ``contrast``. Interval columns,
        such as ``niea_bootstrap_lower``, are present only if the result or the draws give them.

    Examples
    --------
    >>> table = cp.build_supplement(result, boot, idata)
    >>> table.filter(like="nie_").columns.tolist()
    ['nie_posterior_lower', 'nie_posterior_upper', 'nie_bootstrap_lower', 'nie_bootstrap_upper']
    """
    if isinstance(result, Results):
        parts = []
        for member, boot, tree in split_by_member(result, bootstrap, posterior).values():
            part = _tabulate_taxa(member, boot, tree, member.default_taxa if taxa is None else taxa)
            part.insert(0, "outcome", member.study.outcome_name)
            part.insert(1, "contrast", str(member.study.contrast))
            parts.append(part)
        table = pd.concat(parts, ignore_index=True)
        if "q_overall" in table:
            table = table.sort_values("q_overall", kind="stable", ignore_index=True)
    else:
        table = _tabulate_taxa(result, bootstrap, posterior, taxa)
    optional = table[["taxonomy", *(name for name in _EFFECT_COLUMNS if name not in TAXON_EFFECTS)]]
    return table.drop(columns=optional.columns[optional.isna().all()])


def _tabulate_taxa(result: Result, bootstrap: Any, posterior: Any, taxa: Taxa) -> pd.DataFrame:
    check_origin(result, bootstrap, posterior)
    study, indices = result.study, select_reported_taxa(result, taxa)
    rows = result.table.loc[study.taxa[indices]]
    is_present, is_exposed = study.counts[indices] > 0, split_by_exposure(study)[0]
    lineages = None
    if study.taxonomy is not None:
        ranks = study.taxonomy.loc[rows.index].to_numpy(object, na_value=None)
        lineages = ["; ".join(filter(None, names)) for names in ranks]
    descriptions = {
        "name": result.display_names[rows.index],
        "taxonomy": lineages,
        "prevalence_reference": is_present[:, ~is_exposed].mean(1),
        "prevalence_exposed": is_present[:, is_exposed].mean(1),
    }
    effects = rows[TAXON_EFFECTS].reindex(columns=_EFFECT_COLUMNS)
    intervals = collect_intervals(result, bootstrap, posterior, DEFAULT_LEVEL).set_index("taxon")
    for (effect, method), limits in intervals.groupby(["effect", "method"]):
        if effect in TAXON_EFFECTS:
            for limit in ("lower", "upper"):
                effects[f"{effect}_{method}_{limit}"] = limits[limit].astype(float)
    parts = [pd.DataFrame(descriptions, rows.index), rows.filter(_EVIDENCE_COLUMNS), effects]
    return pd.concat(parts, axis=1).assign(taxon=rows.index).reset_index(drop=True)
