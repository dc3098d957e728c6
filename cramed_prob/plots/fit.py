"""Checks of the fit of the count models and of the outcome model."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import betaincinv, ndtri

from cramed_prob.core.random_streams import RandomStream
from cramed_prob.effects.outcome_cdf import draw_quantile_residuals
from cramed_prob.effects.pseudo_response import OUTLIER_WEIGHT
from cramed_prob.models.outcome_families.logistic_terms import LogisticTermFamily
from cramed_prob.plots import canvas
from cramed_prob.plots.canvas import BLACK, BLUE, GREY, LIGHT_GREY, PALE_BLUE, VERMILION
from cramed_prob.plots.labels import Labeller, Labels, create_labeller
from cramed_prob.plots.scales import set_linear_ticks
from cramed_prob.plots.taxon_selection import MAX_FACETS, check_single_result, select_taxa
from cramed_prob.results.draws import Taxa
from cramed_prob.results.formatting import shorten_text
from cramed_prob.results.result import Result

_MAX_QUANTILES = 120
_MAX_CDF_VALUES = 200_000


@canvas.apply_style
def checks(result: Result, *, labels: Labels = None) -> Figure:
    """Plot the main model checks: zeros, count residuals and outcome residuals.

    Parameters
    ----------
    result : Result
        From ``mediate``, or one member of ``Results``.
    labels : dict, optional
        Your own text for any taxon, the exposure, its levels or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        Four panels: ``zeros``, the top 5 taxa's ``quantile_residuals``, and ``outcome_residuals``.

    Examples
    --------
    >>> cp.plots.checks(result).savefig("checks.png")
    """
    selection = select_taxa(result, None, labels, max_count=5)
    figure, axes = canvas.create_panels(4, 1.8, columns=2, left=0.8, gap=(0.9, 0.8))
    _draw_zeros(axes[0], result)
    _draw_quantiles(axes[1], result.residuals("quantile", selection.taxa).to_numpy())
    count = len(selection.taxa)
    values_name = "Abundances" if result.study.has_abundances else "Counts"
    title = f"{values_name} of the top {f'{count} taxa' if count > 1 else 'taxon'}"
    axes[1].set(title=title, xlabel="Normal quantile", ylabel="Quantile residual")
    _draw_outcome_residuals(axes[2:], result, selection.labeller)
    return figure


@canvas.apply_style
def zeros(result: Result) -> Figure:
    """Plot each taxon's observed proportion of zeros against that predicted by its count model.

    For a large table, the mediators and an evenly spaced subset of the other taxa are shown.

    Parameters
    ----------
    result : Result
        From ``mediate``, or one member of ``Results``.

    Returns
    -------
    matplotlib.figure.Figure
        One panel. The points lie on the diagonal if the models fit.

    Examples
    --------
    >>> cp.plots.zeros(result).savefig("zeros.png")
    """
    check_single_result(result)
    figure, (axes,) = canvas.create_panels(1, 2.7, width=3.6)
    _draw_zeros(axes, result)
    return figure


@canvas.apply_style
def rootogram(result: Result, *, taxa: Taxa = None, labels: Labels = None) -> Figure:
    """Plot hanging rootograms: the observed frequencies of counts, suspended from the expected.

    Parameters
    ----------
    result : Result
        From ``mediate``, or one member of ``Results``.
    taxa : list of str or str, optional
        Taxa to show. By default the top 12 of ``result.default_taxa``.
    labels : dict, optional
        Your own text for any taxon, the exposure, its levels or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        One panel per taxon. The bars end near zero if its count model fits.

    Examples
    --------
    >>> cp.plots.rootogram(result).savefig("rootogram.png")
    """
    selection, study = select_taxa(result, taxa, labels, MAX_FACETS), result.study
    unit = "Proportion / limit" if study.has_abundances else "Reads"
    axis_labels = f"{unit} (bin minimum)", f"Square root of {study.unit}"
    figure, axes = canvas.create_facets(selection, *axis_labels)
    for panel, row in zip(axes, result.get_taxon_indices(selection.taxa), strict=True):
        counts = study.counts[row]
        # Below 1, 1 to 2, 2 to 4 and so on; the last bin is open.
        starts = np.append(0, 2.0 ** np.arange(int(np.log2(max(1, counts.max()))) + 2))
        predictors = study.design.compute_predictors(result.fits.params[row])
        edges = np.nextafter(starts, -np.inf)[:, None]
        below = result.procedure.mediator_family.compute_cdf(edges, predictors).sum(1)
        expected = np.sqrt(np.maximum(np.diff(below, append=len(counts)), 0))
        observed = np.sqrt(np.histogram(counts, np.append(starts, np.inf))[0])
        bins = np.arange(len(starts))
        panel.use_sticky_edges = False
        bars = panel.bar(bins, observed, 0.85, expected - observed, color=PALE_BLUE)
        (line,) = panel.plot(bins, expected, "o-", color=VERMILION, ms=2.5, label="expected")
        panel.axhline(0, color=BLACK, linewidth=0.6)
        step = math.ceil(len(bins) / 4)
        panel.set_xticks(bins[::step], [f"{start:,.0f}" for start in starts[::step]])
        set_linear_ticks(panel.yaxis)
    canvas.add_legend(figure, {"observed": bars[0], "expected": line})
    return figure


@canvas.apply_style
def quantile_residuals(result: Result, *, taxa: Taxa = None, labels: Labels = None) -> Figure:
    """Plot each taxon's randomised quantile residuals against the normal quantiles.

    Parameters
    ----------
    result : Result
        From ``mediate``, or one member of ``Results``.
    taxa : list of str or str, optional
        Taxa to show. By default the top 12 of ``result.default_taxa``.
    labels : dict, optional
        Your own text for any taxon, the exposure, its levels or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        One panel per taxon, with a pointwise 95% band.

    Examples
    --------
    >>> cp.plots.quantile_residuals(result).savefig("quantile_residuals.png")
    """
    selection = select_taxa(result, taxa, labels, MAX_FACETS)
    residuals = result.residuals("quantile", selection.taxa)
    figure, axes = canvas.create_facets(selection, "Normal quantile", "Quantile residual")
    for panel, name in zip(axes, selection.taxa, strict=True):
        _draw_quantiles(panel, residuals[[name]].to_numpy())
    return figure


@canvas.apply_style
def outcome_residuals(result: Result, *, labels: Labels = None) -> Figure:
    """Plot the outcome's residuals against the fitted values and against the normal quantiles.

    Circles mark the samples that a Student-t model gives a weight below 0.1.

    For a binary outcome, plot the mean residual in bins of fitted risk, and the distribution of
    the fitted risks by outcome. A censored, count or ordinal outcome has randomised quantile
    residuals.

    Parameters
    ----------
    result : Result
        From ``mediate``, or one member of ``Results``.
    labels : dict, optional
        Your own text for any taxon, the exposure, its levels or the outcome, by name.

    Returns
    -------
    matplotlib.figure.Figure
        Two panels.

    Examples
    --------
    >>> cp.plots.outcome_residuals(result).savefig("outcome_residuals.png")
    """
    check_single_result(result)
    figure, axes = canvas.create_panels(2, 2.2, left=0.8, gap=(0.9, 0))
    _draw_outcome_residuals(axes, result, create_labeller(result, labels))
    return figure


def _draw_zeros(axes: Axes, result: Result) -> None:
    study = result.study
    selected = result.table["selected"].reindex(study.taxa).to_numpy()
    max_count = np.clip(_MAX_CDF_VALUES // len(study.samples), 50, canvas.MAX_VECTOR_POINTS)
    subset = np.arange(0, len(study.taxa), math.ceil(len(study.taxa) / max_count))
    rows = np.union1d(subset, np.flatnonzero(selected))
    observed = 100 * (study.counts[rows] == 0).mean(1)
    predictors = study.design.compute_predictors(result.fits.params[rows])
    predicted = 100 * result.procedure.mediator_family.compute_cdf(np.zeros(1), predictors).mean(1)
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
    axes.plot(predicted, observed, ".", color=BLUE, alpha=0.6, label="taxa")
    if (is_mediator := selected[rows]).any():
        mediators = axes.plot(predicted[is_mediator], observed[is_mediator], "D", color=VERMILION)
        axes.legend(mediators, ["mediators"], loc="upper left")
    prefix = f"{len(rows):,} of " if len(rows) < len(study.taxa) else ""
    axes.set(xlabel="Predicted zeros (%)", ylabel="Observed zeros (%)")
    axes.set_title(f"Zeros of {prefix}{len(study.taxa):,} taxa")
    set_linear_ticks(axes.xaxis, axes.yaxis, max_bins=5)


def _draw_quantiles(axes: Axes, residuals: np.ndarray) -> None:
    """Draw a normal Q-Q plot of each column of `residuals`, thinned where points overlap."""
    count = len(residuals)
    normal = ndtri((np.arange(count) + 0.5) / count)
    ranks = np.unique(np.searchsorted(normal, np.linspace(normal[0], normal[-1], _MAX_QUANTILES)))
    band = ndtri(betaincinv(ranks + 1, count - ranks, [[0.025], [0.975]]))
    axes.fill_between(normal[ranks], *band, color=LIGHT_GREY, linewidth=0)
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.6)
    style = "." if residuals.shape[1] == 1 else "-"
    ordered = np.sort(residuals, axis=0)[ranks]
    axes.plot(normal[ranks], ordered, style, color=BLUE, linewidth=0.7, label="residuals")
    set_linear_ticks(axes.xaxis, axes.yaxis)


def _draw_outcome_residuals(axes: list[Axes], result: Result, labeller: Labeller) -> None:
    """Draw the outcome model's residuals on two axes."""
    (left, right), study, fitted = axes, result.study, result.outcome_fit.fitted_mean
    residuals, ylabel = study.outcome_family.compute_residuals(study.outcome, fitted), "Residual"
    if is_quantile := isinstance(study.outcome_family, LogisticTermFamily):
        rng, ylabel = RandomStream.RESIDUALS.create_generator(result.seed), "Quantile residual"
        residuals = draw_quantile_residuals(result, result.outcome_fit, rng)
    left.axhline(0, color=GREY, linewidth=0.6)
    if study.outcome_family.has_event:
        bins = np.array_split(np.argsort(fitted), int(np.sqrt(len(fitted)) / 1.5))
        risk, mean = (np.array([v[rows].mean() for rows in bins]) for v in (fitted, residuals))
        half_width = np.array([2 * np.sqrt(fitted[r] @ (1 - fitted[r])) / len(r) for r in bins])
        left.fill_between(risk, -half_width, half_width, color=LIGHT_GREY, linewidth=0)
        left.plot(risk, mean, "o", color=BLUE, label="residuals")
        left.set(title="Outcome, in bins of risk", xlabel="Fitted risk", ylabel="Mean residual")
        event = f"{labeller.label_name(study.outcome_name, 20)} = {shorten_text(study.event, 12)}"
        for value, colour in enumerate([PALE_BLUE, VERMILION]):
            histogram = np.histogram(fitted[study.outcome == value], np.linspace(0, 1, 21))
            right.stairs(*histogram, color=colour, fill=value == 0)
        right.legend(right.patches, ["no event", event])
        right.set(title="Fitted risks", xlabel="Fitted risk", ylabel=study.unit.capitalize())
        right.margins(y=0.3)
        set_linear_ticks(right.xaxis, right.yaxis)
    else:
        (points,) = left.plot(fitted, residuals, ".", color=BLUE, alpha=0.5, label="residuals")
        points.set_rasterized(len(fitted) > canvas.MAX_VECTOR_POINTS)
        if (is_outlier := result.sample_weights.to_numpy() < OUTLIER_WEIGHT).any():
            style: Any = {"color": VERMILION, "mfc": "none", "ms": 6, "label": "downweighted"}
            outliers = left.plot(fitted[is_outlier], residuals[is_outlier], "o", **style)
            left.margins(y=0.2)
            label = f"weight below {OUTLIER_WEIGHT:g} ({is_outlier.sum():,})"
            left.legend(outliers, [label], loc="upper right", borderaxespad=0, handletextpad=0)
        xlabel = f"Fitted {shorten_text(labeller.label_unit(result, 30), 36)}"
        left.set(title="Outcome residuals against fit", xlabel=xlabel, ylabel=ylabel)
        if not is_quantile:
            residuals, ylabel = residuals / (residuals.std() or 1.0), "Residual / SD"
        _draw_quantiles(right, residuals[:, None])
        right.set(title="Outcome residuals", xlabel="Normal quantile", ylabel=ylabel)
    set_linear_ticks(left.xaxis, left.yaxis)
