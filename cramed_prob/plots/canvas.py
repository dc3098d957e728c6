"""The style, layout and annotations common to all figures."""

import functools
import io
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from cramed_prob.plots.taxon_selection import TaxonSelection

# Okabe and Ito's palette, which is distinguishable under colour blindness.
BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, "#CC79A7", "#56B4E9")
BLACK, GREY, LIGHT_GREY, PALE_BLUE = "#222222", "#8c8c8c", "#e6e6e6", "#9cc8e2"

WIDTH = 7.2  # inches: two journal columns
ROW_HEIGHT = 0.22  # inches
MAX_VECTOR_POINTS = 1500  # more are rasterised, to limit the size of an SVG or PDF
_FONT_SIZE = 8
_MAX_PANEL_HEIGHT, _MIN_ROW_HEIGHT = 8.3, 0.14  # inches: rows shrink to fit a page

_STYLE: Any = {
    "text.parse_math": False,  # names from the data may contain dollar signs
    "text.usetex": False,
    "font.size": _FONT_SIZE,
    "axes.titlesize": _FONT_SIZE,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,  # a fixed position avoids measuring every tick label
    "axes.labelsize": _FONT_SIZE,
    "axes.linewidth": 0.6,
    "axes.grid": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.labelsize": _FONT_SIZE - 1,
    "ytick.labelsize": _FONT_SIZE - 1,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.fontsize": _FONT_SIZE - 0.5,
    "legend.frameon": False,
    "figure.labelsize": _FONT_SIZE,
}
_ANNOTATION_STYLE: Any = {"size": 7, "bbox": {"color": "white", "alpha": 0.85, "pad": 1, "lw": 0}}


class Plot(Figure):
    """A figure that pyplot does not track, and that a notebook can display without pyplot."""

    def savefig(self, fname: Any, **options: Any) -> None:
        """Save with TrueType fonts, and at 300 dots per inch by default."""
        with matplotlib.rc_context({"pdf.fonttype": 42, "ps.fonttype": 42}):
            options.setdefault("dpi", 300)
            super().savefig(fname, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=200)
        return image.getvalue(), {"width": round(self.get_figwidth() * 100)}


