"""The methods paragraph and the software versions."""

from typing import Any

import xarray as xr

from cramed_prob.analysis.estimation import uses_refit
from cramed_prob.core.validation import check_level
from cramed_prob.core.versions import get_versions
from cramed_prob.report.study_methods import describe_data, describe_models
from cramed_prob.results.draws import collect_members
from cramed_prob.results.result import Result, Results
from cramed_prob.study.interactions import SCREENING_LEVEL

_ADAFILTER = "AdaFilter-BH (Wang et al. 2022, Ann. Statist. 50:1890)"
_ADJUSTMENTS = {
    "adaptive": f"{_ADAFILTER} with a Storey-type estimate of the number of null taxa",
    "adafilter": _ADAFILTER,
    "bh": "the Benjamini-Hochberg method",
    "by": "the Benjamini-Yekutieli method",
    "holm": "Holm's method",
    "bonferroni": "Bonferroni's method",
}


def describe_methods(
    result: Result | Results, bootstrap: Any = None, posterior: Any = None, level: float = 0.95
) -> str:
    """Write the methods paragraph of a paper: the data, filters, models, selection and intervals.

    Parameters
    ----------
    result : Result or Results
        From ``mediate`` or ``mediate_many``.
    bootstrap : xarray.Dataset or dict, optional
        From ``bootstrap``, for the same result.
    posterior : xarray.DataTree or dict, optional
        From ``sample_posterior``, for the same result.
    level : float, default 0.95
        Confidence level of the intervals from those draws, in (0, 1).

    Returns
    -------
    str
        One paragraph, with its references. The report holds the same one.

    Examples
    --------
    >>> "Student-t regression" in cp.describe_methods(result, boot)
    True
    """
    check_level(level)
    members = list(collect_members(result, bootstrap, posterior).values())
    results = [member[0] for member in members]
    first = results[0]
    describe_selection = (
        _describe_posterior_selection if first.procedure.posterior else _describe_tests
    )
    sentences = [
        *describe_data(results, len(result.skipped) if isinstance(result, Results) else 0),
        *describe_models(results),
        *describe_selection(first),
        *([_describe_overall_adjustment(results)] if len(results) > 1 else []),
        *_describe_effects(first),
        *_describe_interactions(results),
        *_describe_intervals(first, *_find_first_draws(members), level),
    ]
    return " ".join(sentences)


def _find_first_draws(members: list[Any]) -> tuple[xr.Dataset | None, xr.DataTree | None]:
    bootstraps, posteriors = ([m[i] for m in members if m[i] is not None] for i in (1, 2))
    return next(iter(bootstraps), None), next(iter(posteriors), None)


def _describe_overall_adjustment(results: list[Result]) -> str:
    text = f"The false discovery rate was also controlled across all {len(results):,} analyses"
    if results[0].procedure.posterior:
        return f"{text}, with the proportion of them that have any mediator learned from the data."
    return f"{text}, by the same adjustment of all their tests."


def _describe_posterior_selection(result: Result) -> list[str]:
    return [
        "A taxon was taken to mediate if it both depended on the exposure and affected the "
        "outcome. The posterior probability of this was computed by Gibbs sampling in a joint "
        "model of all taxa, which combined each taxon's Bayes factor for the exposure, allowing "
        "for a compositional shift, with a spike-and-slab prior on its coefficient in the outcome "
        "model. The proportions of taxa with each association were estimated from the data.",
        "Taxa with a probability above 0.5 were selected at a Bayesian false discovery rate of "
        f"{result.fdr:g} (Newton et al. 2004, Biostatistics 5:155). Sets of correlated taxa that "
        "probably hold a mediator were selected within the same rate.",
        "For comparison, unadjusted p-values were computed for each path: by permuting the "
        "exposure, and by a distilled conditional randomisation test (zidCRT; Liu et al. 2022, "
        "Biometrika 109:277).",
    ]


