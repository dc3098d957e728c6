"""Kaplan-Meier curves, with the survival model's fit."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cramed_prob.core.errors import InputError
from cramed_prob.effects.outcome_cdf import estimate_distribution
from cramed_prob.models.kaplan_meier import estimate_kaplan_meier
from cramed_prob.models.outcome_families import SurvivalFamily
from cramed_prob.plots import canvas
from cramed_prob.plots.canvas import BLACK, BLUE, GREY, VERMILION
from cramed_prob.plots.labels import Labels
from cramed_prob.plots.scales import set_linear_ticks
from cramed_prob.plots.taxon_selection import select_taxa
from cramed_prob.results.draws import Taxa
from cramed_prob.results.exposure_groups import split_by_exposure
from cramed_prob.results.result import Result
from cramed_prob.study.record import Study

_MAX_DEFAULT_TAXA = 5
_GRID_SIZE = 120


@canvas.apply_style
def survival(result: Result, taxa: Taxa = None, *, labels: Labels = None) -> Figure:
    """Plot Kaplan-Meier curves by exposure and by each taxon, with the model's fit over them.

    A numeric exposure, and a taxon's proportion, are split at the median. A fitted curve is the
    mean of those of the group's samples, given their exposure, covariates and taxa.

    Parameters
    ----------
    result : Result
        From ``mediate`` with ``event_observed``, or one member of ``Results``.
    taxa : list of str or str, optional
        Taxa to show. By default the first five of ``result.default_taxa``.
    labels : dict, optional
        Your own text for any taxon, the exposure, its levels or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        One panel for the exposure, and one per taxon.

    Examples
    --------
    >>> pilot = cp.simulate.paper_design(100, 25).counts
    >>> study = cp.simulate.plasmode(pilot, outcome_family="survival")
    >>> columns = {"exposure": "exposure", "outcome": "outcome", "event_observed": "event"}
    >>> times = cp.mediate(study.counts, study.metadata, **columns)
    >>> cp.plots.survival(times).savefig("survival.png")
    """
    selection = select_taxa(result, taxa, labels, _MAX_DEFAULT_TAXA)
    study, family = result.study, result.study.outcome_family
    if not isinstance(family, SurvivalFamily):
        raise InputError(
            f"result must be of a time to event; got outcome_family {family.name!r}. Pass "
            "event_observed to mediate."
        )
    proportions = study.counts[result.get_taxon_indices(selection.taxa)] / study.depth
    splits = [split_by_exposure(study), *map(_split_by_proportion, proportions)]
    label_name = selection.labeller.label_name
    facets = selection._replace(names=[label_name(study.contrast.column, 28), *selection.names])
    figure, axes = canvas.create_facets(
        facets, label_name(study.outcome_name, 60), "Without the event (%)", 1.5
    )

    linear, sigma = estimate_distribution(result, result.outcome_fit)
    times = np.linspace(0, np.exp(study.outcome.max()), _GRID_SIZE + 1)[1:]
    fitted = 100 * family.compute_survival(np.log(times), linear[:, None], sigma)
    for panel, (is_high, names) in zip(axes, splits, strict=True):
        handles = {}
        for rows, label, colour in zip((~is_high, is_high), names, (BLUE, VERMILION), strict=True):
            if rows.any():
                handles[f"{label_name(label, 11)} (n = {rows.sum():,})"] = _draw_curve(
                    panel, study, rows, colour
                )
                panel.plot(times, fitted[rows].mean(0), "--", color=colour, lw=0.9, label="model")
        panel.axvline(family.horizon, color=GREY, linewidth=0.6, linestyle=":")
        panel.set(xlim=(0, 1.03 * times[-1]), ylim=(0, 103))
        panel.legend(list(handles.values()), list(handles), handlelength=1, fontsize=6.5)
        set_linear_ticks(panel.xaxis, panel.yaxis, max_bins=5)
    styles = {"Kaplan-Meier": "-", "model": "--", "horizon": ":"}
    canvas.add_legend(
        figure, {name: Line2D([], [], ls=ls, color=BLACK) for name, ls in styles.items()}
    )
    return figure


def _split_by_proportion(proportions: np.ndarray) -> tuple[np.ndarray, tuple[str, str]]:
    median = np.median(proportions)
    return proportions > median, ("≤ median", "> median") if median else ("absent", "present")


def _draw_curve(axes: Axes, study: Study, rows: np.ndarray, colour: str) -> Line2D:
    """Draw the Kaplan-Meier curve of `rows`, with a tick at each censored time."""
    assert study.is_censored is not None
    times, is_censored = np.exp(study.outcome[rows]), study.is_censored[rows]
    curve = estimate_kaplan_meier(times, is_censored)
    percent, has_tick = 100 * curve.survival, np.isin(curve.values, times[is_censored])
    axes.plot(curve.values[has_tick], percent[has_tick], "|", color=colour, mew=0.5)
    points = np.append(0, curve.values), np.append(100, percent)
    return axes.step(*points, where="post", color=colour, linewidth=1, label="Kaplan-Meier")[0]
