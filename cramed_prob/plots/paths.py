"""Evidence on the two paths: from the exposure to the taxa, and from the taxa to the outcome."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator
from scipy.special import ndtri

from cramed_prob.core.errors import InputError
from cramed_prob.plots import canvas, scales
from cramed_prob.plots.canvas import BLACK, BLUE, GREY, MAX_VECTOR_POINTS, VERMILION
from cramed_prob.plots.labels import Labels
from cramed_prob.plots.taxon_selection import TaxonSelection, select_taxa
from cramed_prob.results.draws import Taxa
from cramed_prob.results.formatting import NOT_IDENTIFIED
from cramed_prob.results.result import Result

_MAX_ANNOTATED_TAXA = 15
_MAX_LINEAR_SLOPE = 20  # log2 units; a larger slope selects a symmetric log axis
_LEADER_LINE = {"arrowstyle": "-", "color": GREY, "lw": 0.4, "relpos": (0, 0.5), "patchA": None}
_LABEL_STYLE: Any = {"textcoords": "axes fraction", "va": "center", "arrowprops": _LEADER_LINE}


@canvas.apply_style
def evidence(result: Result, *, taxa: Taxa = None, labels: Labels = None) -> Figure:
    """Plot every taxon's p-values for the two paths. Mediators lie at the top right.

    A resampling p-value has a lower bound, so the points of strong mediators may coincide.

    Parameters
    ----------
    result : Result
        From ``mediate``, or one member of ``Results``.
    taxa : list of str or str, optional
        Taxa to label. By default the top 15 of ``result.default_taxa``.
    labels : dict, optional
        Your own text for any taxon, the exposure, its levels or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        One panel, with -log10 p on both axes.

    Examples
    --------
    >>> cp.plots.evidence(result).savefig("evidence.png")
    """
    selection = select_taxa(result, taxa, labels, _MAX_ANNOTATED_TAXA)
    table, study = result.table, result.study
    x, y = scales.compute_negative_log10(table[["p_exposure", "p_outcome"]].to_numpy()).T
    right = canvas.measure_text_width(selection.names) + 0.45
    figure, (axes,) = canvas.create_panels(1, 2.9, right=right, top=0.55)
    handles = _draw_taxa(axes, table, x, y)
    _set_p_value_axis(
        axes, x, f"{selection.labeller.label_name(study.contrast.column, 28)} → taxon (-log₁₀ p)"
    )
    scales.set_linear_ticks(axes.yaxis, max_bins=6)
    axes.set_ylim(np.array([-0.04, 1.06]) * max(2, y.max()))
    axes.set_ylabel(f"Taxon → {selection.labeller.label_name(study.outcome_name, 28)} (-log₁₀ p)")
    _annotate_points(axes, selection, table, x, y)
    canvas.add_heading(figure, selection.heading)
    canvas.add_legend(figure, handles)
    return figure


@canvas.apply_style
def probabilities(result: Result, *, taxa: Taxa = None, labels: Labels = None) -> Figure:
    """Plot every taxon's posterior probability of mediation against its two p-values.

    The probability borrows strength from the other taxa and the p-values do not, so the two can
    disagree. The dashed lines mark p = 0.05, without adjustment.

    Parameters
    ----------
    result : Result
        From ``mediate`` with ``procedure="bayesian"``, or one member of ``Results``.
    taxa : list of str or str, optional
        Taxa to label. By default the top 15 of ``result.default_taxa``.
    labels : dict, optional
        Your own text for any taxon, the exposure, its levels or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        Two panels: the exposure's test, and zidCRT.

    Examples
    --------
    >>> cp.plots.probabilities(result).savefig("probabilities.png")
    """
    selection, table = select_taxa(result, taxa, labels, _MAX_ANNOTATED_TAXA), result.table
    if not result.procedure.posterior:
        raise InputError(
            f"result must be from procedure='bayesian'; got {result.procedure.name!r}, which has "
            "no mediation_probability. plots.evidence shows its p-values."
        )
    right = canvas.measure_text_width(selection.names) + 0.35
    figure, axes = canvas.create_panels(2, 2.5, right=right, top=0.6, gap=(0.25, 0))
    y = table["mediation_probability"].to_numpy()
    paths = {"p_exposure": "Exposure → taxon", "p_outcome": "Taxon → outcome (zidCRT)"}
    for panel, (column, title) in zip(axes, paths.items(), strict=True):
        x = scales.compute_negative_log10(table[column].to_numpy())
        handles = _draw_taxa(panel, table, x, y)
        handles["p = 0.05"] = panel.axvline(-np.log10(0.05), color=GREY, lw=0.6, linestyle="--")
        _set_p_value_axis(panel, x, "-log₁₀ p")
        panel.set(title=title, ylim=(-0.04, 1.04))
        scales.set_linear_ticks(panel.yaxis, max_bins=6)
    axes[0].set_ylabel("Posterior probability of mediation")
    axes[1].tick_params(labelleft=False)
    _annotate_points(axes[1], selection, table, x, y)
    canvas.add_heading(figure, selection.heading)
    canvas.add_legend(figure, handles)
    return figure


@canvas.apply_style
def differences(result: Result, *, taxa: Taxa = None, labels: Labels = None) -> Figure:
    """Plot the exposure's effect on each mediator's abundance and presence, as signed bars.

    The bars are the count model's slopes, with 95% Wald intervals. Unlike LDA scores, they are
    adjusted for covariates and depth. A taxon whose components are not identified has no bars.

    Parameters
    ----------
    result : Result
        From ``mediate``, or one member of ``Results``.
    taxa : list of str or str, optional
        Taxa to show. By default the top 60 of ``result.default_taxa``.
    labels : dict, optional
        Your own text for any taxon, the exposure, its levels or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        Two panels: the log2 fold change in abundance, and the log2 odds ratio of presence.

    Examples
    --------
    >>> cp.plots.differences(result).savefig("differences.png")
    """
    selection, contrast = select_taxa(result, taxa, labels), result.study.contrast
    rows = result.table.loc[selection.taxa].assign(name=selection.names)
    # With no reads in one group, only the priors divide the change between the two slopes.
    rows.loc[rows["niep"].isna(), ["alpha1", "gamma1"]] = np.nan
    rows = rows.sort_values("alpha1", ascending=False)
    figure, axes = canvas.create_row_panels(rows["name"].tolist(), 2, top=0.7, bottom=0.6)
    components = [
        ("Abundance when present", "log₂ fold change", rows["alpha1"], rows["se_alpha1"]),
        ("Presence", "log₂ odds ratio", -rows["gamma1"], rows["se_gamma1"]),
    ]
    for panel, (title, xlabel, slope, error) in zip(axes, components, strict=True):
        x, y = slope.to_numpy() / np.log(2), np.arange(len(rows))
        half_width = error.to_numpy() * ndtri(0.975) / np.log(2)
        colours = np.where(x > 0, VERMILION, BLUE)
        panel.barh(y, np.nan_to_num(x), 0.7, color=colours, label="differences")
        panel.hlines(y, x - half_width, x + half_width, BLACK, linewidth=0.7)
        panel.axvline(0, color=GREY, linewidth=0.6)
        canvas.annotate_rows(panel, rows["niep"].isna(), NOT_IDENTIFIED)
        canvas.annotate_rows(panel, rows["niep"].notna() & slope.isna(), "not modelled")
        # A boundary fit has an extreme slope and interval, which must not set a linear scale.
        limits = np.append(x, x + np.outer([-1, 1], np.minimum(half_width, 5)))
        is_log = np.any(np.abs(x) > _MAX_LINEAR_SLOPE)
        scales.set_effect_axis(panel, limits, 1.0 if is_log else None)
        panel.set(title=title, xlabel=xlabel + scales.SYMLOG_SUFFIX if is_log else xlabel)
    names = contrast.column, contrast.exposed, contrast.reference
    texts = (selection.labeller.label_name(name, 24) for name in names)
    canvas.add_heading(figure, "{} = {} against {}\n{}".format(*texts, selection.heading))
    canvas.add_legend(figure, {"lower": Patch(color=BLUE), "higher": Patch(color=VERMILION)})
    return figure


def _draw_taxa(axes: Axes, table: pd.DataFrame, x: np.ndarray, y: np.ndarray) -> dict[str, Artist]:
    """Draw one point per row of `table`, and return the legend's handles by label."""
    selected, tested = table["selected"].to_numpy(), table["tested"].to_numpy()
    handles: dict[str, Artist] = {}
    for label, mask, colour, marker in [
        ("no zidCRT", ~tested & ~selected, GREY, "|"),
        ("not selected", tested & ~selected, BLUE, "."),
        ("selected", selected, VERMILION, "D"),
    ]:
        (points,) = axes.plot(x[mask], y[mask], marker, color=colour, label=label)
        points.set_rasterized(bool(mask.sum() > MAX_VECTOR_POINTS))
        if mask.any():
            handles[f"{label} ({mask.sum():,})"] = points
    return handles


