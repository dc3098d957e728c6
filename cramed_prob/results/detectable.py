"""The minimum detectable effects of a study that selects no mediator."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from cramed_prob.results.formatting import format_interval

if TYPE_CHECKING:
    from cramed_prob.results.result import Result

POWER = 0.8
_CLEAR_PROBABILITY = 0.95


class DetectableEffects(NamedTuple):
    """The minimum effect on each path that gives a single mediator 80% power on that path."""

    threshold: float  # on a path's p-value
    correlation: float  # partial, of a taxon and the outcome
    fold_change: float  # in abundance, at the median standard error


def compute_detectable_effects(result: Result) -> DetectableEffects:
    """Use Bonferroni's threshold, which is conservative if there are several mediators."""
    study, table = result.study, result.table
    test_count = len(table) if result.procedure.adjust_over_all else max(1, table["tested"].sum())
    threshold = result.fdr / test_count
    z = ndtri(POWER) - ndtri(threshold / 2)
    # Fisher's z has variance 1 / (n - 3); the exposure and each covariate reduce n by one.
    precision = max(1, len(study.samples) - 4 - study.outcome_covariates.shape[1])
    error = table.loc[table["converged"], "se_alpha1"].median()
    with np.errstate(over="ignore"):
        return DetectableEffects(threshold, np.tanh(z / np.sqrt(precision)), np.exp(z * error))


def describe_detectable_effects(result: Result, intervals: pd.DataFrame) -> str:
    """State what an empty selection leaves open. Empty if a taxon or a set was selected."""
    if result.mediators or len(result.mediator_sets):
        return ""
    is_posterior = result.procedure.posterior
    text = _describe_posterior(result, intervals) if is_posterior else _describe_thresholds(result)
    return f"An empty selection does not rule out mediation. {text}"


def _describe_posterior(result: Result, intervals: pd.DataFrame) -> str:
    """Selection has no threshold on a p-value, so report the posterior of each path instead."""
    # Sums of the probabilities would mostly count taxa on which the data say nothing.
    is_clear = result.table[["exposure_probability", "outcome_probability"]] > _CLEAR_PROBABILITY
    exposure_count, outcome_count = is_clear.sum()
    text = (
        f"With a probability above {_CLEAR_PROBABILITY:g}, the exposure changes {exposure_count:,} "
        f"of the taxa, and the outcome depends on {outcome_count:,}."
    )
    rows = intervals[intervals["method"] == result.interval_method].query("effect == 'nie_total'")
    if len(rows):
        interval = format_interval(*rows[["lower", "upper"]].iloc[0])
        text += f" The data allow an effect through all taxa of {interval}."
    return f"{text} cramed_prob.power simulates the sample size that a given effect needs."


def _describe_thresholds(result: Result) -> str:
    """State the minimum detectable effects of the tests."""
    (threshold, correlation, fold_change), study = compute_detectable_effects(result), result.study
    change = "an implausibly large change"
    if fold_change < 1e4:
        change = f"a {float(f'{fold_change:.3g}'):,g}-fold change"
    return (
        f"With {len(study.samples):,} {study.unit} "
        f"and {len(study.taxa):,} taxa, a single mediator may need p ≤ {threshold:.2g} on both "
        f"paths. {POWER:.0%} power on each requires a partial correlation of about "
        f"{correlation:.2g} with {study.outcome_name}, and {change} in the abundance of a "
        "typical taxon across the contrast. Weaker mediators may go undetected. These "
        "approximations are conservative; cramed_prob.power simulates the whole procedure."
    )
