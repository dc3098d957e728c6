"""The effects by subgroup, and the parts of an NIE with an exposure-by-taxon term."""

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from cramed_prob.analysis.intervals import collect_intervals
from cramed_prob.core.errors import InputError
from cramed_prob.plots import canvas
from cramed_prob.plots.effects import add_interval_legend, draw_intervals
from cramed_prob.plots.labels import Labels, create_labeller
from cramed_prob.plots.scales import set_effect_axis
from cramed_prob.plots.taxon_selection import check_single_result
from cramed_prob.results.conditional_tables import (
    INTERACTION_LABELS,
    select_interaction_rows,
    select_subgroup_rows,
)
from cramed_prob.results.interval_table import ALL_TAXA, build_method_labels, format_effect_name
from cramed_prob.results.result import Result
from cramed_prob.results.tables import OVERALL_LABELS

_MAX_TAXA = 25

type Panels = dict[str, list[tuple[str, str]]]  # by title: each row's taxon and effect


@canvas.apply_style
def interactions(
    result: Result,
    bootstrap: xr.Dataset | None = None,
    posterior: xr.DataTree | None = None,
    *,
    level: float = 0.95,
    labels: Labels = None,
) -> Figure:
    """Plot the NIE, the pure indirect effect and the mediated interaction of taxa with a term.

    Parameters
    ----------
    result : Result
        From ``mediate``, with an exposure-by-taxon term.
    bootstrap : xarray.Dataset, optional
        From ``bootstrap``, for the same result.
    posterior : xarray.DataTree, optional
        From ``sample_posterior``, for the same result.
    level : float, default 0.95
        Confidence level of the intervals from draws, in (0, 1).
    labels : dict, optional
        Your own text for any taxon or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        One panel per effect, with rows for up to 25 mediators and taxa with a significant term.

    Examples
    --------
    >>> study = cp.simulate.paper_design(60, 25)
    >>> roles = {"exposure": "exposure", "outcome": "outcome", "depth": "depth"}
    >>> modified = cp.mediate(study.counts, study.metadata, **roles, interaction=True)
    >>> cp.plots.interactions(modified).savefig("interactions.png")
    """
    check_single_result(result)
    if result.interactions is None:
        raise InputError(
            "result has no exposure-by-taxon term. Call mediate with interaction=True."
        )
    taxa = select_interaction_rows(result, _MAX_TAXA)["taxon"].unique().tolist()
    titles = {"nie": "Indirect effect (NIE)", **INTERACTION_LABELS}
    panels = {title: [(taxon, effect) for taxon in taxa] for effect, title in titles.items()}
    labeller = create_labeller(result, labels)
    table = collect_intervals(result, bootstrap, posterior, level)
    return _draw_panels(
        table, labeller.label_taxa(taxa), panels, labeller.format_effect_label(result)
    )


@canvas.apply_style
def subgroups(
    result: Result,
    bootstrap: xr.Dataset | None = None,
    posterior: xr.DataTree | None = None,
    *,
    level: float = 0.95,
    labels: Labels = None,
) -> Figure:
    """Plot the effects in each level of the effect modifier, and their differences.

    Parameters
    ----------
    result : Result
        From ``mediate``, with an ``effect_modifier``.
    bootstrap : xarray.Dataset, optional
        From ``bootstrap``, for the same result.
    posterior : xarray.DataTree, optional
        From ``sample_posterior``, for the same result.
    level : float, default 0.95
        Confidence level of the intervals from draws, in (0, 1).
    labels : dict, optional
        Your own text for any taxon or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        One panel per level and per difference, with rows for the overall effects and for the top
        25 mediators.

    Examples
    --------
    >>> study = cp.simulate.paper_design(60, 25)
    >>> roles = {"exposure": "exposure", "outcome": "outcome", "depth": "depth"}
    >>> metadata = study.metadata.assign(sex=["F", "M", "M"] * 20)
    >>> modified = cp.mediate(study.counts, metadata, **roles, effect_modifier="sex")
    >>> cp.plots.subgroups(modified).savefig("subgroups.png")
    """
    check_single_result(result)
    if result.subgroups is None:
        raise InputError("result has no subgroups. Call mediate with effect_modifier=...")
    rows, labeller = select_subgroup_rows(result, _MAX_TAXA), create_labeller(result, labels)
    keys = rows[["taxon", "effect"]].drop_duplicates().to_numpy()
    names = [
        OVERALL_LABELS[effect] if taxon == ALL_TAXA else labeller.label_taxa([taxon])[0]
        for taxon, effect in keys
    ]
    modifier = labeller.label_name(str(result.study.interactions.modifier), 20)
    panels = {
        f"{modifier}\n{canvas.wrap_label(subgroup, 16)}": [
            (taxon, format_effect_name(effect, subgroup)) for taxon, effect in keys
        ]
        for subgroup in rows["subgroup"].unique()
    }
    table = collect_intervals(result, bootstrap, posterior, level)
    return _draw_panels(table, names, panels, labeller.format_effect_label(result))


def _draw_panels(intervals: pd.DataFrame, names: list[str], panels: Panels, xlabel: str) -> Figure:
    """Draw the rows of `intervals` that each panel lists, on a common axis."""
    tables = [
        pd.DataFrame(keys, columns=["taxon", "effect"])
        .assign(row=range(len(keys)), filled=True)
        .merge(intervals)
        for keys in panels.values()
    ]
    joined = pd.concat(tables)
    methods, width = build_method_labels(joined), max(canvas.WIDTH, 2 + 1.4 * len(panels))
    figure, axes = canvas.create_row_panels(names, len(panels), 0.28, top=0.7, width=width)
    for panel, title, table in zip(axes, panels, tables, strict=True):
        panel.set_title(title)
        panel.axvline(0, color=canvas.GREY, linewidth=0.6)
        draw_intervals(panel, table, list(methods))
        set_effect_axis(panel, joined[["estimate", "lower", "upper"]].to_numpy(float), None)
    canvas.set_common_xlabel(figure, xlabel)
    add_interval_legend(figure, methods)
    return figure