def _set_p_value_axis(axes: Axes, x: np.ndarray, label: str) -> None:
    """Fit the x axis to `x`, which holds values of -log10 p."""
    scales.set_linear_ticks(axes.xaxis, max_bins=6)
    if x.max() > 15:
        axes.set_xscale("symlog", linthresh=2)
        axes.set_xticks([0, 1, 2, 5, 20, 100, 300])
        axes.xaxis.set_major_formatter(scales.format_tick)
        axes.xaxis.set_minor_locator(NullLocator())
    axes.set(xlim=(-0.1, max(2, x.max()) * 1.1), xlabel=label)


def _annotate_points(
    axes: Axes, selection: TaxonSelection, table: pd.DataFrame, x: np.ndarray, y: np.ndarray
) -> None:
    """Name the selection's points in a column on the right, because mediators often coincide."""
    indices = table.index.get_indexer(selection.taxa)
    spacing = 1 / max(16, len(indices))
    top = min(0.97, y[indices].max() / axes.get_ylim()[1] + spacing * len(indices))
    for rank, index in enumerate(np.lexsort([-x[indices], -y[indices]])):
        point, position = (x[indices[index]], y[indices[index]]), (1.06, top - rank * spacing)
        axes.annotate(selection.names[index], point, position, **_LABEL_STYLE)
