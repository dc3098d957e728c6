"""Censored, count and ordinal outcomes of a plasmode, with their true effects."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from scipy.special import logit

from cramed_prob.core.validation import check_choice, check_number
from cramed_prob.models.outcome_families.censored import LOGISTIC_SD
from cramed_prob.simulate.record import Simulated

_GUMBEL_SD = np.pi / np.sqrt(6)
# The log of the time at a cumulative probability. The first two have noise of unit variance.
_LOG_TIMES: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "log_logistic": lambda linear, p: linear + logit(p) / LOGISTIC_SD,
    "weibull": lambda linear, p: linear + np.log(-np.log1p(-p)) / _GUMBEL_SD,
    "gompertz": lambda linear, p: np.log(np.log1p(-np.log1p(-p) * np.exp(_GUMBEL_SD * linear))),
}
_TIME_UNIT, _MIN_FOLLOW_UP = 12.0, 0.2  # the second as a proportion of the longest follow-up
_PROBABILITIES = (np.arange(400) + 0.5) / 400
_LOG_COUNT_SLOPE, _COUNT_PHI = 0.6, 4.0
_LEVEL_QUANTILES = 0.15, 0.4, 0.7, 0.9
_GRID_SIZE = 200


class Predictors(NamedTuple):
    """The linear predictor in the study's samples, and its terms in a large population."""

    linear: np.ndarray
    taxon_terms: np.ndarray  # (2, population): without exposure, and with it
    confounder_terms: np.ndarray  # (population,)


