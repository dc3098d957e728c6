"""The effects and their intervals."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cramed_prob.analysis.intervals import collect_intervals
from cramed_prob.plots import canvas
from cramed_prob.plots.canvas import BLACK, BLUE, GREY, VERMILION
from cramed_prob.plots.labels import Labeller, Labels
from cramed_prob.plots.scales import SYMLOG_SUFFIX, compute_linear_threshold, set_effect_axis
from cramed_prob.plots.taxon_selection import select_taxa
from cramed_prob.results import formatting
from cramed_prob.results.draws import Taxa
from cramed_prob.results.interval_table import build_method_labels
from cramed_prob.results.result import Result
from cramed_prob.results.tables import OVERALL_LABELS

_TITLES = {
    "nie": "Indirect effect\n(NIE)",
    "niea": "Via abundance\n(NIEA)",
    "niep": "Via presence\n(NIEP)",
}
_MARKERS = {"estimate": (BLACK, "o"), "bootstrap": (BLUE, "o"), "posterior": (VERMILION, "s")}
_MAX_SETS = 5
_VALUE_COLUMNS = ["estimate", "lower", "upper"]


@canvas.apply_style
def forest(
    result: Result,
    bootstrap: xr.Dataset | None = None,
    posterior: xr.DataTree | None = None,
    *,
    taxa: Taxa = None,
    level: float = 0.95,
    log: bool | None = None,
    labels: Labels = None,
) -> Figure:
    """Plot each mediator's NIE, NIEA and NIEP, with intervals from either kind of draws.

    The result's own 95% intervals of the NIE are shown unless draws of the same kind replace
    them. A taxon that was not selected has a hollow marker, and one outside the outcome model has
    a dagger after its name. Without ``taxa``, the top 5 of ``result.mediator_sets`` follow.

    Parameters
    ----------
    result : Result
        From ``mediate``, or one member of ``Results``.
    bootstrap : xarray.Dataset, optional
        From ``bootstrap``, for the same result.
    posterior : xarray.DataTree, optional
        From ``sample_posterior``, for the same result.
    taxa : list of str or str, optional
        Taxa to show. By default the top 60 of ``result.default_taxa``.
    level : float, default 0.95
        Confidence level of the intervals from draws, in (0, 1).
    log : bool, optional
        Whether to use a symmetric log axis. By default, if the NIEs differ more than 50-fold.
    labels : dict, optional
        Your own text for any taxon, the exposure, its levels or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        One panel per effect, with one row per taxon.

    Examples
    --------
    >>> cp.plots.forest(result, boot, idata).savefig("forest.png")
    """
    selection = select_taxa(result, taxa, labels)
    rows, in_model = result.table.loc[selection.taxa], result.in_model[selection.taxa].to_numpy()
    table = collect_intervals(result, bootstrap, posterior, level)
    table = table[table["taxon"].isin(selection.taxa) & table["effect"].isin(list(_TITLES))]
    is_estimated = in_model | rows.index.isin(table["taxon"])
    points = rows.loc[is_estimated, list(_TITLES)].rename_axis("taxon")
    points = points.reset_index().melt("taxon", var_name="effect", value_name="estimate")
    points = pd.concat([table, points.assign(method="estimate")], ignore_index=True)
    points = points[(points["method"] != "estimate") | ~points.duplicated(["taxon", "effect"])]
    points["row"] = rows.index.get_indexer(points["taxon"])
    points["filled"] = rows["selected"].to_numpy()[points["row"]]

    names, bottom, methods = selection.names, 0.5, build_method_labels(table)
    xlabel = selection.labeller.format_effect_label(result)
    if threshold := compute_linear_threshold(rows["nie"].to_numpy(), log):
        xlabel, bottom = xlabel + SYMLOG_SUFFIX, 0.7
    if not in_model.all():
        names = [name if flag else f"{name} †" for name, flag in zip(names, in_model, strict=True)]
        xlabel += "\n† Not in the outcome model; any interval assumes that it affects the outcome"
        bottom += 0.14
    if taxa is None and len(sets := result.mediator_sets.head(_MAX_SETS)):
        set_points = sets.rename(columns={"nie": "estimate", "nie_lower": "lower"}).assign(
            upper=sets["nie_upper"], effect="nie", method=result.interval_method or "estimate"
        )
        set_points = set_points.assign(row=len(names) + np.arange(len(sets)), filled=True)
        points = pd.concat([points, set_points], ignore_index=True)
        names = [
            *names,
            *(_format_set_label(selection.labeller, members) for members in sets["taxa"]),
        ]
    height = 0.28 if len(methods) > 1 else canvas.ROW_HEIGHT
    figure, axes = canvas.create_row_panels(names, 3, height, top=0.65, bottom=bottom)
    for panel, (effect, title) in zip(axes, _TITLES.items(), strict=True):
        panel.set_title(title)
        panel.axvline(0, color=GREY, linewidth=0.6)
        draw_intervals(panel, points[points["effect"] == effect], list(methods))
        set_effect_axis(panel, points[_VALUE_COLUMNS].to_numpy(float), threshold)
        canvas.annotate_rows(panel, ~is_estimated, "not estimated")
        canvas.annotate_rows(panel, rows[effect].isna() & is_estimated, formatting.NOT_IDENTIFIED)
    canvas.set_common_xlabel(figure, xlabel)
    canvas.add_heading(figure, selection.heading)
    add_interval_legend(figure, methods)
    return figure


@canvas.apply_style
def shares(
    result: Result,
    bootstrap: xr.Dataset | None = None,
    posterior: xr.DataTree | None = None,
    *,
    level: float = 0.95,
    labels: Labels = None,
) -> Figure:
    """Plot the decomposition of the total effect into mediators, other taxa and direct effect.

    Each term is labelled with its percentage, where ``Result.compute_proportion`` gives one.

    Parameters
    ----------
    result : Result
        From ``mediate``, or one member of ``Results``.
    bootstrap : xarray.Dataset, optional
        From ``bootstrap``, for the same result.
    posterior : xarray.DataTree, optional
        From ``sample_posterior``, for the same result.
    level : float, default 0.95
        Confidence level of the intervals from draws, in (0, 1).
    labels : dict, optional
        Your own text for any taxon, the exposure, its levels or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        A waterfall chart of the top 8 mediators, with intervals for the three overall effects.

    Examples
    --------
    >>> cp.plots.shares(result, boot).savefig("shares.png")
    """
    selection, nie = select_taxa(result, None, labels, max_count=8), result.table["nie"]
    names, steps = list(OVERALL_LABELS.values()), np.zeros(0)
    if result.mediators:
        names = [*selection.names, "Other taxa", *names]
        steps = np.append(nie[selection.taxa], nie.drop(selection.taxa).sum())
    effects = np.append(steps, result.effects[["nie", "nde", "total"]])
    starts = np.append(np.cumsum(steps) - steps, np.zeros(3))
    proportions = [result.compute_proportion(effect, level) for effect in effects]

    table = collect_intervals(result, bootstrap, posterior, level)
    table = table[table["effect"].isin(list(OVERALL_LABELS))].assign(filled=True)
    table["row"] = table["effect"].map({"nie_total": 0, "nde": 1, "total": 2}) + len(steps)
    methods = build_method_labels(table)

    texts = [
        formatting.format_number(effect)
        + ("" if proportion.why_not else f"  ({formatting.format_percent(proportion.value)})")
        for effect, proportion in zip(effects, proportions, strict=True)
    ]
    margin = max(1.25, 0.075 * max(map(len, texts)))  # inches
    figure, (axes,) = canvas.create_row_panels(names, row_height=0.26, right=margin, top=0.35)
    colours = ["#9fd8c8"] * len(steps) + ["#66c5ab", "#f3cf80", "#c8c8c8"]
    axes.barh(range(len(names)), effects, 0.7, starts, color=colours, label="effects")
    axes.axvline(0, color=GREY, linewidth=0.6)
    for row, (end, step) in enumerate(zip(np.cumsum(steps), steps, strict=True)):
        axes.plot([end, end], [row, row + 0.65], color=GREY, linewidth=0.6)
        axes.plot(end, row, ">" if step > 0 else "<" if step else "", color=BLACK, markersize=3)
    draw_intervals(axes, table, list(methods))
    for row, text in enumerate(texts):
        axes.text(1.02, row, text, va="center", transform=axes.get_yaxis_transform())
    set_effect_axis(axes, np.append(starts + effects, table[_VALUE_COLUMNS].to_numpy(float)), None)
    axes.set_xlabel(selection.labeller.format_effect_label(result))
    if proportions[-1].why_not:
        canvas.add_heading(figure, "No percentages: the total effect may be zero")
    elif any(proportion.why_not for proportion in proportions):
        canvas.add_heading(figure, "Percentages outside 0 to 100% are omitted")
    add_interval_legend(figure, methods)
    return figure


def _format_set_label(labeller: Labeller, members: list[str]) -> str:
    first_name = labeller.label_taxa(members[:1])[0]
    return f"Set: {first_name} + {len(members) - 1}"


def draw_intervals(axes: Axes, table: pd.DataFrame, methods: list[str]) -> None:
    """Draw the estimate and interval at each `row` of `table`, offset vertically by method."""
    for (method, filled), rows in table.groupby(["method", "filled"]):
        colour, marker = _MARKERS[method]
        x, y = rows[["estimate", "row"]].to_numpy(float).T
        if method in methods:
            y = y + 0.36 * (methods.index(method) - (len(methods) - 1) / 2)
            axes.hlines(y, rows["lower"], rows["upper"], colour, label=method)
        axes.plot(x, y, marker, color=colour, mfc=colour if filled else "white", label=method)


def add_interval_legend(figure: Figure, methods: dict[str, str]) -> None:
    handles = {
        f"{methods[method]} interval": Line2D([], [], color=colour, marker=marker)
        for method, (colour, marker) in _MARKERS.items()
        if method in methods
    }
    canvas.add_legend(figure, handles)
