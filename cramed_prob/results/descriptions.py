"""The question, data and settings of an analysis, as text for every output format."""

from typing import TYPE_CHECKING

from cramed_prob.core.errors import format_names
from cramed_prob.resampling import ClusteredSamples

if TYPE_CHECKING:
    from cramed_prob.results.result import Result

_COUNT_SCALES = {"counts": "read counts", "log": "log(1 + counts at the median depth)"}
_ABUNDANCE_SCALES = {"counts": "proportion / limit", "log": "log(1 + proportion / limit)"}
_FAMILY_NAMES = {"student_t": "Student-t", "bernoulli": "logistic"}
_PLURALS = {"sample": "samples", "taxon": "taxa", "covariate": "covariates"}


def describe_question(*results: Result) -> str:
    """Return the title of one or more results that have the same exposure."""
    study, outcome_count = results[0].study, len({result.study.outcome_name for result in results})
    outcome = study.outcome_name if outcome_count == 1 else f"{outcome_count:,} outcomes"
    return f"Which taxa mediate the effect of {study.contrast.column} on {outcome}?"


def describe_study(result: Result) -> dict[str, str]:
    """Return the contrast, the data and the settings, by row heading."""
    study, procedure = result.study, result.procedure
    taxon_count = f"{len(study.taxa):,} taxa"
    if not procedure.posterior:  # the posterior covers all taxa
        taxon_count += f", of which {result.table['tested'].sum():,} tested"
    sample_sizes = f"{len(study.samples):,} {study.unit}"
    if not study.contrast.numeric:
        exposed = int(study.exposure.sum())
        sample_sizes += f" ({exposed:,} exposed, {len(study.samples) - exposed:,} unexposed)"
    covariates = ", ".join(study.mediator_covariates) or "none"
    if (outcome_covariates := ", ".join(study.outcome_covariates) or "none") != covariates:
        covariates = f"taxa: {covariates}; outcome: {outcome_covariates}"
    overrides = [f"{name}={value}" for name, value in procedure.get_changed_settings().items()]
    settings = f"false discovery rate {result.fdr:g}; seed {result.seed}"
    scale_origin = ", selected by cross-validation" if procedure.scale == "auto" else ""
    return {
        "Contrast": str(study.contrast),
        "Covariates": covariates,
        "Kept": f"{sample_sizes}; {taxon_count}",
        **({"Clusters": describe_clusters(study.clusters)} if study.clusters else {}),
        "Dropped": _describe_dropped(result),
        "Depth": study.depth_source,
        "Procedure": f"{', '.join([procedure.name, *overrides])}; {settings}",
        "Model": f"{get_family_name(result)} regression of the outcome",
        "Scale": describe_scale(result) + scale_origin,
    }


def describe_clusters(clusters: ClusteredSamples) -> str:
    """State each level's size and correlation, and where the exposure is compared."""
    levels = zip(clusters.names, clusters.levels, clusters.correlations, strict=True)
    sizes = [
        f"{len(level):,} by {name} (within-cluster correlation {rho:.2f})"
        for name, level, rho in levels
    ]
    name = f" of {clusters.names[clusters.compared_level]}" if len(sizes) > 1 else ""
    return f"{', nested in '.join(sizes)}; the comparison is {clusters.comparison} clusters{name}"


def get_family_name(result: Result) -> str:
    """Return the outcome family's name as it qualifies the word "regression"."""
    family = result.study.outcome_family
    return _FAMILY_NAMES.get(family.name, family.description)


def describe_scale(result: Result) -> str:
    """Return the scale on which the taxa enter the outcome model."""
    if (limit := result.study.detection_limit) is None:
        return _COUNT_SCALES[result.scale]
    return f"{_ABUNDANCE_SCALES[result.scale]}, with a detection limit of {limit:.2g}"


def _describe_dropped(result: Result) -> str:
    items = []
    for (kind, reason), names in result.dropped.groupby(["kind", "reason"], sort=False)["name"]:
        noun = _PLURALS[kind] if len(names) > 1 else kind
        listing = "" if kind == "taxon" else f": {format_names(names, 3)}"
        items.append(f"{len(names):,} {noun} ({reason}){listing}")
    return "; ".join(items) or "nothing"