@dataclass(frozen=True)
class OutcomeSimulator:
    """`plasmode` documents the fields."""

    family: str
    censoring: float
    hazard: str
    mean_count: float

    def __post_init__(self) -> None:
        families = "continuous", "survival", "left_censored", "negative_binomial", "ordinal"
        check_choice("outcome_family", self.family, families)
        check_number("censoring", self.censoring, 0, 0.95)
        check_choice("hazard", self.hazard, _LOG_TIMES)
        check_number("mean_count", self.mean_count, 0.01, 10**9)

    @property
    def is_linear(self) -> bool:
        """Whether the true effects are those of the continuous outcome."""
        has_time_ratios = self.family == "survival" and self.hazard != "gompertz"
        return has_time_ratios or self.family in ("continuous", "left_censored")

    def replace_outcome(
        self,
        study: Simulated,
        predictors: Predictors,
        quantiles: np.ndarray,
        rng: np.random.Generator,
    ) -> Simulated:
        """Return the continuous `study` with this family's outcome and true effects.

        `quantiles` holds each sample's noise as a probability, so it keeps any clustering.
        """
        linear, taxon_terms, confounder_terms = predictors
        centred = Predictors(linear - linear.mean(), taxon_terms - linear.mean(), confounder_terms)
        if self.family == "survival":
            return self._draw_times(study, centred, quantiles, rng)
        if self.family == "negative_binomial":
            return self._draw_counts(study, centred, quantiles)
        if self.family == "ordinal":
            return _draw_levels(study, centred, quantiles)
        values = study.metadata["outcome"]
        limit = values.quantile(self.censoring)
        return _set_columns(study, outcome=values.astype(str).mask(values < limit, f"<{limit}"))

    def _draw_times(
        self,
        study: Simulated,
        predictors: Predictors,
        quantiles: np.ndarray,
        rng: np.random.Generator,
    ) -> Simulated:
        """Censor at a uniform time, and round to two digits, which gives ties."""

        def compute_times(linear: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
            return _TIME_UNIT * np.exp(_LOG_TIMES[self.hazard](linear, probabilities))

        times = compute_times(predictors.linear, quantiles)
        follow_up = rng.uniform(_MIN_FOLLOW_UP, 1, len(times))
        duration = np.quantile(times / follow_up, 1 - self.censoring)
        is_event = times / follow_up <= duration
        observed = [float(f"{time:.2g}") for time in np.minimum(times, duration * follow_up)]
        study = _set_columns(study, outcome=observed, event=is_event.astype(int))
        horizon = study.metadata.groupby("exposure")["outcome"].max().min()

        def convert_true_effects(transform: Callable[[np.ndarray], np.ndarray]) -> Simulated:
            return _apply_link(
                study,
                predictors,
                lambda grid: transform(compute_times(grid[:, None], _PROBABILITIES)).mean(1),
            )

        restricted = convert_true_effects(lambda times: np.minimum(times, horizon))
        rmst = {"horizon": horizon, "nde": restricted.nde, "nie": restricted.truth["nie"].sum()}
        study = convert_true_effects(np.log) if self.hazard == "gompertz" else study
        truth = study.truth.assign(nie_rmst=restricted.truth["nie"])
        return replace(
            study, truth=truth, rmst=pd.Series(rmst | {"total": rmst["nde"] + rmst["nie"]})
        )

    def _draw_counts(
        self, study: Simulated, predictors: Predictors, quantiles: np.ndarray
    ) -> Simulated:
        def compute_mean(linear: np.ndarray) -> np.ndarray:
            return self.mean_count * np.exp(_LOG_COUNT_SLOPE * linear)

        probability = _COUNT_PHI / (_COUNT_PHI + compute_mean(predictors.linear))
        study = _set_columns(
            study, outcome=scipy.stats.nbinom.ppf(quantiles, _COUNT_PHI, probability).astype(int)
        )
        study = _apply_link(study, predictors, compute_mean)
        return replace(study, truth=study.truth.assign(beta=_LOG_COUNT_SLOPE * study.truth["beta"]))


def _draw_levels(study: Simulated, predictors: Predictors, quantiles: np.ndarray) -> Simulated:
    """Scale the effects so that all but the exposure and the confounder has logistic variance."""
    latent = LOGISTIC_SD * predictors.linear + logit(quantiles)
    study = _set_columns(
        study, outcome=1 + np.searchsorted(np.quantile(latent, _LEVEL_QUANTILES), latent)
    )
    terms, confounder = predictors.taxon_terms, predictors.confounder_terms
    x = np.column_stack([np.ones(len(confounder)), confounder])
    variance = np.var(terms.T - x @ np.linalg.lstsq(x, terms.T)[0])
    factor, truth = LOGISTIC_SD / np.sqrt(1 + variance), study.truth.copy()
    truth[["nie", "niea", "niep"]] *= factor
    truth["beta"] *= LOGISTIC_SD
    return replace(study, truth=truth, nde=factor * study.nde)


def _apply_link(
    study: Simulated, predictors: Predictors, compute_mean: Callable[[np.ndarray], np.ndarray]
) -> Simulated:
    """Convert the true effects to differences in a mean. models/outcome.md defines each taxon's."""
    unexposed, exposed = predictors.taxon_terms + predictors.confounder_terms
    linear = np.array([unexposed, unexposed + study.nde, exposed + study.nde])
    grid = np.linspace(linear.min() - 1e-3, linear.max() + 1e-3, _GRID_SIZE)
    means = compute_mean(grid)
    nde, nie_total = np.diff(np.interp(linear, grid, means).mean(1))
    slope = np.interp(linear[1:], grid, np.gradient(means, grid)).mean()
    truth = study.truth.copy()
    sizes, remainder = truth[["niea", "niep"]].abs(), nie_total - slope * truth["nie"].sum()
    proportions = sizes.div(sizes.sum(axis=1), axis=0).mul(truth["nie"].abs(), axis=0).fillna(0.0)
    proportions /= truth["nie"].abs().sum() or 1.0
    truth[["niea", "niep"]] = slope * truth[["niea", "niep"]] + remainder * proportions
    return replace(study, truth=truth.assign(nie=truth["niea"] + truth["niep"]), nde=float(nde))


def _set_columns(study: Simulated, **columns: object) -> Simulated:
    return replace(study, metadata=study.metadata.assign(**columns))
