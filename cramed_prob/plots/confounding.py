"""The effects against the strength of an unmeasured confounder."""

from typing import cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cramed_prob.core.errors import InputError, format_names
from cramed_prob.plots import canvas
from cramed_prob.plots.canvas import BLACK, BLUE, GREEN, GREY, VERMILION
from cramed_prob.plots.labels import Labels
from cramed_prob.plots.scales import set_linear_ticks
from cramed_prob.plots.taxon_selection import MAX_FACETS, check_single_result, select_taxa
from cramed_prob.results.draws import Taxa, compute_result_fingerprint
from cramed_prob.results.formatting import shorten_text
from cramed_prob.results.result import Result
from cramed_prob.robustness.sensitivity import Sensitivity
from cramed_prob.robustness.sensitivity import sensitivity as analyse_sensitivity

_RHO = "\N{GREEK SMALL LETTER RHO}"


@canvas.apply_style
def sensitivity(
    result: Result, analysis: Sensitivity | None = None, *, taxa: Taxa = None, labels: Labels = None
) -> Figure:
    """Plot each mediator's NIE and interval against the strength of an unmeasured confounder.

    The dashed line marks a confounder as strong as the strongest covariate, with the sign that
    reduces the effect.

    Parameters
    ----------
    result : Result
        From ``mediate``, or one member of ``Results``.
    analysis : Sensitivity, optional
        From ``cramed_prob.sensitivity``, for the same result. By default that is called here.
    taxa : list of str or str, optional
        Taxa to show. By default the top 12 of ``analysis``, or of ``result.default_taxa``.
    labels : dict, optional
        Your own text for any taxon, the exposure, its levels or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        One panel per taxon.

    Examples
    --------
    >>> cp.plots.sensitivity(result, cp.sensitivity(result, draws=100)).savefig("sensitivity.png")
    """
    check_single_result(result)
    if analysis is not None:
        if not isinstance(analysis, Sensitivity):
            raise InputError(
                f"analysis must be a Sensitivity or None; got a {type(analysis).__name__}."
            )
        if analysis.origin != compute_result_fingerprint(result):
            raise InputError("analysis must be computed for this result; got that of another.")
        if taxa is None and analysis.table.index.tolist() != result.default_taxa:
            taxa = analysis.table.index[:MAX_FACETS].tolist()
    selection = select_taxa(result, taxa, labels, MAX_FACETS)
    if analysis is None:
        computed = analyse_sensitivity(result, taxa=selection.taxa, progress=False)
        analysis = cast(Sensitivity, computed)
    if missing := format_names(name for name in selection.taxa if name not in analysis.table.index):
        raise InputError(f"taxa {missing} are not in analysis.table. Pass them to cp.sensitivity.")

    xlabel = f"Residual correlation {_RHO} due to an unmeasured confounder"
    ylabel = f"NIE on {selection.labeller.label_unit(result, 24)}"
    figure, axes = canvas.create_facets(selection, xlabel, ylabel, 1.5)
    handles: dict[str, Artist] = {}
    for panel, taxon in zip(axes, selection.taxa, strict=True):
        panel.axhline(0, color=GREY, linewidth=0.6)
        panel.axvline(0, color=GREY, linewidth=0.6)
        panel.set_xlim(-1, 1)
        set_linear_ticks(panel.xaxis, panel.yaxis)
        handles |= _draw_curve(panel, analysis, taxon)
    canvas.add_legend(figure, handles)
    return figure


def _draw_curve(axes: Axes, analysis: Sensitivity, taxon: str) -> dict[str, Artist]:
    """Draw the NIE of `taxon` against rho, and return the legend's handles by label."""
    row = analysis.table.loc[taxon]
    curve, covariates = (t[t["taxon"] == taxon] for t in (analysis.curves, analysis.yardsticks))
    if curve.empty:
        canvas.annotate_centre(axes, "Not estimable")
        return {}
    rho = curve["rho"]
    band = axes.fill_between(rho, curve["lower"], curve["upper"], color=BLUE, alpha=0.2, lw=0)
    axes.plot(rho, curve["nie"], color=BLUE, label="nie")
    axes.plot(0, row["nie"], "o", color=BLACK, label="estimate")
    (root,) = axes.plot(row["rho_zero"], 0, "D", color=VERMILION, label="root")
    handles: dict[str, Artist] = {f"{100 * analysis.level:g}% interval": band, "NIE = 0": root}

    lines = [f"0 at {_RHO} = {row['rho_zero']:.2g}", f"E-value {row['e_value']:.3g}"]
    if len(covariates):
        strongest = covariates.loc[covariates["rho"].abs().idxmax()]
        x = np.copysign(strongest["rho"], row["rho_zero"])
        handles["covariate"] = axes.axvline(x, color=GREEN, linestyle="--", label="covariate")
        lines.append(f"{shorten_text(strongest['covariate'], 12)}: {abs(x):.2g}")
    # The curve is monotonic, so one of the top corners is empty.
    is_decreasing = row["nie"] * row["rho_zero"] > 0
    text = "\n".join(lines).replace("= -", "= \N{MINUS SIGN}")
    canvas.annotate_corner(axes, text, "right" if is_decreasing else "left")
    return handles
