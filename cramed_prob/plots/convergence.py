"""Convergence diagnostics of the posterior's chains."""

import math

import numpy as np
import scipy
import xarray as xr
from matplotlib.figure import Figure

from cramed_prob.plots import canvas
from cramed_prob.plots.canvas import BLACK, BLUE, GREY, PALETTE, VERMILION
from cramed_prob.plots.labels import Labeller, Labels
from cramed_prob.plots.scales import set_linear_ticks
from cramed_prob.posterior.convergence import MAX_R_HAT, MIN_ESS, diagnostics
from cramed_prob.results.draws import check_origin, get_posterior_group
from cramed_prob.results.names import build_display_names
from cramed_prob.results.result import Result

_MAX_TRACE_POINTS = 500
_TITLES = {"nie_total": "NIE of all taxa", "total": "Total effect"}
_LINE_STYLES = ("-", "--", "-.", ":")


@canvas.apply_style
def sampler(
    posterior: xr.DataTree, result: Result | None = None, *, labels: Labels = None
) -> Figure:
    """Plot R-hat and bulk ESS of each effect, and the chains of the two with the largest R-hat.

    If the chains have converged, each one's ranks are uniform and its ECDF difference stays near
    zero. Effects that are constant or not identified are omitted.

    Parameters
    ----------
    posterior : xarray.DataTree
        From ``sample_posterior``.
    result : Result, optional
        The result that was sampled. It gives the display names, which draws saved in format 1 lack.
    labels : dict, optional
        Your own text for any taxon, by name.

    Returns
    -------
    matplotlib.figure.Figure
        Six panels: R-hat and ESS, two trace plots and two rank plots.

    Examples
    --------
    >>> cp.plots.sampler(idata, result).savefig("sampler.png")
    """
    table, group = diagnostics(posterior), get_posterior_group(posterior)
    draws = [
        group[effect].sel(taxon=taxon) if "taxon" in group[effect].dims else group[effect]
        for taxon, effect in zip(table["taxon"], table["effect"], strict=True)
    ]
    table = table[[np.ptp(effect_draws.values) > 0 for effect_draws in draws]]
    figure, axes = canvas.create_panels(6, 1.35, columns=3, top=0.8, left=0.75, gap=(0.8, 1.0))
    failed, x = ~table["converged"].to_numpy(), np.arange(1, len(table) + 1)
    for panel, values, threshold, title in [
        (axes[0], table["r_hat"].to_numpy(), MAX_R_HAT, "R-hat"),
        (axes[3], table["ess_bulk"].to_numpy(), MIN_ESS, "Bulk ESS"),
    ]:
        panel.plot(x[~failed], values[~failed], ".", color=BLUE, label="converged")
        panel.plot(x[failed], values[failed], "x", color=VERMILION, label="not converged")
        panel.axhline(threshold, color=BLACK, linestyle="--", linewidth=0.7, label="threshold")
        panel.set(title=title, xlabel="Effect")

    taxa = group["taxon"].values.tolist()
    if result is not None:
        check_origin(result, None, posterior)
        display_names = result.display_names
    elif "constant_data" in posterior.children:
        display_names = posterior["constant_data"]["taxon_name"].to_series()
    else:
        display_names = build_display_names(taxa)
    names = [
        canvas.wrap_label(name, 22) for name in Labeller(labels, display_names).label_taxa(taxa)
    ]
    grid, largest = np.linspace(0, 1, 101), table.nlargest(2, "r_hat").itertuples()
    for row, trace, ecdf in zip(largest, axes[1::3], axes[2::3], strict=False):
        values, title = draws[row.Index].values, _TITLES.get(row.effect, row.effect.upper())
        if "taxon" in draws[row.Index].coords:
            title += f" of\n{names[taxa.index(row.taxon)]}"
        thinned = np.arange(0, values.shape[1], math.ceil(values.shape[1] / _MAX_TRACE_POINTS))
        ecdf.axhline(0, color=GREY, linewidth=0.6)
        # The pooled ECDF is not uniform if draws are tied, as at an NIE of 0.
        ranks = scipy.stats.rankdata(values).reshape(*values.shape, 1) / values.size
        ecdfs = (ranks <= grid).mean(1)
        for chain, difference in enumerate(ecdfs - ecdfs.mean(0)):
            colour, style = PALETTE[chain % len(PALETTE)], _LINE_STYLES[chain % len(_LINE_STYLES)]
            trace.plot(thinned, values[chain, thinned], color=colour, linewidth=0.4, alpha=0.8)
            ecdf.plot(grid, difference, style, color=colour, lw=0.9)
        trace.set(title=title, xlabel="Draw")
        ecdf.set(title="Ranks by chain", xlabel="Rank", ylabel="ECDF minus pooled")
    for panel in axes:
        set_linear_ticks(panel.xaxis, panel.yaxis)
    divergence_count = int(posterior["sample_stats"]["diverging"].sum())
    canvas.add_heading(figure, f"{divergence_count:,} of {group['nde'].size:,} draws diverged")
    canvas.add_legend(figure, {str(line.get_label()): line for line in axes[0].lines})
    return figure