def _describe_tests(result: Result) -> list[str]:
    procedure = result.procedure
    screening = "the taxa kept by a cross-validated LASSO" if procedure.screen else "all taxa"
    draws = "sequential resampling" if procedure.sequential else "resampling"
    if procedure.resamples:
        bound = "at most " if procedure.sequential else ""
        draws += f", {bound}{procedure.resamples:,} draws"
    statistic = "a partial correlation" if procedure.studentise else "the published slope"
    if procedure.scale == "auto":
        statistic += " on the scale that the other taxa favour"
        if procedure.studentise:
            statistic += ", or its maximum over both scales if they favour neither"
    elif procedure.scale == "log" and not procedure.studentise:
        statistic += ", extended to the log scale with the depth in the null model"
    exposure_test = "a Wald test"
    if procedure.permute_exposure:
        if procedure.screen:
            screening += " or associated with the exposure"
        exposure_test = (
            "permuting the exposure, adjusting for a shift common to all taxa, with a studentised "
            "score statistic or, for taxa with evidence on both paths, the likelihood ratio"
        )
    scope = "all" if procedure.adjust_over_all else "the tested"
    return [
        f"The path from the exposure to a taxon was tested by {exposure_test}.",
        f"The path to the outcome was tested for {screening}, by a distilled conditional "
        f"randomisation test (Liu et al. 2022, Biometrika 109:277) with {draws}. Its statistic "
        f"was {statistic}.",
        f"Taxa were selected at a false discovery rate of {result.fdr:g}, adjusting over {scope} "
        f"taxa by {_ADJUSTMENTS[procedure.adjustment]}.",
    ]


def _describe_effects(result: Result) -> list[str]:
    source = "the LASSO's coefficients"
    if result.interval_method == "posterior":
        source = "the posterior means of the outcome model's coefficients"
    elif uses_refit(result.study, result.procedure):
        source = "an unpenalised refit of the outcome model"
    sentences = [
        "Natural indirect effects were estimated, and decomposed into components via abundance "
        f"and via presence, using {source}."
    ]
    if not result.has_published_effects:
        robust = "" if result.outcome_fit.pseudo_response is None else "outlier-robust "
        sentences.append(
            "Each taxon's change was its covariate-adjusted difference in the data, so that the "
            f"direct and indirect effects add up to the total effect of the {robust}regression "
            "without taxa."
        )
    return sentences


def _describe_interactions(results: list[Result]) -> list[str]:
    interactions, sentences = results[0].study.interactions, []
    if interactions.mode:
        scope = "the taxa of the outcome model, and " if interactions.mode is True else ""
        count = sum(len(each.study.interactions.exposure_taxa) for each in results)
        sentences.append(
            f"Exposure-by-taxon terms were added for {scope}any taxon in which a robust score test "
            f"found one at a Bonferroni-adjusted level of {SCREENING_LEVEL:g} ({count:,} in all)."
        )
        if count:
            sentences.append(
                "The indirect effect of such a taxon was split into the pure indirect effect and "
                "the mediated interaction (VanderWeele 2014, Epidemiology 25:749)."
            )
    if interactions.modifier is not None:
        sentences.append(
            f"Effects by {interactions.modifier} came from one outcome model, in which it modified "
            "the slopes of the exposure and of the reported taxa."
        )
    return sentences


def _describe_intervals(
    result: Result, bootstrap: xr.Dataset | None, posterior: xr.DataTree | None, level: float
) -> list[str]:
    sentences = []
    if bootstrap is not None:
        sentences.append(
            f"Bootstrap {100 * level:g}% intervals are percentiles of {bootstrap.sizes['draw']:,} "
            f"resamples ({bootstrap.attrs['method']})."
        )
    elif result.interval_method == "bootstrap":
        sentences.append("The 95% intervals are percentiles of a wild bootstrap.")
    if posterior is not None or result.interval_method == "posterior":
        origin = "95% intervals are equal-tailed"
        if posterior is not None:
            sizes = posterior["posterior"].sizes
            origin = f"{100 * level:g}% intervals are equal-tailed, from {sizes['chain']} chains "
            origin += f"of {sizes['draw']:,} draws"
        sentences.append(
            f"Posterior {origin}, with each taxon's change drawn by the Bayesian bootstrap; a "
            "taxon's interval is conditional on its affecting the outcome."
        )
    return sentences


def describe_versions() -> str:
    return ", ".join(f"{name} {version}" for name, version in get_versions().items())
