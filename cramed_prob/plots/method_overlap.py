"""The overlap between the selections of several methods."""

from collections import Counter

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cramed_prob.core.validation import check_integer
from cramed_prob.plots import canvas
from cramed_prob.plots.canvas import BLACK, BLUE, GREY, LIGHT_GREY
from cramed_prob.plots.labels import Labeller, Labels
from cramed_prob.plots.validation import check_table
from cramed_prob.results.names import build_display_names


@canvas.apply_style
def upset(comparison: pd.DataFrame, *, max_count: int = 24, labels: Labels = None) -> Figure:
    """Plot the number of taxa selected by exactly each combination of methods (an UpSet plot).

    With several contrasts, a taxon counts once per contrast.

    Parameters
    ----------
    comparison : DataFrame
        From ``compare``. It needs the columns ``method``, ``taxon`` and ``selected``.
    max_count : int, default 24
        Maximum number of combinations, from 1 to 1,000. The largest are shown.
    labels : dict, optional
        Your own text for any method, by name.

    Returns
    -------
    matplotlib.figure.Figure
        The matrix of combinations, their sizes above it, and each method's total on the right.

    Examples
    --------
    >>> table = pd.DataFrame({"method": ["hima", "ikt"], "taxon": "taxon1", "selected": True})
    >>> cp.plots.upset(table).savefig("upset.png")
    """
    check_table("comparison", comparison, ["method", "taxon", "selected"], "compare")
    check_integer("max_count", max_count, 1, 1000)
    totals = comparison.groupby("method", sort=False)["selected"].sum()
    totals = totals.sort_values(ascending=False, kind="stable")
    keys = [key for key in ("contrast", "taxon") if key in comparison]
    by_taxon = comparison[comparison["selected"]].groupby(keys)["method"]
    sizes = Counter(tuple(sorted(totals.index.get_indexer(methods))) for _, methods in by_taxon)
    ranked = sorted(sizes, key=lambda members: (-sizes[members], -len(members), members))
    ranked = ranked[:max_count]

    methods = list(map(str, totals.index))
    width = min(canvas.WIDTH, 4.2 + 0.25 * len(ranked))
    names = Labeller(labels, build_display_names(methods)).label_taxa(methods)
    figure, (matrix,) = canvas.create_row_panels(names, top=1.9, right=1.5, width=width)
    width, height = figure.get_size_inches()
    box = matrix.get_position()
    top = figure.add_axes((box.x0, box.y1 + 0.08 / height, box.width, 1.4 / height))
    right = figure.add_axes((box.x1 + 0.1 / width, box.y0, 1.05 / width, box.height))

    columns, rows = np.arange(len(ranked)), np.arange(len(totals))
    grid = np.meshgrid(columns, rows)
    matrix.plot(grid[0].ravel(), grid[1].ravel(), "o", color=LIGHT_GREY, markersize=6)
    for column, members in enumerate(ranked):
        matrix.plot([column] * len(members), members, "o-", color=BLACK, ms=6, label="combination")
    top.bar_label(top.bar(columns, [sizes[members] for members in ranked], 0.6, color=BLUE))
    right.bar_label(right.barh(rows, totals, 0.6, color=GREY), padding=2)
    for axes in (matrix, top):
        axes.set(xlim=(-0.6, max(1, len(ranked)) - 0.4), xticks=[])
    matrix.spines["bottom"].set_visible(False)
    top.set(ylabel="Taxa", ylim=(0, 1.1 * max(sizes.values(), default=1)))
    right.set(ylim=matrix.get_ylim(), yticks=[], xlabel="Taxa selected")
    right.set_xlim(0, 1.1 * max(1, totals.max()))
    for axis in (top.yaxis, right.xaxis):
        axis.set_major_locator(MaxNLocator(3, integer=True))
    if not sizes:
        canvas.add_heading(figure, "No method selected a taxon")
    elif len(sizes) > max_count:
        canvas.add_heading(figure, f"The largest {max_count} of {len(sizes)} combinations")
    return figure
