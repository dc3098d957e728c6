"""The report's figures, as embedded images with captions."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import matplotlib
import xarray as xr

import cramed_prob.plots as plots
from cramed_prob.results.result import Result, Results
from cramed_prob.robustness.sensitivity import Sensitivity

# The browser renders the text, which is faster and supports every script.
_SVG_STYLE: Any = {"svg.fonttype": "none", "svg.hashsalt": "cramed", "savefig.bbox": "standard"}
_CAPTIONS = {
    "forest": "Indirect effects, and their components via abundance and via presence. Markers are "
    "the estimates in the tables; a hollow one is a taxon that was not selected. A taxon's "
    "interval assumes that it affects the outcome.",
    "probabilities": "The posterior probability of mediation, against the p-value of each path. "
    "The probability also uses what the other taxa show, so it can be high at a modest p-value.",
    "evidence": "Evidence for the two paths. A mediator needs both, so it lies away from both "
    "axes. A resampling p-value has a lower bound, so strong mediators may coincide.",
    "taxon": "The data of the top mediator. Black markers are 95% intervals of prevalence, medians "
    "of abundance and means of the outcome. From an adjusted outcome, the fitted effects of the "
    "exposure, the covariates and the other taxa are subtracted.",
    "survival": "Kaplan-Meier curves by exposure and by taxon, with ticks at censored times. If "
    "the model fits, its dashed curves follow them. The groups of a taxon are not adjusted.",
    "interactions": "The NIE of each taxon whose slope depends on the exposure, and its two parts.",
    "subgroups": "The effects in each level of the effect modifier, and their differences.",
    "shares": "Decomposition of the total effect.",
    "densities": "Posterior densities of each indirect effect and of its two components, given "
    "that the taxon affects the outcome.",
    "joint": "Joint posterior draws of the two components. They cancel on the dashed line.",
    "checks": "Model checks. If the models fit, zeros and quantiles follow the diagonal, and the "
    "outcome's residuals show no pattern. Grey bands are pointwise 95% intervals for normal "
    "residuals. A Student-t model allows heavier tails, and downweights the samples marked.",
    "sampler": "Convergence of the effects, and the chains of the two with the largest R-hat.",
    "sensitivity": "Each indirect effect and its interval, against a confounder's strength.",
    "heatmap": "The evidence that each taxon mediates each outcome, and the sign of its estimated "
    "indirect effect. The colours are not adjusted across analyses; the filled markers are.",
    "chord": "From the exposure to each outcome, through the mediators across all analyses.",
}


class Image(NamedTuple):
    data_uri: str
    width: int  # pixels
    caption: str


def render_findings(
    result: Result, bootstrap: xr.Dataset | None, posterior: xr.DataTree | None, level: float
) -> list[Image]:
    images = [_render_plot(plots.forest, result, bootstrap, posterior, level=level)]
    if result.procedure.posterior:
        images.append(_render_plot(plots.probabilities, result))
    images.append(_render_plot(plots.evidence, result))
    if result.survival_effects is not None:
        images.append(_render_plot(plots.survival, result))
    if result.mediators:
        images.append(_render_plot(plots.taxon, result, adjusted=True))
        images.append(_render_plot(plots.shares, result, bootstrap, posterior, level=level))
    if result.interactions is not None:
        images.append(_render_plot(plots.interactions, result, bootstrap, posterior, level=level))
    if result.subgroups is not None:
        images.append(_render_plot(plots.subgroups, result, bootstrap, posterior, level=level))
    if posterior is not None:
        images.append(_render_plot(plots.densities, result, posterior))
        if result.table.loc[result.default_taxa, "niep"].notna().any():
            images.append(_render_plot(plots.joint, result, posterior))
    return images


def render_checks(result: Result, posterior: xr.DataTree | None) -> list[Image]:
    checks = _render_plot(plots.checks, result)
    if posterior is None:
        return [checks]
    return [checks, _render_plot(plots.sampler, posterior, result)]


def render_sensitivity(result: Result, analysis: Sensitivity) -> Image:
    return _render_plot(plots.sensitivity, result, analysis)


def render_overview(results: Results) -> list[Image]:
    images = [_render_plot(plots.heatmap, results)]
    if any(results.overall_mediators.values()):
        images.append(_render_plot(plots.chord, results))
    return images


def _render_plot(plot: Callable[..., Any], *arguments: Any, **options: Any) -> Image:
    """Call a function of `plots`, and return its figure as SVG, with that function's caption."""
    svg = io.BytesIO()
    with warnings.catch_warnings(), matplotlib.rc_context(_SVG_STYLE):
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = plot(*arguments, **options)
        figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None})
    data_uri = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return Image(data_uri, round(125 * figure.get_figwidth()), _CAPTIONS[plot.__name__])
