"""Power and false discovery rate by sample size."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import ndtri

from cramed_prob.plots import canvas
from cramed_prob.plots.canvas import BLUE
from cramed_prob.plots.scales import set_linear_ticks
from cramed_prob.plots.validation import check_table

_TITLES = {
    "recall": "Recall",
    "any_found": "P(any mediator selected)",
    "fdr": "False discovery rate",
}
_COLUMNS = ["samples", "pilot_reused", *_TITLES, *(f"{name}_se" for name in _TITLES)]


@canvas.apply_style
def power(table: pd.DataFrame) -> Figure:
    """Plot recall, the probability of any finding and the false discovery rate by sample size.

    Parameters
    ----------
    table : DataFrame
        From ``cramed_prob.power``.

    Returns
    -------
    matplotlib.figure.Figure
        One panel per rate, with 95% Monte Carlo intervals.

    Examples
    --------
    >>> rates = {"recall": [0.4, 0.8], "any_found": [0.7, 1.0], "fdr": [0.03, 0.04]}
    >>> errors = {f"{name}_se": 0.02 for name in rates}
    >>> table = pd.DataFrame({"samples": [50, 200], "pilot_reused": False} | rates | errors)
    >>> cp.plots.power(table).savefig("power.png")
    """
    check_table("table", table, _COLUMNS, "power")
    table = table.sort_values("samples")
    sizes, reused = table["samples"], table["pilot_reused"]
    figure, axes = canvas.create_panels(3, 1.7, top=0.55, gap=(0.55, 0), left=0.5)
    for panel, (name, title) in zip(axes, _TITLES.items(), strict=True):
        rate, half_width = table[name], ndtri(0.975) * table[f"{name}_se"]
        low, high = (rate - half_width).clip(0, 1), (rate + half_width).clip(0, 1)
        panel.vlines(sizes, low, high, BLUE, linewidth=0.8)
        panel.plot(sizes, rate, "o-", color=BLUE, label=name, clip_on=False)
        panel.plot(sizes[reused], rate[reused], "o", color=BLUE, mfc="white", clip_on=False)
        if rate.isna().all():
            canvas.annotate_centre(panel, "no mediators\nin this design")
        top = max(0.2, 1.1 * high.max()) if name == "fdr" else 1.0
        panel.set(title=title, xlabel="Samples", xlim=(0, 1.06 * sizes.max()), ylim=(0, top))
        set_linear_ticks(panel.xaxis, panel.yaxis, max_bins=5)
    if reused.any():
        hollow = Line2D([], [], color=BLUE, marker="o", mfc="white", linestyle="")
        canvas.add_legend(figure, {"larger than the pilot study: approximate": hollow})
    return figure
