"""The figures of the comparison. Series differ in position or marker, not only in colour."""

import fnmatch
from collections.abc import Mapping, Sequence
from itertools import batched, cycle
from pathlib import Path
from textwrap import fill

import numpy as np
import pandas as pd
from comparison_tables import FDR
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scenarios import CONFOUNDINGS, SCENARIOS, STRENGTHS

import cramed_prob as cp

type Panels = Mapping[str, Mapping[str, str]]  # title -> label of a series -> scenario

# Paul Tol's high-contrast and muted schemes.
_SERIES_COLOURS = ("#004488", "#BB5566", "#DDAA33")
_METHOD_COLOURS = "#000000 #332288 #88CCEE #44AA99 #117733 #999933 #DDCC77 #CC6677 #882255 #AA4499"
_MARKERS = "os^DvP<X>*"
_LABELS = {"recall": "Recall", "precision": "Precision", "f1": "F1", "fdr": "False discovery rate"}
_NOMINAL = {"precision": 1 - FDR, "fdr": FDR}
_PAPER_SCORES = ("recall", "precision", "f1")
_PANELS_PER_ROW = 5


def save_figures(summary: pd.DataFrame, directory: Path) -> None:
    """Save each figure for which there are results."""
    summary = summary[summary["replicates"] > 0]
    by_strength = {
        fill(f"{kind}: {description}", 24): {
            f"strength {h}": f"confounded-{kind}-h{h}" for h in STRENGTHS
        }
        for kind, description in CONFOUNDINGS.items()
    }
    layouts = {
        "zinb": (_build_panels("paper-n[12]00-*"), _PAPER_SCORES),
        "zinb-variants": (_build_panels("paper-n50-*", "paper-percell-*"), _PAPER_SCORES),
        "confounded": (by_strength, _PAPER_SCORES),
        "hurdle": (_build_panels("hurdle-*"), _PAPER_SCORES),
        "plasmodes": (_build_panels("plasmode-*"), ("recall", "fdr", "f1")),
        "nulls": (_build_panels("null-*"), ("fdr",)),
    }
    figures = {name: _plot_scores(summary, *layout) for name, layout in layouts.items()}
    for name, figure in (figures | {"time": _plot_times(summary)}).items():
        if figure is not None:
            figure.savefig(directory / f"{name}.png", dpi=120)


def _build_panels(*patterns: str) -> Panels:
    return {name: {"": name} for pattern in patterns for name in fnmatch.filter(SCENARIOS, pattern)}


def _plot_scores(summary: pd.DataFrame, panels: Panels, scores: Sequence[str]) -> Figure | None:
    """Plot `scores` in rows and `panels` in columns, with one point per method and series."""
    rows = summary[summary["scenario"].isin([s for p in panels.values() for s in p.values()])]
    if rows.empty:
        return None
    methods = [method for method in cp.METHODS if method in set(rows["method"])]
    titles = [title for title, p in panels.items() if rows["scenario"].isin(p.values()).any()]
    blocks = list(batched(titles, _PANELS_PER_ROW, strict=False))
    series_count = len(panels[titles[0]])
    panel_height = 0.6 + (0.13 + 0.04 * series_count) * len(methods)
    height = len(blocks) * (len(scores) * panel_height + 0.5) + 0.5
    figure = Figure((max(7, 1.2 + 2.3 * len(blocks[0])), height), layout="constrained")
    grid = figure.subplots(len(blocks) * len(scores), len(blocks[0]), sharey=True, squeeze=False)
    for axes, block in zip(np.split(grid, len(blocks)), blocks, strict=True):
        for unused in axes[:, len(block) :].flat:
            unused.set_axis_off()
        for column, title in zip(axes.T, block, strict=False):
            column[0].set_title(title, fontsize=10, fontweight="bold")
            for ax, score in zip(column, scores, strict=True):
                _plot_means(ax, rows, panels[title], methods, score)
    if series_count > 1:
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    counts = " to ".join(dict.fromkeys(map(str, rows["replicates"].agg(["min", "max"]))))
    note = f"Means of {counts} replicates ± 2 Monte Carlo errors. Dashed: the nominal level."
    figure.supxlabel(note, fontsize=9)
    return figure


def _plot_means(
    ax: Axes, rows: pd.DataFrame, series: Mapping[str, str], methods: list[str], score: str
) -> None:
    for index, (label, scenario) in enumerate(series.items()):
        means = rows[rows["scenario"] == scenario].set_index("method").reindex(methods)
        positions = np.arange(len(methods)) + 0.27 * (index - (len(series) - 1) / 2)
        style = {"fmt": _MARKERS[index], "color": _SERIES_COLOURS[index], "ms": 4, "elinewidth": 1}
        ax.errorbar(means[score], positions, xerr=2 * means[f"{score}_se"], label=label, **style)
    for position in range(0, len(methods), 2):
        ax.axhspan(position - 0.5, position + 0.5, color="0.95", zorder=0)
    if score in _NOMINAL:
        ax.axvline(_NOMINAL[score], color="0.3", linestyle="--", linewidth=0.8)
    ax.set(xlim=(-0.04, 1.04), ylim=(len(methods) - 0.5, -0.5), xlabel=_LABELS[score])
    ax.set_yticks(range(len(methods)), methods)
    ax.tick_params(labelsize=9, left=False)
    ax.grid(axis="x", color="0.85", linewidth=0.5)
    ax.spines[["top", "right", "left"]].set_visible(False)


def _plot_times(summary: pd.DataFrame) -> Figure | None:
    sizes = summary["scenario"].str.extract(r"^paper-n(?P<samples>[12]00)-m(?P<taxa>\d+)$")
    rows = summary.join(sizes.dropna().astype(int), how="inner").sort_values("taxa")
    if rows.empty:
        return None
    figure = Figure((8.5, 4.2), layout="constrained")
    axes = figure.subplots(1, rows["samples"].nunique(), sharey=True, squeeze=False)[0]
    lines, colours = {}, _METHOD_COLOURS.split()
    for ax, (samples, group) in zip(axes, rows.groupby("samples"), strict=True):
        for method, colour, marker in zip(cp.METHODS, cycle(colours), cycle(_MARKERS)):
            if not (times := group[group["method"] == method]).empty:
                median = times["cpu_seconds"]
                error_bars = median - times["cpu_q25"], times["cpu_q75"] - median
                style = {"color": colour, "marker": marker}
                lines[method] = ax.errorbar(times["taxa"], median, error_bars, **style)
        ax.set(xscale="log", yscale="log", xlabel="Taxa", title=f"{samples} samples")
        ax.set_xticks(ticks := group["taxa"].unique(), map(str, ticks))
        ax.set_xticks([], minor=True)
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel("CPU seconds (median and quartiles)")
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False)
    return figure
