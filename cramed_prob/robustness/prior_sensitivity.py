"""`prior_sensitivity`: the change in the posterior under alternative priors."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr

from cramed_prob.analysis.intervals import intervals
from cramed_prob.analysis.posterior import sample_posterior
from cramed_prob.core.errors import InputError, format_names
from cramed_prob.core.validation import check_level
from cramed_prob.models.mediator import MEDIATOR_SCALE_FIELDS
from cramed_prob.posterior.convergence import diagnostics
from cramed_prob.posterior.priors import Priors, deserialize_priors
from cramed_prob.results.draws import (
    Taxa,
    check_origin,
    get_posterior_group,
    split_by_member,
)
from cramed_prob.results.interval_table import ALL_TAXA
from cramed_prob.results.result import Result, Results


def prior_sensitivity(
    result: Result | Results,
    posterior: xr.DataTree | Mapping[str, xr.DataTree] | None = None,
    *,
    priors: Mapping[str, Priors] | None = None,
    taxa: Taxa = None,
    level: float = 0.95,
    progress: bool = True,
) -> pd.DataFrame | dict[str, pd.DataFrame]:
    """Sample the posterior under alternative priors, and compare each effect with the baseline.

    Parameters
    ----------
    result : Result or Results
        From ``mediate`` or ``mediate_many``.
    posterior : xarray.DataTree or dict, optional
        The baseline, from ``sample_posterior``. The other runs use its seed and its numbers of
        chains and draws. By default it is sampled first.
    priors : dict of str to Priors, optional
        The alternatives, by name. By default ``"narrower"`` and ``"wider"``, which halve and double
        the baseline's scales, and ``"sparser"``, with ``expected_taxa`` and
        ``moved_inclusion`` divided by 5.
    taxa : list of str or str, optional
        Taxa to compare. By default those of ``posterior`` or, without one, the mediators or else
        the top-ranked taxon.
    level : float, default 0.95
        Probability of the credible intervals, in (0, 1).
    progress : bool, default True
        Show a progress bar for any step that takes over two seconds.

    Returns
    -------
    DataFrame or dict
        One row per taxon, effect and prior, with the median ``estimate``, ``lower``, ``upper`` and
        ``converged``. ``shift`` is the change in the median and ``width`` the interval's width,
        both relative to the width of the baseline's interval. ``mediation_probability`` is the
        taxon's under that prior; for ``"(all)"``, that any taxon mediates. For ``Results``, a dict
        by member.

    Examples
    --------
    >>> wide = cp.Priors(outcome=cp.OutcomePriors(slab=1.0))
    >>> table = cp.prior_sensitivity(result, idata, priors={"wide": wide}, taxa="taxon1")
    >>> table.query("effect == 'nie'")["prior"].tolist()
    ['baseline', 'wide']
    """
    if not isinstance(priors, Mapping | None):
        raise InputError(f"priors must map names to Priors; got a {type(priors).__name__}.")
    has_valid_values = priors and all(isinstance(value, Priors) for value in priors.values())
    if priors is not None and ("baseline" in priors or not has_valid_values):
        types = {name: type(value).__name__ for name, value in priors.items()}
        raise InputError(f"priors must map names other than 'baseline' to Priors; got {types}.")
    check_level(level)

    def compare_posteriors(member: Result, baseline: Any) -> pd.DataFrame:
        check_origin(member, None, baseline)
        sample = partial(sample_posterior, member, progress=progress)
        if baseline is None:
            default_taxa = member.mediators or member.table.index[0]
            baseline = sample(taxa=default_taxa if taxa is None else taxa)
        group = get_posterior_group(baseline)
        names = sampled_names = group["taxon"].values.tolist()
        if taxa is not None:
            names = member.study.taxa[member.get_taxon_indices(taxa)].tolist()
        if missing := [name for name in names if name not in sampled_names]:
            raise InputError(f"taxa {format_names(missing)} are not in posterior.taxon.")
        sample = partial(sample, chains=group.sizes["chain"], draws=group.sizes["draw"])
        sample = partial(sample, taxa=names, seed=baseline.attrs["seed"], log_likelihood=False)
        baseline_priors = deserialize_priors(baseline.attrs["priors"])
        if "all_taxa" not in baseline.children:
            warnings.warn(
                "posterior was drawn from the outcome model of an earlier release. The baseline "
                "is sampled again from the present one, with the same scales.",
                stacklevel=3,
            )
            baseline = sample(priors=baseline_priors)
        tables = {"baseline": _summarise_posterior(member, baseline, level)}
        for name, alternative in (priors or _build_alternatives(baseline_priors)).items():
            tables[name] = _summarise_posterior(member, sample(priors=alternative), level)
        return _compare_with_baseline(tables)

    if isinstance(result, Results):
        members = split_by_member(result, None, posterior).items()
        return {name: compare_posteriors(member, tree) for name, (member, _, tree) in members}
    return compare_posteriors(result, posterior)


def _build_alternatives(baseline: Priors) -> dict[str, Priors]:
    mediator, outcome = baseline.mediator, baseline.outcome

    def scale_priors(factor: float) -> Priors:
        mediator_scales = {name: factor * getattr(mediator, name) for name in MEDIATOR_SCALE_FIELDS}
        scales = {name: factor * getattr(outcome, name) for name in ("fixed", "slab", "sigma")}
        return Priors(replace(mediator, **mediator_scales), replace(outcome, **scales))

    sparse_outcome = replace(
        outcome,
        expected_taxa=outcome.expected_taxa / 5,
        moved_inclusion=outcome.moved_inclusion / 5,
    )
    sparse = Priors(mediator, sparse_outcome)
    return {"narrower": scale_priors(0.5), "wider": scale_priors(2.0), "sparser": sparse}


def _summarise_posterior(result: Result, posterior: Any, level: float) -> pd.DataFrame:
    """Return the intervals, with the median as the estimate: the result's ignores the priors."""
    table = intervals(result, posterior=posterior, level=level)
    table = table.merge(diagnostics(posterior), on=["taxon", "effect"])
    draws = get_posterior_group(posterior)
    probabilities = draws["is_mediator"].mean(["chain", "draw"]).to_series()
    probabilities[ALL_TAXA] = float((draws["mediator_count"] > 0).mean())
    table["mediation_probability"] = table["taxon"].map(probabilities)
    return table.assign(estimate=table["median"]).set_index(["taxon", "effect"])


def _compare_with_baseline(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the rows of the alternatives' effects, grouped by effect, with shifts and widths."""
    effects = list(tables.values())[-1].index  # the baseline can have further taxa
    table = pd.concat(tables, names=["prior"]).reset_index("prior").loc[effects]
    baseline = tables["baseline"].reindex(table.index)
    width = baseline["upper"] - baseline["lower"]
    # An NIEP that the model fixes at 0 has zero width under any prior.
    table["shift"] = ((table["estimate"] - baseline["estimate"]) / width).mask(width == 0, 0.0)
    table["width"] = ((table["upper"] - table["lower"]) / width).mask(width == 0, 1.0)
    columns = ["prior", "estimate", "lower", "upper", "shift", "width", "converged"]
    return table[[*columns, "mediation_probability"]].reset_index()
