"""A chord diagram of the mediators of several outcomes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Polygon, Wedge

from cramed_prob.core.validation import check_integer
from cramed_prob.plots import canvas
from cramed_prob.plots.canvas import BLACK, GREY, PALETTE
from cramed_prob.plots.labels import Labeller, Labels, create_labeller
from cramed_prob.plots.scales import compute_negative_log10
from cramed_prob.plots.taxon_selection import convert_to_results
from cramed_prob.results.overview import tabulate_findings
from cramed_prob.results.result import Result, Results

_MAX_WIDTH = 10.0  # of -log10 p, so that one link cannot dominate the others
_NAME_LENGTH = 26
_FONT_SIZE = 7

type Node = tuple[str, str]  # kind and name: a taxon and an outcome may have the same name


@canvas.apply_style
def chord(results: Results | Result, *, max_count: int = 50, labels: Labels = None) -> Figure:
    """Plot a chord diagram from the exposure through the mediators to each outcome.

    A ribbon's width is -log10 of its path's p-value, up to 10. With several results, only links
    with ``q_overall <= fdr`` are drawn.

    Parameters
    ----------
    results : Results or Result
        From ``mediate_many`` or ``mediate``.
    max_count : int, default 50
        Maximum number of taxa, from 1 to 1,000. Those with the smallest ``q`` are shown.
    labels : dict, optional
        Your own text for any taxon, the exposure or any member, by name.

    Returns
    -------
    matplotlib.figure.Figure
        The diagram, or only a heading if no mediator was selected.

    Examples
    --------
    >>> cp.plots.chord(results).savefig("chord.png")
    """
    results = convert_to_results(results)
    check_integer("max_count", max_count, 1, 1000)
    labeller = create_labeller(results, labels)
    rows = tabulate_findings(results).rename_axis("taxon").reset_index()
    if rows.empty:
        figure, (axes,) = canvas.create_panels(1, 0.1, width=3.6, bottom=0.05)
        axes.set_axis_off()
        scope = "for this outcome" if len(results) == 1 else "across all outcomes (q_overall)"
        canvas.add_heading(figure, f"No mediator was selected {scope}")
        return figure
    mediator_count = rows["taxon"].nunique()
    rows = rows[rows["taxon"].isin(rows.sort_values(["q", "p"])["taxon"].unique()[:max_count])]
    order = {str(name): index for index, name in enumerate(results)}
    rows = rows.sort_values("member", key=lambda members: members.map(order), kind="stable")
    exposure = ("exposure", next(iter(results.values())).study.contrast.column)
    links, names = _build_links(rows, exposure), _build_node_names(rows, exposure, labeller)
    colours = {exposure: GREY} | {
        ("outcome", member): PALETTE[index % len(PALETTE)]
        for index, member in enumerate(rows["member"].unique())
    }

    side, label_width = canvas.WIDTH, canvas.measure_text_width(names.values(), _FONT_SIZE) + 0.1
    margins = {"left": 0, "right": 0, "top": 0.35, "bottom": 0}
    figure, (axes,) = canvas.create_panels(1, side, width=side, columns=1, gap=(0, 0), **margins)
    limit = 1.08 / max(0.25, 1 - 2 * label_width / side)
    axes.set(xlim=(-limit, limit), ylim=(-limit, limit), aspect="equal")
    axes.set_axis_off()
    end_angles = _draw_nodes(axes, links, names, colours)
    for taxon, other in links:
        outline = _build_ribbon(end_angles[taxon, other], end_angles[other, taxon])
        alpha = 0.25 if other == exposure else 0.6
        ribbon = Polygon(outline, facecolor=colours[other], alpha=alpha, edgecolor="white", lw=0.4)
        axes.add_patch(ribbon).set_label(f"{taxon[1]} / {other[1]}")
    is_truncated = mediator_count > max_count
    suffix = f"\nThe top {max_count} of {mediator_count} mediators" if is_truncated else ""
    key = "Grey: exposure → taxon. Coloured: taxon → outcome."
    canvas.add_heading(figure, f"{key} Width: -log₁₀ p, up to {_MAX_WIDTH:g}.{suffix}")
    return figure


def _build_links(rows: pd.DataFrame, exposure: Node) -> dict[tuple[Node, Node], float]:
    """Return the ribbon widths from each taxon to the exposure and to its outcomes."""
    p_exposure = rows.groupby("taxon", sort=False)["p_exposure"].min()
    p = {(("taxon", taxon), exposure): value for taxon, value in p_exposure.items()}
    for taxon, member, value in rows[["taxon", "member", "p_outcome"]].to_numpy():
        p[("taxon", taxon), ("outcome", member)] = value
    widths = np.minimum(compute_negative_log10(np.array(list(p.values()))), _MAX_WIDTH)
    return dict(zip(p, widths, strict=True))


def _build_node_names(rows: pd.DataFrame, exposure: Node, labeller: Labeller) -> dict[Node, str]:
    """Return the labels in clockwise order. Outcomes are reversed to reduce crossings."""
    taxa, members = rows["taxon"].unique().tolist(), rows["member"].unique().tolist()[::-1]
    names = {exposure: labeller.label_name(exposure[1], _NAME_LENGTH)}
    for taxon, label in zip(taxa, labeller.label_taxa(taxa), strict=True):
        names["taxon", taxon] = label
    return names | {("outcome", name): labeller.label_name(name, _NAME_LENGTH) for name in members}


def _draw_nodes(
    axes: Axes,
    links: dict[tuple[Node, Node], float],
    names: dict[Node, str],
    colours: dict[Node, str],
) -> dict[tuple[Node, Node], tuple[float, float]]:
    """Draw the arcs and their names; return the angles of each ribbon's end at each node."""
    nodes = list(names)
    widths = links | {(second, first): width for (first, second), width in links.items()}
    gap = min(0.05, 2.2 / len(nodes))
    unit = (2 * np.pi - gap * len(nodes)) / sum(widths.values())
    font_size = _FONT_SIZE if len(nodes) < 40 else _FONT_SIZE - 1
    angle, end_angles = np.pi, {}
    for index, node in enumerate(nodes):
        start = angle
        for other in (nodes[index:] + nodes[:index])[::-1]:
            if (node, other) in widths:
                end_angles[node, other] = angle, angle - unit * widths[node, other]
                angle = end_angles[node, other][1]
        low, high = np.degrees([angle, start])
        axes.add_patch(Wedge((0, 0), 1.05, low, high, width=0.04, fc=colours.get(node, BLACK)))
        middle = (start + angle) / 2
        x, y = 1.08 * np.cos(middle), 1.08 * np.sin(middle)
        label = axes.text(x, y, names[node], rotation_mode="anchor", va="center", size=font_size)
        label.set(rotation=np.degrees(middle), weight="normal" if node[0] == "taxon" else "bold")
        if x < 0:  # so that the text is not upside down
            label.set(rotation=np.degrees(middle) + 180, ha="right")
        angle -= gap
    return end_angles


def _build_ribbon(first: tuple[float, float], second: tuple[float, float]) -> np.ndarray:
    """Return the vertices of two unit-circle arcs joined by quadratic Bezier curves."""
    arc, other_arc = (np.exp(1j * np.linspace(*angles, 12)) for angles in (first, second))
    t = np.linspace(0, 1, 30)
    curves = [(1 - t) ** 2 * a[-1] + t**2 * b[0] for a, b in ((arc, other_arc), (other_arc, arc))]
    outline = np.concatenate([arc, curves[0], other_arc, curves[1]])
    return np.column_stack([outline.real, outline.imag])
