"""The sentences of the methods paragraph on the data and the models, for one or more results."""

import re
from collections import Counter
from collections.abc import Iterable

from cramed_prob.core.versions import get_versions
from cramed_prob.results.descriptions import describe_scale, get_family_name
from cramed_prob.results.result import Result
from cramed_prob.study.record import OTHER_LEVEL_REASON

_MAX_NAMED_OUTCOMES = 4
_TRANSFORMS = {
    "log": "log-transformed, after adding half the least positive value if any value was zero",
    "rank": "transformed to the normal scores of the ranks",
}
_FAMILY_REFERENCES = {"Student-t": " (Lange et al. 1989, J. Am. Stat. Assoc. 84:881)"}


def describe_data(results: list[Result], skipped_count: int) -> list[str]:
    """State the question, the software, and how the tables were pooled and filtered."""
    first, studies = results[0], [result.study for result in results]
    study, preparation = first.study, first.study.preparation
    outcomes = list(dict.fromkeys(each.outcome_name for each in studies))
    outcome = _join_names(outcomes)
    if len(outcomes) > _MAX_NAMED_OUTCOMES:
        outcome = f"each of {len(outcomes):,} outcomes"
    contrasts = dict.fromkeys(
        f"{s.contrast.exposed} versus {s.contrast.reference}" for s in studies
    )
    contrast = f" ({'; '.join(contrasts)})" if len(contrasts) <= _MAX_NAMED_OUTCOMES else ""
    procedure_name = "Bayesian" if first.procedure.name == "bayesian" else first.procedure.name
    procedure_name = "published" if first.procedure.is_published else procedure_name
    sentences = [
        f"Mediation by the microbiome of the effect of {study.contrast.column}{contrast} on "
        f"{outcome} was analysed in {_format_range(len(each.samples) for each in studies)} "
        f"{study.unit} with CRAmed (Liu et al. 2025, Bioinformatics, btaf038), using the "
        f"{procedure_name} procedure of cramed-prob {get_versions()['cramed-prob']} (random seed "
        f"{first.seed})."
    ]
    if skipped_count:
        subject = "One outcome" if skipped_count == 1 else f"Another {skipped_count:,} outcomes"
        sentences.append(f"{subject} could not be analysed.")
    if any(counts := list(map(_count_excluded_samples, results))):
        sentences.append(
            f"Samples with incomplete data (n = {_format_range(counts)}) were excluded."
        )
    for transform in {each.preparation.outcome_transform for each in studies} - {None}:
        subject = "The outcome was" if len(outcomes) == 1 else "Continuous outcomes were"
        sentences.append(f"{subject} {_TRANSFORMS[str(transform)]}.")
    if study.subject:
        sentences.append(
            f"The samples of each {study.subject} were pooled, by summing the taxa and averaging "
            "the other variables."
        )
    if preparation.rank:
        sentences.append(f"Taxa were summed to the rank of {preparation.rank.lower()}.")
    return [*sentences, _describe_filters(results)]


def describe_models(results: list[Result]) -> list[str]:
    """State the models of the taxa and of the outcome, and any clusters."""
    first = results[0]
    study, procedure = first.study, first.procedure
    mediator_terms = ["the exposure", *map(_format_term, study.preparation.mediator_terms)]
    outcome_terms = ["the exposure", *map(_format_term, study.preparation.outcome_terms)]
    estimator = (
        "their posterior mode under weak priors" if procedure.priors else "maximum likelihood"
    )
    depth = "the sequencing depth" if "column" in study.depth_source else study.depth_source
    names = (get_family_name(result) for result in results)
    families = (f"{name} regression{_FAMILY_REFERENCES.get(name, '')}" for name in names)
    scale = _count_variants(describe_scale(result) for result in results)
    if procedure.scale == "auto":
        scale += ", the scale being chosen by cross-validation"
    values, offset = "counts", f", with the log of {depth} as offset"
    if study.has_abundances:
        values, offset = "proportions", ""
        mediator_terms += [] if study.depth_covariate is None else ["the log sequencing depth"]
    sentences = [
        f"Each taxon's {values} were modelled as {procedure.mediator_family.description} given "
        f"{_join_names(mediator_terms)}{offset}, and the parameters were estimated by {estimator}.",
        f"The outcome was modelled by {_count_variants(families)} on "
        f"{_join_names([*outcome_terms, 'the taxa'])}. Taxa entered this model as {scale}.",
    ]
    if (clusters := study.clusters) is not None:
        sizes = zip(clusters.names, map(len, clusters.levels), strict=True)
        levels = " nested in ".join(f"{name} ({count:,} clusters)" for name, count in sizes)
        sentences.append(
            f"Dependence between {study.unit} was modelled by a random intercept for {levels}, "
            f"and the exposure was compared {clusters.comparison} clusters."
        )
    return sentences


def _describe_filters(results: list[Result]) -> str:
    study, kept_counts = results[0].study, [len(result.study.taxa) for result in results]
    total_count = len(study.taxa) + (study.dropped["kind"] == "taxon").sum()
    prevalence, criteria = study.preparation.min_prevalence, []
    if prevalence is None:
        criteria.append("that passed the prevalence filter")
    elif prevalence:
        is_exact = all(round(prevalence * len(r.study.samples), 6) % 1 == 0 for r in results)
        rounding = "" if is_exact else " (rounded down)"
        criteria.append(f"present in at least {100 * prevalence:g}% of the {study.unit}{rounding}")
    if abundance := study.preparation.min_abundance:
        criteria.append(f"with a mean relative abundance of at least {100 * abundance:g}%")
    condition = " and ".join(criteria) or "present in any sample"
    return f"Of {total_count:,} taxa, the {_format_range(kept_counts)} {condition} were kept."


def _count_excluded_samples(result: Result) -> int:
    """Count the dropped samples, except those that belong to another contrast."""
    reasons = result.dropped.loc[result.dropped["kind"] == "sample", "reason"]
    return int((~reasons.str.startswith(OTHER_LEVEL_REASON)).sum())


def _format_term(term: str) -> str:
    """Remove the syntax by which a formula quotes a name or marks it as categorical."""
    return re.sub(r"\bC\(([^,()]+)(?:,.*)?\)", r"\1", term).replace("`", "")


def _format_range(values: Iterable[int]) -> str:
    ordered = sorted(set(values))
    return f"{ordered[0]:,}" if len(ordered) == 1 else f"{ordered[0]:,} to {ordered[-1]:,}"


def _count_variants(texts: Iterable[str]) -> str:
    """Return the one distinct text, or each with its number of analyses."""
    counts = Counter(texts).most_common()
    if len(counts) == 1:
        return counts[0][0]
    return " or ".join(
        f"{text} in {count:,} {'analysis' if count == 1 else 'analyses'}" for text, count in counts
    )


def _join_names(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
