"""The observed data of one taxon."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from cramed_prob.core.errors import InputError
from cramed_prob.models.effects import transform_abundance
from cramed_prob.models.outcome_families import OrdinalFamily
from cramed_prob.plots import canvas
from cramed_prob.plots.canvas import BLACK, BLUE, GREY, MAX_VECTOR_POINTS, VERMILION
from cramed_prob.plots.labels import Labels
from cramed_prob.plots.scales import set_linear_ticks, set_log_ticks
from cramed_prob.plots.taxon_selection import select_taxa
from cramed_prob.results.exposure_groups import split_by_exposure
from cramed_prob.results.result import Result

_MARKERS = ((BLUE, "o"), (VERMILION, "^"))
_SCALE_LABELS = {"counts": "Reads", "log": "log(1 + scaled reads)"}
_ABUNDANCE_LABELS = {"counts": "Proportion / limit", "log": "log(1 + proportion / limit)"}


@canvas.apply_style
def taxon(
    result: Result, name: str | None = None, *, adjusted: bool = False, labels: Labels = None
) -> Figure:
    """Plot a taxon's prevalence and abundance by exposure, and the outcome against its abundance.

    A numeric exposure is split at its median. Black markers are 95% intervals of prevalence,
    medians of abundance, and means of the outcome unless it is censored.

    Parameters
    ----------
    result : Result
        From ``mediate``, or one member of ``Results``.
    name : str, optional
        The taxon to show. By default the first of ``result.default_taxa``.
    adjusted : bool, default False
        Subtract the fitted effects of the exposure, the covariates and the other taxa from a
        continuous outcome. It is ignored for other outcomes.
    labels : dict, optional
        Your own text for any taxon, the exposure, its levels or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        Three panels: prevalence, abundance when present, and the outcome.

    Examples
    --------
    >>> cp.plots.taxon(result, "taxon1", adjusted=True).savefig("taxon.png")
    """
    if name is not None and not pd.api.types.is_scalar(name):
        raise InputError(f"name must be the name of one taxon; got {name!r}.")
    selection = select_taxa(result, None if name is None else [name], labels)
    study, row = result.study, result.table.loc[selection.taxa[0]]
    counts = study.counts[result.get_taxon_indices(row.name)[0]]
    exposed, group_labels = split_by_exposure(study)
    labeller = selection.labeller
    figure, (prevalence, abundance, outcome) = canvas.create_panels(3, 1.7, top=0.55, gap=(0.8, 0))
    scaled_counts = transform_abundance(counts, np.log(study.depth), result.scale)
    jitter = np.random.default_rng(0).uniform(-1, 1, len(counts))
    values, title = study.outcome, "Outcome"
    if adjusted and study.outcome_family.is_linear:
        title = "Outcome, adjusted"
        taxon_term = row["beta"] * (scaled_counts - scaled_counts.mean())
        values = values - result.outcome_fit.fitted_mean + taxon_term + values.mean()
    family = study.outcome_family
    y = values + 0.05 * jitter if family.has_event else values
    is_censored = np.zeros(len(y), bool) if study.is_censored is None else study.is_censored
    style: dict[str, Any] = {"markersize": 3, "mew": 0, "rasterized": len(y) > MAX_VECTOR_POINTS}
    style["alpha"] = 0.6 if len(y) < 400 else 0.3

    for index, (colour, marker) in enumerate(_MARKERS):
        group = exposed == index
        present = group & (counts > 0)
        prevalence.bar(index, 100 * present.sum() / group.sum(), 0.6, color=colour)
        low, high = _compute_wilson_limits(present.sum(), group.sum())
        prevalence.vlines(index, 100 * low, 100 * high, BLACK)
        percent = 100 * counts[present] / study.depth[present]
        abundance.plot(index + 0.25 * jitter[present], percent, marker, color=colour, **style)
        if present.any():
            abundance.hlines(np.median(percent), index - 0.35, index + 0.35, BLACK, zorder=3)
        else:
            transform = abundance.get_xaxis_transform()
            abundance.text(index, 0.5, "no reads", ha="center", color=GREY, transform=transform)
        rows = group & ~is_censored
        outcome.plot(scaled_counts[rows], y[rows], marker, color=colour, **style)
        if (rows := group & is_censored).any():
            hollow: Any = style | {"mew": 0.5, "mfc": "none", "label": "censored"}
            outcome.plot(scaled_counts[rows], y[rows], marker, color=colour, **hollow)
    if is_censored.any():
        title = "Outcome (hollow: censored)"
    else:
        _draw_means(outcome, scaled_counts, values)

    prevalence.set(title="Prevalence", ylabel=f"% of {study.unit}", ylim=(0, 100))
    abundance.set(title="Abundance when present", ylabel="% of reads", yscale="log")
    outcome.set(title=title, xlabel=_SCALE_LABELS[result.scale])
    if study.has_abundances:
        abundance.set_ylabel("% of sample")
        outcome.set_xlabel(_ABUNDANCE_LABELS[result.scale])
    outcome.set_ylabel(canvas.wrap_label(labeller.label_unit(result, 26), 30))
    set_log_ticks(abundance.yaxis)
    set_linear_ticks(prevalence.yaxis, outcome.xaxis, outcome.yaxis)
    if isinstance(family, OrdinalFamily):
        names = [labeller.label_name(each, 7) for each in family.levels]
        outcome.set_yticks(range(len(names)), names)
        outcome.set_ylabel(labeller.label_name(study.outcome_name, 26))
    for axes in (prevalence, abundance):
        axes.set_xticks([0, 1], [labeller.label_name(name, 11) for name in group_labels])
        axes.set(xlim=(-0.6, 1.6), xlabel=labeller.label_name(study.contrast.column, 26))
    canvas.add_heading(figure, selection.names[0] + ("" if row["selected"] else ", not selected"))
    return figure


def _draw_means(axes: Axes, scaled_counts: np.ndarray, outcome: np.ndarray) -> None:
    """Draw the mean outcome where `scaled_counts` is 0, and in each quartile of the others."""
    positive = scaled_counts[scaled_counts > 0]
    edges = np.append(0, np.quantile(positive, [0.25, 0.5, 0.75]) if len(positive) else [])
    bins = np.searchsorted(edges, scaled_counts)
    means = pd.DataFrame({"x": scaled_counts, "y": outcome}).groupby(bins).mean()
    axes.plot(means["x"], means["y"], "s-", color=BLACK, markersize=3, label="means")


def _compute_wilson_limits(successes: int, trials: int) -> np.ndarray:
    """Return the 95% limits of a proportion. Importing SciPy's would slow every report."""
    z = ndtri(0.975)
    half_width = z * np.sqrt(successes * (1 - successes / trials) + z**2 / 4)
    return (successes + z**2 / 2 + np.array([-half_width, half_width])) / (trials + z**2)