def apply_style[**P](draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Decorate a plot function to run under the package's rcParams, not the caller's."""

    @functools.wraps(draw)
    def draw_with_style(*args: P.args, **kwargs: P.kwargs) -> Figure:
        with matplotlib.rc_context(_STYLE):
            figure = draw(*args, **kwargs)
            for axes in figure.axes:
                # Ticks are created lazily, which would be outside this context.
                axes.xaxis.get_major_ticks()
                axes.yaxis.get_major_ticks()
        return figure

    return draw_with_style


def create_panels(
    count: int,
    height: float,
    *,
    columns: int | None = None,
    width: float = WIDTH,
    left: float = 0.65,
    right: float = 0.2,
    top: float = 0.3,
    bottom: float = 0.5,
    gap: tuple[float, float] = (0.7, 0.75),
) -> tuple[Figure, list[Axes]]:
    """Create `count` equal axes. Lengths are in inches, and fixed: a layout engine is slow."""
    columns = columns or count
    rows = math.ceil(count / columns)
    figure_height = top + rows * height + (rows - 1) * gap[1] + bottom
    panel_width = (width - left - right - (columns - 1) * gap[0]) / columns
    figure = Plot((width, figure_height))
    figure.set_layout_engine("none")
    margins = {"left": left / width, "right": 1 - right / width}
    margins |= {"bottom": bottom / figure_height, "top": 1 - top / figure_height}
    spacing = {"wspace": gap[0] / panel_width, "hspace": gap[1] / height}
    grid = figure.add_gridspec(rows, columns, **margins, **spacing)
    return figure, [figure.add_subplot(grid[index]) for index in range(count)]


def create_row_panels(
    names: Sequence[str], count: int = 1, row_height: float = ROW_HEIGHT, **layout: Any
) -> tuple[Figure, list[Axes]]:
    """Create `count` adjacent axes with one row per name, at y = 0, 1, ... from the top."""
    left = measure_text_width(names) + 0.2
    height = max(0.7, _MIN_ROW_HEIGHT * len(names), min(row_height * len(names), _MAX_PANEL_HEIGHT))
    defaults: dict[str, Any] = {"width": max(WIDTH, left + 4), "gap": (0.3, 0), "top": 0.55}
    figure, axes = create_panels(count, height, left=left, **defaults | layout)
    for panel in axes:
        panel.set(ylim=(len(names) - 0.5, -0.5), yticks=[])
        panel.spines["left"].set_visible(False)
        rows, transform = range(0, len(names), 2), panel.get_yaxis_transform()
        panel.barh(rows, 1, 1, color="#f4f4f4", zorder=0, label="_stripes", transform=transform)
    axes[0].tick_params("y", length=0, labelsize=_FONT_SIZE)
    axes[0].set_yticks(range(len(names)), names)
    return figure, axes


def create_facets(
    selection: TaxonSelection, xlabel: str, ylabel: str, height: float = 1.3
) -> tuple[Figure, list[Axes]]:
    """Create one titled panel per taxon, up to three in a row, with common axis labels."""
    names = [wrap_label(name) for name in selection.names]
    columns = 2 if len(names) == 4 else min(3, len(names))
    width, right = [(4.4, 1.0), (5.5, 0.3), (WIDTH, 0.3)][columns - 1]
    title_space = 0.72 if any("\n" in name for name in names) else 0.6
    layout: Any = {"left": 0.8, "right": right, "top": title_space, "gap": (0.6, title_space)}
    figure, axes = create_panels(len(names), height, columns=columns, width=width, **layout)
    for panel, name in zip(axes, names, strict=True):
        panel.set_title(name, fontweight="normal", fontsize=_FONT_SIZE - 0.5)
    set_common_xlabel(figure, xlabel)
    figure.supylabel(ylabel, x=0.08 / width)
    add_heading(figure, selection.heading)
    return figure, axes


def wrap_label(text: str, width: int = 26) -> str:
    """Break `text` that exceeds `width` into two lines: at a space if one allows it."""
    if len(text) <= width or "\n" in text:
        return text
    index = text.rfind(" ", max(0, len(text) - width - 1), width + 1)
    if index < 0:
        return f"{text[: len(text) // 2]}\n{text[len(text) // 2 :]}"
    return f"{text[:index]}\n{text[index + 1 :]}"


def set_common_xlabel(figure: Figure, text: str) -> None:
    figure.supxlabel(text, y=0.07 / figure.get_figheight())


def add_heading(figure: Figure, text: str) -> None:
    """Write `text` in the figure's top left corner."""
    x, y = 0.1 / figure.get_figwidth(), 1 - 0.09 / figure.get_figheight()
    figure.suptitle(text, x=x, y=y, ha="left", size=_FONT_SIZE, style="italic")


def add_legend(figure: Figure, handles: Mapping[str, Artist]) -> None:
    """Add a one-row legend at the top right; in a narrow figure, one line below any heading."""
    offset = 0.17 if figure.get_suptitle() and figure.get_figwidth() < WIDTH else 0.0
    if handles:
        figure.legend(
            list(handles.values()), list(handles), ncols=len(handles), loc="upper right",
            bbox_to_anchor=(1, 1 - offset / figure.get_figheight()), borderaxespad=0.3,
            handlelength=1.6, handletextpad=0.5, columnspacing=1.2,
        )  # fmt: skip


def annotate_centre(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center", va="center", color=GREY, transform=axes.transAxes)


def annotate_corner(axes: Axes, text: str, side: str = "left") -> None:
    x = 0.03 if side == "left" else 0.99
    axes.text(x, 0.99, text, ha=side, va="top", transform=axes.transAxes, **_ANNOTATION_STYLE)


def annotate_rows(axes: Axes, mask: Any, text: str) -> None:
    """Write `text` in each row of a row panel where the boolean array `mask` is true."""
    style = _ANNOTATION_STYLE | {"color": GREY, "transform": axes.get_yaxis_transform()}
    for row in np.flatnonzero(mask):
        axes.text(0.5, float(row), text, ha="center", va="center", **style)


def measure_text_width(texts: Iterable[str], font_size: float = _FONT_SIZE) -> float:
    """Return the maximum width of the lines of `texts`, in inches."""
    texts = [line for text in texts for line in text.splitlines()]
    font = FontProperties(size=font_size)
    sizes = (text_to_path.get_text_width_height_descent(text, font, False) for text in texts)
    return max((size[0] for size in sizes), default=0.0) / 72
