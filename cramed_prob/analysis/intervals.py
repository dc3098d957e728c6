"""Tables from draws: intervals, and the posterior's signs, components and proportions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cramed_prob.analysis.set_effects import TaxonSets, draw_set_effects, resolve_taxon_sets
from cramed_prob.analysis.survival_effects import compute_rmst_intervals
from cramed_prob.core.errors import InputError
from cramed_prob.core.validation import check_level
from cramed_prob.effects.decomposition import OVERALL_EFFECTS, TAXON_EFFECTS
from cramed_prob.effects.taxon_sets import compute_limits
from cramed_prob.results.draws import (
    check_origin,
    get_draws_by_method,
    get_posterior_group,
    split_by_member,
)
from cramed_prob.results.effect_labels import list_effect_labels
from cramed_prob.results.interval_table import ALL_TAXA, join_conditional_effects, merge_intervals
from cramed_prob.results.result import Result, Results


def intervals(
    result: Result | Results,
    bootstrap: Any = None,
    posterior: Any = None,
    level: float = 0.95,
    *,
    taxon_sets: TaxonSets | None = None,
    rank: str | None = None,
) -> pd.DataFrame:
    """Tabulate equal-tailed intervals from either kind of draws, or from both.

    Parameters
    ----------
    result : Result or Results
        From ``mediate`` or ``mediate_many``.
    bootstrap : xarray.Dataset or dict, optional
        From ``bootstrap``, for the same result.
    posterior : xarray.DataTree or dict, optional
        From ``sample_posterior``, for the same result.
    level : float, default 0.95
        Confidence level, in (0, 1).
    taxon_sets : dict of str to list of str, optional
        Named sets of kept taxa. Each adds a row per method for the joint ``nie`` of its members,
        with the set's name as the taxon.
    rank : str, optional
        Likewise add the joint ``nie`` of each clade at this rank, such as ``"family"``.

    Returns
    -------
    DataFrame
        One row per taxon, effect and method; the overall effects have the taxon ``"(all)"``.
        ``estimate`` is the result's own value, whatever the method, and ``median`` that of the
        draws. ``failed`` counts failed resamples, and ``name`` is the display name.
        For ``Results``, ``result`` names the member.
        For a time to event, ``rmst``, ``rmst_lower`` and ``rmst_upper`` give each effect on the
        restricted mean survival time. The last rows are those of ``Result.interactions`` and
        ``Result.subgroups``, with the subgroup in brackets after the effect, as in ``nde[male]``.

    Examples
    --------
    >>> table = cp.intervals(result, cp.bootstrap(result, 100, taxa="taxon1"))
    >>> table["effect"].tolist()
    ['nie', 'niea', 'niep', 'nde', 'nie_total', 'total']
    """
    if bootstrap is None and posterior is None:
        raise InputError("bootstrap and posterior are both None. Pass at least one.")
    if isinstance(result, Results):
        tabulate = partial(intervals, level=level, taxon_sets=taxon_sets, rank=rank)
        table = _tabulate_members(tabulate, result, bootstrap, posterior)
        return table.reset_index(0).reset_index(drop=True)
    check_origin(result, bootstrap, posterior)
    rmst_rows: list[tuple[float, float, float]] = []
    conditional_rows: list[tuple] = []
    rows, sets = [], resolve_taxon_sets(result, taxon_sets, rank)
    for method, draws in get_draws_by_method(bootstrap, posterior).items():
        effects = [
            (*each, _get_point_estimate(result, *each[:2])) for each in _iterate_effects(draws)
        ]
        set_draws = draw_set_effects(sets, bootstrap if method == "bootstrap" else posterior)
        for name, values in set_draws.items():
            effects.append((name, "nie", values, result.table.loc[sets[name], "nie"].sum()))
        for taxon, effect, values, estimate in effects:
            lower, median, upper = _compute_quantiles(values, level)
            summary = estimate, lower, upper
            failed = int(draws.attrs.get("failed", 0))
            rows.append((taxon, effect, method, *summary, values.size, failed, median))
        if result.survival_effects is not None:
            rmst_rows += compute_rmst_intervals(
                result, draws, [each[1:] for each in effects], level
            )
        if "conditional" in draws:
            conditional_rows += _tabulate_conditional_effects(result, method, draws, level)
    columns = ["taxon", "effect", "method", "estimate", "lower", "upper", "draws", "failed"]
    table = pd.DataFrame(rows, columns=[*columns, "median"])
    table["name"] = table["taxon"].map(result.display_names).fillna(table["taxon"])
    if rmst_rows:
        table[["rmst", "rmst_lower", "rmst_upper"]] = rmst_rows
    order = table.groupby(["taxon", "effect"], sort=False).ngroup()
    is_overall = table["effect"].isin(OVERALL_EFFECTS)
    table = table.iloc[np.lexsort([order, is_overall])]
    if conditional_rows:
        table = pd.concat([table, pd.DataFrame(conditional_rows, columns=[*columns, "median"])])
    return table.reset_index(drop=True)


def _tabulate_conditional_effects(
    result: Result, method: str, draws: xr.Dataset, level: float
) -> list[tuple]:
    """Return a row for each row of `result.interactions` and `result.subgroups`."""
    keys = [(label.taxon, label.name) for label in list_effect_labels(result.study)]
    rows, failed = [], int(draws.attrs.get("failed", 0))
    for taxon, effect, estimate, *_ in join_conditional_effects(result).to_numpy():
        values = draws["conditional"].values[..., keys.index((taxon, effect))]
        lower, median, upper = _compute_quantiles(values, level)
        rows.append((taxon, effect, method, estimate, lower, upper, values.size, failed, median))
    return rows


def collect_intervals(
    result: Result, bootstrap: xr.Dataset | None, posterior: xr.DataTree | None, level: float
) -> pd.DataFrame:
    """Return the intervals of any draws at `level`, completed by those that `result` holds."""
    if bootstrap is None and posterior is None:
        return merge_intervals(result)
    return merge_intervals(result, intervals(result, bootstrap, posterior, level), level)


def posterior_summary(
    result: Result | Results, posterior: Any, level: float = 0.95
) -> pd.DataFrame:
    """Summarise each effect's sign, larger component and proportion of the total effect.

    Parameters
    ----------
    result : Result or Results
        From ``mediate`` or ``mediate_many``.
    posterior : xarray.DataTree or dict
        From ``sample_posterior``, for the same result.
    level : float, default 0.95
        Confidence level, in (0, 1).

    Returns
    -------
    DataFrame
        One row per taxon, and ``"(all)"`` for the total NIE. ``p_presence_larger`` is the
        probability that the NIEP exceeds the NIEA in size. Where ``proportion`` would mislead it
        is missing, and ``why_not`` gives the reason.

    Examples
    --------
    >>> cp.posterior_summary(result, idata).index.tolist() == [*result.mediators, "(all)"]
    True
    """
    if isinstance(result, Results):
        return _tabulate_members(
            lambda member, _, tree: posterior_summary(member, tree, level), result, None, posterior
        )
    group = get_posterior_group(posterior)
    check_origin(result, None, posterior)
    total = group["total"].values.ravel()

    def summarise_effect(estimate: float, values: np.ndarray, p_larger: float) -> dict[str, Any]:
        proportion = result.compute_proportion(estimate, level)
        lower, _, upper = _compute_quantiles(values / total, level)
        return {
            "p_positive": np.mean(values > 0),
            "p_negative": np.mean(values < 0),
            "p_presence_larger": p_larger,
            "proportion": proportion.value,
            "proportion_lower": np.nan if proportion.why_not else lower,
            "proportion_upper": np.nan if proportion.why_not else upper,
            "why_not": proportion.why_not,
        }

    rows, taxa = [], group["taxon"].values
    for index, taxon in enumerate(taxa):
        nie, niea, niep = (group[name].values[..., index].ravel() for name in TAXON_EFFECTS)
        p_larger = np.nan if np.isnan(niep).any() else np.mean(np.abs(niep) > np.abs(niea))
        rows.append(summarise_effect(result.table.at[taxon, "nie"], nie, p_larger))
    rows.append(summarise_effect(result.effects["nie"], group["nie_total"].values.ravel(), np.nan))
    return pd.DataFrame(rows, pd.Index([*taxa, ALL_TAXA], name="taxon"))


def _compute_quantiles(values: np.ndarray, level: float) -> tuple[float, float, float]:
    """Return the lower limit, the median and the upper limit."""
    check_level(level, values.size)
    lower, upper = compute_limits(values.ravel(), level)
    return lower, np.median(values), upper


def _iterate_effects(draws: xr.Dataset) -> Iterator[tuple[str, str, np.ndarray]]:
    for index, taxon in enumerate(draws["taxon"].values):
        for effect in TAXON_EFFECTS:
            yield str(taxon), effect, draws[effect].values[..., index]
    for effect in OVERALL_EFFECTS:
        yield ALL_TAXA, effect, draws[effect].values


def _get_point_estimate(result: Result, taxon: str, effect: str) -> float:
    if effect in OVERALL_EFFECTS:
        return result.effects.iloc[OVERALL_EFFECTS.index(effect)]
    return result.table.at[taxon, effect]


def _tabulate_members(
    table: Callable[..., pd.DataFrame], results: Results, bootstrap: Any, posterior: Any
) -> pd.DataFrame:
    members = split_by_member(results, bootstrap, posterior).items()
    tables = {name: table(*m) for name, m in members if m[1] is not None or m[2] is not None}
    if not tables:
        raise InputError(f"bootstrap and posterior hold no draws for any of {list(results)}.")
    return pd.concat(tables, names=["result"])
