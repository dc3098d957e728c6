"""The template values of the report's section on one result."""

from typing import Any

import pandas as pd
import xarray as xr

from cramed_prob.analysis.intervals import collect_intervals, posterior_summary
from cramed_prob.core.errors import InputError, format_names
from cramed_prob.report import figures, tables
from cramed_prob.results import formatting
from cramed_prob.results.contents import build_contents
from cramed_prob.results.names import replace_ids
from cramed_prob.results.result import Result
from cramed_prob.results.tables import get_top_rows, list_significant_components
from cramed_prob.robustness.sensitivity import Sensitivity

_MAX_DESCRIBED_TAXA = 3
_MAX_TABULATED_MEDIATORS = 60
_MAX_DROPPED_NAMES = 200
_COMPONENT_SENTENCES = {
    "abundance": "The evidence is for a change in its abundance.",
    "presence": "The evidence is for a change in its presence.",
    "both": "Both its abundance and its presence change.",
    "-": "One exposure group has no reads of it, so its components are not identified.",
}


def build_section(
    result: Result,
    bootstrap: xr.Dataset | None,
    posterior: xr.DataTree | None,
    level: float,
    max_rows: int,
    analysis: Sensitivity | InputError | None,
    has_figures: bool,
) -> dict[str, Any]:
    """Return the values. `analysis` is the sensitivity analysis, or the error that prevented it."""
    has_draws = bootstrap is not None or posterior is not None
    interval_table = collect_intervals(result, bootstrap, posterior, level)
    rows = result.table.head(max(max_rows, len(result.mediators)))
    section: dict[str, Any] = {
        "result": result,
        "has_draws": has_draws,
        "contents": build_contents(result, _MAX_TABULATED_MEDIATORS, interval_table),
        "taxon_descriptions": _describe_top_taxa(result, interval_table),
        "dropped": [
            (kind, reason, len(names), format_names(names, _MAX_DROPPED_NAMES))
            for (kind, reason), names in result.dropped.groupby(["kind", "reason"])["name"]
        ],
        "taxon_table": tables.build_taxon_table(result, rows, interval_table),
        "convergence": tables.describe_convergence(result, bootstrap, posterior),
    }
    if posterior is not None:
        if warning := posterior.attrs.get("unconverged"):
            section["contents"].notes.append(replace_ids(warning, result.display_names))
        summary = posterior_summary(result, posterior, level)
        taxa = get_top_rows(result, _MAX_TABULATED_MEDIATORS).index
        draw_count = posterior["posterior"]["nde"].size
        section["posterior_table"] = tables.build_posterior_table(result, summary, taxa, draw_count)
    if has_figures:
        section["images"] = figures.render_findings(result, bootstrap, posterior, level)
        section["check_images"] = figures.render_checks(result, posterior)
    if isinstance(analysis, InputError):
        section["sensitivity_error"] = str(analysis)
    elif analysis is not None:
        section["sensitivity_table"] = tables.build_sensitivity_table(result, analysis.table)
        section["curves"] = [figures.render_sensitivity(result, analysis)] if has_draws else []
    return section


def _describe_top_taxa(result: Result, interval_table: pd.DataFrame) -> list[str]:
    """Describe the top mediators' effects or, if there is none, the closest taxa's tests."""
    rows, study = get_top_rows(result, _MAX_DESCRIBED_TAXA), result.study
    names, texts = result.display_names[rows.index], []
    components = list_significant_components(result, rows)
    unit = formatting.describe_effect_unit(
        result, formatting.shorten_text(study.outcome_name, 60), with_article=True
    )
    uncertain_taxa = set(interval_table.query("effect == 'nie' & lower <= 0 <= upper")["taxon"])
    for name, component, row in zip(names, components, rows.itertuples(), strict=True):
        if not row.selected:
            texts.append(f"{name} {_describe_weaker_path(result, row)}")
        elif not result.in_model[row.Index]:
            texts.append(f"{name} is selected, but is not in the outcome model, so its NIE is 0.")
        else:
            verb, size = "raises" if row.nie > 0 else "lowers", formatting.format_magnitude(row.nie)
            sentences = [f"Through {name}, {study.contrast} {verb} {unit} by {size}."]
            if row.Index in uncertain_taxa:
                sentences.append("An interval includes zero, so the direction is uncertain.")
            if component != "neither":
                sentences.append(_COMPONENT_SENTENCES[component])
            if component == "both" and row.niea * row.niep < 0:
                sentences.append("The two components have opposite signs.")
            texts.append(" ".join(sentences))
    return texts


def _describe_weaker_path(result: Result, row: Any) -> str:
    """Return the predicate of a sentence on the unselected taxon of `row`."""
    study = result.study
    paths = f"from {study.contrast.column} to the taxon", f"from the taxon to {study.outcome_name}"
    if not result.procedure.posterior:
        q, p = formatting.format_probability(row.q), formatting.format_p_value(row.p)
        return f"has q = {q}. Its weaker path is {paths[row.p_outcome > row.p_exposure]} ({p})."
    path = paths[row.outcome_probability < row.exposure_probability]
    probability, path_probability = map(
        formatting.format_posterior_probability,
        [row.mediation_probability, min(row.outcome_probability, row.exposure_probability)],
    )
    return (
        f"mediates with probability {probability}. Its weaker path is {path} (probability "
        f"{path_probability})."
    )
