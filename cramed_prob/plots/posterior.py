"""The posterior of each taxon's effects."""

import math

import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.plots import canvas
from cramed_prob.plots.canvas import BLACK, BLUE, GREEN, GREY, ORANGE, VERMILION
from cramed_prob.plots.labels import Labels
from cramed_prob.plots.scales import set_linear_ticks
from cramed_prob.plots.taxon_selection import MAX_FACETS, TaxonSelection, select_taxa
from cramed_prob.results.draws import Taxa, check_origin, get_posterior_group
from cramed_prob.results.formatting import NOT_IDENTIFIED, format_percent
from cramed_prob.results.result import Result

_LINE_STYLES = {
    "nie": ("NIE", BLACK, "-"),
    "niea": ("via abundance", GREEN, "--"),
    "niep": ("via presence", ORANGE, "-."),
}
_MAX_POINTS = 1000
_TAIL_QUANTILES = [0.002, 0.998]


@canvas.apply_style
def densities(
    result: Result, posterior: xr.DataTree, *, taxa: Taxa = None, labels: Labels = None
) -> Figure:
    """Plot the posterior densities of NIE, NIEA and NIEP, each scaled to a maximum of 1.

    Parameters
    ----------
    result : Result
        From ``mediate``, or one member of ``Results``.
    posterior : xarray.DataTree
        From ``sample_posterior``, for the same result.
    taxa : list of str or str, optional
        Taxa to show. By default the top 12 of ``result.default_taxa``.
    labels : dict, optional
        Your own text for any taxon, the exposure, its levels or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        One panel per taxon. It shows only the NIE if the components are not identified.

    Examples
    --------
    >>> cp.plots.densities(result, idata).savefig("densities.png")
    """
    selection, group = _select_sampled_taxa(result, posterior, taxa, labels)
    xlabel, handles = selection.labeller.format_effect_label(result), {}
    figure, axes = canvas.create_facets(selection, xlabel, "Relative density")
    for panel, taxon in zip(axes, selection.taxa, strict=True):
        panel.axvline(0, color=GREY, linewidth=0.6)
        panel.set(ylim=(0, 1.05), yticks=[0, 1])
        for effect, (label, colour, style) in _LINE_STYLES.items():
            values = group[effect].sel(taxon=taxon).values.ravel()
            if np.isnan(values).any():
                canvas.annotate_corner(panel, f"components {NOT_IDENTIFIED}")
                panel.set_ylim(0, 1.2)
                break
            x, density = _estimate_density(values)
            (handles[label],) = panel.plot(x, density, style, color=colour, label=effect)
            panel.fill_between(x, density, color=colour, alpha=0.1, linewidth=0)
        set_linear_ticks(panel.xaxis, max_bins=3)
    canvas.add_legend(figure, handles)
    return figure


@canvas.apply_style
def joint(
    result: Result, posterior: xr.DataTree, *, taxa: Taxa = None, labels: Labels = None
) -> Figure:
    """Plot the joint posterior draws of the NIEP against the NIEA.

    The components cancel on the dashed line. The percentage is the posterior probability that the
    NIEP exceeds the NIEA in absolute value.

    Parameters
    ----------
    result : Result
        From ``mediate``, or one member of ``Results``.
    posterior : xarray.DataTree
        From ``sample_posterior``, for the same result.
    taxa : list of str or str, optional
        Taxa to show. By default the top 12 of ``result.default_taxa``.
    labels : dict, optional
        Your own text for any taxon, the exposure, its levels or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        One panel per taxon. It is empty if the components are not identified.

    Examples
    --------
    >>> cp.plots.joint(result, idata).savefig("joint.png")
    """
    selection, group = _select_sampled_taxa(result, posterior, taxa, labels)
    axis_labels = "Via abundance (NIEA)", "Via presence (NIEP)"
    figure, axes = canvas.create_facets(selection, *axis_labels, height=1.5)
    handles: dict[str, Line2D] = {}
    for panel, taxon in zip(axes, selection.taxa, strict=True):
        x, y = (group[effect].sel(taxon=taxon).values.ravel() for effect in ("niea", "niep"))
        if np.isnan(y).any():
            canvas.annotate_centre(panel, f"components\n{NOT_IDENTIFIED}")
            panel.set(xticks=[], yticks=[])
            continue
        step = math.ceil(len(x) / _MAX_POINTS)
        panel.plot(x[::step], y[::step], ".", color=BLUE, alpha=0.25, mew=0, label="draws")
        (handles["median"],) = panel.plot(np.median(x), np.median(y), "D", color=VERMILION)
        panel.axhline(0, color=GREY, linewidth=0.6)
        panel.axvline(0, color=GREY, linewidth=0.6)
        handles["NIE = 0"] = panel.axline((0, 0), slope=-1, color=GREY, lw=0.8, linestyle="--")
        panel.set_xlim(_compute_axis_limits(x))
        panel.set_ylim(_compute_axis_limits(y if y.any() else np.append(x, -x), top_margin=0.2))
        text = f"presence larger: {format_percent(np.mean(np.abs(y) > np.abs(x)))}"
        canvas.annotate_corner(panel, text if y.any() else "presence is not modelled")
        set_linear_ticks(panel.xaxis, panel.yaxis, max_bins=3)
    canvas.add_legend(figure, handles)
    return figure


def _select_sampled_taxa(
    result: Result, posterior: xr.DataTree, taxa: Taxa, labels: Labels
) -> tuple[TaxonSelection, xr.Dataset]:
    """Return the taxa to show and their draws. The default skips taxa that have no draws."""
    selection, group = select_taxa(result, taxa, labels, MAX_FACETS), get_posterior_group(posterior)
    check_origin(result, None, posterior)
    sampled, index = group["taxon"].values.tolist(), result.table.index
    if missing := format_names(taxon for taxon in selection.taxa if taxon not in sampled):
        if taxa is not None:
            raise InputError(f"taxa {missing} are not in posterior. Pass them to sample_posterior.")
        top_taxa = index[index.isin(sampled)][: len(selection.taxa)].tolist()
        selection = select_taxa(result, top_taxa, labels)._replace(
            heading="The top taxa with draws"
        )
    return selection, group


def _estimate_density(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a grid and the density, with maximum 1 and trimmed tails. A constant is a spike."""
    low, high = np.quantile(values, _TAIL_QUANTILES)
    if low == high:
        return np.array([low, low]), np.array([0.0, 1.0])
    scaled = (values[(low <= values) & (values <= high)] - low) / (high - low)
    grid, density, _ = array_stats.kde(scaled, bound_correction=False, custom_lims=(-0.1, 1.1))
    return low + grid * (high - low), density / density.max()


def _compute_axis_limits(values: np.ndarray, top_margin: float = 0.0) -> tuple[float, float]:
    """Return axis limits that include zero and `values`, except for their extreme tails."""
    low, high = np.quantile(values, _TAIL_QUANTILES)
    low, high = min(low, 0.0), max(high, 0.0)
    extent = high - low or 1.0
    return low - 0.08 * extent, high + (0.08 + top_margin) * extent
