"""The heatmap of taxa by outcomes."""

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from cramed_prob.core.validation import check_integer
from cramed_prob.plots import canvas
from cramed_prob.plots.canvas import BLACK, BLUE, LIGHT_GREY, VERMILION
from cramed_prob.plots.labels import Labels, create_labeller
from cramed_prob.plots.taxon_selection import convert_to_results
from cramed_prob.results.overview import rank_members
from cramed_prob.results.result import Result, Results

_COLOURS = LinearSegmentedColormap.from_list("", [BLUE, "white", VERMILION]).with_extremes(
    bad=LIGHT_GREY
)
_MIN_COUNT = 12  # of rows and of columns, however few have a finding
_MAX_CELL_SIZE, _MAX_HEIGHT = 0.24, 6.5  # inches
_KEY_WIDTH = 1.2  # inches
_KEY_TICKS = {-1: "1, NIE < 0", -0.5: "0.5", 0: "0", 0.5: "0.5", 1: "1, NIE > 0"}


@canvas.apply_style
def heatmap(results: Results | Result, *, max_count: int = 25, labels: Labels = None) -> Figure:
    """Plot the evidence that each taxon mediates each outcome, coloured by the sign of its NIE.

    The colour's strength is the posterior probability of mediation or, if there is none, 1 - q.
    A filled marker is a finding across all analyses, and a hollow one within its analysis only.
    Grey marks a taxon that an analysis did not keep.

    Parameters
    ----------
    results : Results or Result
        From ``mediate_many`` or ``mediate``.
    max_count : int, default 25
        Maximum number of taxa, and of outcomes, from 1 to 1,000. The strongest are shown.
    labels : dict, optional
        Your own text for any taxon or member, by name.

    Returns
    -------
    matplotlib.figure.Figure
        Taxa in rows and outcomes in columns: those with a mediator, then the next, up to 12.

    Examples
    --------
    >>> cp.plots.heatmap(results).savefig("heatmap.png")
    """
    results = convert_to_results(results)
    check_integer("max_count", max_count, 1, 1000)
    labeller, overall = create_labeller(results, labels), results.overall_mediators
    member_count = min(max_count, max(_MIN_COUNT, sum(map(bool, results.mediators.values()))))
    members = rank_members(results)[:member_count]
    values = pd.DataFrame({name: _compute_signed_evidence(results[name]) for name in members})
    is_finding = pd.DataFrame({name: values.index.isin(overall[name]) for name in members})
    is_selected = pd.DataFrame({n: values.index.isin(results[n].mediators) for n in members})
    keys = [-values.abs().max(axis=1), -is_selected.sum(axis=1), -is_finding.sum(axis=1)]
    rows = np.lexsort(keys)[: min(max_count, max(_MIN_COUNT, is_selected.any(axis=1).sum()))]

    taxon_names = labeller.label_taxa(values.index[rows])
    member_names = [labeller.label_name(str(name), 28) for name in members]
    left = canvas.measure_text_width(taxon_names) + 0.2
    bottom = canvas.measure_text_width(member_names) + 0.2
    cell_width = min(_MAX_CELL_SIZE, max(2.5, canvas.WIDTH - left - _KEY_WIDTH) / len(members))
    height = max(1.3, min(_MAX_CELL_SIZE * len(rows), _MAX_HEIGHT))
    width = max(4.6, left + cell_width * len(members) + _KEY_WIDTH)
    right = width - left - cell_width * len(members)
    margins = {"left": left, "right": right, "top": 0.65, "bottom": bottom}
    figure, (axes,) = canvas.create_panels(1, height, columns=1, width=width, gap=(0, 0), **margins)
    edges = np.arange(len(members) + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
    mesh = axes.pcolormesh(
        *edges, values.iloc[rows], cmap=_COLOURS, vmin=-1, vmax=1, edgecolors=LIGHT_GREY, lw=0.3
    )
    axes.invert_yaxis()
    axes.set_xticks(range(len(members)), member_names, rotation=90)
    axes.set_yticks(range(len(rows)), taxon_names)
    axes.tick_params(length=0, labelsize=8)
    axes.spines[:].set_visible(False)

    fdr, handles = results[members[0]].fdr, {}
    for label, mask, colour in [
        (f"q overall ≤ {fdr:g}", is_finding, BLACK),
        (f"q ≤ {fdr:g} within its analysis only", is_selected & ~is_finding, "white"),
    ]:
        y, x = np.nonzero(mask.to_numpy()[rows])
        (markers,) = axes.plot(x, y, "o", color=BLACK, mfc=colour, mew=0.6, label=label)
        if len(x):
            handles[label] = markers
    box, figure_height = axes.get_position(), figure.get_figheight()
    key = figure.add_axes(
        (box.x1 + 0.15 / width, box.y1 - 1.25 / figure_height, 0.1 / width, 1.25 / figure_height)
    )
    measure = "Probability" if results[members[0]].procedure.posterior else "1 - q"
    figure.colorbar(mesh, key).set_ticks(list(_KEY_TICKS), labels=list(_KEY_TICKS.values()))
    key.set_title(measure, loc="left", fontweight="normal")
    canvas.add_heading(
        figure,
        f"The top {len(rows):,} of {len(results.display_names):,} taxa, and {len(members):,} of "
        f"{len(results):,} analyses" + ("" if handles else "\nNo mediator was selected"),
    )
    canvas.add_legend(figure, handles)
    return figure


def _compute_signed_evidence(result: Result) -> pd.Series:
    """A taxon outside the outcome model has an NIE of 0, so its interval gives the sign."""
    table = result.table
    effect = table["nie"].where(table["nie"] != 0, table.filter(like="nie_").sum(axis=1))
    return np.sign(effect) * table.get("mediation_probability", 1 - table["q"])
