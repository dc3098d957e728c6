"""The findings of an analysis, as sentences for every output format."""

from typing import TYPE_CHECKING

from cramed_prob.models.outcome_families import SurvivalFamily
from cramed_prob.results import formatting
from cramed_prob.results.names import replace_ids

if TYPE_CHECKING:
    from cramed_prob.results.result import Result, Results

MAX_CLOSEST_TAXA = 3
MIN_LISTED_PROBABILITY = 0.05
MAX_CLOSEST_Q = 0.5  # above this, most of the taxa that would be selected are false discoveries


def describe_selection(result: Result) -> str:
    """State the number of mediators, and how many have `q_overall <= fdr` if some do not."""
    rows = result.table[result.table["selected"]]
    count = len(rows)
    subject = {0: "No mediator was", 1: "1 mediator was"}.get(count, f"{count:,} mediators were")
    text = f"{subject} selected among {len(result.table):,} taxa, at a false discovery rate of "
    text += f"{result.fdr:g}."
    if "q_overall" in rows and (remaining := (rows["q_overall"] <= result.fdr).sum()) < count:
        text += f" Adjusted across all analyses (q_overall), {remaining:,} of {count:,} remain."
    p_value = formatting.format_p_value(result.p_global)
    if not result.procedure.posterior:
        return f"{text} The test of any mediation gives {p_value}."
    if set_count := len(result.mediator_sets):
        sets = "1 set" if set_count == 1 else f"Each of {set_count:,} sets"
        mediator = "a further mediator" if count else "a mediator"
        text += f" {sets} of correlated taxa holds {mediator} that the data cannot single out."
    probability = formatting.format_posterior_probability(result.any_mediation_probability)
    return (
        f"{text} The probability that at least one taxon mediates is {probability}; the "
        f"frequentist test of any mediation gives {p_value}."
    )


def describe_overall_selection(results: Results) -> str:
    """State the number of mediators after adjustment across all members."""
    counts = [len(taxa) for taxa in results.overall_mediators.values() if taxa]
    fdr = next(iter(results.values())).fdr
    findings = "no mediator was selected"
    if counts:
        verb = "finding was" if sum(counts) == 1 else "findings were"
        findings = f"{sum(counts):,} {verb} selected, in {len(counts):,} of them"
    return (
        f"Across all {len(results):,} analyses, at a false discovery rate of {fdr:g} (q_overall), "
        f"{findings}."
    )


def list_top_taxa(result: Result) -> list[str]:
    """Return the mediators or, if there is none, the taxa that are closest to selection."""
    if result.mediators or not result.procedure.posterior:
        return result.mediators or result.closest_taxa
    probabilities = result.table["mediation_probability"].head(MAX_CLOSEST_TAXA)
    return probabilities.index[probabilities >= MIN_LISTED_PROBABILITY].tolist()


def describe_closest_taxa(result: Result) -> str:
    """Introduce the closest taxa, or explain why there is none. Empty if there are mediators."""
    if result.mediators:
        return ""
    if result.procedure.posterior:
        if list_top_taxa(result):
            return "The most probable taxa:"
        return f"No taxon has a probability of {MIN_LISTED_PROBABILITY:g} or more."
    if not result.table["tested"].any():
        return "No taxon passed the screen, so none was tested."
    if not result.closest_taxa:
        return f"No taxon has q below {MAX_CLOSEST_Q:g}."
    return "Closest to selection, by q:"


def describe_units(result: Result) -> str:
    """State the unit of the effects, and how to read a posterior interval."""
    unit = formatting.describe_effect_unit(result, result.study.outcome_name, with_article=True)
    text = f"Effects are differences in {unit}."
    if isinstance(family := result.study.outcome_family, SurvivalFamily):
        text += (
            " The next table gives them as time ratios, which are below 1 for an earlier event, "
            "and as changes in the restricted mean survival time (RMST): the mean time without the "
            f"event up to {family.horizon:g}."
        )
    if result.interval_method == "posterior" and list_top_taxa(result):
        text += (
            " A taxon's estimate is weighted by the probability that it affects the outcome; its "
            "interval assumes that it does, and is extended to 0 unless the taxon is selected."
        )
    return text


def describe_regression(result: Result) -> str:
    """Return the estimate that the total effect should agree with."""
    estimate = formatting.format_number(result.regression.estimate)
    error = formatting.format_magnitude(result.regression.standard_error)
    if result.outcome_fit.pseudo_response is not None:
        return f"outlier-robust regression without taxa: {estimate}, SE {error}"
    return f"regression without taxa: {estimate}, robust SE {error}"


def list_notes(result: Result) -> list[str]:
    """Return the result's notes, preceded by one if its effects can contradict the data."""
    notes, regression = [], result.regression
    advice = "Analyse the study again with the default procedure before reporting their sizes."
    if abs(result.effects["total"] - regression.estimate) > regression.standard_error:
        notes.append(
            "The total effect is over one standard error from the regression's. These effects "
            f"follow the published formulas, which can deviate widely from the data. {advice}"
        )
    elif result.has_published_effects and not result.procedure.is_published:
        notes.append(f"These effects were saved in format 1, with the published formulas. {advice}")
    return [replace_ids(note, result.display_names) for note in [*notes, *result.notes]]
